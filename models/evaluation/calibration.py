"""Whether probabilities mean what they say: Cox's regression of the outcome on their log odds."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from inpp.models.evaluation.figures import Measure, NoEstimate, attempt
from inpp.models.evaluation.metrics import LEAST_PROBABILITY, Undefined, require_both
from inpp.tables.estimates import wald

_BINS = 2**14
_MOST_STEPS = 100
_FIRTH_BELOW = 25  # rows of the rarer outcome


def log_odds(chances: np.ndarray) -> np.ndarray:
    chances = np.clip(chances.astype(float), LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
    return np.log(chances / (1 - chances))


def chance_of(odds: np.ndarray) -> np.ndarray:
    """Give the probability that has these log odds."""
    return np.exp(-np.logaddexp(0, -odds))


def calibration_slope(
    is_positive: np.ndarray, chances: np.ndarray, weights: np.ndarray | None = None
) -> float:
    """Return Cox's slope. Below 1 the probabilities are too extreme, and above 1 too timid."""
    return Calibration(is_positive, chances, weights).slope().estimate.value


def fit_to_counts(
    chances: Callable[[float, float], np.ndarray],
    counts: np.ndarray,
    noise: np.ndarray | float,
    *,
    usual_slope: float,
    doubt: tuple[float, float],
) -> tuple[float, float]:
    """Find the slope and the intercept that best explain a noisy histogram of scores.

    `counts` (2, cells) are the people without the event and with it, each with the standard
    deviation `noise`. `chances` gives each cell's chance of the event, at a slope and an intercept.

    With chance p, events − p · people has mean 0, however many a cell holds. Its variance is the
    binomial's and the noise's. The fit is the least χ² of these, with a normal prior about the
    `usual_slope` and 0. `doubt` is its spread in the slope's logarithm and in the intercept.
    """
    from scipy.optimize import least_squares  # an owner's daemon loads this module, and no scipy

    events, people = counts[1], counts.sum(axis=0)

    def misfit(change: np.ndarray) -> np.ndarray:
        p = chances(usual_slope * np.exp(change[0]), change[1])
        variances = np.maximum(people, 0) * p * (1 - p) + noise**2 * (p**2 + (1 - p) ** 2) + 1
        return np.concatenate([change / doubt, (events - people * p) / np.sqrt(variances)])

    log_factor, intercept = least_squares(misfit, np.zeros(2), xtol=1e-4, bounds=(-5, 5)).x
    return float(usual_slope * np.exp(log_factor)), float(intercept)


class Calibration:
    """The regression logit P(positive) = a + b · logit(chance).

    Rows with one outcome and nearly the same log odds are fitted as one, at their mean. That moves
    a coefficient by about a millionth, and a million rows then cost little more than reading them.
    """

    def __init__(
        self, is_positive: np.ndarray, chances: np.ndarray, weights: np.ndarray | None = None
    ) -> None:
        odds = log_odds(chances)
        bins = ((odds - odds.min()) * (_BINS / (np.ptp(odds) or 1))).astype(np.intp)
        self._cells = 2 * bins + is_positive
        totals = np.bincount(self._cells, weights)
        sums = np.bincount(self._cells, odds if weights is None else odds * weights)
        self._used = np.flatnonzero(totals)
        self._weights, self._outcomes = totals[self._used], self._used % 2 == 1
        self._odds = sums[self._used] / self._weights

    def slope(self) -> Measure:
        terms = self._terms()
        ones, others = self._odds[self._outcomes], self._odds[~self._outcomes]
        if ones.min() >= others.max() - 1e-9 or ones.max() <= others.min() + 1e-9:
            raise Undefined("the probabilities separate the classes perfectly")
        return self._regress(terms, 0.0)

    def firth_slope(self) -> Measure:
        """Fit b with Firth's penalty, half the log determinant of the information.

        With few events the plain slope is too steep on average, and often infinite. This is not.
        """
        return self._regress(self._terms(), 0.0, penalty=0.5)

    def intercept(self) -> Measure:
        """Fit a, with b held at 1. Above 0, the class is commoner than the model says.

        If b is below 1, the regression understates a's variance. So it is at least the sandwich's.
        """
        require_both(self._outcomes)
        fit = self._regress(np.ones((1, len(self._odds))), self._odds)
        variance = fit.influence @ fit.influence + fit.unseen_variance
        return replace(fit, estimate=wald(fit.estimate.value, variance))

    def line(self) -> tuple[float, float]:
        """Fit a and b. Where the plain b would be too steep or infinite, it is Firth's."""
        events = self._weights[self._outcomes].sum()
        fit = attempt(self.slope)
        if isinstance(fit, NoEstimate) or min(events, self._weights.sum() - events) < _FIRTH_BELOW:
            fit = self.firth_slope()
        slope = fit.estimate.value
        centred = self._terms()[1]
        level = self._regress(np.ones((1, len(centred))), slope * centred).estimate.value
        return level - slope * float(self._odds[0] - centred[0]), slope

    def _terms(self) -> np.ndarray:
        """Return a constant and the centred log odds, if the rows define a slope."""
        require_both(self._outcomes)
        if np.ptp(self._odds) < 1e-6:
            raise Undefined("every row has the same probability")
        centred = self._odds - np.average(self._odds, weights=self._weights)
        return np.stack([np.ones(len(centred)), centred])

    def _regress(
        self, terms: np.ndarray, offset: np.ndarray | float, penalty: float = 0
    ) -> Measure:
        """Fit a logistic regression on `terms` (d, cells), and return its last coefficient.

        Newton's method overshoots where probabilities are extreme, so steps halve until they help.
        """
        weights, outcomes = self._weights, self._outcomes
        best, step, least = np.zeros(len(terms)), np.zeros(len(terms)), np.inf
        for _ in range(_MOST_STEPS):
            odds = (best + step) @ terms + offset
            softplus = np.logaddexp(0, odds)
            fitted = np.exp(odds - softplus)
            spread = fitted * np.exp(-softplus)
            information = (terms * weights * spread) @ terms.T
            loss = weights @ (softplus - outcomes * odds)
            if penalty:
                loss -= penalty * np.linalg.slogdet(information)[1]
            if loss > least + 1e-12 * abs(least):
                step /= 2
                continue
            best, least, covariance = best + step, loss, np.linalg.pinv(information)
            reach = covariance @ terms
            leverage = spread * (terms * reach).sum(axis=0)
            pulls = reach * (outcomes - fitted + penalty * leverage * (1 - 2 * fitted))
            step = pulls @ weights
            if np.abs(step).max() < 1e-7:
                influence = np.bincount(self._used, pulls[-1], 2 * _BINS + 2)[self._cells]
                estimate = wald(float(best[-1]), covariance[-1, -1])
                return Measure(estimate, influence, (-np.inf, np.inf))
        raise Undefined("the regression on the probabilities does not converge")
