"""The exact sums behind the `private` preset, and how far one person can move each.

A person's rows share `STEPS` between them, and every part is rounded toward zero.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from inpp.privacy.noise.cost import rho_of
from inpp.privacy.noise.gaussian import Gaussian
from inpp.tables import Boxes, Records
from inpp.tables.guarantee import Guarantee
from inpp.tables.sets import slices_of
from inpp.tables.tallies import STEPS, SumQuestion, TallyLayout

_ROWS_AT_ONCE, _VECTORS_AT_ONCE = 50_000, 1_024
_INSIDE = 1 - 1e-9  # so that rounding in floating point cannot lengthen a row


def noise_for(
    guarantee: Guarantee, layout: TallyLayout, second_share: float | None = None
) -> tuple[Gaussian, Gaussian]:
    """Give the noise of D_EN, in which a person moves each column's counts by one, and of D_IN."""
    rho, second_share = rho_of(guarantee), second_share or layout.second_share
    first = Gaussian.costing((1 - second_share) * rho, STEPS * math.sqrt(layout.tables))
    return first, Gaussian.costing(second_share * rho, STEPS)


@dataclass(frozen=True, eq=False, repr=False)
class Counter:
    """The rows with an outcome: their `boxes`, and their weights in `steps`.

    `codes` are their classes, or their cells of a time or a measurement. Such a cell divides a
    row's weight between two classes, which makes no sum more sensitive.
    """

    layout: TallyLayout
    boxes: Boxes
    codes: np.ndarray
    steps: np.ndarray

    @classmethod
    def of(cls, records: Records, layout: TallyLayout) -> "Counter":
        records = records.labelled()
        codes = layout.outcome.of(records.labels) if layout.outcome else records.labels.codes
        return cls(layout, records.boxes, codes, STEPS // records.rows_of_their_people())

    def columns(self) -> np.ndarray:
        """Count D_EN, as a flat table of (lines, classes), and then any outcome's histogram."""
        return np.asarray(sum(part._columns() for part in self._parts()))

    def sums(self, question: SumQuestion) -> np.ndarray:
        """Add up D_IN, in which each row has a vector of length at most 1."""
        return np.asarray(sum(part._sums(question) for part in self._parts()))

    def _parts(self) -> Iterator["Counter"]:
        """Give some rows at a time. Each keeps its weight, and whole numbers add up exactly."""
        for rows in slices_of(len(self.codes), _ROWS_AT_ONCE):
            yield Counter(self.layout, self.boxes[rows], self.codes[rows], self.steps[rows])

    @cached_property
    def _lines(self) -> np.ndarray:
        return self.layout.fine.lines_of(self.boxes)

    def _columns(self) -> np.ndarray:
        layout, (lines, codes, steps) = self.layout, self._by_class()
        cells = (layout.of_fine[column] * layout.shape[1] + codes for column in lines.T)
        counts = np.asarray(sum(np.bincount(each, steps, layout.size) for each in cells), np.int64)
        if layout.outcome:
            histogram = counts[-len(layout.outcome) :]
            np.add.at(histogram, self.codes, self._times(layout.outcome_weight))
        return counts

    def _sums(self, question: SumQuestion) -> np.ndarray:
        answer = np.zeros(SumQuestion.sizes(self.layout)[1], np.int64)
        lines, codes, steps = self._by_class()
        for code in np.unique(codes):
            own = np.flatnonzero(codes == code)
            for rows in np.array_split(own, math.ceil(len(own) / _VECTORS_AT_ONCE)):
                places, vectors = question.vectors(lines[rows], code)
                vectors *= _INSIDE * steps[rows, None]
                answer[places] += vectors.astype(np.int64).sum(axis=0)
        if question.curves_factor:
            cells = question.risk_groups(self._lines), self.codes
            np.add.at(question.curves(answer), cells, self._times(question.curves_factor))
        return answer

    def _by_class(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Give the lines, the class and the steps of each row's part in each class."""
        if not self.layout.outcome:
            return self._lines, self.codes, self.steps
        steps = (self.layout.outcome.shares[self.codes] * self.steps[:, None]).astype(np.int64)
        rows, classes = np.nonzero(steps)
        return self._lines[rows], classes, steps[rows, classes]

    def _times(self, factor: float) -> np.ndarray:
        return (_INSIDE * factor * self.steps).astype(np.int64)
