"""A steward's no. It is in the ledger, and stands until it is taken back or the request changes."""

from inpp.home.owner import OwnerHome
from inpp.privacy.ledger.entries import DeclineEntry, Topic
from inpp.privacy.policy import Refusal
from inpp.protocol.messages import NO_TO_RUNS, OwnerState, Study
from inpp.storage.errors import InputError
from inpp.tables.answers import Question

LONGEST_REASON = 500

# A run needs no approval, so there is never one that waits, and a no covers all.
EVERY_RUN = "every run"

_OPENINGS: dict[Topic, str] = {
    "release": "Its steward declined to release",
    "federated": NO_TO_RUNS,
    "describe": "Its steward declined to send a summary",
    "validate": "Its steward declined to validate",
}


def request_of(study: Study) -> str:
    """What a no to a release is about. It has nothing of the table, so new rows do not end it."""
    return f"{study.encoding}; schema {study.schema.hash}"


def request_in(question: Question) -> str:
    """Without its id, so that a no still stands when the operator asks the same again."""
    return f"{question.kind} {question.model}; {question.guarantee}; class {question.positive!r}"


def decline(home: OwnerHome, topic: Topic, request: str, reason: str) -> DeclineEntry:
    reason = " ".join("".join(c if c.isprintable() else " " for c in reason).split())
    if not 0 < len(reason) <= LONGEST_REASON:
        raise InputError(
            f"The reason has {len(reason):,} characters. Tell the operator why in at most "
            f"{LONGEST_REASON}, and name no patient."
        )
    with home.lock:
        if not (earlier := standing(home, topic, request)) or earlier.reason != reason:
            home.record(DeclineEntry(topic=topic, request=request, reason=reason))
        return home.sent(DeclineEntry)[-1]


def take_back(home: OwnerHome, topic: Topic) -> bool:
    """False if there was no such no."""
    with home.lock:
        if was_declined := latest(home, topic) is not None:
            home.record(DeclineEntry(topic=topic))
    return was_declined


def latest(home: OwnerHome, topic: str) -> DeclineEntry | None:
    """The last no that was not taken back, whichever request it was about."""
    said = [entry for entry in home.sent(DeclineEntry) if entry.topic == topic]
    return said[-1] if said and said[-1].reason else None


def standing(home: OwnerHome, topic: str, request: str) -> DeclineEntry | None:
    return entry if (entry := latest(home, topic)) and entry.request == request else None


def sentence(entry: DeclineEntry) -> str:
    """For the operator. The quotes show where the steward's words begin and end."""
    return f"{_OPENINGS[entry.topic]}: “{entry.reason}”"


def to_question(home: OwnerHome, question: Question) -> str:
    entry = standing(home, question.kind, request_in(question))
    return sentence(entry) if entry else ""


def check_runs(home: OwnerHome) -> None:
    if entry := latest(home, "federated"):
        raise Refusal(sentence(entry))


def objections(home: OwnerHome) -> list[str]:
    """Why no release is approved automatically: or else asking anew would get around a no."""
    return ["The steward has declined a release."] * (latest(home, "release") is not None)


def as_reported(
    home: OwnerHome, study: Study, state: OwnerState, reason: str
) -> tuple[OwnerState, str]:
    """A daemon's state and reason, with the steward's word. Questions have answers of their own."""
    if state == OwnerState.WITHDRAWN:
        return state, reason
    release, runs = standing(home, "release", request_of(study)), latest(home, "federated")
    if {OwnerState.AWAITING_APPROVAL: release, OwnerState.FEDERATED_ONLY: runs}.get(state):
        state = OwnerState.DECLINED
    return state, " ".join([*map(sentence, filter(None, (release, runs))), reason]).strip()
