"""The ROC, calibration and decision curves of one class against the rest, in few points."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from inpp.models.evaluation.ranking import Ranking
from inpp.tables.estimates import Estimate, wilson

THRESHOLDS = np.arange(1, 200) / 200

_ROC_STEPS = 300
_MOST_BINS, _FEWEST_IN_BIN = 10, 20


@dataclass(frozen=True, eq=False)
class Curves:
    """The points of the three curves.

    `stated` and `observed` are the mean probability and the share of positives in each bin.

    `net_benefit` is (TP − FP · t / (1 − t)) / n, for acting from each probability t of
    `THRESHOLDS`. `benefit_of_all` is the same for acting on every row.
    """

    prevalence: float
    false_positive_rate: np.ndarray
    sensitivity: np.ndarray
    stated: list[float]
    observed: list[Estimate]
    net_benefit: np.ndarray
    benefit_of_all: np.ndarray

    @classmethod
    def of(cls, is_positive: np.ndarray, chances: np.ndarray) -> Self:
        """Trace the curves. There must be rows both of the class and not."""
        ranking, rows = Ranking.of(is_positive, chances), len(chances)
        prevalence, odds = float(is_positive.mean()), THRESHOLDS / (1 - THRESHOLDS)
        hits, false_alarms = ranking.called(THRESHOLDS)
        return cls(
            prevalence,
            *_roc(ranking),
            *_calibration(ranking),
            net_benefit=(hits - false_alarms * odds) / rows,
            benefit_of_all=prevalence - (1 - prevalence) * odds,
        )


def _roc(ranking: Ranking) -> tuple[np.ndarray, np.ndarray]:
    y, x = (counts / counts[-1] for counts in ranking.called(np.r_[np.inf, ranking.scores]))
    # Points are kept at even steps along the curve, with the start of any jump past a step.
    kept = np.searchsorted(x + y, np.linspace(0, 2, _ROC_STEPS + 1))
    kept = np.union1d(kept, kept[1:] - 1)
    return x[kept], y[kept]


def _calibration(ranking: Ranking) -> tuple[list[float], list[Estimate]]:
    """Bin the rows for the calibration curve, in about equal numbers, as is usual.

    Where nearly all rows are far from the class, as with many classes, that would put every bin
    but one at zero. So bins also break at each fifth of the scale, where there are rows enough.
    """
    sizes, scores = (ranking.positives + ranking.negatives)[::-1], ranking.scores[::-1]
    before, rows = sizes.cumsum() - sizes, sizes.sum()
    even = np.searchsorted(before, np.arange(1, _MOST_BINS) * rows / _MOST_BINS)
    starts = [0]
    for start in np.union1d(even, np.searchsorted(scores, [0.2, 0.4, 0.6, 0.8])):
        if start < len(sizes) and (
            min(before[start] - before[starts[-1]], rows - before[start]) >= _FEWEST_IN_BIN
        ):
            starts.append(start)
    counts, sums, positives = (
        np.add.reduceat(each, starts) for each in (sizes, sizes * scores, ranking.positives[::-1])
    )
    return (sums / counts).tolist(), list(map(wilson, positives / counts, counts))
