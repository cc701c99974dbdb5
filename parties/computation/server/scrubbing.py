"""Looking over the stored files while the server runs, so that damage is mended before a job."""

import logging
import threading
import time

from inpp.parties.computation.store import integrity
from inpp.parties.computation.store.home import ComputeHome
from inpp.storage.errors import describe

log = logging.getLogger(__name__)

_GLANCE_SECONDS = 1
_READING_SECONDS = 24 * 3_600


def scrub(home: ComputeHome, stop: threading.Event) -> None:
    """A write or a deletion shows at once. A disk's own damage shows only when all is read."""
    reading_at = time.monotonic()
    while not stop.wait(_GLANCE_SECONDS):
        if is_due := time.monotonic() >= reading_at:
            reading_at += _READING_SECONDS
        try:
            for file in integrity.listed_in(home.database):
                if not stop.is_set():
                    integrity.check(home, file, thorough=is_due)
        except Exception as error:
            log.error("Cannot check the stored files. %s", describe(error))
            stop.wait(60)
