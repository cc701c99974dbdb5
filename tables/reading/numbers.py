"""Numbers and ranges as people write them: `1,5`, `1 200`, `[1.5, 3]`, `40-49`, `65+`."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_GAP = r"(?i)^(|\?|na|n/a|#n/a|nan|null|none|-+|\.)$"
_EXPONENT = r"([eE][+-]?\d+)?"
_STYLES = {
    ".": rf"^[+-]?((\d+|[1-9]\d{{0,2}}([, ']\d{{3}})+)(\.\d*)?|\.\d+){_EXPONENT}$",
    ",": rf"^[+-]?((\d+|[1-9]\d{{0,2}}([. ']\d{{3}})+)(,\d*)?|,\d+){_EXPONENT}$",
}
_THOUSANDS = {".": "[, ']", ",": "[. ']"}
_ANY = r"[+-]?[\d.,]*\d(?:[eE][+-]?\d+)?"
_RANGES = (
    rf"^[\[(]\s*(?P<lo>{_ANY})\s*(?:;|,\s)\s*(?P<hi>{_ANY})\s*[\])]$",
    r"^[\[(]\s*(?P<lo>[^,;\s]+)\s*,(?P<hi>[^,;\s]+)\s*[\])]$",
    rf"^(?P<lo>{_ANY})\s*(?:-|\x{{2013}}|\x{{2014}}|to)\s*(?P<hi>{_ANY})$",
    rf"^(?P<lo>{_ANY})\s*\+(?P<hi>)$",
    rf"^(?:>=?|≥)\s*(?P<lo>{_ANY})(?P<hi>)$",
    rf"^(?:<=?|≤)\s*(?P<lo>)(?P<hi>{_ANY})$",
)
_UNIT = (
    r"^(?P<before>[$€£¥]?)\s*(?P<number>[+-]?[\d., ']*\d)\s*(?P<after>[%$€£°\pL][\pL/²³]{0,7})?$"
)
# A negative number as (1.5) or 1.5-. With a bare comma, (1,5) is taken for a range.
_ACCOUNTING = r"^\((\d+(?:\.\d+)?|\d{1,3}(?:,\d{3})+\.\d+)\)$|^([\d.,]*\d)-$"
_LARGEST = 1e150  # squares of larger numbers overflow


@dataclass(frozen=True, eq=False, repr=False)
class Ranges:
    """A parsed column. A gap, or an open end, is infinite. `bad` cells could not be read."""

    lo: np.ndarray
    hi: np.ndarray
    bad: np.ndarray
    ambiguous: np.ndarray
    remark: str | None = None

    @classmethod
    def of(
        cls,
        lo: np.ndarray,
        hi: np.ndarray,
        bad: np.ndarray,
        ambiguous: np.ndarray,
        remark: str | None = None,
    ) -> "Ranges":
        """From ends that are NaN where there is no number."""
        unread = np.isnan(lo) | np.isnan(hi)
        return cls(
            np.where(unread, -np.inf, lo), np.where(unread, np.inf, hi), bad, ambiguous, remark
        )

    @property
    def given(self) -> np.ndarray:
        return np.asarray(np.isfinite(self.lo) | np.isfinite(self.hi))


class NumberReader:
    """Parses the columns of one file, which between them show which decimal mark it uses."""

    def __init__(
        self,
        columns: Sequence[pa.ChunkedArray],
        decimal: str | None,
        likely: str | None,
        typed: frozenset[int],
    ) -> None:
        self._columns = columns
        self._decimal = decimal
        self._likely = likely
        self._typed = typed

    def read(self, position: int) -> Ranges:
        mark = "." if position in self._typed else self._decimal
        if (plain := _as_plain(self._columns[position], mark)) is not None:
            nowhere = np.zeros(len(plain), bool)
            return Ranges.of(plain, plain, nowhere, nowhere)

        cells, remark = _normalise(self._columns[position]), None
        gap = _matches(cells, _GAP)
        lo, ambiguous = self._parse(cells, mark)
        hi = lo
        if _matches(cells, "(?i)^none$").any():
            remark = "read 'none' as a gap, not as zero,"
        if (np.isnan(lo) & ~gap).any():
            if (bare := _without_unit(cells, gap)) is not None:
                lo, ambiguous = self._parse(bare, mark)
                hi, remark = lo, "ignored the unit of every cell"
            else:
                lo, hi, ambiguous = self._parse_ranges(cells)
        return Ranges.of(lo, hi, (np.isnan(lo) | np.isnan(hi)) & ~gap, ambiguous, remark)

    def _parse_ranges(self, cells: pa.Array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        lo = hi = cells
        for pattern in reversed(_RANGES):
            found = pc.extract_regex(cells, pattern)
            lo = pc.if_else(found.is_valid(), found.field("lo"), lo)
            hi = pc.if_else(found.is_valid(), found.field("hi"), hi)
        ends = pa.concat_arrays([lo, hi])
        values, ambiguous = (part.reshape(2, -1) for part in self._parse(ends, self._decimal))
        is_open = _matches(ends, "^$").reshape(2, -1)
        values[0, is_open[0] & ~is_open[1]] = -np.inf
        values[1, is_open[1] & ~is_open[0]] = np.inf
        return values[0], values[1], np.asarray(ambiguous.any(axis=0))

    def _parse(self, cells: pa.Array, mark: str | None) -> tuple[np.ndarray, np.ndarray]:
        """Single numbers, NaN where a cell is not one; and the cells that have two readings."""
        point = _as_numbers(cells, ".")
        certain = np.zeros(len(cells), bool)
        if mark == ".":
            return point, certain
        comma = _as_numbers(cells, ",")
        if mark == ",":
            return comma, certain

        as_point, as_comma = ~np.isnan(point), ~np.isnan(comma)
        point_only, comma_only = (as_point & ~as_comma).sum(), (as_comma & ~as_point).sum()
        if point_only or comma_only:
            return (point if point_only >= comma_only else comma), certain
        differs = as_point & (point != comma)
        if not differs.any():
            return point, certain
        # To read a mark as decimal, one sign will do: another column, or the file's custom.
        # To read it as thousands, both must agree.
        written, other = (",", ".") if _matches(cells, ",").any() else (".", ",")
        readings = {".": point, ",": comma}
        if self._marks == {written} or (self._likely == written and other not in self._marks):
            return readings[written], certain
        if self._marks == {other} and (self._likely or ",") == other:
            return readings[other], certain
        return point, differs

    @cached_property
    def _marks(self) -> set[str]:
        """The decimal marks that some wholly numeric column proves."""
        marks = set()
        for position, column in enumerate(self._columns):
            cells = _normalise(column.slice(0, 10_000))
            cells = cells.filter(pa.array(~_matches(cells, _GAP)))
            fits = [mark for mark, style in _STYLES.items() if _matches(cells, style).all()]
            if len(fits) == 1 and position not in self._typed:
                marks.add(fits[0])
        return marks


def _as_plain(column: pa.ChunkedArray, mark: str | None) -> np.ndarray | None:
    """The quick way, for a column of machine-written numbers that have only one reading."""
    try:
        values = pc.cast(pc.if_else(pc.equal(column, ""), None, column), pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        return None
    if (np.abs(values) >= _LARGEST).any():
        return None
    start = column.slice(0, 1_000).combine_chunks()
    shows_point = (_matches(start, r"\.") & ~_matches(start, _STYLES[","])).any()
    has_point = pc.any(pc.match_substring(column, ".")).as_py()
    return values if mark == "." or not has_point or (shows_point and mark is None) else None


def _as_numbers(cells: pa.Array, mark: str) -> np.ndarray:
    valid = pc.if_else(pc.match_substring_regex(cells, _STYLES[mark]), cells, None)
    if pc.any(pc.match_substring_regex(valid, _THOUSANDS[mark])).as_py():
        valid = pc.replace_substring_regex(valid, _THOUSANDS[mark], "")
    if mark == ",":
        valid = pc.replace_substring(valid, ",", ".")
    values = pc.cast(valid, pa.float64()).to_numpy(zero_copy_only=False)
    return np.where(np.abs(values) < _LARGEST, values, np.nan)


def _normalise(column: pa.ChunkedArray) -> pa.Array:
    cells = column.combine_chunks()
    if pc.all(pc.string_is_ascii(cells)).as_py() is False:
        spellings = pc.unique(cells)
        plain = [
            unicodedata.normalize("NFKC", text).replace("\u2212", "-").replace("\u2019", "'")
            for text in spellings.to_pylist()
        ]
        cells = pa.array(plain, cells.type).take(pc.index_in(cells, spellings))
    if pc.any(pc.match_substring_regex(cells, _ACCOUNTING)).as_py():
        cells = pc.replace_substring_regex(cells, _ACCOUNTING, r"-\1\2")
    return cells


def _without_unit(cells: pa.Array, gap: np.ndarray) -> pa.Array | None:
    """The bare numbers, if every cell carries one and the same unit."""
    found = pc.extract_regex(cells, _UNIT)
    given = found.filter(pa.array(~gap))
    if given.null_count or any(len(pc.unique(given.field(f))) > 1 for f in ("before", "after")):
        return None
    return pc.if_else(found.is_valid(), found.field("number"), cells)


def _matches(cells: pa.Array, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(cells, pattern).to_numpy(zero_copy_only=False))
