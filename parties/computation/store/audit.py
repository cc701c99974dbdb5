"""The audit log: who did what, hash-chained and signed with the study's key.

A change and its entry are written, and the entry is signed, in one transaction.
"""

import getpass
import logging
import os
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from inpp.storage import chain
from inpp.storage.database import Database
from inpp.storage.errors import describe, plural
from inpp.storage.files import write_atomically
from inpp.storage.values import Value, timestamp

log = logging.getLogger(__name__)

SERVER = "(server)"

HEAD_FILE = "audit.head"
CARRIED_OVER = "carried over"


class Event(Value):
    """One entry. `hash` covers the five fields before it, and the hash of the entry before."""

    number: int
    time: str
    who: str
    action: str
    detail: str
    hash: str
    signature: str

    @property
    def signed_fields(self) -> tuple[int, str, str, str, str]:
        return self.number, self.time, self.who, self.action, self.detail


def local_user() -> str:
    """Who runs a command that works on the home folder itself, without a certificate."""
    try:
        return f"(local user {getpass.getuser()})"
    except (KeyError, OSError):  # a container's user may have no name
        return f"(local user {os.getuid()})"


def record(connection: sqlite3.Connection, who: str, action: str, detail: str = "") -> None:
    connection.execute(
        "INSERT INTO audit (time, who, action, detail) VALUES (?, ?, ?, ?)",
        (timestamp(), who, action, detail),
    )
    log.info("%s: %s %s", who, action, detail, extra={"party": who, "action": action})


def note(database: Database, who: str, action: str, detail: str = "") -> None:
    """Log what changes nothing. Repeats within a minute are one entry, so none can flood it."""
    same = (
        "SELECT 1 FROM audit WHERE who = ? AND action = ? AND time BETWEEN ? AND ? AND detail = ?"
    )
    now = timestamp()  # a clock that was ahead has left later entries, which are no repeats
    if database.query(same, who, action, now[:16], now, detail):
        return
    try:
        with database.transaction() as connection:
            record(connection, who, action, detail)
    except sqlite3.Error as error:  # a full disk should not stop models from being fetched
        log.error("The audit log could not take `%s: %s %s`: %s", who, action, detail, error)


def events(database: Database, *, who: str | None = None, last: int | None = None) -> list[Event]:
    """List the entries, oldest first."""
    rows = database.query(
        "SELECT * FROM audit WHERE ?1 IS NULL OR who = ?1 ORDER BY number DESC LIMIT ?2",
        who,
        last or -1,
    )
    return [Event(**dict(row)) for row in reversed(rows)]


class Head(NamedTuple):
    """The latest signed entry. Its file is written last, so it may lag the log but never lead."""

    number: int = 0
    hash: str = ""


def read_head(folder: Path) -> Head:
    """Read the latest signed entry, or give entry 0 if its file is missing or damaged."""
    path = folder / HEAD_FILE
    found = re.fullmatch(
        rb"(\d{1,18}) ([0-9a-f]{64})\s*", path.read_bytes() if path.exists() else b""
    )
    return Head(int(found[1]), found[2].decode()) if found else Head()


def signing_key(folder: Path) -> Ed25519PrivateKey:
    return Ed25519PrivateKey.from_private_bytes(bytes.fromhex((folder / "signing.key").read_text()))


class AuditedDatabase(Database):
    """A database that signs the entries that its transactions add, and never one that it finds."""

    _is_migrated = False

    def __init__(self, path: Path, migrations: Sequence[str], *, keep_open: bool = False) -> None:
        super().__init__(path, migrations, keep_open=keep_open)
        self._folder, self._is_migrated = path.absolute().parent, True

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with super().transaction() as connection:
            if not self._is_migrated:
                yield connection
                return
            last = self._begin(connection)
            yield connection
            head = self._sign(connection, after=last)
        if head:
            try:
                write_atomically(
                    self._folder / HEAD_FILE, f"{head.number} {head.hash}\n", private=True
                )
            except OSError as error:  # the change itself is made, and must not be called a failure
                log.error("Cannot note the audit log's latest entry. %s", describe(error))

    def _begin(self, connection: sqlite3.Connection) -> int:
        """Give the number of the last entry that is not this transaction's to sign."""
        last = connection.execute("SELECT coalesce(max(number), 0) FROM audit").fetchone()[0]
        noted = read_head(self._folder).number
        if noted > last:  # numbers that were removed are not used again, so the gap stays in sight
            skip = "UPDATE sqlite_sequence SET seq = max(seq, ?) WHERE name = 'audit'"
            connection.execute(skip, (noted,))
        if last and not noted and not _last_signed(connection):
            count = connection.execute("SELECT count(*) FROM audit").fetchone()[0]
            earlier = plural(count, "entry", "entries")
            record(connection, SERVER, CARRIED_OVER, f"{earlier} that had no signature until now")
            return 0
        return last

    def _sign(self, connection: sqlite3.Connection, after: int) -> Head | None:
        query = "SELECT * FROM audit WHERE number > ? ORDER BY number"
        if not (rows := connection.execute(query, (after,)).fetchall()):
            return None
        key, previous = signing_key(self._folder), _last_signed(connection)
        for event in (Event(**row) for row in rows):
            previous = chain.link(previous, *event.signed_fields)
            connection.execute(
                "UPDATE audit SET hash = ?, signature = ? WHERE number = ?",
                (previous, chain.sign(key, previous), event.number),
            )
        return Head(event.number, previous)


def _last_signed(connection: sqlite3.Connection) -> str:
    query = "SELECT hash FROM audit WHERE hash != '' ORDER BY number DESC LIMIT 1"
    found = connection.execute(query).fetchone()
    return found[0] if found else ""
