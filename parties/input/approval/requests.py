"""What a study asks of an owner just now, and what that would do with the table's rows."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import cast, get_args

import numpy as np

from inpp.disclosures.boxes.owner import proposals
from inpp.disclosures.boxes.owner.advice import advise
from inpp.disclosures.tallies.owner import proposals as tally_proposals
from inpp.home import declines
from inpp.home.misfits import leaving_misfits
from inpp.home.owner import OwnerHome
from inpp.home.population import NEVER_COUNTED, Population, read_population
from inpp.parties.input.gate import inbox
from inpp.privacy.drafting import unreleased
from inpp.privacy.ledger.entries import AnswerEntry, DeclineEntry, PeopleEntry, Topic
from inpp.privacy.policy import Refusal
from inpp.protocol.messages import Study
from inpp.storage.values import Value
from inpp.tables import Records
from inpp.tables.answers import Question
from inpp.tables.records import Misfit


class Request(Value):
    """One that needs the steward's word. `key` is what a no to it names."""

    topic: Topic
    key: str
    what: str
    digest: str = ""


class Rows(Value):
    """Each row that was read is `released` or `pending`, or its number is under one cause."""

    released: int
    pending: int
    held_back: dict[str, list[int]]


@dataclass(frozen=True)
class ReleaseState:
    """`request` is None unless one waits. `notes` are about the table, and stay at home.

    `misfits` are None if the table was not read.
    """

    request: Request | None = None
    rows: Rows | None = None
    notes: list[str] = field(default_factory=list)
    misfits: list[Misfit] | None = None


def releases_rows(home: OwnerHome) -> bool:
    policy = home.policy
    return not (home.has_withdrawn or policy.is_federated_only or policy.is_validation_only)


def releases_tallies(home: OwnerHome) -> bool:
    policy = home.policy
    releases = not (policy.is_federated_only or policy.is_validation_only)
    return releases and home.study.encoding.mechanism.is_tallied


def release_state(home: OwnerHome) -> ReleaseState:
    """It reads the table, and records nothing. Raises `Refusal`."""
    if not releases_rows(home):
        return ReleaseState()
    study = home.study
    with home.lock:
        return (_of_tallies if study.encoding.mechanism.is_tallied else _of_boxes)(home, study)


def rows_of_private_runs(home: OwnerHome) -> Rows | None:
    """For an owner that releases nothing. None until such a run has counted its people."""
    if home.has_withdrawn or not (home.policy.federated and home.ledger.entries(PeopleEntry)):
        return None
    population = read_population(home, home.study.schema)
    return _rows(population.records, population.batch >= 0, _uncounted(population))


def misfits(home: OwnerHome) -> list[Misfit]:
    """Read the table for what would stop a run or an answer."""
    policy, schema = home.policy, home.study.schema
    if policy.is_capped:
        return read_population(home, schema).misfits
    with suppress(Refusal):
        matched, safeguards = home.read_matched(schema, policy, home.cohorts())
        return leaving_misfits(matched.records, schema, safeguards.never_release, policy)
    return []


def open_questions(home: OwnerHome) -> Iterator[Request]:
    """Those that the daemon has put to the steward, and that have had no yes since."""
    with home.lock:
        last = {(entry.topic, entry.model): entry.answer for entry in home.sent(AnswerEntry)}
        asked = [each.question for each in inbox.questions(home)]
    for question in asked:
        if (answer := last.get((question.kind, question.model))) and answer.awaits_approval:
            yield question_request(question)


def declined(home: OwnerHome) -> list[DeclineEntry]:
    """Each no that still has an effect. One to a question has none while another is asked."""
    asked = {each.key for each in open_questions(home)}
    said = filter(None, (declines.latest(home, topic) for topic in get_args(Topic)))
    return [e for e in said if e.topic in ("release", "federated") or e.request in asked]


def question_request(question: Question) -> Request:
    what = f"a validation of {question.model}" if question.model else "a summary of the table"
    return Request(topic=cast(Topic, question.kind), key=declines.request_in(question), what=what)


def release_request(study: Study, digest: str = "") -> Request:
    kind = "tallies" if study.encoding.mechanism.is_tallied else "a release of boxes"
    what = f"{kind} ({study.encoding})"
    return Request(topic="release", key=declines.request_of(study), what=what, digest=digest)


def _of_boxes(home: OwnerHome, study: Study) -> ReleaseState:
    proposal = proposals.propose(home, study)
    draft, matched = proposal.draft, proposal.matched
    standing = home.standing([*matched.cohorts])
    if draft.cohort:
        matched = home.match(matched.records, matched.schema, [*matched.cohorts, draft.cohort])
    is_known = matched.keys.among(matched.recorded)
    held_out, later, left_out = unreleased(matched, is_known, proposal.left_out)
    causes = {"held_out": held_out, "later": later, "left_out": left_out}
    causes["waiting" if draft.census.waiting else "withheld"] = ~is_known

    in_use = standing.families_in(standing.in_use) if standing.in_use else frozenset()
    is_released = matched.rows_of(matched.families.rows_of(in_use))
    return ReleaseState(
        None if proposals.is_approved(home, proposal) else release_request(study, proposal.digest),
        _rows(matched.records, is_released, causes),
        [*matched.records.notes, *advise(home, study, (proposal.changes, proposal.safeguards))],
        leaving_misfits(
            matched.records, study.schema, proposal.safeguards.never_release, home.policy
        ),
    )


def _of_tallies(home: OwnerHome, study: Study) -> ReleaseState:
    proposal = tally_proposals.propose(home, study)
    if is_pending := tally_proposals.is_pending(home, proposal):
        tally_proposals.check(home, proposal)
    population = read_population(home, study.schema)
    draws = tally_proposals.approved_draws(home, proposal)
    is_released = np.isin(population.batch, [b for draw in draws.values() for b in draw.batches])
    advice = advise(home, study, population=population)
    return ReleaseState(
        release_request(study) if is_pending else None,
        _rows(population.records, is_released, _uncounted(population)),
        [*population.records.notes, *advice],
        population.misfits,
    )


def _uncounted(population: Population) -> dict[str, np.ndarray]:
    """Before the first batch nobody is held back, since everyone would be in it."""
    return {"never_counted": (population.batch == NEVER_COUNTED) & bool(population.batches)}


def _rows(records: Records, is_released: np.ndarray, causes: dict[str, np.ndarray]) -> Rows:
    assert records.row_numbers is not None, "they were read from a file"
    is_free = ~np.any([*causes.values()], axis=0)
    return Rows(
        released=int((is_free & is_released).sum()),
        pending=int((is_free & ~is_released).sum()),
        held_back={
            cause: records.row_numbers[rows].tolist()
            for cause, rows in causes.items()
            if rows.any()
        },
    )
