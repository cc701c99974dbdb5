"""Files that are written whole or not at all, and documents that carry a format version."""

import json
import os
import secrets
import sqlite3
import threading
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any, ClassVar, Self

import numpy as np
import safetensors.numpy
import tomlkit
from pydantic import BaseModel, ConfigDict, ValidationError

from inpp.tables.errors import InputError, explain

Arrays = dict[str, np.ndarray]


def write_atomically(
    path: Path, content: bytes | str, *, private: bool = False, keep_existing: bool = False
) -> None:
    """See `replacing`."""
    with replacing(path, private=private, keep_existing=keep_existing) as file:
        file.write(content.encode() if isinstance(content, str) else content)


@contextmanager
def replacing(
    path: Path, *, private: bool = False, keep_existing: bool = False
) -> Iterator[IO[bytes]]:
    """Replace `path` in one step, so that a crash leaves either the old file or the new one.

    With `keep_existing`, the first of several writers wins.
    """
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700 if private else 0o777)
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        with os.fdopen(os.open(partial, flags, 0o600 if private else 0o666), "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if keep_existing:
            with suppress(FileExistsError):
                path.hardlink_to(partial)
        else:
            partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)
    sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    """Make a rename in `folder` survive a power cut."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def read_bytes(path: Path, what: str) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {what} {path}: {error.strerror}. Check the path.") from None


def timestamp() -> str:
    """Now, in RFC 3339 and UTC."""
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def canonical_json(value: Any) -> bytes:
    """The one spelling of `value` that is hashed and signed."""
    return json.dumps(value, sort_keys=True, separators=(",", ":"), allow_nan=False).encode()


def pack_arrays(arrays: Mapping[str, np.ndarray], header: Any = None) -> bytes:
    """Named arrays and a JSON header as safetensors bytes."""
    contiguous = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    contiguous["header.json"] = np.frombuffer(canonical_json(header), np.uint8)
    return safetensors.numpy.save(contiguous)


def unpack_arrays(content: bytes, what: str) -> tuple[Arrays, Any]:
    try:
        arrays = safetensors.numpy.load(content)
        return arrays, json.loads(arrays.pop("header.json").tobytes())
    except (safetensors.SafetensorError, KeyError, ValueError):
        raise InputError(
            f"{what} is damaged. Restore it from a backup or fetch it again."
        ) from None


def check_format(found: object, known: int, what: str) -> None:
    if isinstance(found, int) and found > known:
        raise InputError(f"{what} has format {found}, but this inpp reads {known}. Upgrade inpp.")
    if found != known:
        raise InputError(f"{what} has no valid format version. Expected `format = {known}`.")


class Value(BaseModel):
    """An immutable, validated value that refuses fields it does not know."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def parse(cls, fields: Any, subject: str) -> Self:
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            raise explain(error, subject) from None


class Document(Value):
    """A value that is stored as a TOML file with a format version."""

    FORMAT: ClassVar[int] = 1
    WHAT: ClassVar[str]

    @classmethod
    def from_toml(cls, text: str | bytes, source: str) -> Self:
        subject = f"The {cls.WHAT} {source}"
        try:
            text = text.decode("utf-8-sig") if isinstance(text, bytes) else text
            fields = tomllib.loads(text)
        except UnicodeDecodeError:
            raise InputError(f"{subject} is not UTF-8 text. Save it as UTF-8.") from None
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"{subject} is not valid TOML: {error}. Fix that line.") from None
        check_format(fields.pop("format", None), cls.FORMAT, subject)
        return cls.parse(fields, subject)

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls.from_toml(read_bytes(path, f"the {cls.WHAT}"), str(path))

    def to_toml(self) -> str:
        fields = self.model_dump(mode="json", exclude_none=True)
        return tomlkit.dumps({"format": self.FORMAT, **fields})

    def save(self, path: Path, *, private: bool = False) -> None:
        write_atomically(path, self.to_toml(), private=private)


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
