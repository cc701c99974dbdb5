"""The kind of disclosure that scores a model on the held-out rows, which are never sent."""

import hashlib

from inpp.disclosures import in_short
from inpp.disclosures.kind import Asked, Kind, Proposal, Quota, Review, digest_of
from inpp.home.misfits import check_fit, leaving_misfits
from inpp.home.owner import OwnerHome
from inpp.models.bundle.archive import Bundle
from inpp.privacy.holdout import HoldoutScore, tally
from inpp.privacy.ledger.changes import Changes
from inpp.privacy.ledger.entries import (
    Approval,
    BatchEntry,
    Entry,
    ReleaseEntry,
    RunEntry,
    ScoreEntry,
)
from inpp.privacy.policy import Refusal
from inpp.protocol.messages import Study
from inpp.rendering.blocks import Document
from inpp.rendering.figures import Grid
from inpp.storage.values import Value


class ScoreRequest(Value):
    model: str


class ScoreProposal(Proposal):
    """The counts for one bundle, which are sent again at no cost."""

    def __init__(self, home: OwnerHome, asked: Asked[ScoreRequest]) -> None:
        if not (home.sent(ReleaseEntry) or any(run.plan for run in home.sent(RunEntry))):
            raise Refusal("The owner has no part in the study's models.")
        if not home.policy.allows_scoring:
            raise Refusal("The owner's policy does not allow scoring.")
        model, digest = asked.terms.model, hashlib.sha256(asked.bundle).hexdigest()
        self._earlier = next((e for e in _given(home) if e.bundle == digest), None)
        if self._earlier:
            self._entry = self._earlier
        else:
            bundle = Bundle.open(asked.bundle, home.membership.signer, source=f"The model {model}")
            counts = _score(home, home.study, bundle)
            self._entry = ScoreEntry(model=model, bundle=digest, counts=counts)

    @property
    def digest(self) -> str:
        return digest_of(self._entry.body())

    @property
    def subject(self) -> str:
        return self._entry.bundle

    def recorded(self) -> ScoreEntry | None:
        return self._earlier

    def review(self) -> Review:
        counts = self._entry.counts
        assert counts
        grid = Grid(["Class", "People", "Right"])
        for name, each in (*counts.classes.items(), ("All", counts)):
            grid.add(name, f"{each.rows:,}", f"{each.correct:,}")
        sentence = (
            "It would send how many of the held-out people the model gets right, without noise. "
            "Their rows stay here."
        )
        short = in_short.of_figures("how often a model is right here", in_short.EXACT)
        return Review(Document("What this score gives away", [sentence, grid]), in_short=short)

    def commit(self, approval: Approval) -> list[Entry]:
        return [self._entry]


def _given(home: OwnerHome) -> list[ScoreEntry]:
    return [entry for entry in home.ledger.entries(ScoreEntry) if entry.counts]


def _excuse(asked: Asked[ScoreRequest], declined: str, waits: bool) -> ScoreEntry:
    digest = hashlib.sha256(asked.bundle).hexdigest()
    entry = ScoreEntry(model=asked.terms.model, bundle=digest, declined=declined)
    return entry.model_copy(update={"awaits_approval": True}) if waits else entry


def _score(home: OwnerHome, study: Study, bundle: Bundle) -> HoldoutScore:
    policy, cohorts = home.policy, home.cohorts()
    if not study.schema.covers(bundle.schema):
        raise Refusal("The model is of another study.")
    if bundle.schema.axis:
        raise Refusal("Accuracy says nothing of a time or a measurement. Validate the model.")
    if (run := bundle.card.federation) and (run.private or run.regression):
        raise Refusal("The model has learned from all of the owner's rows, so none can test it.")
    if any(cohort.terms.hidden for cohort in cohorts):
        raise Refusal("The owner's labels have left as sets, so it does not score.")
    if not cohorts or not len(cohorts[0].held_out):
        raise Refusal("The owner holds no rows out.")

    matched, safeguards = home.read_matched(study.schema, policy, cohorts)
    check_fit(leaving_misfits(matched.records, study.schema, safeguards.never_release, policy))
    changes = Changes.of(matched)
    if reason := changes.why_no_scores(home.standing(cohorts).erased_rows):
        raise Refusal(reason)
    records = matched.in_terms_of(study.schema)[changes.rows_to_score()]
    boxes = study.schema.select(safeguards.hide(records.boxes, study.schema), bundle.schema)
    predicted = bundle.model.predict_any(boxes).argmax(1)
    k = max(policy.min_k, cohorts[0].encoding.k)
    if (score := tally(records.labels.codes, predicted, study.schema.classes, k)) is None:
        raise Refusal(f"The owner holds out fewer than {k} {changes.nouns[1]}.")
    return score


SCORES = Kind(
    topic="scores",
    noun="a score",
    setting="holdout_scoring",
    quota=Quota(
        "max_scores",
        ("score", "scores"),
        lambda home: {entry.bundle for entry in _given(home)},
        lambda home: home.policy.allows_scoring and bool(home.ledger.entries(BatchEntry)),
    ),
    terms=ScoreRequest,
    name=lambda request: (request.model, f"a score of {request.model} on the held-out rows"),
    propose=ScoreProposal,
    excuse=_excuse,
    grant=lambda request: "any model",
)
