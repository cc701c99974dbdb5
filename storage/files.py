"""Files that are written whole or not at all."""

import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

from inpp.storage.errors import InputError


def write_atomically(
    path: Path, content: bytes | str, *, private: bool = False, keep_existing: bool = False
) -> None:
    """Write a file whole or not at all, as `replacing` does."""
    with replacing(path, private=private, keep_existing=keep_existing) as file:
        file.write(content.encode() if isinstance(content, str) else content)


@contextmanager
def replacing(
    path: Path, *, private: bool = False, keep_existing: bool = False
) -> Iterator[IO[bytes]]:
    """Replace `path` in one step, so that a crash leaves either the old file or the new one.

    With `keep_existing`, the first of several writers wins. The file can be read back.
    """
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700 if private else 0o777)
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        flags = os.O_RDWR | os.O_CREAT | os.O_EXCL
        with os.fdopen(os.open(partial, flags, 0o600 if private else 0o666), "w+b") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if keep_existing:
            _place_if_absent(partial, path)
        else:
            partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)
    sync_folder(path.parent)


def _place_if_absent(partial: Path, path: Path) -> None:
    """Rename unless `path` exists, under a lock, since not every file system has hard links."""
    import fcntl  # the estimators also run on Windows, which lacks it

    descriptor = os.open(path.parent, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        if not os.path.lexists(path):
            partial.replace(path)
    finally:
        os.close(descriptor)


def link_or_copy(source: Path, path: Path) -> None:
    """Give a private file that never changes a second name, or else a copy."""
    try:
        path.hardlink_to(source)
    except (FileExistsError, FileNotFoundError):
        raise
    except OSError:  # file systems without hard links say so in five ways
        with source.open("rb") as original, replacing(path, private=True) as copy:
            shutil.copyfileobj(original, copy)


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


class Stamp(NamedTuple):
    """What changes whenever a file is written."""

    inode: int
    size: int
    modified_ns: int

    @property
    def age(self) -> float:
        return abs(time.time() - self.modified_ns / 1e9)


def stamp(path: Path) -> Stamp | None:
    with suppress(FileNotFoundError):
        found = path.stat()
        return Stamp(found.st_ino, found.st_size, found.st_mtime_ns)
    return None
