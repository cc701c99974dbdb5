"""From a model's chances to a risk at a time, or to a value with its range.

A model of an ordered outcome either has a chance for each range, or one score and a *link* that
gives those chances. The score is the log odds of a two-class model.
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from inpp.tables.axes import Axis

TAIL = 0.05  # of a predicted range, on each side
REACH = NormalDist().inv_cdf(1 - TAIL)
LEAST_CHANCE = 1e-12

_normal_below = np.vectorize(NormalDist().cdf, [float])  # an owner's light install has no SciPy


class Values(NamedTuple):
    """Each row's expected value, and a range that holds 90% of true values."""

    prediction: np.ndarray
    low: np.ndarray
    high: np.ndarray


class ProportionalHazards(NamedTuple):
    """The cumulative hazard at each cut after 0 is `baseline` × exp(score)."""

    baseline: np.ndarray

    def hazards(self, scores: np.ndarray) -> np.ndarray:
        return np.exp(scores)[:, None] * self.baseline

    def chances(self, scores: np.ndarray, axis: Axis) -> np.ndarray:
        return -np.diff(np.exp(-self.hazards(scores)), prepend=1, append=0)

    def to_array(self) -> np.ndarray:
        return self.baseline


class NormalErrors(NamedTuple):
    """The value is `intercept` + `slope` × score, with normal errors of the deviation `spread`."""

    intercept: float
    slope: float
    spread: float

    def values(self, scores: np.ndarray) -> Values:
        mean = self.intercept + self.slope * scores
        return Values(mean, mean - REACH * self.spread, mean + REACH * self.spread)

    def chances(self, scores: np.ndarray, axis: Axis) -> np.ndarray:
        errors = axis.edges[1:-1] - self.values(scores).prediction[:, None]
        return np.diff(_normal_below(errors / self.spread), prepend=0, append=1)

    def to_array(self) -> np.ndarray:
        return np.array(self, float)


Link = ProportionalHazards | NormalErrors


def link_from(array: np.ndarray, axis: Axis | None, *, is_time: bool) -> Link:
    """Parse a stored link, and refuse one under which a curve could fall back."""
    if axis and is_time and array.shape == (axis.column.cells,):
        if (np.diff(array, prepend=0) >= 0).all():
            return ProportionalHazards(array)
    elif axis and not is_time and array.shape == (3,) and array[2] > 0:
        return NormalErrors(*array.tolist())
    raise ValueError("the link does not fit the outcome")


def hazards_of(chances: np.ndarray) -> np.ndarray:
    """Give the cumulative hazard at each cut after 0, from the chances of ranges and of later."""
    surviving = np.cumsum(chances[:, :0:-1], axis=1)[:, ::-1]
    return -np.log(surviving.clip(LEAST_CHANCE, 1))


def elapsed(axis: Axis, times: np.ndarray | float) -> np.ndarray:
    """Give the share of each range that has passed by each time, as (..., ranges)."""
    return np.clip(np.subtract.outer(times, axis.edges[:-1]) / np.diff(axis.edges), 0, 1)


def risk_at(hazards: np.ndarray, axis: Axis, times: np.ndarray | float) -> np.ndarray:
    """Give each row's risk by one time, or by its own. The hazard is constant within a range."""
    return -np.expm1(-(np.diff(hazards, prepend=0) * elapsed(axis, times)).sum(axis=1))


def values_of(chances: np.ndarray, axis: Axis) -> Values:
    """Give the mean and the quantiles of values that lie evenly within each range."""
    edges, below = axis.edges, chances.cumsum(axis=1) - chances

    def quantile(share: float) -> np.ndarray:
        passed = np.clip((share - below) / np.maximum(chances, LEAST_CHANCE), 0, 1)
        return np.asarray(edges[0] + passed @ np.diff(edges))

    return Values(chances @ axis.middles, quantile(TAIL), quantile(1 - TAIL))
