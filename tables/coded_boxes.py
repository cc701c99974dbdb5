"""Boxes as they are read: each column's distinct values, and which of them each row has."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from inpp.tables.sets import Boxes, ColumnValues, Rows, slices_of

_CELLS_AT_ONCE = 200_000  # so that rows are filled in the cache


class CodedBoxes(Boxes):
    """Boxes that take about a byte a cell, until their `lo` or `hi` is first asked for.

    Code that meets large tables goes by `column`, or by a slice of the rows at a time.
    """

    def __init__(self, columns: Sequence[ColumnValues]) -> None:
        stops = np.cumsum([column.lo.shape[1] for column in columns]).tolist()
        self._columns = dict(zip(zip([0, *stops], stops, strict=False), columns, strict=True))
        self._rows, self._features = len(columns[0]), int(stops[-1])

    @cached_property
    def lo(self) -> np.ndarray:
        return self._laid_out([column.lo for column in self._columns.values()])

    @cached_property
    def hi(self) -> np.ndarray:
        if all(np.array_equal(column.lo, column.hi) for column in self._columns.values()):
            return self.lo
        return self._laid_out([column.hi for column in self._columns.values()])

    def _laid_out(self, ends: list[np.ndarray]) -> np.ndarray:
        table = np.empty((self._rows, self._features))
        for rows in slices_of(self._rows, max(_CELLS_AT_ONCE // self._features, 1_000)):
            for (span, column), values in zip(self._columns.items(), ends, strict=True):
                table[rows, slice(*span)] = column.of_rows(values, rows)
        return table

    @property
    def _is_laid_out(self) -> bool:
        return "lo" in vars(self) or "hi" in vars(self)

    @property
    def features(self) -> int:
        return self._features

    def __len__(self) -> int:
        return self._rows

    def __getitem__(self, rows: Rows) -> Boxes:
        if self._is_laid_out:
            return super().__getitem__(rows)
        return CodedBoxes([column[rows] for column in self._columns.values()])

    def column(self, at: slice) -> ColumnValues:
        if self._is_laid_out or (at.start, at.stop) not in self._columns:
            return super().column(at)
        return self._columns[at.start, at.stop]


def missing_column(domain: Boxes, at: slice, rows: int) -> ColumnValues:
    return ColumnValues(domain.lo[:, at], domain.hi[:, at], np.zeros(rows, np.int8))
