"""The exact sums behind the `private` preset, and how far one person can move each.

A person's rows share `STEPS` between them, and every part is rounded toward zero.
"""

import math
from dataclasses import dataclass

import numpy as np

from inpp.privacy.noise.cost import rho_of
from inpp.privacy.noise.gaussian import Gaussian
from inpp.tables import Records
from inpp.tables.guarantee import Guarantee
from inpp.tables.tallies import STEPS, SumQuestion, TallyLayout

_ROWS_AT_ONCE = 1_024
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
    """The rows with an outcome: their `lines` in `layout.fine`, and their weights in `steps`.

    `codes` are their classes, or their cells of a time or a measurement. Such a cell divides a
    row's weight between two classes, which makes no sum more sensitive.
    """

    layout: TallyLayout
    lines: np.ndarray
    codes: np.ndarray
    steps: np.ndarray

    @classmethod
    def of(cls, records: Records, layout: TallyLayout) -> "Counter":
        if not records.is_labelled.all():
            records = records.labelled()
        person = records.person_numbers()
        steps = STEPS // np.bincount(person)[person]
        codes = layout.outcome.of(records.labels) if layout.outcome else records.labels.codes
        return cls(layout, layout.fine.lines_of(records.boxes), codes, steps)

    def columns(self) -> np.ndarray:
        """Count D_EN, as a flat table of (lines, classes), and then any outcome's histogram."""
        layout, (lines, codes, steps) = self.layout, self._by_class()
        cells = (layout.of_fine[column] * layout.shape[1] + codes for column in lines.T)
        counts = np.asarray(sum(np.bincount(each, steps, layout.size) for each in cells), np.int64)
        if layout.outcome:
            histogram = counts[-len(layout.outcome) :]
            np.add.at(histogram, self.codes, self._times(layout.outcome_weight))
        return counts

    def sums(self, question: SumQuestion) -> np.ndarray:
        """Add up D_IN, in which each row has a vector of length at most 1."""
        answer = np.zeros(SumQuestion.sizes(self.layout)[1], np.int64)
        lines, codes, steps = self._by_class()
        for code in np.unique(codes):
            own = np.flatnonzero(codes == code)
            for rows in np.array_split(own, math.ceil(len(own) / _ROWS_AT_ONCE)):
                places, vectors = question.vectors(lines[rows], code)
                vectors *= _INSIDE * steps[rows, None]
                answer[places] += vectors.astype(np.int64).sum(axis=0)
        if question.curves_factor:
            places = question.risk_groups(self.lines), self.codes
            np.add.at(question.curves(answer), places, self._times(question.curves_factor))
        return answer

    def _by_class(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Give the lines, the class and the steps of each row's part in each class."""
        if not self.layout.outcome:
            return self.lines, self.codes, self.steps
        steps = (self.layout.outcome.shares[self.codes] * self.steps[:, None]).astype(np.int64)
        rows, classes = np.nonzero(steps)
        return self.lines[rows], classes, steps[rows, classes]

    def _times(self, factor: float) -> np.ndarray:
        return (_INSIDE * factor * self.steps).astype(np.int64)
