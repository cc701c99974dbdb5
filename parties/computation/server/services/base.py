"""What the handlers share."""

import threading
from collections.abc import Callable, Iterator
from typing import TypeVar

import grpc

from inpp.parties.computation.server.access import caller_of
from inpp.parties.computation.store.home import ComputeHome
from inpp.parties.computation.store.members import Caller

Snapshot = TypeVar("Snapshot")

_MOST_LOOKS_A_SECOND = 100


class Service:
    def __init__(self, home: ComputeHome) -> None:
        self._home = home
        self._streams: set[threading.Event] = set()
        self._looking = threading.Lock()

    def _caller(self, context: grpc.ServicerContext) -> Caller:
        return caller_of(self._home, context)

    def _changes(
        self, context: grpc.ServicerContext, look: Callable[[], Snapshot], seconds: float
    ) -> Iterator[Snapshot]:
        """Yield what `look` sees when that changes, until the call ends or the caller is revoked.

        It polls, since `invite` and `revoke` change the database from other processes. Streams
        look one at a time, and less often the more there are, so that they leave room for calls.
        """
        ended, last = threading.Event(), None
        if not context.add_callback(ended.set):
            return
        self._streams.add(ended)
        try:
            while not ended.is_set():
                with self._looking:
                    self._caller(context)
                    seen = look()
                if seen != last:
                    yield seen
                    last = seen
                ended.wait(max(seconds, len(self._streams) / _MOST_LOOKS_A_SECOND))
        finally:
            self._streams.discard(ended)
