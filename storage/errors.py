"""The errors that users see. Each message names the cause and the fix, and never a cell's value."""

import errno
import sqlite3
import traceback
from collections.abc import Iterable, Sequence

import numpy as np
from pydantic import ValidationError

_MOST_PROBLEMS = 20
_MOST_ITEMS = 6


class InppError(Exception):
    """A failure that can be explained without a traceback. Commands exit with 1."""


class InputError(InppError, ValueError):
    """Bad input or usage. Commands exit with 2."""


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

    def add_cells(self, rows: np.ndarray, column: str, problem: str) -> None:
        """Record `problem` for the given row numbers of a column, if there are any."""
        if len(rows):
            self.add(f"{name_rows(rows)}, column {column!r}: {problem}", column)

    def raise_if_any(self, likely_cause: str = "") -> None:
        if self._found and likely_cause:
            self._found.insert(0, (None, likely_cause))
        if not (problems := [problem for _, problem in self._found]):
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


def name_rows(rows: Sequence[int] | np.ndarray) -> str:
    return (
        f"row{'s' * (len(rows) > 1)} {_first_few([str(r) for r in rows[:_MOST_ITEMS]], len(rows))}"
    )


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


def describe(error: Exception) -> str:
    """Any failure in words. A library's message may quote a cell, so only its kind is given."""
    if isinstance(error, InppError):
        return str(error)
    if is_disk_full(error):
        return "The disk is full, and nothing that was stored is lost. Free some space."
    if isinstance(error, OSError):
        place = f": {error.filename}" if error.filename else ""
        return f"{error.strerror or error}{place}. Check the path, its permissions and free space."
    if isinstance(error, sqlite3.Error):
        return f"The database in the home folder failed: {error}. Check the disk's free space."
    if isinstance(error, MemoryError):
        return "The machine ran out of memory. Use fewer rows or columns, or a larger machine."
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
