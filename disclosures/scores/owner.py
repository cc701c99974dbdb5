"""Scoring a model on the held-out rows, which never leave."""

import hashlib

from inpp.home.misfits import check_fit, leaving_misfits
from inpp.home.owner import OwnerHome
from inpp.models.bundle.archive import Bundle
from inpp.privacy.holdout import HoldoutScore, tally
from inpp.privacy.ledger.changes import Changes
from inpp.privacy.ledger.entries import ReleaseEntry, RunEntry, ScoreEntry
from inpp.privacy.policy import Refusal
from inpp.protocol.messages import Study
from inpp.storage.errors import InppError


def record_score(home: OwnerHome, study: Study, model: str, content: bytes) -> ScoreEntry:
    """The ledger's answer for a bundle: counts, or why there are none. Asking again is free."""
    digest = hashlib.sha256(content).hexdigest()
    with home.lock:
        home.check_ledger()
        took_part = home.sent(ReleaseEntry) or any(run.plan for run in home.sent(RunEntry))
        if home.has_withdrawn or not took_part:
            raise InppError("This owner has no part in the study, so it answers nothing.")
        earlier = [entry for entry in home.ledger.entries(ScoreEntry) if entry.counts]
        try:
            policy = home.policy
            if not policy.allows_scoring:
                raise Refusal("The owner's policy does not allow scoring.")
            for entry in earlier:
                if entry.bundle == digest:
                    return entry
            if len(earlier) >= policy.max_scores:
                raise Refusal(f"The owner's policy allows {policy.max_scores} scores, all used.")
            bundle = Bundle.open(content, home.membership.signer, source=f"The model {model}")
            answer = ScoreEntry(model=model, bundle=digest, counts=_score(home, study, bundle))
        except Refusal as refusal:
            answer = ScoreEntry(model=model, bundle=digest, declined=str(refusal))
        home.record(answer)
        return answer


def _score(home: OwnerHome, study: Study, bundle: Bundle) -> HoldoutScore:
    policy, cohorts = home.policy, home.cohorts()
    if bundle.schema.hash != study.schema.hash:
        raise Refusal("The model is of another study.")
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
    predicted = bundle.model.predict_any(safeguards.hide(records.boxes, study.schema)).argmax(1)
    k = max(policy.min_k, cohorts[0].encoding.k)
    if (score := tally(records.labels.codes, predicted, study.schema.classes, k)) is None:
        raise Refusal(f"The owner holds out fewer than {k} {changes.nouns[1]}.")
    return score
