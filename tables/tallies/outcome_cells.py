"""How tallies count a time or a measurement: as shares of two classes, and in one histogram.

So the noise in a column's counts does not grow with the number of the outcome's ranges.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from inpp.tables.axes import Axis, TimeAxis
from inpp.tables.sets import LabelSets

_STEEPNESS = 4  # a measurement's share goes from 0 to 1 over the middle quarter of its grid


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
        edges = self.axis.edges
        place = (edges - edges[0]) / (edges[-1] - edges[0])
        if isinstance(self.axis, TimeAxis):
            free = np.r_[np.zeros(len(edges) - 1), 1, place[:-1]]
            return np.column_stack([free, np.arange(len(free)) < len(edges) - 1])
        upper = np.clip(0.5 + _STEEPNESS * ((place[:-1] + place[1:]) / 2 - 0.5), 0, 1)
        return np.column_stack([1 - upper, upper])

    def __len__(self) -> int:
        return len(self.shares)

    def of(self, labels: LabelSets) -> np.ndarray:
        """Give the cell of each row that has an outcome."""
        return np.where(labels.codes >= 0, labels.codes, labels.classes + labels.sizes)
