"""The owner's ledger: a hash-chained, signed record of all that it has sent."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeVar, cast

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from pydantic import ValidationError

from inpp.privacy.ledger.entries import (
    KINDS,
    AnswerEntry,
    BatchEntry,
    ChargeEntry,
    Entry,
    PeopleEntry,
    RegressionEntry,
    ReleaseEntry,
    TalliesEntry,
)
from inpp.storage import chain
from inpp.storage.database import Database, NoDatabase
from inpp.storage.errors import InppError, is_damaged_database
from inpp.storage.files import Stamp, stamp, write_atomically
from inpp.storage.values import canonical_json, timestamp

E = TypeVar("E", bound=Entry)
WithFile = (
    AnswerEntry
    | BatchEntry
    | ReleaseEntry
    | PeopleEntry
    | ChargeEntry
    | TalliesEntry
    | RegressionEntry
)

_FORMAT_1 = """
CREATE TABLE entries (
    number INTEGER PRIMARY KEY, time TEXT NOT NULL, kind TEXT NOT NULL, body TEXT NOT NULL,
    hash TEXT NOT NULL, signature TEXT NOT NULL
) STRICT;
"""
_MIGRATIONS = (_FORMAT_1,)
_CLOCK_TICK_SECONDS = 0.05  # two writes within it may leave a file with one stamp


class BrokenLedger(InppError):
    def __init__(self, folder: Path, problem: str) -> None:
        super().__init__(
            f"The ledger in {folder} fails its check: {problem}. Nothing leaves until it is "
            "restored from a backup, since records could otherwise leave in two ways. If there is "
            "none that is recent enough, `inpp input start-afresh` says what going on would risk."
        )


class _Reading(NamedTuple):
    """The rows that were last verified, their entries, and the `stamps` that the files had."""

    stamps: object
    rows: list[tuple[Any, ...]]
    entries: list[Entry]


class Ledger:
    """Entries are only ever added. They are read and verified again whenever a file changes."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        if not (folder / "secret.key").exists():
            raise BrokenLedger(folder, f"{'secret.key' if folder.exists() else 'it'} is missing")
        self._secret = (folder / "secret.key").read_bytes()
        with self._failing_as_broken():
            self._database = Database(folder / "entries.db", _MIGRATIONS)
        self.signing_key = Ed25519PrivateKey.from_private_bytes(self.derive("signing"))
        self._last = _Reading(None, [], [])

    @staticmethod
    def create(folder: Path) -> None:
        """Make an empty ledger, or finish making one. Nothing else may be doing so."""
        if not (folder / "entries.db").exists():
            write_atomically(
                folder / "secret.key", os.urandom(32), private=True, keep_existing=True
            )
            Database.create(folder / "entries.db", _MIGRATIONS)

    @property
    def public_key(self) -> str:
        return self.signing_key.public_key().public_bytes_raw().hex()

    def derive(self, purpose: str) -> bytes:
        """Derive a key of this ledger's own for one purpose."""
        return hashlib.blake2b(purpose.encode(), key=self._secret[:64], digest_size=32).digest()

    def _stamps(self) -> list[Stamp | None]:
        """Give what changes whenever the ledger is written, even by a command that is killed."""
        return [stamp(self.folder / name) for name in ("entries.db", "entries.db-wal", "head")]

    def entries(self, *kinds: type[E]) -> list[E]:
        """Give the entries of some kinds, oldest first. `Entry` stands for all."""
        last = self._last
        if last.stamps != self._stamps():
            last = self._read()
        wanted = {kind for kind in KINDS.values() if issubclass(kind, kinds)}
        return cast(list[E], [entry for entry in last.entries if type(entry) in wanted])

    def _read(self) -> _Reading:
        """Read every row, and verify those that differ from the last reading."""
        stamps, last = self._stamps(), self._last
        is_settled = all(each.age > _CLOCK_TICK_SECONDS for each in stamps if each)
        # The head is read first, since it is written last: it may lag the entries but not lead.
        last_written = self._head()
        with self._failing_as_broken():
            rows = self._database.query("SELECT * FROM entries ORDER BY 1")
        plain = [tuple(row) for row in rows]
        entries = [*last.entries] if plain[: len(last.rows)] == last.rows else []
        previous = entries[-1].hash if entries else ""
        for number, row in enumerate(rows[len(entries) :], len(entries) + 1):
            previous = chain.link(previous, number, row["time"], row["kind"], row["body"])
            if row["number"] != number or row["hash"] != previous:
                raise BrokenLedger(self.folder, f"entry {number} was changed or removed")
            entries.append(self._parse(dict(row)))
        self._check_signatures(entries[-1:])  # the last hash covers all before it
        if last_written is not None and last_written not in {entry.hash for entry in entries}:
            raise BrokenLedger(self.folder, "its latest entries were removed")
        self._last = reading = _Reading(stamps if is_settled else None, plain, entries)
        return reading

    def _head(self) -> str | None:
        """Give the hash that was last written, without checking anything."""
        path = self.folder / "head"
        return path.read_text(errors="replace") if path.exists() else None

    def holds(self, entry: Entry) -> bool:
        """Say whether this very entry has been recorded."""
        return entry in self.entries(Entry)[entry.number - 1 : entry.number]

    def append(self, *items: Entry) -> None:
        """Add entries, all or none. They are on disk when this returns."""
        time = timestamp()
        with self._failing_as_broken(), self._database.transaction() as connection:
            entries = self._read().entries
            previous = entries[-1].hash if entries else ""
            for number, item in enumerate(items, len(entries) + 1):
                kind, text = item.KIND, canonical_json(item.body()).decode()
                previous = chain.link(previous, number, time, kind, text)
                signature = chain.sign(self.signing_key, previous)
                connection.execute(
                    "INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?)",
                    (number, time, kind, text, previous, signature),
                )
        write_atomically(self.folder / "head", previous, private=True)

    def attach(self, content: bytes) -> str:
        """Keep bulk data under its SHA-256, for an entry to name as its `file`."""
        name = hashlib.sha256(content).hexdigest()
        write_atomically(self.folder / "files" / name, content, private=True)
        return name

    def discard_partial_files(self) -> None:
        """Delete what a crash left half written. Nothing else may be attaching."""
        for path in self.folder.glob("files/.*.partial"):
            path.unlink()

    def attachment(self, entry: WithFile) -> bytes:
        with self.opened(entry) as file:
            return file.read()

    @contextmanager
    def opened(self, entry: WithFile, name: str = "") -> Iterator[IO[bytes]]:
        """Open an entry's file, or another that it names, once it has been checked."""
        path = self.folder / "files" / (name or entry.file)
        broken = BrokenLedger(self.folder, f"the file of entry {entry.number} is changed or gone")
        if not path.exists():
            raise broken
        with path.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != path.name:
                raise broken
            file.seek(0)
            yield file

    def verify(self) -> Sequence[Entry]:
        """Check the chain, every signature and every attachment."""
        entries = self._read().entries
        self._check_signatures(entries)
        for entry in entries:
            if isinstance(entry, WithFile) and entry.file:
                with self.opened(entry):
                    pass
            if isinstance(entry, ReleaseEntry | TalliesEntry) and entry.report:
                with self.opened(entry, entry.report):
                    pass
        return entries

    @contextmanager
    def _failing_as_broken(self) -> Iterator[None]:
        try:
            yield
        except NoDatabase as error:
            raise BrokenLedger(self.folder, str(error)) from None
        except (sqlite3.Error, UnicodeDecodeError) as error:
            if isinstance(error, sqlite3.Error) and not is_damaged_database(error):
                raise
            raise BrokenLedger(self.folder, "entries.db is damaged") from None

    def _parse(self, row: dict[str, Any]) -> Entry:
        """Read an entry. One that is not understood may limit what is sent, so it is an error."""
        kind, body = row.pop("kind"), json.loads(row.pop("body"))
        try:
            return KINDS[kind].model_validate(body | row)
        except (KeyError, ValidationError):
            raise InppError(
                f"Entry {row['number']} of the ledger in {self.folder} was written by a later "
                "inpp. Upgrade inpp."
            ) from None

    def _check_signatures(self, entries: Sequence[Entry]) -> None:
        key = self.signing_key.public_key()
        for entry in entries:
            if not chain.is_signed(key, entry.hash, entry.signature):
                raise BrokenLedger(self.folder, f"entry {entry.number} has a bad signature")
