"""What the handlers share."""

import threading
from collections.abc import Callable, Iterator
from typing import TypeVar

import grpc

from inpp.parties.computation.server.access import caller_of
from inpp.parties.computation.store.home import ComputeHome
from inpp.parties.computation.store.members import Caller

Snapshot = TypeVar("Snapshot")


class Service:
    def __init__(self, home: ComputeHome) -> None:
        self._home = home

    def _caller(self, context: grpc.ServicerContext) -> Caller:
        return caller_of(self._home, context)

    def _changes(
        self, context: grpc.ServicerContext, look: Callable[[], Snapshot], seconds: float
    ) -> Iterator[Snapshot]:
        """What `look` sees, whenever that changes, until the call ends or the caller is revoked.

        It polls, since `invite` and `revoke` change the database from other processes.
        """
        ended, last = threading.Event(), None
        if not context.add_callback(ended.set):
            return
        while not ended.is_set():
            self._caller(context)
            if (seen := look()) != last:
                yield seen
                last = seen
            ended.wait(seconds)
