"""Keeping a decision from being made twice, or without sight of a colleague's."""

from collections.abc import Iterator
from contextlib import contextmanager

from inpp.disclosures.plans.owner import PLAN
from inpp.home.owner import OwnerHome
from inpp.privacy.ledger.entries import AnswerEntry, BatchEntry, ChargeEntry, Entry, PeopleEntry
from inpp.storage.errors import InputError


class Overtaken(InputError):
    """Someone made the `decision` after the steward last looked."""

    def __init__(self, decision: Entry) -> None:
        super().__init__(f"{decision.by} has decided since, at {decision.time}.", code="overtaken")
        self.decision = decision


def decisions(home: OwnerHome) -> list[Entry]:
    """Give one entry for each thing that a person decided, in any study."""
    return [each for each in home.ledger.entries(Entry) if each.by and not _follows(each)]


def _follows(entry: Entry) -> bool:
    """Say whether an entry only goes with a decision, or carries out an earlier one."""
    if isinstance(entry, AnswerEntry) and entry.topic == PLAN.topic:
        return True
    return bool(entry.under) or isinstance(entry, BatchEntry | ChargeEntry | PeopleEntry)


def latest(home: OwnerHome) -> int:
    """Give the number of the last decision's entry, or 0."""
    return max((each.number for each in decisions(home)), default=0)


@contextmanager
def after(home: OwnerHome, seen: int) -> Iterator[None]:
    """Hold the home for one decision, unless another was made since the `latest` that was seen."""
    with home.lock:
        if newer := [each for each in decisions(home) if each.number > seen]:
            raise Overtaken(newer[-1])
        yield
