"""The check of a table's columns, which `bind` runs on the values that it has read."""

from collections.abc import Iterable, Sequence

import numpy as np

from inpp.storage.errors import quoted
from inpp.tables.columns import CategoryColumn, NumericColumn
from inpp.tables.limits import FEWEST_NAMED, NAMING_SPREAD
from inpp.tables.reading.cells.numbers import Ranges
from inpp.tables.reading.checking.categories import check_categories
from inpp.tables.reading.checking.missing import likely_missing
from inpp.tables.reading.checking.numbers import check_numbers, describe_codes
from inpp.tables.reading.checking.wording import option, renaming, share
from inpp.tables.records import Misfit
from inpp.tables.schema import Schema
from inpp.tables.spelling import Vocabulary, truth

_SAMPLE = 10_000
_FEWEST_ROWS = 5  # among fewer, a column may be empty by chance
_IF_LACKING = "If this site does not record it, it stays a gap in every row."


class ColumnCheck:
    """Gathers `misfits`, column by column. Numbers are judged on a fixed sample of the rows."""

    def __init__(self, schema: Schema) -> None:
        self.misfits: list[Misfit] = []
        self._schema = schema
        self._agreed = Vocabulary([schema.label, *schema.names], headers=True)

    def without(self, accepted: Sequence[str]) -> tuple[Misfit, ...]:
        """Give the misfits of the other columns."""
        names = Vocabulary(accepted, headers=True)
        return tuple(each for each in self.misfits if not names.matches(each.column or ""))

    def absent(self, name: str, headers: Sequence[str]) -> None:
        """`headers` are the table's."""
        way = renaming(name, [header for header in headers if not self._agreed.matches(header)])
        said = f"The table lacks it. If it has another name, pass {way}. {_IF_LACKING}"
        self.misfits.append(Misfit(name, said, is_lacking=True))

    def unread(self, name: str, cells: int, filled: int, fix: str) -> None:
        """Of cells that count as missing, since they cannot be read. A few are only slips."""
        if cells >= max(FEWEST_NAMED, filled / 20):
            self._add(name, [f"{share(cells / filled)} of its cells cannot be read: {fix}"])

    def unlisted_classes(self, people: np.ndarray, everyone: int) -> None:
        """`people` counts those of each class that the schema lacks. It names no rare class."""
        if people.max() >= FEWEST_NAMED + NAMING_SPREAD or people.sum() > everyone / 4:
            said = (
                f"{share(min(people.sum() / everyone, 1))} of the people have a class that the "
                f"schema lacks, and would be left out. It has {quoted(self._schema.classes, 30)}. "
                "Correct the class, or translate it with --map-class YOURS=THEIRS."
            )
            self._add(self._schema.label, [said])

    def numbers(self, column: NumericColumn, ranges: Ranges, *, lone_codes: bool) -> None:
        """Judge the values before they are clipped.

        Without `lone_codes`, a code for missing counts only if several rows have it, so that no
        one person's cell stops the table.
        """
        lo, hi, fewest = ranges.lo, ranges.hi, 1 if lone_codes else _FEWEST_ROWS
        rows = np.flatnonzero(ranges.given)
        if not len(rows):
            return self._empty(column.name, len(lo))
        if column.kind == "integer" and column.grid == (0, 1, 2) and (lo[rows] == 1).all():
            self._only_ticks(column.name, "0", len(rows), len(lo) - len(rows))
        if len(rows) > _SAMPLE:
            rows = np.random.default_rng(0).choice(rows, _SAMPLE, replace=False, shuffle=False)
        if ranges.unscaled is not None:  # a code for missing is known by how it is written
            written = ranges.unscaled[rows]
            codes = likely_missing(written[np.isfinite(written)], (-np.inf, np.inf))
            self._add(column.name, describe_codes(column.name, codes, written, fewest))
            rows = rows[~np.isin(written, codes)]
        lo, hi = lo[rows], hi[rows]
        ends = np.concatenate([lo, hi[hi != lo]])
        values = np.sort(ends[np.isfinite(ends)])
        return self._add(column.name, check_numbers(column, values, self._schema, fewest))

    def categories(
        self,
        column: CategoryColumn,
        spellings: Sequence[str],
        which: np.ndarray,
        possible: np.ndarray,
        is_blank: np.ndarray,
        encoding: str | None,
    ) -> None:
        """Row r holds `spellings[which[r]]`. `possible` has the categories that each one names."""
        counts = np.bincount(which, minlength=len(spellings)) * ~is_blank
        if not counts.any():
            return self._empty(column.name, len(which))
        is_known = possible.any(axis=1)
        unused = [column.categories[at] for at in np.flatnonzero(~possible[counts > 0].any(axis=0))]
        if not counts[~is_known].any():
            if column.cells == 2 and [*map(truth, unused)] == [False] and "" in spellings:
                empty = int((which == spellings.index("")).sum())
                self._only_ticks(column.name, unused[0], int(counts.sum()), empty)
            return None
        known, unknown = (
            {spellings[at]: int(counts[at]) for at in np.flatnonzero(counts * is_so).tolist()}
            for is_so in (is_known, ~is_known)
        )
        found = check_categories(
            column, known, unknown, unused, declared=self._schema.declared, encoding=encoding
        )
        return self._add(column.name, found)

    def _only_ticks(self, name: str, no: str, ticked: int, empty: int) -> None:
        if ticked and empty >= max(_FEWEST_ROWS, ticked / 4):
            said = (
                f"No cell says {no!r}, and {share(empty / (ticked + empty))} are empty, as with a "
                f"box that is ticked or left so. If an empty cell means {no!r}, pass "
                f"{option('map-value', f'{name}:={no}')}."
            )
            self._add(name, [said])

    def _empty(self, name: str, rows: int) -> None:
        if rows >= _FEWEST_ROWS:
            way = option("map-column", f"YOURS={name}")
            said = (
                "It is empty, as formulas are that were saved without their values. "
                f"Export it with its values, or name their column with {way}."
            )
            self.misfits.append(Misfit(name, f"{said} {_IF_LACKING}", is_lacking=True))

    def _add(self, name: str, messages: Iterable[str]) -> None:
        self.misfits += [Misfit(name, message) for message in messages]
