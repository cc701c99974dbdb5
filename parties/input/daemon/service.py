"""The owner's daemon. It dials out to each study, and again whenever a connection is lost."""

import logging
import random
import sqlite3
import threading
import time
from concurrent.futures import FIRST_COMPLETED, Future, wait
from pathlib import Path

from inpp.home.owner import OwnerHome
from inpp.home.partial_files import QUIET_SECONDS
from inpp.parties.input.daemon import offers
from inpp.parties.input.daemon.journal import Journal
from inpp.parties.input.daemon.session import Session
from inpp.protocol.channel import Denied, Expired, connect
from inpp.protocol.identity import study_folders
from inpp.protocol.joining import renew_if_due
from inpp.storage.errors import InppError, describe, unless_disk_is_full

_LONGEST_WAIT_SECONDS = 30
_LOOK_SECONDS = 1
_PARTING_SECONDS = 5  # a thread that is stuck in a call still ends with the process


def serve(home: OwnerHome, seed: int | None = None) -> None:
    """Serve every study of a home, and any that it joins, until interrupted or revoked by all."""
    with home.lock, unless_disk_is_full():
        home.ledger.discard_partial_files()
    home.quiet_seconds = QUIET_SECONDS
    stop, served = threading.Event(), dict[Path, Future[None]]()
    try:
        while True:
            for folder in study_folders(home.folder):
                if folder not in served:
                    served[folder] = _start(home.in_study(folder), seed, stop)
            running = [each for each in served.values() if not each.done()]
            for error in (each.exception() for each in served.values() if each.done()):
                if error and not (isinstance(error, Denied) and running):
                    raise error
            wait(running, _LOOK_SECONDS, FIRST_COMPLETED)
    finally:
        stop.set()
        wait(served.values(), _PARTING_SECONDS)


def _start(home: OwnerHome, seed: int | None, stop: threading.Event) -> Future[None]:
    outcome = Future[None]()

    def work() -> None:
        try:
            serve_study(home, seed, stop)
            outcome.set_result(None)
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=work, name="study", daemon=True).start()
    return outcome


def serve_study(home: OwnerHome, seed: int | None, stop: threading.Event) -> None:
    """Keep one study connected until `stop` is set. Raises `Denied` if it revokes the owner."""
    journal, failures = Journal(home), 0
    with offers.taking_part(home, seed):
        while not stop.is_set():
            started = time.monotonic()
            try:
                home.membership = renew_if_due(home.membership, home.study_folder)
                with connect(home.membership) as channel:
                    Session(home, channel, seed, stop).run()
            except (InppError, OSError, sqlite3.Error) as error:
                # A certificate that seems to have expired is good again once the clock is right.
                if isinstance(error, Denied) and not isinstance(error, Expired):
                    if home.other_studies():
                        journal.write(logging.ERROR, f"{error} The other studies go on.")
                    raise
                failures = 1 if time.monotonic() - started > _LONGEST_WAIT_SECONDS else failures + 1
                seconds = backoff(failures)
                journal.write(
                    logging.WARNING, f"{describe(error)} Trying again in {seconds:.1f} s."
                )
                stop.wait(seconds)


def backoff(failures: int) -> float:
    """Give the seconds to wait. Jitter keeps a restarted server's owners from calling at once."""
    return min(2 ** min(failures, 10) / 2, _LONGEST_WAIT_SECONDS) * random.uniform(0.5, 1)
