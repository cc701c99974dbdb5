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
from inpp.tables.tallies import STEPS, ScoreQuestion, TallyLayout
from inpp.tables.tallies.layout import SECOND_SHARE
from inpp.tables.tallies.question import SCORE_RANGES

_ROWS_AT_ONCE = 4_096
_INSIDE = 1 - 1e-9  # so that rounding in floating point cannot lengthen a row


def noise_for(guarantee: Guarantee, layout: TallyLayout) -> tuple[Gaussian, Gaussian]:
    """Of D_EN, in which a person moves each column's counts by one in all, and of D_IN."""
    rho, columns = rho_of(guarantee), len(layout.schema.columns)
    first = Gaussian.costing((1 - SECOND_SHARE) * rho, STEPS * math.sqrt(columns))
    return first, Gaussian.costing(SECOND_SHARE * rho, STEPS)


@dataclass(frozen=True, eq=False, repr=False)
class Counter:
    """The rows of a certain class: their `lines` in each column, and their weights in `steps`."""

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
        return cls(layout, layout.lines_of(records.boxes), records.labels.codes, steps)

    def columns(self) -> np.ndarray:
        """D_EN, as a flat table of (lines, classes)."""
        lines, classes = self.layout.shape
        cells = (column * classes + self.codes for column in self.lines.T)
        sums = sum(np.bincount(each, self.steps, lines * classes) for each in cells)
        return np.asarray(sums, np.int64)

    def scores(self, question: ScoreQuestion) -> np.ndarray:
        """D_IN: the counts by score, and then the products."""
        answer = np.zeros(ScoreQuestion.sizes(self.layout)[1], np.int64)
        counts, products = np.split(answer, [2 * SCORE_RANGES])
        on_counts, on_products = (_INSIDE * factor for factor in question.factors)
        for start in range(0, len(self.codes), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            lines, codes, steps = self.lines[rows], self.codes[rows], self.steps[rows]
            np.add.at(counts, question.score_cells(lines, codes), (on_counts * steps).astype(int))
            if on_products:
                weighed = question.products(lines, codes) * (on_products * steps)[:, None]
                products += weighed.astype(np.int64).sum(axis=0)
        return answer
