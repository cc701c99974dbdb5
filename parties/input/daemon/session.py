"""One connection of an owner's daemon. It acts on each change, at the study or at home."""

import logging
import threading
import time

import grpc

from inpp.home.owner import OwnerHome
from inpp.parties.input.daemon.journal import Journal
from inpp.parties.input.daemon.releaser import Releaser
from inpp.parties.input.daemon.respondent import Respondent
from inpp.parties.input.daemon.room import RoomWait
from inpp.parties.input.daemon.streams import Listener
from inpp.parties.input.gate.dispatch import Gate
from inpp.parties.lifetime import connected
from inpp.protocol.channel import is_server_full
from inpp.protocol.client import assignments
from inpp.protocol.joining import is_renewal_due
from inpp.protocol.v1.releases_pb2 import Assignment
from inpp.storage.errors import is_disk_full
from inpp.storage.space import lacks_room

_TICK_SECONDS = 0.5
_RENEWAL_SECONDS = 3_600  # between tries, since by a wrong clock a renewal is due again at once


class Session:
    def __init__(
        self, home: OwnerHome, channel: grpc.Channel, seed: int | None, stop: threading.Event
    ) -> None:
        self._home, self._channel, self._seed, self._stop = home, channel, seed, stop
        self._room = RoomWait(home.folder)
        self._releaser = Releaser(home, channel, seed, self._room)
        self._news = Assignment()
        self._renew_from = time.monotonic() + _RENEWAL_SECONDS

    def run(self) -> None:
        """Go on until stopped, or the certificate is due for renewal. A full disk ends nothing."""
        listener = Listener[Assignment](assignments(self._channel))
        while (news := listener.next(_TICK_SECONDS)) is None:
            if self._stop.is_set():
                return None
        self._news = news
        Journal(self._home).write(logging.INFO, f"Connected to the study {news.study.name!r}.")
        with connected(self._home.study_folder):
            while not self._stop.is_set():
                try:
                    return self._follow(listener)
                except Exception as error:
                    if not (is_disk_full(error) or is_server_full(error)):
                        raise
                    self._await_room(at_server=is_server_full(error))
        return None

    def _await_room(self, *, at_server: bool) -> None:
        """Stay connected meanwhile, so that the operator sees the cause and not an absence."""
        self._room.warn(at_server=at_server)
        if not at_server:
            Gate(self._home, self._channel).notify_full_disk()
        self._stop.wait(self._room.next_seconds())

    def _follow(self, listener: Listener[Assignment]) -> None:
        home, releaser = self._home, self._releaser
        while (news := listener.next(0)) is not None:
            self._news = news
        releaser.hear(self._news)
        respondent = Respondent(home, self._channel, self._seed)
        seen: object = home.stamps()
        settled: object = None
        while not self._stop.is_set():
            if (news := listener.next(_TICK_SECONDS)) is not None:
                self._news = news
                releaser.hear(news)
                continue

            # Act only once the files have stood still for a tick: one may be half written.
            files, before = home.stamps(), seen
            seen = files
            if files != before:
                continue
            if is_full := lacks_room(home.folder):
                self._room.warn(at_server=False)
            if (files, is_full, releaser.grounds()) != settled or releaser.is_retry_due:
                releaser.settle()
                settled = files, is_full, releaser.settled_on
            if not releaser.is_table_unfinished:
                respondent.attend(self._news)
            if not (is_full or releaser.waits_for_server):
                self._room.end()
            if time.monotonic() > self._renew_from and is_renewal_due(home.membership):
                return
