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
    rho, columns = rho_of(guarantee), len(layout.schema.columns)
    second_share = second_share or layout.second_share
    first = Gaussian.costing((1 - second_share) * rho, STEPS * math.sqrt(columns))
    return first, Gaussian.costing(second_share * rho, STEPS)


@dataclass(frozen=True, eq=False, repr=False)
class Counter:
    """The rows of a certain class: their `lines` in `layout.fine`, and their weights in `steps`."""

    layout: TallyLayout
    lines: np.ndarray
    codes: np.ndarray
    steps: np.ndarray

    @classmethod
    def of(cls, records: Records, layout: TallyLayout) -> "Counter":
        if not (records.labels.codes >= 0).all():
            records = records.labelled()
        person = records.person_numbers()
        steps = STEPS // np.bincount(person)[person]
        return cls(layout, layout.fine.lines_of(records.boxes), records.labels.codes, steps)

    def columns(self) -> np.ndarray:
        """Count D_EN, as a flat table of (lines, classes)."""
        lines, classes = self.layout.shape
        cells = (self.layout.of_fine[column] * classes + self.codes for column in self.lines.T)
        sums = sum(np.bincount(each, self.steps, lines * classes) for each in cells)
        return np.asarray(sums, np.int64)

    def sums(self, question: SumQuestion) -> np.ndarray:
        """Add up D_IN, in which each row has a vector of length at most 1."""
        answer = np.zeros(SumQuestion.sizes(self.layout)[1], np.int64)
        for code in np.unique(self.codes):
            own = np.flatnonzero(self.codes == code)
            for rows in np.array_split(own, math.ceil(len(own) / _ROWS_AT_ONCE)):
                places, vectors = question.vectors(self.lines[rows], code)
                vectors *= _INSIDE * self.steps[rows, None]
                answer[places] += vectors.astype(np.int64).sum(axis=0)
        return answer
