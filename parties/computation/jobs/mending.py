"""Holding a job back while owners send again what was found damaged or missing."""

import threading
import time
from collections.abc import Callable

from inpp.models.bundle.card import Training
from inpp.parties.computation.store import integrity
from inpp.parties.computation.store.home import ComputeHome
from inpp.storage.errors import quoted

_USUAL_WAIT_SECONDS = 120
_POLL_SECONDS = 0.2


def await_releases(
    home: ComputeHome, job: int, is_expected: Callable[[str], bool], stop: threading.Event
) -> None:
    """An owner whose daemon is away is not waited for. The job stays queued meanwhile."""
    started, shown = time.monotonic(), None
    fresh = "SELECT training FROM jobs WHERE id = ? AND state = 'queued' AND NOT started"
    while not stop.is_set() and (found := home.database.query(fresh, job)):
        training = Training.model_validate_json(found[0][0])
        if training.federation and not training.federation.start_from:
            return
        seconds = _USUAL_WAIT_SECONDS if training.wait_seconds is None else training.wait_seconds
        faulty = [each.whose for each in integrity.faults(home) if each.kind == "release"]
        awaited = list(filter(is_expected, faulty))
        if not awaited or time.monotonic() > started + seconds:
            return
        if awaited != shown:
            stage = f"waiting up to {seconds:g} s for {quoted(shown := awaited)} to send again"
            with home.database.transaction() as connection:
                connection.execute("UPDATE jobs SET stage = ? WHERE id = ?", (stage, job))
        stop.wait(_POLL_SECONDS)
