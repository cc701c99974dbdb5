"""Reading a server's stream with a timeout, so that a daemon can watch its files meanwhile."""

import queue
import threading
from collections.abc import Iterable
from typing import Generic, TypeVar

import grpc

from inpp.storage.errors import InppError

T = TypeVar("T")


class Listener(Generic[T]):
    def __init__(self, stream: Iterable[T]) -> None:
        self._heard: queue.Queue[T | Exception] = queue.Queue()
        threading.Thread(target=self._relay, args=(stream,), daemon=True).start()

    def next(self, seconds: float) -> T | None:
        """Give the next message, or None if there is none in time. Raises if the stream ends."""
        try:
            news = self._heard.get(timeout=seconds)
        except queue.Empty:
            return None
        if isinstance(news, Exception):
            raise news
        return news

    def _relay(self, stream: Iterable[T]) -> None:
        try:
            for message in stream:
                self._heard.put(message)
            self._heard.put(InppError("The computation party closed the connection."))
        except grpc.RpcError as error:
            self._heard.put(error)
