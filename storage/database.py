"""SQLite files with a format version."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from inpp.storage.formats import check_format


class Database:
    """A versioned SQLite file in WAL mode, which threads and processes may share."""

    def __init__(self, path: Path, tables: str, version: int, *, keep_open: bool = False) -> None:
        """With `keep_open`, queries share one connection, which is many times quicker."""
        self._path = path
        if not path.exists():
            path.touch(mode=0o600)
        with closing(self._connect()) as connection:
            found = connection.execute("PRAGMA user_version").fetchone()[0]
            if found == 0:
                connection.execute("PRAGMA journal_mode = WAL")
                connection.executescript(
                    f"BEGIN IMMEDIATE; {tables} PRAGMA user_version = {version}; COMMIT;"
                )
            else:
                check_format(found, version, str(path))
        self._reader = self._connect() if keep_open else None
        self._reading = threading.Lock()

    def close(self) -> None:
        with self._reading:
            if self._reader:
                self._reader.close()
            self._reader = None

    def copy_to(self, path: Path) -> None:
        """A consistent copy of what is committed, as one file."""
        path.touch(mode=0o600)
        with closing(self._connect()) as source, closing(sqlite3.connect(path)) as copy:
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

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self._path, timeout=60, isolation_level=None, check_same_thread=False
        )
        connection.row_factory = sqlite3.Row
        connection.execute("PRAGMA synchronous = FULL")
        return connection
