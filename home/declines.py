"""A steward's no. It is in the ledger, and stands until it is taken back or the request changes."""

from inpp.home.owner import OwnerHome
from inpp.privacy.ledger.entries import DeclineEntry
from inpp.protocol.messages import OwnerState, Study
from inpp.storage.errors import InputError

LONGEST_REASON = 500

RELEASE, RUNS = "release", "federated"
EVERY_RUN = "every run"  # a no to one run covers all

_OPENINGS = {
    RELEASE: "Its steward declined to release",
    RUNS: "Its steward declined federated runs",
    "describe": "Its steward declined to send a summary",
    "validate": "Its steward declined to validate",
}


def request_of(study: Study) -> str:
    """Name what a no to a release is about: nothing of the table, so new rows do not end it."""
    return f"{study.encoding}; schema {study.schema.hash}"


def decline(home: OwnerHome, topic: str, request: str, reason: str, by: str) -> DeclineEntry:
    reason = " ".join("".join(c if c.isprintable() else " " for c in reason).split())
    if not 0 < len(reason) <= LONGEST_REASON:
        raise InputError(
            f"The reason has {len(reason):,} characters. Tell the operator why in at most "
            f"{LONGEST_REASON}, and name no patient."
        )
    with home.lock:
        if not (earlier := standing(home, topic, request)) or earlier.reason != reason:
            home.record(DeclineEntry(topic=topic, request=request, reason=reason), by=by)
        return home.sent(DeclineEntry)[-1]


def take_back(home: OwnerHome, topic: str, by: str) -> None:
    with home.lock:
        if latest(home, topic):
            home.record(DeclineEntry(topic=topic), by=by)


def latest(home: OwnerHome, topic: str) -> DeclineEntry | None:
    """Give the last no that was not taken back, whichever request it was about."""
    said = [entry for entry in home.sent(DeclineEntry) if entry.topic == topic]
    return said[-1] if said and said[-1].reason else None


def standing(home: OwnerHome, topic: str, request: str) -> DeclineEntry | None:
    return entry if (entry := latest(home, topic)) and entry.request == request else None


def sentence(entry: DeclineEntry) -> str:
    """Word a no for the operator. The quotes show where the steward's words begin and end."""
    return f"{_OPENINGS.get(entry.topic, 'Its steward declined')}: “{entry.reason}”"


def objections(home: OwnerHome) -> list[str]:
    """Say why no release is approved automatically, or asking anew would get around a no."""
    return ["The steward has declined a release."] if latest(home, RELEASE) else []


def as_reported(
    home: OwnerHome, study: Study, state: OwnerState, reason: str
) -> tuple[OwnerState, str]:
    """Add the steward's word to a daemon's state and reason. Questions get their own answers."""
    if state == OwnerState.WITHDRAWN:
        return state, reason
    release, runs = standing(home, RELEASE, request_of(study)), latest(home, RUNS)
    if {OwnerState.AWAITING_APPROVAL: release, OwnerState.FEDERATED_ONLY: runs}.get(state):
        state = OwnerState.DECLINED
    return state, " ".join([*map(sentence, filter(None, (release, runs))), reason]).strip()
