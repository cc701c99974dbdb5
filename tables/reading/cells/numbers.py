"""Numbers and ranges as people write them: `1,5`, `1 200`, `[1.5, 3]`, `40-49`, `<10 IU/mL`."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inpp.tables.reading.cells.column import TextColumn, spread
from inpp.tables.reading.cells.marks import NO_NUMBER, STYLES, Marks, matches
from inpp.tables.reading.cells.recoding import recode

_THOUSANDS = {".": "[, ']", ",": "[. ']"}
_ANY = r"[+-]?[\d.,]*\d(?:[eE][+-]?\d+)?"
_TO = r"\s*(?:-|\x{2013}|\x{2014}|to)\s*"
_RANGES = (
    rf"^[\[(]\s*(?P<lo>{_ANY})\s*(?:;|,\s)\s*(?P<hi>{_ANY})\s*[\])]$",
    r"^[\[(]\s*(?P<lo>[^,;\s]+)\s*,(?P<hi>[^,;\s]+)\s*[\])]$",
    rf"^(?P<lo>{_ANY}){_TO}(?P<hi>{_ANY})$",
    rf"^(?P<lo>{_ANY})\s*\+(?P<hi>)$",
    rf"^(?:>=?|≥)\s*(?P<lo>{_ANY})(?P<hi>)$",
    rf"^(?:<=?|≤)\s*(?P<lo>)(?P<hi>{_ANY})$",
)
_BOUND = r"(?:(?:[<>]=?|[≤≥])\s*)?"
_AMOUNT = rf"[+-]?[\d.,']*\d(?: \d{{3}}[\d.,]*)*(?:[eE][+-]?\d+)?(?:{_TO}{_ANY}|\+)?"
_UNIT = r"(?:[%‰°/*\x{d7}\p{Sc}\pL]|10[\^*])\S{0,19}(?: [/\pL]\S{0,9}){0,2}"
_CURRENCY = r"[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|CAD|AUD|JPY|INR|[SND][EOK]K|PLN"
_WITH_UNIT = (
    rf"^(?P<sign>{_BOUND}[+-]?)(?P<before>(?:{_CURRENCY})?)\s*(?P<number>{_AMOUNT})"
    rf"\s*(?P<after>{_UNIT})?$"
)
_THOUSAND_DOLLARS = r"^(-?[$£]-?\d{1,3}),(\d{3})$"  # no price has three decimals
_POWER = re.compile("(?<=10)(?=[⁰¹²³⁴-⁹])")
# A negative number as (1.5) or 1.5-. With a bare comma, (1,5) is taken for a range.
_ACCOUNTING = r"^\((\d+(?:\.\d+)?|\d{1,3}(?:,\d{3})+\.\d+|[$€£¥][\d.,]*\d)\)$|^([\d.,]*\d)-$"
_DURATION = r"^(?P<d>-?\d{1,9}) days?,? \+?(?P<h>\d\d?):(?P<m>\d\d):(?P<s>\d\d(?:\.\d+)?)$"
LARGEST = 1e150  # squares of larger numbers overflow


@dataclass(frozen=True, eq=False, repr=False)
class Ranges:
    """A parsed column. A gap, or an open end, is infinite. `bad` cells could not be read.

    `units` has each cell's unit, or "", if any cell has one. `unit` is the column's.
    `rival_units` are named if cells are bad because the column is in several. `unscaled` is
    `lo` as it was written, if --scale has changed it. `skipped` cells could not be read either, but
    count as gaps. Rows that share a number in `alike` have the same cell.
    """

    lo: np.ndarray
    hi: np.ndarray
    bad: np.ndarray
    ambiguous: np.ndarray
    remarks: tuple[str, ...] = ()
    units: pa.Array | None = None
    unit: str = ""
    rival_units: tuple[str, ...] = ()
    unscaled: np.ndarray | None = None
    skipped: np.ndarray | None = None
    alike: np.ndarray | None = None

    @cached_property
    def given(self) -> np.ndarray:
        return np.asarray(np.isfinite(self.lo) | np.isfinite(self.hi))

    @property
    def written(self) -> np.ndarray:
        """The lower ends as the file has them, before any --scale."""
        return self.lo if self.unscaled is None else self.unscaled

    @property
    def unreadable(self) -> np.ndarray:
        """Which cells are bad, or have their ends the wrong way round."""
        return np.asarray(self.bad | (self.lo > self.hi))

    def distinct_ends(self) -> tuple[np.ndarray, np.ndarray | None]:
        """Give the ends, (2, values), once for rows that are `alike`; and which each row has."""
        if self.alike is None:
            return np.stack([self.lo, self.hi]), None
        ends = np.empty((2, int(self.alike.max(initial=-1)) + 1))
        ends[0][self.alike] = self.lo
        ends[1] = ends[0]
        if self.hi is not self.lo:
            ends[1][self.alike] = self.hi
        return ends, self.alike

    def stating(self, unit: str) -> np.ndarray:
        """Which values are in this very spelling of a unit. Where no cell states one, all are."""
        if self.units is None:
            return self.given
        return np.asarray(self.given & np.asarray(pc.equal(self.units, unit)))

    def unread(self, cells: np.ndarray) -> "Ranges":
        """Mark these cells as bad ones."""
        if not cells.any():
            return self
        lo, hi = np.where(cells, -np.inf, self.lo), np.where(cells, np.inf, self.hi)
        return replace(self, lo=lo, hi=hi, bad=self.bad | cells)

    def skipping(self, cells: np.ndarray) -> "Ranges":
        """Count these cells, and the bad ones, as missing."""
        skipped = self.bad | cells if self.skipped is None else self.bad | cells | self.skipped
        return replace(self.unread(skipped), bad=np.zeros(len(skipped), bool), skipped=skipped)


class NumberReader:
    """Parses the columns of one file, each cell by itself.

    `typed` has the columns that were stored as numbers, each with a mask of those of its cells that
    were written as text all the same, if there are any.
    """

    def __init__(
        self,
        columns: Sequence[TextColumn],
        decimal: str | None,
        likely: str | None,
        typed: Mapping[int, np.ndarray | None],
        row_by_row: bool,
    ) -> None:
        self._columns = columns
        self._typed = typed
        written = [column for position, column in enumerate(columns) if position not in typed]
        self._marks = Marks(written, decimal, likely, row_by_row)

    def read(
        self, position: int, meant: Mapping[str, str] | None = None, decimal: str | None = None
    ) -> Ranges:
        """Parse a column, given what some spellings `meant`, and its own `decimal` mark."""
        column = recode(self._columns[position], meant or {})
        if position not in self._typed:
            return self._read(column, None, decimal)
        if (is_text := self._typed[position]) is None:
            return self._read(column, ".")
        text = self._read(column.replacing(~is_text, ""), None, decimal)
        stored = self._read(column.replacing(is_text, ""), ".")
        units = None
        if text.units is not None or stored.units is not None:
            units = pc.if_else(is_text, text.units or "", stored.units or "")
        lo, hi = np.where(is_text, [text.lo, text.hi], [stored.lo, stored.hi])
        return Ranges(lo, hi, text.bad | stored.bad, text.ambiguous, text.remarks, units)

    def _read(self, column: TextColumn, mark: str | None, own: str | None = None) -> Ranges:
        """Parse cells. `mark` is that of stored numbers, and `own` the column's by the schema."""
        column = column.distinct
        which = column.which
        if (plain := self._as_plain(column, mark)) is not None:
            nowhere = np.zeros(len(which), bool)
            return Ranges(*_of_rows(*_closed(plain, plain), which), nowhere, nowhere, alike=which)

        cells = _normalise(column.spellings)
        is_untold = mark is None and self._marks.given is None
        if is_untold and pc.any(pc.match_substring_regex(cells, _THOUSAND_DOLLARS)).as_py():
            cells = pc.replace_substring_regex(cells, _THOUSAND_DOLLARS, r"\1\2")
        gap = matches(cells, NO_NUMBER)
        ends, units = _split(cells, ~gap)
        weights = np.bincount(which, minlength=len(cells))
        values, ambiguous, remarks = self._parse(pa.concat_arrays(ends), weights, mark, own)
        if len(ends) > 1:
            is_open = np.stack([matches(end, "^$") for end in ends])
            values[0, is_open[0] & ~is_open[1]] = -np.inf
            values[1, is_open[1] & ~is_open[0]] = np.inf
        if matches(cells.filter(gap), "(?i)^none$").any():
            remarks += ("read 'none' as missing, not as zero,",)
        bad = np.isnan(values).any(axis=0) & ~gap & ~ambiguous
        lo, hi = _of_rows(*_closed(values[0], values[-1]), which)
        units = None if units is None else units.take(which)
        bad, ambiguous = spread(bad, which), spread(ambiguous, which)
        return Ranges(lo, hi, bad, ambiguous, remarks, units, alike=which)

    def _parse(
        self, ends: pa.Array, weights: np.ndarray, mark: str | None, own: str | None
    ) -> tuple[np.ndarray, np.ndarray, tuple[str, ...]]:
        """(ends, cells) of numbers or NaN; the cells that have two readings; and remarks."""
        shape, doubtful = (-1, len(weights)), np.zeros(len(ends), bool)
        if mark is not None:
            return _as_numbers(ends, mark).reshape(shape), doubtful[: len(weights)], ()
        readings = {mark: _as_numbers(ends, mark) for mark in STYLES}
        point, comma = (~np.isnan(reading) for reading in readings.values())
        values = np.where(point, readings["."], readings[","])
        only = {".": point & ~comma, ",": comma & ~point}
        shown = Counter({m: int(weights[only[m].reshape(shape).any(axis=0)].sum()) for m in only})
        differs = point & comma & (readings["."] != readings[","])
        for written in STYLES:
            cells = differs & matches(ends, f"[{written}]") if differs.any() else differs
            if not cells.any():
                continue
            has_hundreds = bool(matches(ends, r"^[+-]?[1-9]\d\d$").any())
            if settled := self._marks.settle(written, shown, own, has_hundreds=has_hundreds):
                values[cells] = readings[settled][cells]
                only[settled] |= cells
            else:
                values[cells] = readings[written][cells] if self._marks.allows(written) else np.nan
                doubtful |= cells
        is_mixed = only["."].any() and only[","].any()
        ambiguous = np.asarray(doubtful.reshape(shape).any(axis=0))
        remarks = ("read both points and commas as decimal marks",) if is_mixed else ()
        return values.reshape(shape), ambiguous, remarks

    def _as_plain(self, column: TextColumn, mark: str | None) -> np.ndarray | None:
        """Parse spellings that a machine wrote, quickly, to what `_parse` would, or give None."""
        spellings = column.spellings
        try:
            cells = pc.if_else(pc.equal(spellings, ""), None, spellings)
            values: np.ndarray = pc.cast(cells, pa.float64()).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            return None
        if (np.abs(values) >= LARGEST).any():
            return None
        if mark == "." or not pc.any(pc.match_substring(spellings, ".")).as_py():
            return values
        start = column[:1_000].texts()
        shown = Counter({".": int((matches(start, r"\.") & ~matches(start, STYLES[","])).sum())})
        is_sure = (shown["."] or self._marks.given) and self._marks.settle(".", shown) == "."
        return values if is_sure else None


