"""A thread beside the daemon, which sees what a steward would and tells them what is new."""

import logging
import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from inpp.home.owner import OwnerHome
from inpp.home.partial_files import QUIET_SECONDS, StillWritten, finished
from inpp.parties.input.notifications import events
from inpp.parties.input.notifications.delivery import Message, recipients
from inpp.parties.input.notifications.events import Event
from inpp.parties.input.notifications.settings import Settings
from inpp.parties.input.steward import requests
from inpp.parties.input.steward.overview import Overview, survey
from inpp.storage.errors import InppError, InputError, describe, unless_disk_is_full
from inpp.storage.files import stamp
from inpp.storage.toml_files import TomlFile

log = logging.getLogger(__name__)

_TICK_SECONDS = 1
_LONGEST_REST_SECONDS = 900
_PARTING_SECONDS = 5


@contextmanager
def telling_steward(folder: Path) -> Iterator[None]:
    """Watch a home until the block ends. No failure here reaches the daemon."""
    stop = threading.Event()
    thread = threading.Thread(target=_watch, args=(folder, stop), name="notify", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(_PARTING_SECONDS)


def _watch(folder: Path, stop: threading.Event) -> None:
    watcher, last_problem = Watcher(folder), ""
    while not stop.wait(_TICK_SECONDS):
        try:
            watcher.look()
            last_problem = ""
        except Exception as error:
            if (problem := describe(error)) != last_problem:
                log.error("Cannot tell the steward anything. %s", problem)
            last_problem = problem


class _Told(TomlFile):
    """The recipient, the matter and the key of all that was told, and still lasts."""

    WHAT = "list of notifications"

    told: frozenset[tuple[str, str, str]] = frozenset()


class _Pace:
    """Doubles the rest after each try, so that neither a fault nor a study can cause a flood."""

    def __init__(self) -> None:
        self._rest, self._next = 0, -math.inf

    def take_turn(self) -> bool:
        if (idle := time.monotonic() - self._next) < 0:
            return False
        has_rested = idle > _LONGEST_REST_SECONDS
        self._rest = 1 if has_rested else min(2 * self._rest, _LONGEST_REST_SECONDS)
        self._next = time.monotonic() + self._rest
        return True


class Watcher:
    """Tells each recipient of each event once, even across restarts."""

    def __init__(self, folder: Path) -> None:
        self._home, self._file = OwnerHome(folder), folder / "notified.toml"
        self._told = self._saved = frozenset[tuple[str, str, str]]()
        with suppress(InputError):  # without it, the steward is at worst told again
            self._told = self._saved = _Told.load(self._file).told
        self._paces = defaultdict[tuple[Settings, str], _Pace](_Pace)
        self._seen: object = None
        self._surveyed: object = None
        self._events, self._is_all_known = list[Event](), False

    def look(self) -> None:
        settings = Settings.of(self._home.folder)
        if not (found := recipients(settings)):
            return
        homes = self._home.studies()
        with suppress(StillWritten):
            self._survey_if_changed(homes)
        current = [event for home in homes for event in events.expiring_certificate(home)]
        if self._surveyed == self._seen:
            current += self._events
            if self._is_all_known:
                self._forget_all_but({event.matter for event in current})
        for name, deliver in found.items():
            news = [e for e in current if (name, e.matter, e.key) not in self._told]
            if news and self._paces[settings, name].take_turn():
                self._tell(name, deliver, news, settings.footer)
            self._save()

    def _survey_if_changed(self, homes: list[OwnerHome]) -> None:
        """Read the table once the home has stood still for a tick, since that takes time."""
        before, self._seen = self._seen, [_grounds(home) for home in homes]
        if self._seen != before or self._seen == self._surveyed:
            return
        overviews = {home: _steady_survey(home) for home in homes}
        self._events = [
            event
            for home, overview in overviews.items()
            for find in (events.waiting_requests, events.unusable_table)
            for event in find(home, overview)
        ]
        self._is_all_known = not any(overview.problem for overview in overviews.values())
        self._surveyed = self._seen

    def _tell(
        self, name: str, deliver: Callable[[Message], None], news: list[Event], footer: str
    ) -> None:
        message = Message.of(news, footer)
        try:
            deliver(message)
        except InppError as error:
            log.warning("%s It is tried again later.", error)
        else:
            self._told |= {(name, event.matter, event.key) for event in news}
            log.info("Told %s. %s.", name, message.subject)

    def _forget_all_but(self, matters: set[str]) -> None:
        """Forget what is over, so that it is told again should it return."""
        self._told = frozenset(each for each in self._told if each[1] in matters)

    def _save(self) -> None:
        if self._told != self._saved:
            with unless_disk_is_full():
                _Told(told=self._told).save(self._file, private=True)
                self._saved = self._told


def _grounds(home: OwnerHome) -> object:
    """Give what changes whenever an overview may."""
    study = home.has_heard_of_study and home.study
    try:
        return study, home.stamps(), stamp(home.ledger_folder / "head"), requests.in_inbox(home)
    except OSError as error:  # as when the table's share is lost
        return error.errno


def _steady_survey(home: OwnerHome) -> Overview:
    """Wait for the daemon if it is busy. Raises `StillWritten`, which is no fault of the table."""
    with home.lock:
        with suppress(OSError), finished(Path(home.source.path), QUIET_SECONDS):
            return survey(home)
        return survey(home)  # which has that error as its problem
