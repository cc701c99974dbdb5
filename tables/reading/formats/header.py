"""Knowing the header among a file's first rows."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from inpp.storage.errors import InputError, plural, quoted
from inpp.tables.spelling import fold_header, is_gap
from inpp.tables.wording import suggestion

NUMBER = re.compile(r"[+-]?[\d.,]*\d")

_HEAD = 100

Rows = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Wanted:
    """The table that is sought: under a header with some of `names`, or else of these `columns`.

    `skip_rows` leaves out so many rows other than the header: those above it, then those under it.
    With `row_by_row`, nothing under the header has a say in where or what it is.
    """

    names: Sequence[str]
    columns: Sequence[str] | None = None
    skip_rows: int = 0
    row_by_row: bool = False
    keep_lone_ids: bool = False

    @property
    def head(self) -> int:
        """How many rows are searched."""
        return _HEAD + self.skip_rows

    @cached_property
    def folded(self) -> set[str]:
        return {fold_header(name) for name in self.names}

    def is_in(self, rows: Rows) -> bool:
        return self._find(rows[: self.head]) is not None

    def locate(self, source: str, head: Rows) -> tuple[list[str], int]:
        """The columns' names, and how many rows there are up to and with the header."""
        if self.columns is not None:
            return list(self.columns), self._first_record(source, head, self.columns)
        if (header := self._find(head)) is None:
            raise self._no_header(source, head)
        return [cell.strip() for cell in head[header]], header + 1

    def lines_to_header(self, lines: list[str], separators: str) -> int:
        """How many lines it takes to reach a header under any of the separators, or 0."""
        ends = []
        for separator in separators:
            reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
            rows, numbers = zip(*((row, reader.line_num) for row in reader), ([], 0), strict=True)
            header = self._named(rows) if self.columns else self._find(rows)
            if header is not None:
                ends.append(numbers[header])
        return min(ends, default=0)

    def _find(self, head: Rows) -> int | None:
        """The first row that is as wide as a record and has the most of the names."""
        least = 2 if self.row_by_row else usual([filled(row) for row in head])
        scores = [
            len(self.folded & set(map(fold_header, row))) if 2 * filled(row) > least else 0
            for row in head
        ]
        if self.row_by_row:
            return next((position for position, score in enumerate(scores) if score), None)
        # A title may name columns too, and that is one reason to skip it.
        start = (
            self.skip_rows if max(scores[self.skip_rows :], default=0) == max([0, *scores]) else 0
        )
        return scores.index(max(scores), start) if any(scores) else None

    def _named(self, head: Rows) -> int | None:
        """The row that spells the `columns`, if the file has a header after all."""
        names = [fold_header(name) for name in self.columns or ()]
        for position, row in enumerate(head):
            if [fold_header(cell) for cell in row[: len(names)]] == names:
                return position
            if self.row_by_row and filled(row) > 1 and position >= self.skip_rows:
                break
        return None

    def _first_record(self, source: str, head: Rows, columns: Sequence[str]) -> int:
        body = head[self.skip_rows :]
        width = usual([reach(row) for row in body])
        if width > len(columns) or 0 < usual([len(r) for r in body if filled(r)]) < len(columns):
            raise InputError(
                f"{source} has {plural(width, 'column')}, but --columns names {len(columns)}. "
                "Name each column, in order."
            )
        header = self._named(head)
        return 0 if header is None else header + 1

    def _no_header(self, source: str, head: Rows) -> InputError:
        width = usual([filled(row) for row in head])
        first = [cell.strip() for cell in next(row for row in head if 2 * filled(row) > width)]
        # The first row may be a record, so it is quoted only when it plainly is not one.
        is_named = not any(NUMBER.fullmatch(cell) or (cell and is_gap(cell)) for cell in first)
        is_header = (
            is_named
            and all(first[1 : reach(first)])
            and any(NUMBER.fullmatch(cell.strip()) for cell in (*head[-1], *head[len(head) // 2]))
        )
        fix = (
            f"{suggestion(self.names[0], first)}Its columns are {quoted(first, 30)}. Use one "
            "of these names, or translate them with --map-column."
            if is_header
            else "Check the spelling. If the file has no header, name its columns with "
            "--columns a,b,c."
        )
        return InputError(f"{source} has no column {self.names[0]!r}. {fix}")


def filled(row: Sequence[str]) -> int:
    return sum(1 for cell in row if cell.strip())


def reach(row: Sequence[str]) -> int:
    """How many cells a row has, not counting empty ones at its end."""
    return max((position for position, cell in enumerate(row, 1) if cell.strip()), default=0)


def usual(widths: list[int]) -> int:
    counts = Counter(width for width in widths if width)
    return max(counts, key=lambda width: (counts[width] * width, width), default=0)
