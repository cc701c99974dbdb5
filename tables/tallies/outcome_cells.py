"""How tallies count a time or a measurement: as shares of two classes, and in one histogram.

So the noise in a column's counts does not grow with the number of the outcome's ranges.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from inpp.tables.axes import Axis, MeasuredAxis, TimeAxis
from inpp.tables.sets import LabelSets


@dataclass(frozen=True, eq=False)
class OutcomeCells:
    """A *cell* is one label set: a class, or then a time censored after 0, 1, 2 ... ranges."""

    axis: Axis

    @property
    def sides(self) -> tuple[str, str]:
        """The names of the two classes."""
        return ("event-free", "event") if isinstance(self.axis, TimeAxis) else ("lower", "upper")

    @property
    def names(self) -> list[str]:
        censored = self.axis.edges[: len(self) - len(self.axis.classes)]
        return [*self.axis.classes, *(f"censored at about {time:.10g}" for time in censored)]

    @cached_property
    def shares(self) -> np.ndarray:
        """Each cell's share in the two classes, (cells, 2). They add up to at most 1.

        Someone without the event by the horizon counts for the part of it that they were followed.
        """
        if isinstance(self.axis, MeasuredAxis):
            upper = np.interp(self.axis.middles, self.axis.middle_half, (0, 1))
            return np.column_stack([1 - upper, upper])
        ranges, edges = self.axis.column.cells, self.axis.edges
        free = np.r_[np.zeros(ranges), 1, edges[:-1] / edges[-1]]
        return np.column_stack([free, np.arange(len(free)) < ranges])

    def __len__(self) -> int:
        return len(self.shares)

    def of(self, labels: LabelSets) -> np.ndarray:
        """Give the cell of each row that has an outcome."""
        return np.where(labels.codes >= 0, labels.codes, labels.classes + labels.sizes)
