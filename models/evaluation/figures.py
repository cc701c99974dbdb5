"""A figure with its 95% interval, the mean of several, and the difference between two."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from inpp.models.evaluation.metrics import Undefined
from inpp.storage.values import Value
from inpp.tables.estimates import Estimate, Z, wald, wilson


class NoEstimate(Value):
    """Stands where an `Estimate` would, and says why there is none."""

    value: None = None
    low: None = None
    high: None = None
    undefined: str


Figure = Estimate | NoEstimate


@dataclass(frozen=True, eq=False)
class Measure:
    """A figure, and how its rows move it.

    `influence` (n,) is how far each row moves the figure. Its squares sum to the variance.

    Figures on the same rows err together. Their influences add and subtract as they do, which
    gives a mean or a difference its interval without resampling.
    """

    estimate: Estimate
    influence: np.ndarray
    limits: tuple[float, float] = (0, 1)

    @property
    def unseen_variance(self) -> float:
        """The variance that no influence shows, as of a class of one row, or a perfect score."""
        stated = ((self.estimate.high - self.estimate.low) / (2 * Z)) ** 2
        return max(stated - float(self.influence @ self.influence), 0)


def attempt(measure: Callable[..., Measure], *arguments: Any) -> Measure | NoEstimate:
    try:
        return measure(*arguments)
    except Undefined as cause:
        return NoEstimate(undefined=str(cause))


def figure_of(measure: Measure | NoEstimate, people: np.ndarray | None = None) -> Figure:
    """Give a measure's figure, with an interval that allows for people with several rows.

    `people` (n,) numbers each row's person. Without it, the rows are taken as independent.

    One person's rows err together, so the interval grows by the root of the design effect: the
    variance with influences summed by person, over that without. It never shrinks.
    """
    if isinstance(measure, NoEstimate):
        return measure
    if people is None:
        return measure.estimate
    influence, plain, (least, most) = measure.influence, measure.estimate, measure.limits
    if (by_row := influence @ influence) > 1e-20:
        effect = np.square(np.bincount(people, influence)).sum() / by_row
    else:  # no row moves a perfect score, so take a person's rows for copies
        effect = np.square(np.bincount(people)).sum() / len(people)
    value, stretch = plain.value, np.sqrt(max(effect, 1))
    return Estimate(
        value=value,
        low=max(value - stretch * (value - plain.low), least),
        high=min(value + stretch * (plain.high - value), most),
    )


def proportion(hits: np.ndarray, among: np.ndarray, if_none: str) -> Measure:
    if not (n := int(among.sum())):
        raise Undefined(if_none)
    value = np.count_nonzero(hits & among) / n
    return Measure(wilson(value, n), (hits - value) * among / n)


def share_right(is_right: np.ndarray) -> Measure:
    return proportion(is_right, np.ones(len(is_right), bool), "there are no rows")


def area(value: float, influence: np.ndarray, fewest: int) -> Measure:
    """Return an area under a curve, with Wilson's interval for a share that has the same variance.

    Unlike the normal interval, that stays wide for a perfect score. `fewest` rows are in the
    rarer class. A handful cannot show their own variance, so they count as at most fewest² trials.
    """
    value, variance = min(value, 1.0), influence @ influence
    trials = value * (1 - value) / variance if variance > 1e-20 else fewest
    return Measure(wilson(value, min(trials, fewest**2)), influence)


def mean_loss(losses: np.ndarray) -> Measure:
    """Average the losses. They are skewed, so the interval is normal for the mean's logarithm."""
    if (n := len(losses)) < 2:
        raise Undefined("one row gives no interval")
    value = float(losses.mean())
    return on_log_scale(value, (losses - value) / np.sqrt(n * (n - 1)))


def on_log_scale(value: float, influence: np.ndarray) -> Measure:
    """Give a figure that cannot be negative an interval that is normal for its logarithm."""
    factor = np.exp(Z * np.linalg.norm(influence) / value) if value else 1.0
    estimate = Estimate(value=value, low=value / factor, high=value * factor)
    return Measure(estimate, influence, (0, np.inf))


class Mean:
    """A running mean of figures on the same rows. It passes over those that are undefined."""

    def __init__(self) -> None:
        self._sum = self._weight = 0.0
        self._influence: Any = 0.0
        self._unseen_variance = 0.0
        self._limits = (0.0, 1.0)

    def add(self, measure: Measure | NoEstimate, weight: float = 1) -> None:
        if isinstance(measure, Measure):
            self._weight += weight
            self._sum += weight * measure.estimate.value
            self._influence += weight * measure.influence
            self._unseen_variance += weight**2 * measure.unseen_variance
            self._limits = measure.limits

    def measure(self, of: str) -> Measure | NoEstimate:
        if not self._weight:
            return NoEstimate(undefined=f"it is undefined for every {of}")
        variance = self._influence @ self._influence + self._unseen_variance
        estimate = wald(self._sum / self._weight, variance / self._weight**2, *self._limits)
        return Measure(estimate, self._influence / self._weight, self._limits)


def difference(first: Measure, second: Measure) -> Measure:
    """Subtract `second` from `first`, paired by row. For two AUROCs this is DeLong's test."""
    influence = first.influence - second.influence
    variance = influence @ influence + first.unseen_variance + second.unseen_variance
    value = first.estimate.value - second.estimate.value
    reach = first.limits[1] - second.limits[0]
    return Measure(wald(value, variance, -reach, reach), influence, (-reach, reach))


def covers_both(first: Estimate, second: Estimate) -> bool:
    """Tell whether either's interval holds both values, so that they cannot be told apart."""
    return first.low <= second.value <= first.high or second.low <= first.value <= second.high
