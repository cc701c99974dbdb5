"""A daemon's wait for room on a full disk: its own, or the computation party's."""

import logging
from pathlib import Path

from inpp.protocol.failures import SERVER_DISK_FULL

log = logging.getLogger(__name__)

_LONGEST_WAIT_SECONDS = 30


class RoomWait:
    """Logs each cause once, and spaces the tries out, until `end` is called."""

    def __init__(self, folder: Path) -> None:
        self._own_cause = f"The disk is full at {folder}. Nothing is lost. Free some space."
        self._said: set[str] = set()
        self._seconds = 0

    def warn(self, *, at_server: bool) -> None:
        cause = SERVER_DISK_FULL if at_server else self._own_cause
        if cause not in self._said:
            self._said.add(cause)
            log.error("%s This daemon goes on by itself once there is room.", cause)

    def next_seconds(self) -> int:
        """Give how long to wait before the next try."""
        self._seconds = min(2 * self._seconds or 1, _LONGEST_WAIT_SECONDS)
        return self._seconds

    def end(self) -> None:
        self._said, self._seconds = set(), 0
