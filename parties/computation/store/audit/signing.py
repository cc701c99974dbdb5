"""Signing each audit entry in the transaction that makes it, and noting the latest in a file."""

import logging
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from inpp.parties.computation.store.audit.entries import SERVER, Event, record
from inpp.storage import chain
from inpp.storage.database import Database
from inpp.storage.errors import describe, plural
from inpp.storage.files import write_atomically

log = logging.getLogger(__name__)

HEAD_FILE = "audit.head"
CARRIED_OVER = "carried over"


class Head(NamedTuple):
    """The latest signed entry. Its file is written last, so it may lag the log but never lead."""

    number: int = 0
    hash: str = ""


def read_head(folder: Path) -> Head:
    """Entry 0, if the file is missing or damaged."""
    path = folder / HEAD_FILE
    found = re.fullmatch(
        rb"(\d{1,18}) ([0-9a-f]{64})\s*", path.read_bytes() if path.exists() else b""
    )
    return Head(int(found[1]), found[2].decode()) if found else Head()


def signing_key(folder: Path) -> Ed25519PrivateKey:
    return Ed25519PrivateKey.from_private_bytes(bytes.fromhex((folder / "signing.key").read_text()))


class AuditedDatabase(Database):
    """Only what a transaction of this class adds is signed: never a row that it merely finds."""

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
        """Returns the number of the last entry that is not this transaction's to sign."""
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
    return found[0] if (found := connection.execute(query).fetchone()) else ""
