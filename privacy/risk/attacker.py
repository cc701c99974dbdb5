"""Someone who holds a release, and knows facts about a person: which boxes fit those facts."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from inpp.privacy.encoders import Safeguards
from inpp.privacy.risk.shape import cells_spanned
from inpp.tables import Boxes, Groups, NumericColumn, Records, Schema
from inpp.tables.columns import Column
from inpp.tables.mechanisms import Mechanism
from inpp.tables.sets import Rows


@dataclass(frozen=True, eq=False)
class Attacker:
    """An attacker who knows the settings, `population` as totals, and `known` columns, or all.

    The label counts as a column. `mixes` are each box's likely shares of the classes.
    """

    groups: Groups
    schema: Schema
    population: Records
    mixes: np.ndarray
    mechanism: Mechanism
    safeguards: Safeguards
    known: Collection[str] | None = None

    @property
    def knows_class(self) -> bool:
        return self.known is None or self.schema.label in self.known

    @cached_property
    def is_useful(self) -> np.ndarray:
        """For each column, whether it is both known and released."""
        names = self.schema.names
        useful = {*(names if self.known is None else self.known)} - {*self.safeguards.never_release}
        return np.array([name in useful for name in names])

    def columns(self) -> Iterator[tuple[int, Column, slice]]:
        """The useful columns, with their positions and features."""
        for position, (column, at) in enumerate(self.schema.layout()):
            if self.is_useful[position]:
                yield position, column, at

    @cached_property
    def cells(self) -> Boxes:
        return self.schema.to_cells(self.groups.boxes)

    @cached_property
    def codes(self) -> np.ndarray:
        return self.groups.labels.codes

    @cached_property
    def log_spans(self) -> np.ndarray:
        """The log of each span, as (boxes, columns). A row's sum is the log of the volume."""
        return np.log(cells_spanned(self.groups.boxes, self.schema)) * self.is_useful

    def known_codes(self, records: Records) -> np.ndarray:
        """Each record's class, or -1 where the attacker does not know it."""
        return records.labels.codes if self.knows_class else np.full(len(records), -1)

    def may_hold(self, codes: np.ndarray, boxes: Rows) -> np.ndarray:
        """Whether boxes could hold records of these known classes. The two are broadcast."""
        own = self.codes[boxes]
        return (own == codes) | (own < 0) | (not self.knows_class)

    def misses(self, records: Boxes, boxes: Rows = slice(None)) -> np.ndarray:
        """(records, boxes): in how many useful columns the box cannot be the record's."""
        values, ranges = self.comparable(records), self._ranges[boxes]
        count = np.zeros((len(values), len(ranges)), np.int16)
        for _, column, at in self.columns():
            if isinstance(column, NumericColumn):
                lo, hi = (np.ascontiguousarray(end[:, at.start]) for end in (ranges.lo, ranges.hi))
                count += self._outside(values.lo[:, at], values.hi[:, at], lo, hi)
            else:
                shut = (ranges.hi[:, at] == 0).astype(np.float32)
                count += values.hi[:, at].astype(np.float32) @ shut.T > 0
        return count

    def missed_columns(self, lo: np.ndarray, hi: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        """(boxes, columns): in which columns each box cannot be one `comparable` record's."""
        outside = self._outside(lo, hi, self._ranges.lo[boxes], self._ranges.hi[boxes])
        return np.logical_or.reduceat(outside, self._starts, axis=1) & self.is_useful

    def comparable(self, records: Boxes) -> Boxes:
        """Give records as cells if the boxes are on the grid, so a value on a cut is in one."""
        return self.schema.to_cells(records) if self._ranges is self.cells else records

    @cached_property
    def _ranges(self) -> Boxes:
        boxes, snapped = self.groups.boxes, self.schema.from_cells(self.cells)
        on_grid = np.array_equal(boxes.lo, snapped.lo) and np.array_equal(boxes.hi, snapped.hi)
        return self.cells if on_grid else boxes

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.array([at.start for _, at in self.schema.layout()])

    def _outside(
        self, lo: np.ndarray, hi: np.ndarray, box_lo: np.ndarray, box_hi: np.ndarray
    ) -> np.ndarray:
        outside = (lo < box_lo) | (hi > box_hi)
        if self.mechanism.measured:  # a range leaves as it is, so only its very ends fit
            outside |= (lo < hi) & ((lo != box_lo) | (hi != box_hi))
        return outside
