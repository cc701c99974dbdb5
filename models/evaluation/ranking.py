"""How well a score puts the rows of one class above the rest."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from inpp.models.evaluation.figures import Measure, area
from inpp.models.evaluation.metrics import require_both
from inpp.tables.estimates import placements


def auroc(is_positive: np.ndarray, scores: np.ndarray) -> float:
    """Return how often a positive row outscores a negative one, with a tie as half."""
    return Ranking.of(is_positive, scores).auroc().estimate.value


@dataclass(frozen=True, eq=False)
class Ranking:
    """The rows counted at each distinct score, from the highest down. One sort serves every figure.

    `levels` (n,) gives each row's place among the distinct `scores`.
    """

    is_positive: np.ndarray
    levels: np.ndarray
    scores: np.ndarray
    positives: np.ndarray
    negatives: np.ndarray

    @classmethod
    def of(cls, is_positive: np.ndarray, scores: np.ndarray) -> Self:
        distinct, levels, rows = np.unique(-scores, return_inverse=True, return_counts=True)
        positives = np.bincount(levels[is_positive], minlength=len(rows))
        return cls(is_positive, levels, -distinct, positives, rows - positives)

    def auroc(self) -> Measure:
        """Measure the AUROC, with DeLong's variance, from each row's share of wins."""
        require_both(self.is_positive)
        p, n = self.positives.sum(), self.negatives.sum()
        wins = placements(self.scores, self.scores, self.negatives)
        losses = 1 - placements(self.scores, self.scores, self.positives)
        value = float(wins @ self.positives / p)
        return area(value, self._by_row((wins - value) / p, (losses - value) / n), min(p, n))

    def auprc(self) -> Measure:
        """Measure the average precision: its mean, over positive rows, at each row's score."""
        require_both(self.is_positive)
        p, called = self.positives.sum(), (self.positives + self.negatives).cumsum()
        precision = self.positives.cumsum() / called
        value = float(precision @ self.positives / p)
        # A row also moves the precision of every positive row at or below its own score.
        weight = self.positives / called
        reach, fall = (each[::-1].cumsum()[::-1] for each in (weight, weight * precision))
        influence = self._by_row(precision - value + reach - fall, -fall) / p
        return area(value, influence, min(p, self.negatives.sum()))

    def called(self, thresholds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Count the positive and the negative rows that score at least each threshold."""
        reached = np.searchsorted(-self.scores, -thresholds, "right")
        return (
            np.cumulative_sum(self.positives, include_initial=True)[reached],
            np.cumulative_sum(self.negatives, include_initial=True)[reached],
        )

    def _by_row(self, if_positive: np.ndarray, if_negative: np.ndarray) -> np.ndarray:
        values = if_negative[self.levels]
        values[self.is_positive] = if_positive[self.levels[self.is_positive]]
        return values