def _closed(lo: np.ndarray, hi: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Turn ends that are NaN, where there is no number, into infinite ones."""
    unread = np.isnan(lo) | np.isnan(hi)
    return np.where(unread, -np.inf, lo), np.where(unread, np.inf, hi)


def _of_rows(lo: np.ndarray, hi: np.ndarray, which: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give each row its spelling's ends, as one array if they are the same."""
    own = spread(lo, which)
    return own, own if np.array_equal(lo, hi) else spread(hi, which)


def _split(cells: pa.Array, filled: np.ndarray) -> tuple[list[pa.Array], pa.Array | None]:
    """The text of each cell's number, or of its two ends if any is a range; and its unit."""
    odd = filled & ~matches(cells, "|".join(STYLES.values()))
    if not odd.any():
        return [cells], None
    found = pc.extract_regex(pc.if_else(odd, cells, None), _WITH_UNIT)
    sign, before, number, after = found.flatten()
    nothing = pa.scalar("", cells.type)
    units = pc.fill_null(pc.binary_join_element_wise(before, after, nothing), nothing)
    has_unit = pc.not_equal(units, nothing)
    lo = hi = cells = pc.if_else(
        has_unit, pc.binary_join_element_wise(sign, number, nothing), cells
    )
    for pattern in reversed(_RANGES):
        low, high = pc.extract_regex(pc.if_else(odd, cells, None), pattern).flatten()
        lo, hi = pc.coalesce(low, lo), pc.coalesce(high, hi)
    return [lo, hi], units if pc.any(has_unit).as_py() else None


def _as_numbers(cells: pa.Array, mark: str) -> np.ndarray:
    valid = pc.if_else(pc.match_substring_regex(cells, STYLES[mark]), cells, None)
    if pc.any(pc.match_substring_regex(valid, _THOUSANDS[mark])).as_py():
        valid = pc.replace_substring_regex(valid, _THOUSANDS[mark], "")
    if mark == ",":
        valid = pc.replace_substring(valid, ",", ".")
    values = pc.cast(valid, pa.float64()).to_numpy(zero_copy_only=False)
    return np.where(np.abs(values) < LARGEST, values, np.nan)


def _normalise(cells: pa.Array) -> pa.Array:
    if pc.all(pc.string_is_ascii(cells)).as_py() is False:
        plain = [unicodedata.normalize("NFKC", _POWER.sub("^", text)) for text in cells.to_pylist()]
        plain = [text.replace("\u2212", "-").replace("\u2019", "'") for text in plain]
        cells = pa.array(plain, cells.type)
    if (is_duration := matches(cells, _DURATION)).any():
        spans = pc.extract_regex(cells.filter(is_duration), _DURATION).flatten()
        seconds = np.dot([86_400, 3_600, 60, 1], [span.cast(pa.float64()) for span in spans])
        spelled = pa.array([f"{each:.15g} seconds" for each in seconds], cells.type)
        cells = pc.replace_with_mask(cells, pa.array(is_duration), spelled)
    if pc.any(pc.match_substring_regex(cells, _ACCOUNTING)).as_py():
        cells = pc.replace_substring_regex(cells, _ACCOUNTING, r"-\1\2")
    return cells
