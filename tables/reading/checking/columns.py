"""The check of a table's columns, which `bind` runs on the values that it has read."""

from collections.abc import Iterable, Sequence

import numpy as np

from inpp.tables.reading.checking.categories import check_categories
from inpp.tables.reading.checking.numbers import check_numbers
from inpp.tables.reading.checking.wording import option, renaming
from inpp.tables.records import Misfit
from inpp.tables.schema import CategoryColumn, NumericColumn, Schema
from inpp.tables.spelling import Vocabulary

_SAMPLE = 10_000
_FEWEST_ROWS = 5  # among fewer, a column may be empty by chance
_IF_LACKING = "If this site does not record it, it stays a gap in every row."


class ColumnCheck:
    """Gathers `misfits`, column by column. Numbers are judged on a fixed sample of the rows."""

    def __init__(self, schema: Schema) -> None:
        self.misfits: list[Misfit] = []
        self._declared = schema.declared
        self._agreed = Vocabulary([schema.label, *schema.names], headers=True)

    def absent(self, name: str, headers: Sequence[str]) -> None:
        """`headers` are the table's."""
        way = renaming(name, [header for header in headers if not self._agreed.matches(header)])
        self._add(name, [f"The table lacks it. If it has another name, pass {way}. {_IF_LACKING}"])

    def numbers(self, column: NumericColumn, lo: np.ndarray, hi: np.ndarray) -> None:
        """Each row's ends before they are clipped. A gap, or an open end, is infinite."""
        rows = np.flatnonzero(np.isfinite(lo) | np.isfinite(hi))
        if not len(rows):
            return self._empty(column.name, len(lo))
        if len(rows) > _SAMPLE:
            rows = np.random.default_rng(0).choice(rows, _SAMPLE, replace=False, shuffle=False)
        lo, hi = lo[rows], hi[rows]
        ends = np.concatenate([lo, hi[hi != lo]])
        values = np.sort(ends[np.isfinite(ends)])
        return self._add(column.name, check_numbers(column, values, declared=self._declared))

    def categories(
        self,
        column: CategoryColumn,
        spellings: Sequence[str],
        which: np.ndarray,
        possible: np.ndarray,
        is_blank: np.ndarray,
    ) -> None:
        """Row r holds `spellings[which[r]]`. `possible` has the categories that each one names."""
        counts = np.bincount(which, minlength=len(spellings)) * ~is_blank
        if not counts.any():
            return self._empty(column.name, len(which))
        is_known = possible.any(axis=1)
        if not counts[~is_known].any():
            return None
        known, unknown = (
            {spellings[at]: int(counts[at]) for at in np.flatnonzero(counts * is_so)}
            for is_so in (is_known, ~is_known)
        )
        unused = [column.categories[at] for at in np.flatnonzero(~possible[counts > 0].any(axis=0))]
        found = check_categories(column, known, unknown, unused, declared=self._declared)
        return self._add(column.name, found)

    def _empty(self, name: str, rows: int) -> None:
        if rows >= _FEWEST_ROWS:
            way = option("map-column", f"YOURS={name}")
            said = (
                "It is empty, as formulas are that were saved without their values. "
                f"Export it with its values, or name their column with {way}."
            )
            self._add(name, [f"{said} {_IF_LACKING}"])

    def _add(self, name: str, messages: Iterable[str]) -> None:
        self.misfits += [Misfit(name, message) for message in messages]
