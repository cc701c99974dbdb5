"""What one party may take of the server, so that it cannot starve the others."""

import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from pydantic import Field

from inpp.protocol.channel import Throttled
from inpp.storage.values import Value

MEGABYTE = 1_000_000

_BURST_SECONDS = 5

Amount = Annotated[int, Field(ge=1, strict=True)]


class Limits(Value):
    """Each applies to every party by itself. They are `[limits]` in compute.toml."""

    upload_megabytes: Amount = 2_000
    storage_megabytes: Amount = 4_000
    submissions: Annotated[int, Field(ge=2, strict=True)] = 1_000
    query_megabytes: Amount = 32
    calls_per_second: Amount = 40
    federation_calls_per_second: Amount = 2_000
    concurrent_calls: Amount = 32


class RateLimiter:
    """Counts each party's open calls, and its rate of calls with a token bucket."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._lock = threading.Lock()
        self._open: Counter[int] = Counter()
        self._buckets: dict[tuple[int, bool], tuple[float, float]] = {}

    @contextmanager
    def admit(self, party: int, *, federation: bool = False) -> Iterator[None]:
        limits = self._limits
        rate = limits.federation_calls_per_second if federation else limits.calls_per_second
        with self._lock:
            if self._open[party] >= limits.concurrent_calls:
                raise Throttled(
                    f"This party has {limits.concurrent_calls} calls open, which is the limit. "
                    "Let some end first."
                )
            now, full = time.monotonic(), _BURST_SECONDS * rate
            tokens, then = self._buckets.get((party, federation), (full, now))
            if (tokens := min(tokens + (now - then) * rate, full)) < 1:
                raise Throttled(f"This party is over its {rate} calls a second. Slow down.")
            self._buckets[party, federation] = tokens - 1, now
            self._open[party] += 1
        try:
            yield
        finally:
            with self._lock:
                self._open[party] -= 1
