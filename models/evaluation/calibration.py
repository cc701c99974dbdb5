"""Whether probabilities mean what they say: Cox's regression of the outcome on their log odds."""

import numpy as np

from inpp.models.evaluation.metrics import LEAST_PROBABILITY, Undefined, require_both

_MOST_STEPS = 100


def calibration_slope(
    is_positive: np.ndarray, chances: np.ndarray, weights: np.ndarray | None = None
) -> float:
    """1 is ideal. Below 1 the probabilities are too extreme, and above 1 too timid."""
    return fit_slope(is_positive, chances, weights)[0]


def fit_slope(
    is_positive: np.ndarray, chances: np.ndarray, weights: np.ndarray | None = None
) -> tuple[float, float]:
    """b and its variance, in logit P(positive) = a + b · logit(chance)."""
    require_both(is_positive)
    odds = _log_odds(chances)
    ones, others = odds[is_positive], odds[~is_positive]
    if np.ptp(odds) < 1e-6:
        raise Undefined("every row has the same probability")
    if ones.min() >= others.max() or ones.max() <= others.min():
        raise Undefined("the probabilities separate the classes perfectly")
    return _regress(is_positive, np.stack([np.ones(len(odds)), odds - odds.mean()]), 0.0, weights)


def fit_intercept(is_positive: np.ndarray, chances: np.ndarray) -> tuple[float, float]:
    """a and its variance, with b held at 1. Above 0, the class is commoner than the model says."""
    require_both(is_positive)
    return _regress(is_positive, np.ones((1, len(chances))), _log_odds(chances), None)


def _log_odds(chances: np.ndarray) -> np.ndarray:
    chances = np.clip(chances.astype(float), LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
    return np.log(chances / (1 - chances))


def _regress(
    outcomes: np.ndarray, terms: np.ndarray, offset: np.ndarray | float, weights: np.ndarray | None
) -> tuple[float, float]:
    """Logistic regression on `terms` (d, n): the last coefficient, and its variance.

    Newton's method overshoots where probabilities are extreme, so a step is halved until it helps.
    """
    weights = np.ones(len(outcomes)) if weights is None else weights
    best, step, least = np.zeros(len(terms)), np.zeros(len(terms)), np.inf
    for _ in range(_MOST_STEPS):
        odds = (best + step) @ terms + offset
        softplus = np.maximum(odds, 0) + np.log1p(np.exp(-np.abs(odds)))
        if (loss := weights @ (softplus - outcomes * odds)) > least * (1 + 1e-12):
            step /= 2
            continue
        best, least, fitted = best + step, loss, np.exp(odds - softplus)
        covariance = np.linalg.pinv((terms * (weights * fitted * np.exp(-softplus))) @ terms.T)
        step = covariance @ (terms @ (weights * (outcomes - fitted)))
        if np.abs(step).max() < 1e-5:
            return float((best + step)[-1]), float(covariance[-1, -1])
    raise Undefined("the regression on the probabilities does not converge")
