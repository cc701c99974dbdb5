"""SQLite files with a format version, which are migrated as they are opened."""

import json
import re
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from inpp.storage.errors import InppError
from inpp.storage.files import sync_folder
from inpp.storage.formats import check_format
from inpp.storage.platform import network_file_system

OLDEST_SQLITE = (3, 34)
_FIRST_WITH_STRICT = (3, 37)
_STRICT = re.compile(r"\) STRICT$")


class NoDatabase(InppError):
    """The file is missing, empty or no database. Only its owner knows what that means."""


class UnfitSqlite(InppError):
    FIX = "Use a Python that brings a newer SQLite, as those of uv and conda-forge do."

    def __init__(self, lack: str) -> None:
        self.cause = f"This Python uses SQLite {sqlite3.sqlite_version}, {lack}."
        super().__init__(f"{self.cause} {self.FIX}")


def check_sqlite() -> None:
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        raise UnfitSqlite("and inpp needs {}.{} or newer".format(*OLDEST_SQLITE))
    try:
        with closing(sqlite3.connect(":memory:")) as connection:
            connection.execute("SELECT json_extract('{}', '$')")
    except sqlite3.OperationalError:
        raise UnfitSqlite("which was built without its JSON functions") from None


class Database:
    """A versioned SQLite file, which threads and processes may share.

    It is in WAL mode, except on a network file system: that mode shares memory through a file,
    which is safe only on a local disk. There it has a rollback journal.

    `migrations[0]` makes version 1, and each later script leads to the next version. In a script,
    a statement ends where a line ends with a semicolon. A released script never changes.
    """

    def __init__(self, path: Path, migrations: Sequence[str], *, keep_open: bool = False) -> None:
        """Open it. With `keep_open`, queries share one connection, which is many times quicker."""
        self._path = path.absolute()
        self._reader: sqlite3.Connection | None = None
        self._reading = threading.Lock()
        check_sqlite()
        try:
            if sqlite3.sqlite_version_info < _FIRST_WITH_STRICT:
                self._drop_strict()
            found = self.query("PRAGMA user_version")[0][0]
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorname not in ("SQLITE_NOTADB", "SQLITE_CORRUPT"):
                raise
            raise NoDatabase(f"{path.name} is damaged") from None
        if not found:
            raise NoDatabase(f"{path.name} is empty")
        check_format(found, len(migrations), str(path))
        if network_file_system(path.parent):
            self.query("PRAGMA journal_mode = DELETE")
        if found < len(migrations):
            self._migrate(migrations)
        if keep_open:
            self._reader = self._connect()

    @staticmethod
    def create(path: Path, migrations: Sequence[str]) -> None:
        """Make a new database. Nothing else may be creating it."""
        check_sqlite()
        with _building(path) as connection:
            if not network_file_system(path.parent):
                connection.execute("PRAGMA journal_mode = WAL")
            connection.execute("BEGIN")
            _apply(connection, migrations, 0)
            connection.commit()

    def close(self) -> None:
        with self._reading:
            if self._reader:
                self._reader.close()
            self._reader = None

    def copy_to(self, path: Path) -> None:
        """Write a consistent copy of what is committed, as one file."""
        with closing(self._connect()) as source, _building(path) as copy:
            source.backup(copy)

    def scrub(self) -> bool:
        """Leave no trace of deleted rows. Returns False if a reader kept the log from emptying."""
        with closing(self._connect()) as connection:
            connection.execute("VACUUM")
            return not connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]

    def query(self, sql: str, *parameters: object) -> list[sqlite3.Row]:
        with self._reading:
            if self._reader:
                return self._reader.execute(sql, parameters).fetchall()
        with closing(self._connect()) as connection:
            return connection.execute(sql, parameters).fetchall()

    def query_at_once(self, columns: Sequence[str], source: str) -> list[dict[str, Any]]:
        """Select `columns` from `source`, in no order, as one value.

        Python lets other threads run after each row, so in a busy server many rows come slowly.
        """
        pairs = ", ".join(f"'{name}', {name}" for name in columns)
        found = self.query(f"SELECT json_group_array(json_object({pairs})) FROM {source}")
        return json.loads(found[0][0])

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Hold the write lock; commit at the end, or roll back on an exception."""
        with closing(self._connect()) as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection

    def _migrate(self, migrations: Sequence[str]) -> None:
        """Put a copy aside, and migrate in one transaction, so a kill leaves the old or the new."""
        with self.transaction() as connection:
            found = connection.execute("PRAGMA user_version").fetchone()[0]
            if found < len(migrations):  # or else another process has done it meanwhile
                self.copy_to(self._path.with_name(f"{self._path.name}.format-{found}"))
                _apply(connection, migrations, found)

    def _drop_strict(self) -> None:
        """Let a SQLite that cannot parse STRICT open what a newer one made. No row changes."""
        with closing(self._open()) as connection, connection:
            connection.execute("PRAGMA writable_schema = ON")  # which passes over such tables
            tables = connection.execute("SELECT sql, name FROM sqlite_master WHERE type = 'table'")
            plain = [(_STRICT.sub(")", sql), name) for sql, name in tables if _STRICT.search(sql)]
            if plain:
                connection.execute("BEGIN IMMEDIATE")
                connection.executemany("UPDATE sqlite_master SET sql = ? WHERE name = ?", plain)

    def _connect(self) -> sqlite3.Connection:
        connection = self._open()
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA fullfsync = ON")  # on macOS, fsync ends in the disk's cache
        # With a rollback journal, a spill would shut out the reads made during a transaction.
        connection.execute("PRAGMA cache_spill = OFF")
        return connection

    def _open(self) -> sqlite3.Connection:
        # SQLite would make a missing file, and delete the write-ahead log of an empty one.
        if not self._path.is_file():
            raise NoDatabase(f"{self._path.name} is missing")
        if not self._path.stat().st_size:
            raise NoDatabase(f"{self._path.name} is empty")
        connection = sqlite3.connect(
            f"{self._path.as_uri()}?mode=rw",
            uri=True,
            timeout=60,
            isolation_level=None,
            check_same_thread=False,
        )
        connection.row_factory = sqlite3.Row
        return connection


def _apply(connection: sqlite3.Connection, migrations: Sequence[str], version: int) -> None:
    for script in migrations[version:]:
        for statement in script.split(";\n"):  # `executescript` would commit first
            knows_strict = sqlite3.sqlite_version_info >= _FIRST_WITH_STRICT
            connection.execute(statement if knows_strict else _STRICT.sub(")", statement))
    connection.execute(f"PRAGMA user_version = {len(migrations)}")


@contextmanager
def _building(path: Path) -> Iterator[sqlite3.Connection]:
    """Open a new database that takes the name `path` only once it is whole."""
    partial = path.with_name(f".{path.name}.partial")
    for leftover in path.parent.glob(f"{partial.name}*"):
        leftover.unlink()
    partial.touch(mode=0o600)
    with closing(sqlite3.connect(partial, isolation_level=None)) as connection:
        yield connection
    partial.replace(path)
    sync_folder(path.parent)
