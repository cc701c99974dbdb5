"""The lines of D_EN: for each column, its ranges or categories, and its missing values."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from inpp.storage.errors import InputError
from inpp.tables.columns import Column, NumericColumn
from inpp.tables.limits import MAX_TALLIES
from inpp.tables.schema import Schema
from inpp.tables.sets import Boxes, slices_of
from inpp.tables.tallies.outcome_cells import OutcomeCells

STEPS = 2**16  # to one person. Counts are whole numbers of these.

_FINE_RANGES = 64
_COLUMNS_TO_OUTCOME = 5  # an outcome's histogram costs as much as one in so many columns
_ROWS_AT_ONCE = 8_192  # so that a column is read from the cache


@dataclass(frozen=True, eq=False)
class TallyLayout:
    """A *line* is a range or a category of one column, or, last, its missing values.

    A time or a measurement is counted as two classes, and D_EN ends with its `outcome` histogram.
    """

    schema: Schema
    ranges: int = 8

    @cached_property
    def outcome(self) -> OutcomeCells | None:
        return OutcomeCells(self.schema.axis) if self.schema.axis else None

    @property
    def classes(self) -> tuple[str, ...]:
        return self.outcome.sides if self.outcome else self.schema.classes

    @property
    def tables(self) -> int:
        """The squared length by which one person can move D_EN."""
        columns = len(self.schema.columns)
        return columns + (math.ceil(columns / _COLUMNS_TO_OUTCOME) if self.outcome else 0)

    @property
    def outcome_weight(self) -> float:
        """What one person adds to the outcome's histogram."""
        return math.sqrt(self.tables - len(self.schema.columns))

    @property
    def size(self) -> int:
        """How many counts D_EN has."""
        return math.prod(self.shape) + len(self.outcome or ())

    def parts(self, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Split D_EN into its table of (lines, classes) and the outcome's histogram, unweighted."""
        table, histogram = np.split(counts, [math.prod(self.shape)])
        return table.reshape(self.shape), histogram / (self.outcome_weight or 1)

    def first_cells(self, column: Column) -> np.ndarray:
        """Give the grid cell at which each range starts. Every category is a range of its own."""
        ranges = column.cells
        if isinstance(column, NumericColumn):
            ranges = min(ranges, self.ranges)
        return np.arange(ranges) * column.cells // ranges

    def ends(self, column: NumericColumn) -> tuple[np.ndarray, np.ndarray]:
        """Give the lower and the upper end of each range."""
        first = self.first_cells(column)
        return column.starts[first], column.ends[np.append(first[1:], column.cells) - 1]

    @cached_property
    def fine(self) -> "TallyLayout":
        """The layout of D_IN, whose ranges lie inside these. Sums need no more noise for that."""
        return TallyLayout(self.schema, _FINE_RANGES)

    @cached_property
    def of_fine(self) -> np.ndarray:
        """For each line of `fine`, the line here that holds it."""
        lines = []
        for column, at in self.columns():
            inside = np.searchsorted(
                self.first_cells(column), self.fine.first_cells(column), "right"
            )
            lines += [*(at.start + inside - 1), at.stop]
        return np.array(lines)

    @cached_property
    def column_of(self) -> np.ndarray:
        """For each line, the position of its column."""
        return np.repeat(np.arange(len(self.schema.columns)), np.diff(self.starts))

    @property
    def second_share(self) -> float:
        """D_IN's share of a request's cost. More than two classes have more products to measure."""
        if self.outcome:
            return 0.5
        return 0.6 if len(self.classes) == 2 else 0.75

    @property
    def missing(self) -> np.ndarray:
        """Each column's line of missing values."""
        return self.starts[1:] - 1

    def by_column(self, figures: np.ndarray) -> np.ndarray:
        """Add up `figures`, whose first axis is of lines, within each column."""
        return np.add.reduceat(figures, self.starts[:-1])

    @cached_property
    def starts(self) -> np.ndarray:
        """Each column's first line, and then the number of lines."""
        return np.cumsum([0, *(len(self.first_cells(c)) + 1 for c in self.schema.columns)])

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.starts[-1]), len(self.classes)

    def columns(self) -> Iterator[tuple[Column, slice]]:
        """Give each column with its lines, but for that of its missing values, which follows."""
        for column, start, stop in zip(
            self.schema.columns, self.starts, self.starts[1:], strict=False
        ):
            yield column, slice(start, stop - 1)

    def check_size(self) -> None:
        if (count := self.size) > MAX_TALLIES:
            raise InputError(
                f"The schema needs {count:,} tallies, and the preset private takes at most "
                f"{MAX_TALLIES:,}, each of which gets noise. Leave columns out of the schema, or "
                "merge categories or classes."
            )

    def lines_of(self, boxes: Boxes) -> np.ndarray:
        """Give the line of each value, as (rows, columns). A range counts at its middle."""
        lines = np.empty((len(boxes), len(self.schema.columns)), np.int32)
        cuts = [self._cuts(column) for column in self.schema.columns]
        for rows in slices_of(len(boxes), _ROWS_AT_ONCE):
            part = boxes[rows]
            for position, (column, at) in enumerate(self.schema.layout()):
                values = part.column(at)
                lo, hi = values.lo, values.hi
                if isinstance(column, NumericColumn):
                    line = np.searchsorted(cuts[position], (lo[:, 0] + hi[:, 0]) / 2, side="right")
                    is_gap = (lo[:, 0] <= column.starts[0]) & (hi[:, 0] >= column.ends[-1])
                else:
                    line, is_gap = lo.argmax(axis=1), lo @ np.ones(column.cells) == 0
                line = np.where(is_gap, self.missing[position], self.starts[position] + line)
                lines[rows, position] = values.of_rows(line)
        return lines

    def boxes_of(self, lines: np.ndarray) -> Boxes:
        """Give the box of each row of `lines`. A missing value spans its column."""
        boxes = self.schema.domain()[np.zeros(len(lines), int)]
        for position, (column, at) in enumerate(self.schema.layout()):
            rows = np.flatnonzero(lines[:, position] != self.missing[position])
            line = lines[rows, position] - self.starts[position]
            if isinstance(column, NumericColumn):
                lo, hi = self.ends(column)
                boxes.lo[rows, at.start], boxes.hi[rows, at.start] = lo[line], hi[line]
            else:
                boxes.lo[rows, at] = boxes.hi[rows, at] = np.eye(column.cells)[line]
        return boxes

    def _cuts(self, column: Column) -> np.ndarray:
        if not isinstance(column, NumericColumn):
            return np.empty(0)
        return column.starts[self.first_cells(column)[1:]]
