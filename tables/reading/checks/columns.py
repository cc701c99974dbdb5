"""The check of a table's columns, which `bind` runs on the values that it has read."""

from collections.abc import Iterable, Sequence

import numpy as np

from inpp.storage.errors import quoted
from inpp.tables.axes import TimeAxis
from inpp.tables.columns import CategoryColumn, NumericColumn
from inpp.tables.limits import ALWAYS_NAMED, FEWEST_NAMED
from inpp.tables.reading.cells.numbers import Ranges
from inpp.tables.reading.checks.categories import check_categories
from inpp.tables.reading.checks.missing import likely_missing
from inpp.tables.reading.checks.numbers import check_numbers, describe_codes, expected_ends
from inpp.tables.reading.checks.times import check_times
from inpp.tables.reading.options import ReadOptions
from inpp.tables.reading.redcap.choices import Coding, advise_coding, clashing_columns, coding_of
from inpp.tables.reading.table import RawTable
from inpp.tables.records import Misfit
from inpp.tables.schema import Schema
from inpp.tables.sets import count_distinct
from inpp.tables.spelling import Vocabulary, truth
from inpp.tables.wording import option, renaming, share

_SAMPLE = 10_000
_FEWEST_ROWS = 5  # among fewer, a column may be empty by chance
_FEWEST_SWAPPED = 3
_IF_LACKING = "If this site does not record it, it stays missing in every row."


