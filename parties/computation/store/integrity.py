"""Noticing that a stored file is no longer what arrived, or what was signed.

A file is read whole and checked before each use. The verdict is kept with the file's `stamp`, so
that `scrub` notices any later write for the cost of a `stat`. `status` reports the kept verdicts.
"""

import errno
import hashlib
import logging
import os
import sqlite3
import threading
import time
from pathlib import Path
from typing import IO, Literal, NamedTuple

from inpp.models.bundle.archive import signer_of
from inpp.parties.computation.store import audit
from inpp.parties.computation.store.home import ComputeHome
from inpp.storage.database import Database
from inpp.storage.errors import InppError, InputError, describe

log = logging.getLogger(__name__)

Kind = Literal["release", "submission", "model"]
Fault = Literal["", "missing", "damaged", "unreadable"]

_FILES = "SELECT stored.*, stamp, coalesce(fault, '') FROM stored LEFT JOIN checks USING (name)"
_WORDING = {
    "release": (
        "The stored release of {!r}",
        "Its owner's daemon sends it again, if it is running and its policy still allows.",
    ),
    "submission": (
        "A stored submission of {!r}",
        "Ask that labeller to run `inpp labels submit` again, with the same file.",
    ),
    "model": ("The file of {}", "The operator can put it back from a backup, or train again."),
}

_GLANCE_SECONDS = 1
_READING_SECONDS = 24 * 3_600


class Damaged(InppError):
    """A file of the computation party cannot be used."""


class StoredFile(NamedTuple):
    """A file that the database names. `name` is relative to the home.

    A model has no `digest`, since it is signed. `stamp` and `fault` are of the last check.
    """

    name: str
    kind: Kind
    whose: str
    digest: str
    stamp: str | None
    fault: Fault

    @property
    def found(self) -> str:
        subject = _WORDING[self.kind][0].format(self.whose)
        return f"{subject} is {self.fault} at the computation party: {self.name}."

    @property
    def fix(self) -> str:
        return _WORDING[self.kind][1]

    def raise_if_faulty(self) -> None:
        if self.fault:
            raise Damaged(f"{self.found} {self.fix}")


def listed_in(database: Database, kind: Kind | None = None, whose: str = "") -> list[StoredFile]:
    """All stored files, or those of one kind and party, as last checked. No file is touched."""
    if kind is None:
        return [StoredFile(*row) for row in database.query(_FILES)]
    rows = database.query(f"{_FILES} WHERE kind = ? AND whose = ?", kind, whose)
    return [StoredFile(*row) for row in rows]


def known_faults(home: ComputeHome) -> list[StoredFile]:
    """List the files that were faulty at their last check. No file is touched."""
    return [StoredFile(*row) for row in home.database.query(f"{_FILES} WHERE fault != ''")]


def faults(home: ComputeHome, *, thorough: bool = False) -> list[StoredFile]:
    """List the faulty files. Unless `thorough`, read only those written since their last check."""
    checked = (check(home, each, thorough=thorough) for each in listed_in(home.database))
    return [each for each in checked if each and each.fault]


def find(home: ComputeHome, kind: Kind, whose: str, *, thorough: bool = False) -> StoredFile | None:
    """An owner's release or a model, checked. None if the database names no such file."""
    found = listed_in(home.database, kind, whose)
    return check(home, found[0], thorough=thorough) if found else None


def check(home: ComputeHome, file: StoredFile, *, thorough: bool = False) -> StoredFile | None:
    """The file with today's verdict, or None if it was replaced or taken back meanwhile.

    The verdict is noted, so do not hold a transaction.
    """
    path = f"{home.folder}/{file.name}"  # joining as text, since `scrub` does this for every file
    stamp = _stamp(path)
    if stamp == file.stamp and file.fault != "unreadable" and not thorough:
        return file
    checked = file._replace(stamp=stamp, fault=verdict(home, file, Path(path)))
    if checked == file:
        return file
    try:
        with home.database.transaction() as connection:
            if not connection.execute("SELECT 1 FROM stored WHERE name = ?", file[:1]).fetchone():
                return None
            if _stamp(path) == stamp:
                _note(connection, checked)
                return checked
    except sqlite3.Error as error:  # a full disk should not stop models from being fetched
        log.error("Cannot note the check of %s. %s", file.name, describe(error))
        return checked
    return checked._replace(fault=verdict(home, file, Path(path)))  # it was just written again


def vouch_for(home: ComputeHome, connection: sqlite3.Connection, path: Path) -> None:
    """Note as sound a file that is being stored, and has just been checked on its way in."""
    name = str(path.relative_to(home.folder))
    connection.execute("REPLACE INTO checks VALUES (?, ?, '')", (name, _stamp(path)))


def open_checked(path: Path, digest: str, what: str) -> IO[bytes]:
    """Open a file once its every byte has been found to be right."""
    try:
        if digest_of(path) == digest:
            return path.open("rb")
        fault = "damaged"
    except OSError as error:
        fault = _fault_of(error)
    raise Damaged(f"{what} is {fault} at the computation party.")


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _note(connection: sqlite3.Connection, file: StoredFile) -> None:
    before = connection.execute("SELECT fault FROM checks WHERE name = ?", file[:1]).fetchone()
    connection.execute("REPLACE INTO checks VALUES (?, ?, ?)", (file.name, file.stamp, file.fault))
    if file.fault and file.fault != (before and before[0]):
        audit.record(
            connection, audit.SERVER, f"found {file.fault}", f"{file.name}, of {file.whose}"
        )
        log.error("%s %s", file.found, file.fix)


def verdict(home: ComputeHome, file: StoredFile, path: Path) -> Fault:
    expected = home.signer if file.kind == "model" else file.digest
    try:
        found = signer_of(path.read_bytes()) if file.kind == "model" else digest_of(path)
    except OSError as error:
        return _fault_of(error)
    except InputError:
        return "damaged"
    return "" if found == expected else "damaged"


def _fault_of(error: OSError) -> Fault:
    if error.errno == errno.ENOENT:
        return "missing"
    # A file system that keeps checksums answers a read of a bad block with one of these.
    return "damaged" if error.errno in (errno.EIO, errno.EBADMSG) else "unreadable"


def _stamp(path: Path | str) -> str:
    try:
        stat = os.stat(path)  # noqa: PTH116
    except OSError:
        return ""
    return f"{stat.st_ino} {stat.st_size} {stat.st_mtime_ns}"


def scrub(home: ComputeHome, stop: threading.Event) -> None:
    """Check the stored files until stopped, so that damage is mended before a job needs them.

    A write or a deletion shows at once. A disk's own damage shows only when all is read.
    """
    reading_at = time.monotonic()
    while not stop.wait(_GLANCE_SECONDS):
        is_due = time.monotonic() >= reading_at
        if is_due:
            reading_at += _READING_SECONDS
        try:
            for file in listed_in(home.database):
                if not stop.is_set():
                    check(home, file, thorough=is_due)
        except Exception as error:
            log.error("Cannot check the stored files. %s", describe(error))
            stop.wait(60)
