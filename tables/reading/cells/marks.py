"""Settling a number that has two readings, such as `1,234`. Any other is read by itself."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inpp.tables.reading.cells.column import TextColumn
from inpp.tables.spelling import GAP_PATTERN

_EXPONENT = r"([eE][+-]?\d+)?"
STYLES = {
    ".": rf"^[+-]?((\d+|[1-9]\d{{0,2}}([, ']\d{{3}})+)(\.\d*)?|\.\d+){_EXPONENT}$",
    ",": rf"^[+-]?((\d+|[1-9]\d{{0,2}}([. ']\d{{3}})+)(,\d*)?|,\d+){_EXPONENT}$",
}
OTHER = {".": ",", ",": "."}
NO_NUMBER = rf"(?i)^({GAP_PATTERN}|none|nat|n\.a\.?|\p{{Pd}}+|\.+)$"

_ENOUGH = 3  # cells, for a column to settle the matter by itself
_SAMPLE = 10_000


@dataclass(frozen=True, eq=False, repr=False)
class Marks:
    """Settles the decimal marks of the `columns` of a file that were written as text.

    The user has `given` a decimal mark, or not, and `likely` is the custom of the file's kind.
    No single cell can turn one reading of another into the other: at most it puts it in doubt.
    With `row_by_row` no number of cells can, since only one reading is ever accepted.
    """

    columns: Sequence[TextColumn]
    given: str | None
    likely: str | None
    row_by_row: bool

    def settle(
        self,
        written: str,
        shown: Counter[str],
        declared: str | None = None,
        *,
        has_hundreds: bool = False,
    ) -> str | None:
        """The decimal mark of a column's doubtful cells, which have the mark `written`.

        `shown` counts its other cells that can be read with only one of the marks. The schema may
        have `declared` the column's mark. Only a column that `has_hundreds` runs on into thousands.
        """
        own = next((mark for mark in STYLES if shown[mark] > 10 * shown[OTHER[mark]]), None)
        is_proven = shown.total() >= _ENOUGH
        if self.given:
            return own if own and is_proven and not self.row_by_row else self.given
        if declared == written:
            return written
        mark = own if is_proven else self._by_little(written, shown, own, has_hundreds)
        return None if self.row_by_row and not (mark == written and self.allows(written)) else mark

    def allows(self, written: str) -> bool:
        """Whether a doubtful cell may be read with its mark as the decimal one."""
        return not self.row_by_row or written == (self.likely or ",")

    def _by_little(
        self, written: str, shown: Counter[str], own: str | None, has_hundreds: bool
    ) -> str | None:
        """Settle it on few cells. Another column is only a hint: each may have its own source."""
        wider = self._by_file(written)
        if not shown.total():
            return wider if wider == written or has_hundreds else None
        if shown.total() == 1 and wider == written:
            return wider
        return own if own == wider or (own == written and wider is None) else None

    def _by_file(self, written: str) -> str | None:
        """Settle it by the file. For decimals, a column or the custom will do; else, both."""
        other, proven = OTHER[written], {mark for mark, cells in self._proofs.items() if cells > 1}
        if other not in proven and (self.likely == written or self._proofs.keys() == {written}):
            return written
        if proven == {written}:
            return written
        return other if proven == {other} and (self.likely or ",") == other else None

    @cached_property
    def _proofs(self) -> Counter[str]:
        """For each mark, how many cells prove it, in columns that are wholly numbers with it."""
        proofs: Counter[str] = Counter()
        for column in self.columns:
            cells = column[:_SAMPLE].texts()
            cells = cells.filter(~matches(cells, NO_NUMBER))
            fits = {mark: matches(cells, style) for mark, style in STYLES.items()}
            proofs += {m: int((~fits[OTHER[m]]).sum()) for m in STYLES if fits[m].all()}
        return proofs


def matches(cells: pa.Array | pa.ChunkedArray, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(cells, pattern).to_numpy(zero_copy_only=False), bool)
