"""Telling a table that is still being written. Half a row would leave as a record."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from inpp.storage.errors import InputError
from inpp.storage.files import stamp
from inpp.tables.reading.files import is_text

# How long a daemon leaves a text file whose last line has no end. Some editors save them so.
QUIET_SECONDS = 30.0
STILL_WRITTEN = "still-written"


class StillWritten(InputError):
    def __init__(self, path: Path | str, sign: str, then: str) -> None:
        super().__init__(
            f"{path} seems to be still being written: {sign}. {then}", code=STILL_WRITTEN
        )


@contextmanager
def finished(path: Path, quiet_seconds: float = 0) -> Iterator[None]:
    """Read the file inside the block, whose result or error counts only if it stood still."""
    before = stamp(path)
    _check_closed(os.path.realpath(path), before)
    is_recent = before and before.age < quiet_seconds
    if is_recent and is_text(path) and not _ends_a_line(path):
        raise StillWritten(
            path,
            "its last line has no line break",
            f"It is read once it has one, or has not changed for {quiet_seconds:g} s.",
        )
    try:
        yield
    finally:
        if stamp(path) != before:
            raise StillWritten(path, "it changed while it was read", "Let the export finish first.")


def _ends_a_line(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - 4, 0))
        return file.read().rstrip(b"\0").endswith((b"\n", b"\r"))  # UTF-16 pads with zeros


@lru_cache(maxsize=256)  # a file that was closed stays whole until its stamp changes
def _check_closed(path: str, stamp: object) -> None:
    """Raise if a process has the file open to write. Only Linux tells, and of this user's.

    psutil's `open_files` would also look at every file that is open, which hangs on a lost mount.
    """
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError), os.scandir(folder / "fd") as links:
            for link in links:
                with suppress(OSError):  # it was closed meanwhile
                    is_it = os.readlink(link) == path  # noqa: PTH115
                    if is_it and link.stat(follow_symlinks=False).st_mode & stat.S_IWUSR:
                        sign = f"process {folder.name} has it open for writing"
                        raise StillWritten(path, sign, "It is read once that has closed it.")
