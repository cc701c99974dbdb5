"""D_EN's questions: for each column, how many of each class are in each range, or have a gap."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from inpp.storage.errors import InputError
from inpp.tables.columns import Column, NumericColumn
from inpp.tables.limits import MAX_TALLIES
from inpp.tables.schema import Schema
from inpp.tables.sets import Boxes

STEPS = 2**16  # to one person. Counts are whole numbers of these.
SECOND_SHARE = 0.25  # of a request's cost, for D_IN

_RANGES = 8
_ROWS_AT_ONCE = 4_096  # so that a column is read from the cache


@dataclass(frozen=True, eq=False)
class TallyLayout:
    """A *line* is a range or a category of one column, or, last for each column, its gaps."""

    schema: Schema

    @staticmethod
    def first_cells(column: Column) -> np.ndarray:
        """The grid cell at which each range starts. Every category is a range of its own."""
        ranges = min(column.cells, _RANGES) if isinstance(column, NumericColumn) else column.cells
        return np.arange(ranges) * column.cells // ranges

    @cached_property
    def starts(self) -> np.ndarray:
        """Each column's first line, and then the number of lines."""
        return np.cumsum([0, *(len(self.first_cells(c)) + 1 for c in self.schema.columns)])

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.starts[-1]), len(self.schema.classes)

    def columns(self) -> Iterator[tuple[Column, slice]]:
        """Each with its lines, but for that of its gaps, which follows them."""
        for column, start, stop in zip(
            self.schema.columns, self.starts, self.starts[1:], strict=False
        ):
            yield column, slice(start, stop - 1)

    def check_size(self) -> None:
        if (count := self.shape[0] * self.shape[1]) > MAX_TALLIES:
            raise InputError(
                f"The schema needs {count:,} tallies, and the preset private takes at most "
                f"{MAX_TALLIES:,}, each of which gets noise. Leave columns out of the schema, or "
                "merge categories or classes."
            )

    def lines_of(self, boxes: Boxes) -> np.ndarray:
        """(rows, columns): the one line that each value counts in. A range counts at its middle."""
        lines = np.empty((len(boxes), len(self.schema.columns)), np.int32)
        cuts = [self._cuts(column) for column in self.schema.columns]
        for start in range(0, len(boxes), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            for position, (column, at) in enumerate(self.schema.layout()):
                lo, hi = boxes.lo[rows, at], boxes.hi[rows, at]
                if isinstance(column, NumericColumn):
                    line = np.searchsorted(cuts[position], (lo[:, 0] + hi[:, 0]) / 2, side="right")
                    is_gap = (lo[:, 0] <= column.starts[0]) & (hi[:, 0] >= column.ends[-1])
                else:
                    line, is_gap = lo.argmax(axis=1), lo @ np.ones(column.cells) == 0
                gaps = self.starts[position + 1] - 1
                lines[rows, position] = np.where(is_gap, gaps, self.starts[position] + line)
        return lines

    def _cuts(self, column: Column) -> np.ndarray:
        if not isinstance(column, NumericColumn):
            return np.empty(0)
        return column.starts[self.first_cells(column)[1:]]
