"""Drafting a column of numbers: its kind, its unit and its grid."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from inpp.storage.errors import Problems
from inpp.tables.coarse_grid import coarse_grid
from inpp.tables.columns import Column, NumericColumn
from inpp.tables.grid import infer_grid
from inpp.tables.limits import ALWAYS_NAMED
from inpp.tables.reading.cells.numbers import Ranges
from inpp.tables.reading.checks.missing import likely_missing
from inpp.tables.reading.columns.labels import class_spellings
from inpp.tables.reading.columns.measures import is_too_fine, remarks_on, report_unread
from inpp.tables.reading.inference.doubts import Doubts
from inpp.tables.reading.inference.follow_up import (
    describe_follow_up,
    looks_censored,
    names_follow_up,
    names_time,
)
from inpp.tables.reading.inference.non_features import (
    LeftOut,
    refuse_numeric_key,
)
from inpp.tables.reading.inference.options import InferOptions
from inpp.tables.reading.table import RawTable
from inpp.tables.sets import count_different, first_of_pairs
from inpp.tables.units import advise_conversion, unit_in, usual_unit
from inpp.tables.wording import option

_MOST_SEARCHED = 10_000
_FEWEST_TIMES = 4  # values; with no more, a column only says whether there was any follow-up

People = Mapping[RawTable, np.ndarray | None]  # each table, with its rows' people if they are known


@dataclass(frozen=True, eq=False, repr=False)
class NumberDrafter:
    people: People
    problems: dict[RawTable, Problems]
    options: InferOptions
    notes: list[str]
    doubts: Doubts

    def draft(
        self, name: str, parsed: dict[RawTable, Ranges], *, is_pair: bool, is_wanted: bool
    ) -> Column:
        for table, ranges in parsed.items():
            report_unread(table, name, ranges, self.problems[table])
            self.notes.extend(remarks_on(table, name, ranges))
        lo = np.concatenate([ranges.lo[ranges.given] for ranges in parsed.values()])
        hi = np.concatenate([ranges.hi[ranges.given] for ranges in parsed.values()])
        known = [own[r.given] for t, r in parsed.items() if (own := self.people[t]) is not None]
        people, options = np.concatenate(known) if known else None, self.options
        if not len(lo):
            raise LeftOut("it is empty. If it holds formulas, save it with their values.")
        everyone = _count_among(np.ones(len(lo), bool), people)
        if everyone < options.threshold(name, "values"):
            raise LeftOut(f"fewer than {options.threshold_in_words} have a value in it.")

        lo, hi = np.where(np.isfinite(lo), lo, hi), np.where(np.isfinite(hi), hi, lo)
        is_fraction = (lo != np.floor(lo)) | (np.abs(lo) >= 2**50)
        fractional = _count_among(is_fraction, people)
        integer = 2 * fractional < everyone and not options.may_show(fractional, name, "fractions")
        if is_pair or 2 * _count_among(lo < hi, people) > everyone:
            kind, grid = "interval", self._interval_grid(name, lo, hi, people)
        else:
            kind, grid = "integer" if integer else "number", self._grid(name, lo, people, integer)
        if not is_wanted:
            is_usual, span = ~(is_fraction & integer), grid[-1] - grid[0]
            if not options.fine:  # or one person's outlier would turn an id into a feature
                is_usual &= (lo >= grid[0] - span) & (lo <= grid[-1] + span)
            usual = lo[is_usual]
            once_each = usual if people is None else usual[first_of_pairs(usual, people[is_usual])]
            self._refuse_follow_up(name, parsed)
            refuse_numeric_key(name, once_each, self.notes)

        unit = self._unit(name, parsed)
        if len(parsed) > 1:
            by_table = {table.source: r.lo[np.isfinite(r.lo)] for table, r in parsed.items()}
            self.doubts.of_ranges(name, by_table)
        if kind != "interval":
            written = np.concatenate([ranges.written for ranges in parsed.values()])
            self.doubts.of_numbers(name, written, integer=integer)
        if not options.fine:
            self.doubts.of_ends(name, lo, grid)
        if is_too_fine(grid):
            scale = option("scale", f"{name}=1e100")
            raise LeftOut(f"its numbers are too small to compute with. To use it, pass {scale}.")
        fields = {"name": name, "kind": kind, "unit": unit, "grid": grid}
        return NumericColumn.parse(fields, f"Column {name!r}")

    def _refuse_follow_up(self, name: str, parsed: dict[RawTable, Ranges]) -> None:
        label, reading = self.options.label, self.options.reading
        is_found = names_follow_up(name, label) and any(
            len(np.unique(ranges.lo[:_MOST_SEARCHED])) > _FEWEST_TIMES for ranges in parsed.values()
        )
        for table, ranges in parsed.items():
            if names_time(name) and table.find(label) is not None:
                classes = class_spellings(table, label, reading)[1]
                is_found |= looks_censored(name, ranges.lo[ranges.given], classes[ranges.given])
        if is_found:
            raise LeftOut(describe_follow_up(name))

    def _grid(
        self, name: str, values: np.ndarray, people: np.ndarray | None, integer: bool
    ) -> tuple[float, ...]:
        options = self.options
        if options.fine:
            return infer_grid(values, integer=integer, k=options.k, people=people)
        # Codes for missing would stretch the range, and the check stops at them in any case.
        each = values if people is None else values[np.unique(people, return_index=True)[1]]
        codes = likely_missing(each[:: len(each) // _MOST_SEARCHED + 1], (-np.inf, np.inf))
        is_value = ~np.isin(values, codes)
        if codes and _count_among(is_value, people) >= 2 * ALWAYS_NAMED:
            values, people = values[is_value], None if people is None else people[is_value]
        ranks = options.threshold(name, "low end"), options.threshold(name, "high end")
        return coarse_grid(values, people, ranks, integer=integer)

    def _interval_grid(
        self, name: str, lo: np.ndarray, hi: np.ndarray, people: np.ndarray | None
    ) -> tuple[float, ...]:
        ends = np.concatenate([lo, hi])
        if people is None and self.options.fine:  # 2k ends in a cell are at least k records
            return infer_grid(ends, integer=False, k=2 * self.options.k)
        twice = np.tile(np.arange(len(lo)) if people is None else people, 2)
        return self._grid(name, ends, twice, integer=False)

    def _unit(self, name: str, parsed: dict[RawTable, Ranges]) -> str:
        """Give the unit that the tables state, unless the column's name says it already."""
        stated = {table: ranges.unit for table, ranges in parsed.items() if ranges.unit}
        first, unit = next(iter(stated.items()), (None, ""))
        for table, own in stated.items():
            if first and usual_unit(own) != usual_unit(unit):
                self.problems[table].add(
                    f"column {name!r} is in {own}, and in {first.source} it is in {unit}. Draft a "
                    f"schema from each, this one with {advise_conversion(name, own, unit)}, and "
                    "merge them."
                )
        if usual_unit(unit) == usual_unit(unit_in(name)):
            return ""
        rows = {table: parsed[table].stating(unit) for table in stated}
        return unit if self.options.may_show(count_people(self.people, rows), name, "unit") else ""


def count_people(people: People, rows: Mapping[RawTable, np.ndarray]) -> int:
    """Count those who have any of the rows that each table's mask picks."""
    known = [own[mask] for table, mask in rows.items() if (own := people[table]) is not None]
    if known:
        return count_different(np.concatenate(known))
    return sum(int(mask.sum()) for mask in rows.values())


def _count_among(rows: np.ndarray, people: np.ndarray | None) -> int:
    return int(rows.sum()) if people is None else count_different(people[rows])
