"""Whose disk is full. It is kept in memory, since the server's own may be the one."""

import math
import time
from pathlib import Path

from inpp.protocol.messages import OwnerState
from inpp.storage.space import lacks_room

_RECENT_SECONDS = 45  # a daemon that was turned away tries again within 30
_OWNER_IS_FULL = (
    "Its own disk is full, so it cannot record or send anything new. Its daemon goes on by itself "
    "once its steward frees some space."
)
_TURNED_AWAY = (
    "What it sent was not stored, since the computation party's disk was full. Its daemon sends it "
    "again by itself."
)


class FullDisks:
    """Tracks which full disks hold parties up. Parties are known by their ids."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._full_owners: set[int] = set()
        self._out_of_date: set[int] = set()
        self._failed_at: dict[int, float] = {}

    def note_owner(self, party: int, *, is_full: bool) -> None:
        if is_full:
            self._full_owners.add(party)
        else:
            self._full_owners.discard(party)

    def note_turned_away(self, party: int) -> None:
        """Note that a party's call failed for lack of room here."""
        self._out_of_date.add(party)
        self._failed_at[party] = time.monotonic()

    def note_stored(self, party: int, state: str) -> None:
        """Note that an owner's state was stored. One that is blocked may still be waiting."""
        self._out_of_date.discard(party)
        if state != OwnerState.BLOCKED:
            self._failed_at.pop(party, None)

    def is_server_full(self) -> bool:
        """Whether room is short, or a call just failed for a size or quota that it hides."""
        latest = max(self._failed_at.copy().values(), default=-math.inf)
        return lacks_room(self._folder) or time.monotonic() - latest < _RECENT_SECONDS

    def warnings(self) -> list[str]:
        if not self.is_server_full():
            return []
        return [
            f"The computation party's disk is full, and what parties send to {self._folder} is "
            "turned away. Nothing that was stored is lost. Free some space, and daemons go on by "
            "themselves."
        ]

    def why_blocked(self, owner: int) -> str:
        """Say why the state that is stored for an owner may be out of date, or give ""."""
        if owner in self._full_owners:
            return _OWNER_IS_FULL
        return _TURNED_AWAY if owner in self._out_of_date else ""
