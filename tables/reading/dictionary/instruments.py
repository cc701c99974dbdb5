"""Pairing the repeats of REDCap's instruments, of which an export gives each a row of its own."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from inpp.tables.reading.table import RawTable
from inpp.tables.sets import number_in_order, rank_among_equals
from inpp.tables.spelling import fold


@dataclass(frozen=True, eq=False, repr=False)
class Instruments:
    """A `visit` is one person's rows at one event, and a `block` those of one instrument in it.

    A visit's first repeats are paired, then its second ones, and a block that ends early lends its
    last. So the rows of the longest block, which `is_leading`, come to hold all the values.
    `order` lists the rows that count, block by block, and `rank` is each row's place in its block.
    """

    visit: np.ndarray
    block: np.ndarray
    rank: np.ndarray
    order: np.ndarray
    sizes: np.ndarray
    is_leading: np.ndarray

    @classmethod
    def of(
        cls, table: RawTable, marks: Mapping[str, int], person: np.ndarray, counts: np.ndarray
    ) -> Self:
        """Arrange the rows. Only one that `counts` has values to add to its person's others."""

        def within(groups: np.ndarray, mark: str) -> np.ndarray:
            if mark not in marks:
                return groups
            spellings, which = table.distinct(marks[mark], as_written=True)
            own = number_in_order(np.array([fold(text) for text in spellings]))[which]
            return number_in_order(groups.astype(np.int64) * len(table) + own)

        visit = within(person, "event")
        block = within(visit, "instrument")
        rows = np.flatnonzero(counts)
        instance = table.numbers.read(marks["instance"]).lo[rows] if "instance" in marks else rows
        order = rows[np.lexsort((instance, block[rows]))]
        rank = np.zeros(len(table), np.intp)
        rank[order] = rank_among_equals(block[order])
        sizes = np.bincount(block[rows], minlength=block.max() + 1)

        longest = np.full(visit.max() + 1, -1)
        last_wins = np.lexsort((-block, sizes[block]))
        longest[visit[last_wins]] = block[last_wins]
        return cls(visit, block, rank, order, sizes, counts & (longest[visit] == block))

    def partners(self, is_filled: np.ndarray) -> np.ndarray:
        """For each row, the one of its rank in the block that fills a column, or else itself."""
        rows = np.arange(len(is_filled))
        givers = self.order[is_filled[self.order]]
        if not len(givers):
            return rows
        giving = np.full(self.visit.max() + 1, -1)
        giving[self.visit[givers]] = self.block[givers]
        block = giving[self.visit]
        place = (np.cumsum(self.sizes) - self.sizes)[block] + np.minimum(
            self.rank, self.sizes[block] - 1
        )
        is_paired = (block >= 0) & (block != self.block)
        return np.where(is_paired, self.order[np.where(is_paired, place, 0)], rows)
