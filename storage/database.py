"""SQLite files with a format version, which are migrated as they are opened."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from inpp.storage.errors import InppError
from inpp.storage.files import sync_folder
from inpp.storage.formats import check_format


class NoDatabase(InppError):
    """The file is missing, empty or no database. Only its owner knows what that means."""


class Database:
    """A versioned SQLite file in WAL mode, which threads and processes may share.

    `migrations[0]` makes version 1, and each later script leads to the next version. In a script,
    a statement ends where a line ends with a semicolon. A released script never changes.
    """

    def __init__(self, path: Path, migrations: Sequence[str], *, keep_open: bool = False) -> None:
        """With `keep_open`, queries share one connection, which is many times quicker."""
        self._path = path.absolute()
        self._reader: sqlite3.Connection | None = None
        self._reading = threading.Lock()
        try:
            found = self.query("PRAGMA user_version")[0][0]
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorname not in ("SQLITE_NOTADB", "SQLITE_CORRUPT"):
                raise
            raise NoDatabase(f"{path.name} is damaged") from None
        if not found:
            raise NoDatabase(f"{path.name} is empty")
        if check_format(found, len(migrations), str(path)) < len(migrations):
            self._migrate(migrations)
        if keep_open:
            self._reader = self._connect()

    @staticmethod
    def create(path: Path, migrations: Sequence[str]) -> None:
        """The only way in which a database comes to be. Nothing else may be creating it."""
        with _building(path) as connection:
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
        """A consistent copy of what is committed, as one file."""
        with closing(self._connect()) as source, _building(path) as copy:
            source.backup(copy)

    def query(self, sql: str, *parameters: object) -> list[sqlite3.Row]:
        with self._reading:
            if self._reader:
                return self._reader.execute(sql, parameters).fetchall()
        with closing(self._connect()) as connection:
            return connection.execute(sql, parameters).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        """Hold the write lock; commit at the end, or roll back on an exception."""
        with closing(self._connect()) as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection

    def _migrate(self, migrations: Sequence[str]) -> None:
        """In one transaction, after a copy is put aside, so a kill leaves the old or the new."""
        with self.transaction() as connection:
            found = connection.execute("PRAGMA user_version").fetchone()[0]
            if found < len(migrations):  # or else another process has done it meanwhile
                self.copy_to(self._path.with_name(f"{self._path.name}.format-{found}"))
                _apply(connection, migrations, found)

    def _connect(self) -> sqlite3.Connection:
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
        connection.execute("PRAGMA synchronous = FULL")
        return connection


def _apply(connection: sqlite3.Connection, migrations: Sequence[str], version: int) -> None:
    for script in migrations[version:]:
        for statement in script.split(";\n"):  # `executescript` would commit first
            connection.execute(statement)
    connection.execute(f"PRAGMA user_version = {len(migrations)}")


@contextmanager
def _building(path: Path) -> Iterator[sqlite3.Connection]:
    """A new database that takes the name `path` only once it is whole."""
    partial = path.with_name(f".{path.name}.partial")
    for leftover in path.parent.glob(f"{partial.name}*"):
        leftover.unlink()
    partial.touch(mode=0o600)
    with closing(sqlite3.connect(partial, isolation_level=None)) as connection:
        yield connection
    partial.replace(path)
    sync_folder(path.parent)
