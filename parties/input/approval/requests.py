"""What a study asks of an owner just now, and what that would do with the table's rows."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import cast, get_args

import numpy as np

from inpp.parties.input.advice import advise
from inpp.parties.input.approval import declines, proposals
from inpp.parties.input.evidence import waiting
from inpp.parties.input.home import OwnerHome
from inpp.parties.input.private import proposals as tally_proposals
from inpp.parties.input.private.people import ERASED, NEVER_COUNTED
from inpp.privacy.ledger.entries import AnswerEntry, DeclineEntry, Topic
from inpp.protocol.messages import Study
from inpp.storage.values import Value
from inpp.tables.answers import Question


class Request(Value):
    """One that needs the steward's word. `key` is what a no to it names."""

    topic: Topic
    key: str
    what: str
    digest: str = ""


class Rows(Value):
    """Each row that was read is `released`, `pending`, or `held_back` for one cause."""

    released: int
    pending: int
    held_back: dict[str, int]


@dataclass(frozen=True)
class ReleaseState:
    """`request` is None unless one waits. `notes` are about the table, and stay at home."""

    request: Request | None = None
    rows: Rows | None = None
    notes: list[str] = field(default_factory=list)


def releases_rows(home: OwnerHome) -> bool:
    policy = home.policy
    return not (home.has_withdrawn or policy.is_federated_only or policy.is_validation_only)


def release_state(home: OwnerHome) -> ReleaseState:
    """It reads the table, and records nothing. Raises `Refusal`."""
    if not releases_rows(home):
        return ReleaseState()
    study = home.study
    with home.lock:
        return (_of_tallies if study.encoding.mechanism.is_tallied else _of_boxes)(home, study)


def open_questions(home: OwnerHome) -> Iterator[Request]:
    """Those that the daemon has put to the steward, and that have had no yes since."""
    with home.lock:
        last = {(entry.topic, entry.model): entry.answer for entry in home.sent(AnswerEntry)}
        asked = [each.question for each in waiting.questions(home)]
    for question in asked:
        if (answer := last.get((question.kind, question.model))) and answer.awaits_approval:
            yield request_in(question)


def declined(home: OwnerHome) -> list[DeclineEntry]:
    """Each no that still has an effect. One to a question ends with that question."""
    asked = {each.key for each in open_questions(home)}
    said = filter(None, (declines.latest(home, topic) for topic in get_args(Topic)))
    return [e for e in said if e.topic in ("release", "federated") or e.request in asked]


def request_in(question: Question) -> Request:
    what = f"a validation of {question.model}" if question.model else "a summary of the table"
    return Request(topic=cast(Topic, question.kind), key=question.id, what=what)


def release_request(study: Study, digest: str = "") -> Request:
    kind = "tallies" if study.encoding.mechanism.is_tallied else "a release of boxes"
    what = f"{kind} ({study.encoding})"
    return Request(topic="release", key=declines.request_of(study), what=what, digest=digest)


def _of_boxes(home: OwnerHome, study: Study) -> ReleaseState:
    proposal = proposals.propose(home, study)
    census, matched = proposal.draft.census, proposal.matched
    released, is_pending = census.released, not proposals.is_approved(home, proposal)
    if is_pending:
        standing = home.standing([*matched.cohorts])
        families = standing.families_in(standing.in_use) if standing.in_use else frozenset()
        is_out = np.isin(matched.families.of_rows, [*(families - proposal.left_out)])
        released = min(int((is_out & (matched.found >= 0)).sum()), released)
    causes = census.model_dump(include={"held_out", "withheld", "later", "left_out", "waiting"})
    return ReleaseState(
        release_request(study, proposal.digest) if is_pending else None,
        _rows(released, census.released - released, causes),
        [*matched.records.notes, *advise(home, study, (proposal.changes, proposal.safeguards))],
    )


def _of_tallies(home: OwnerHome, study: Study) -> ReleaseState:
    proposal = tally_proposals.propose(home, study)
    if is_pending := tally_proposals.is_pending(home, proposal):
        tally_proposals.check(home, proposal)
    population, draws = proposal.population, tally_proposals.approved_draws(home, proposal)
    batch = population.batch
    released = int(np.isin(batch, [b for draw in draws.values() for b in draw.batches]).sum())
    causes = {
        "never_counted": int((batch == NEVER_COUNTED).sum()) if population.batches else 0,
        "erased": int((batch == ERASED).sum()),
    }
    return ReleaseState(
        release_request(study) if is_pending else None,
        _rows(released, len(batch) - released - sum(causes.values()), causes),
        [
            *population.records.notes,
            *advise(home, study, population=population, is_approving=True),
        ],
    )


def _rows(released: int, pending: int, causes: dict[str, int]) -> Rows:
    held_back = {cause: rows for cause, rows in causes.items() if rows}
    return Rows(released=released, pending=pending, held_back=held_back)
