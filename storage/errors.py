"""The errors that users see. Each message names the cause and the fix, and never a cell's value."""

import errno
import re
import sqlite3
import traceback
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from pydantic import ValidationError

from inpp.storage.printable import plain

if TYPE_CHECKING:
    import numpy as np

ADD_THE_REST = "Install inpp again in full, with `pip install .` in its source folder."

_MOST_PROBLEMS = 20
_MOST_ITEMS = 6

# How torch, onnxruntime, pandas, the loader and Python's threads say it, without a MemoryError.
_NO_MEMORY = re.compile(
    "out of memory|(can't|cannot|failed to|unable to) allocate|bad_alloc|failed to map segment"
    "|can't start new thread",
    re.IGNORECASE,
)
_BAD_CELLS = ("Could not decode to UTF-8", "malformed JSON")
_FIXES: dict[int | str, str] = {
    **dict.fromkeys(
        (errno.EACCES, errno.EPERM, "SQLITE_PERM", "SQLITE_READONLY", "SQLITE_CANTOPEN"),
        "Check who owns it, and its permissions.",
    ),
    **dict.fromkeys(
        (errno.EIO, "SQLITE_IOERR"), "The disk or its mount is failing. Check the system's log."
    ),
    **dict.fromkeys((errno.EMFILE, errno.ENFILE), "Raise the limit, as with `ulimit -n`."),
    **dict.fromkeys(
        ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_PROTOCOL"), "Close the program that holds it."
    ),
    errno.EROFS: "Use a folder that can be written.",
    errno.EFBIG: "Raise the limit, as with `ulimit -f`, or use another file system.",
}


class InppError(Exception):
    """A failure that can be explained without a traceback. Commands exit with 1.

    Its `code` lets a program tell it from others without reading its words.
    """

    code = "failed"

    def __init__(self, *message: object, code: str = "") -> None:
        super().__init__(*message)
        if code:
            self.code = code

    def __str__(self) -> str:
        """Give the message as safe text, since Python itself prints one that nobody catches."""
        return plain(super().__str__())


class InputError(InppError, ValueError):
    """Bad input or usage. Commands exit with 2."""

    code = "bad-input"


class ManyProblems(InputError):
    """What `Problems` raises. `found` has each problem, with its column if it has one."""

    found: Sequence[tuple[str | None, str]] = ()


class Problems:
    """Gathers all that is wrong with one input, so that a user can fix it in one go."""

    def __init__(self, subject: str) -> None:
        self._subject = subject
        self._found: list[tuple[str | None, str]] = []

    def __bool__(self) -> bool:
        return bool(self._found)

    def add(self, problem: str, column: str | None = None) -> None:
        self._found.append((column, problem))

    def add_cells(self, rows: "np.ndarray", column: str, problem: str) -> None:
        """Record `problem` for the given row numbers of a column, if there are any."""
        if len(rows):
            self.add(f"{name_rows(rows)}, column {column!r}: {problem}", column)

    def raise_if_any(self, likely_cause: str = "") -> None:
        if self._found and likely_cause:
            self._found.insert(0, (None, likely_cause))
        problems = [problem for _, problem in self._found]
        if not problems:
            return
        lines = [f"{self._subject} has {len(problems)} problems:"]
        lines += [f"  - {problem}" for problem in problems[:_MOST_PROBLEMS]]
        if len(problems) > _MOST_PROBLEMS:
            lines.append(f"  - and {len(problems) - _MOST_PROBLEMS} more")
        error = ManyProblems(
            "\n".join(lines) if problems[1:] else f"{self._subject}: {problems[0]}"
        )
        error.found = self._found
        raise error


def plural(count: int, noun: str, many: str = "") -> str:
    return f"{count:,} {noun if count == 1 else many or noun + 's'}"


def name_rows(rows: "Sequence[int] | np.ndarray") -> str:
    numbers = _first_few([str(row) for row in rows[:_MOST_ITEMS]], len(rows))
    return f"rows {numbers}" if len(rows) > 1 else f"row {numbers}"


def quoted(names: Iterable[str], most: int = _MOST_ITEMS) -> str:
    names = list(names)
    return _first_few([repr(name) for name in names[:most]], len(names))


def _first_few(shown: list[str], total: int) -> str:
    return ", ".join(shown) + (f" and {total - len(shown):,} more" if total > len(shown) else "")


def is_disk_full(error: Exception) -> bool:
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    # SQLite gives the second when there is no room for the index of its write-ahead log.
    return getattr(error, "sqlite_errorname", None) in ("SQLITE_FULL", "SQLITE_IOERR_SHMSIZE")


@contextmanager
def unless_disk_is_full() -> Iterator[None]:
    """Go on without the block's writes if there is no room for them."""
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        if not is_disk_full(error):
            raise


def is_damaged_database(error: Exception) -> bool:
    name = getattr(error, "sqlite_errorname", "")
    return isinstance(error, sqlite3.Error) and (
        name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")) or str(error).startswith(_BAD_CELLS)
    )


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
        return True
    if not isinstance(error, InppError) and _NO_MEMORY.search(str(error)):
        return True
    earlier = error.__cause__ or error.__context__
    return earlier is not None and is_out_of_memory(earlier)


def known_cause(error: Exception) -> str | None:
    """Put a failure in words, unless it is a bug. A library's message may quote a cell."""
    if is_out_of_memory(error):  # first, since a reader may have taken it for a bad file
        place = "GPU" if "CUDA" in str(error) else "machine"
        return f"The {place} ran out of memory. Use fewer rows or columns, or a larger {place}."
    if isinstance(error, InppError):
        return str(error)
    if is_disk_full(error):
        return "The disk is full, and nothing that was stored is lost. Free some space."
    if is_damaged_database(error):
        return (
            "A database in the home folder is damaged: state.db, or an owner's ledger. "
            "Restore it from a backup. `inpp doctor` says how."
        )
    if isinstance(error, OSError):
        place = f": {error.filename}" if error.filename else ""
        fix = _FIXES.get(error.errno or 0, "Check the path." if place else "")
        return f"{error.strerror or error}{place}. {fix}".strip()
    if isinstance(error, sqlite3.Error):
        kind = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
        if kind in _FIXES:
            return f"The database in the home folder failed: {error}. {_FIXES[kind]}"
    if isinstance(error, ModuleNotFoundError):
        missing = (error.name or "a library").partition(".")[0]
        return f"This needs {missing}, which an owner's light install lacks. {ADD_THE_REST}"
    if isinstance(error, ImportError):
        return f"Cannot load {error.name or 'a library'}: {error}. Install inpp again."
    return None


def describe(error: Exception) -> str:
    """Put any failure in words."""
    if (cause := known_cause(error)) is not None:
        return cause
    where = traceback.extract_tb(error.__traceback__)[-1]
    return (
        f"{type(error).__name__} in {where.filename}, line {where.lineno}. This is a bug in inpp. "
        "INPP_DEBUG=1 shows the traceback, which may quote your data."
    )


def explain(error: ValidationError, subject: str) -> InputError:
    """Turn pydantic's report into ours, which leaves the offending input out."""
    lines = []
    for item in error.errors(include_input=False)[:_MOST_PROBLEMS]:
        place = ".".join(str(part) for part in item["loc"])
        problem = item["msg"].removeprefix("Value error, ")
        if item["type"] == "extra_forbidden":
            problem = "no such setting; check its spelling"
        lines.append(f"{place}: {problem}" if place else problem)
    return InputError(f"{subject} is not valid:\n" + "\n".join(f"  - {line}" for line in lines))
