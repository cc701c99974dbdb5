"""The owner's daemon. It dials out, and dials again whenever the connection is lost."""

import logging
import random
import sqlite3
import time

from inpp.home.owner import OwnerHome
from inpp.home.partial_files import QUIET_SECONDS
from inpp.parties.input.daemon import offers
from inpp.parties.input.daemon.session import Session
from inpp.protocol.channel import Denied, Expired, connect
from inpp.protocol.joining import renew_if_due
from inpp.storage.errors import InppError, describe, unless_disk_is_full

log = logging.getLogger(__name__)

_LONGEST_WAIT_SECONDS = 30


def serve(home: OwnerHome, seed: int | None = None) -> None:
    """Run until interrupted or revoked."""
    with home.lock, unless_disk_is_full():
        home.ledger.discard_partial_files()
    home.quiet_seconds, failures = QUIET_SECONDS, 0
    with offers.taking_part(home, seed):
        while True:
            started = time.monotonic()
            try:
                home.membership = renew_if_due(home.membership, home.folder)
                with connect(home.membership) as channel:
                    Session(home, channel, seed).run()
            except (InppError, OSError, sqlite3.Error) as error:
                # A certificate that seems to have expired is good again once the clock is right.
                if isinstance(error, Denied) and not isinstance(error, Expired):
                    raise
                failures = 1 if time.monotonic() - started > _LONGEST_WAIT_SECONDS else failures + 1
                wait = backoff(failures)
                log.warning("%s Trying again in %.1f s.", describe(error), wait)
                time.sleep(wait)


def backoff(failures: int) -> float:
    """Seconds to wait. Jitter keeps the owners of a restarted server from all calling at once."""
    return min(2 ** min(failures, 10) / 2, _LONGEST_WAIT_SECONDS) * random.uniform(0.5, 1)