class ColumnCheck:
    """Gathers `misfits`, column by column.

    A column is judged on one row of each person, and numbers on a fixed sample of those. In a table
    that is read row by row, no one person's cells make a misfit.
    """

    def __init__(self, schema: Schema) -> None:
        self.misfits: list[Misfit] = []
        self._schema, self.label = schema, schema.label
        self._agreed = Vocabulary([*schema.outcome_names, *schema.names], headers=True)
        self._rows = 0
        self._table: RawTable | None = None
        self._person: np.ndarray | None = None
        self._fewest = 1  # people, for their cells to be judged at all

    def start(self, table: RawTable, person_column: str | None) -> None:
        """Take the rows that the masks and values of the next calls are about."""
        if table is self._table:
            return
        self._table, position = table, table.find(person_column) if person_column else None
        self._rows = len(table)
        self._person = None if position is None else table.number_rows(position)
        if self._person is not None and self._person.max(initial=-1) + 1 == len(table):
            self._person = None  # nobody has two rows
        self._fewest = _FEWEST_ROWS if table.row_by_row else 1

    def one_each(self, wanted: np.ndarray) -> np.ndarray:
        """Pick each person's last row among those that are `wanted`."""
        rows = np.flatnonzero(wanted)
        if self._person is None:
            return rows
        last = np.full(int(self._person.max(initial=0)) + 1, -1, np.int32)
        last[self._person[rows]] = rows
        return last[last >= 0]

    def without(self, accepted: Sequence[str]) -> tuple[Misfit, ...]:
        """Give the misfits of the other columns."""
        names = Vocabulary(accepted, headers=True)
        return tuple(each for each in self.misfits if not names.matches(each.column or ""))

    def absent(self, name: str, headers: Sequence[str]) -> None:
        """Note a column that is not among the table's `headers`."""
        way = renaming(name, [header for header in headers if not self._agreed.matches(header)])
        said = f"The table lacks it. If it has another name, pass {way}. {_IF_LACKING}"
        self.misfits.append(Misfit(name, said, is_lacking=True))

    def unread(self, name: str, cells: np.ndarray, filled: np.ndarray, fix: str) -> None:
        """Judge `cells` that cannot be read, among the `filled` ones. A few are only slips."""
        if not cells.any():
            return
        people, everyone = len(self.one_each(cells)), len(self.one_each(filled))
        if people >= max(FEWEST_NAMED, everyone / 20) or people >= max(_FEWEST_ROWS, everyone / 2):
            part = share(cells.sum() / filled.sum())
            self._add(name, [f"{part} of its cells cannot be read: {fix}"])

    def labelled(self, name: str, cells: np.ndarray, advice: str) -> None:
        """Judge `cells` whose label may mean that they are no measurements."""
        if len(self.one_each(cells)) >= self._fewest:
            self._add(name, [advice])

    def codings(self, table: RawTable, options: ReadOptions) -> None:
        """Judge the columns in which one spelling is both a code and another code's label."""
        for column, position in clashing_columns(table, self._schema, options):
            rows = np.zeros(len(table), bool)
            rows[self.one_each(table.where(position, bool))] = True
            if coding_of(table.keep(rows), self._schema, column, position) != Coding.CODES:
                self._add(column.name, [advise_coding(column)])

    def unlisted_classes(self, which: np.ndarray, absent: Sequence[str]) -> None:
        """Judge the classes that the schema lacks, which are numbered from 0 in `which`.

        A draft names no rare class, but none stands in the place of a listed one that is `absent`.
        """
        schema, is_unlisted = self._schema, which >= 0
        if schema.time:
            schema = schema.of_status()
        person = np.arange(self._rows) if self._person is None else self._person
        commonest = count_distinct(which[is_unlisted], person[is_unlisted]).max()
        people, everyone = len(self.one_each(is_unlisted)), int(person.max()) + 1
        is_swap = bool(absent) and len(schema.classes) == 2 and commonest >= _FEWEST_SWAPPED
        is_many = people > everyone / 4 and people >= self._fewest
        is_many &= bool(absent) or people >= ALWAYS_NAMED
        if commonest >= ALWAYS_NAMED or is_many or is_swap:
            said = (
                f"{share(people / everyone)} of the people have a class that the schema lacks, "
                f"and would be left out. It has {quoted(schema.classes, 30)}. Correct the class, "
                "or translate it with --map-class YOURS=THEIRS."
            )
            self._add(schema.label, [said])

    def times(self, axis: TimeAxis, times: np.ndarray, has_status: np.ndarray) -> None:
        """Judge whether many lack a time, and whether the follow-up is of the study's length."""
        name, rows = axis.column.name, self.one_each(has_status & (times >= 0))
        lacking = len(self.one_each(has_status & np.isnan(times)))
        if lacking >= max(FEWEST_NAMED, len(rows) / 20):
            said = (
                f"{share(lacking / (lacking + len(rows)))} of the people have a missing time, and "
                "leaving them out would bias every risk. Give the time to the event, or for those "
                "without one the time to their last contact."
            )
            self._add(name, [said])
        if len(rows) >= ALWAYS_NAMED:
            self._add(name, check_times(axis, times[_sample(rows)], self._fewest))

    def numbers(self, column: NumericColumn, ranges: Ranges) -> None:
        """Judge the values before they are clipped."""
        is_given = ranges.given
        if not is_given.any():
            return self._empty(column.name, len(is_given))
        rows = self.one_each(is_given)
        if len(rows) < self._fewest:
            return None
        if column.kind == "integer" and column.grid == (0, 1, 2) and (ranges.lo[rows] == 1).all():
            self._only_ticks(column.name, "0", len(rows), len(self.one_each(~is_given)))

        # A code for missing is known by how it is written, and one row of it is enough to matter.
        is_each_row = self._fewest == 1 and self._person is not None
        searched = _sample(np.flatnonzero(is_given) if is_each_row else rows)
        written = ranges.written
        ends = expected_ends(column) if ranges.unscaled is None else (-np.inf, np.inf)
        values = written[searched][np.isfinite(written[searched])]
        codes = likely_missing(values, ends)
        self._add(column.name, describe_codes(column.name, codes, values, self._fewest))

        rows = _sample(rows)
        rows = rows[~np.isin(written[rows], codes)]
        lo, hi = ranges.lo[rows], ranges.hi[rows]
        values = np.concatenate([lo, hi[hi != lo]])
        values = np.sort(values[np.isfinite(values)])
        if len(rows) < self._fewest:
            return None
        return self._add(column.name, check_numbers(column, values, self._schema))

    def categories(
        self,
        column: CategoryColumn,
        spellings: Sequence[str],
        which: np.ndarray,
        possible: np.ndarray,
        is_blank: np.ndarray,
        encoding: str | None,
    ) -> None:
        """Judge the cells. Row r holds `spellings[which[r]]`, which names those `possible`."""
        judged = which if self._person is None else which[self.one_each(~is_blank[which])]
        counts = np.bincount(judged, minlength=len(spellings)) * ~is_blank
        if not counts.any():
            return self._empty(column.name, len(which))
        if counts.sum() < self._fewest:
            return None
        is_known = possible.any(axis=1)
        unused = [column.categories[at] for at in np.flatnonzero(~possible[~is_blank].any(axis=0))]
        if not counts[~is_known].any():
            if column.cells == 2 and [*map(truth, unused)] == [False] and "" in spellings:
                empty = len(self.one_each(which == spellings.index("")))
                self._only_ticks(column.name, unused[0], int(counts.sum()), empty)
            return None
        known, unknown = (
            {spellings[at]: int(counts[at]) for at in np.flatnonzero(counts * is_so).tolist()}
            for is_so in (is_known, ~is_known)
        )
        if sum(unknown.values()) < self._fewest:
            encoding = None
        found = check_categories(column, known, unknown, unused, self._schema, encoding)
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


def _sample(rows: np.ndarray) -> np.ndarray:
    if len(rows) <= _SAMPLE:
        return rows
    return np.random.default_rng(0).choice(rows, _SAMPLE, replace=False, shuffle=False)
