"""Cox's partial likelihood, with Breslow's rule for events at one time."""

from typing import NamedTuple

import numpy as np

_LEAST_SCORE = -300  # below the highest, so that no risk set weighs nothing
_MOST_STEPS = 40


class PartialLikelihood(NamedTuple):
    """Its logarithm, each row's part of its gradient (n, d), and the information (d, d)."""

    logarithm: float
    gradients: np.ndarray
    information: np.ndarray


def partial_likelihood(
    x: np.ndarray, scores: np.ndarray, times: np.ndarray, events: np.ndarray
) -> PartialLikelihood:
    """Differentiate by the coefficients of `x` (n, d), where they give these `scores` (n,).

    With w = exp(score), let S be the sum of w over those at risk at a time, x̄ their mean of x by
    w, and d the events then. A row's gradient is Σ (its own event − w d / S)(x − x̄) over its times.
    """
    distinct, place = np.unique(times, return_inverse=True)
    scores = np.maximum(scores - scores.max(initial=-np.inf), _LEAST_SCORE)
    weights, counts = np.exp(scores), np.bincount(place[events], minlength=len(distinct))
    sums = np.zeros((len(distinct), 1 + x.shape[1]))
    np.add.at(sums, place, np.column_stack([weights, weights[:, None] * x]))
    sums = sums[::-1].cumsum(axis=0)[::-1]
    at_risk, means = sums[:, 0], sums[:, 1:] / sums[:, :1]
    hazards = counts / at_risk
    expected = weights * hazards.cumsum()[place]
    gradients = events[:, None] * (x - means[place]) - expected[:, None] * x
    gradients += weights[:, None] * (hazards[:, None] * means).cumsum(axis=0)[place]
    return PartialLikelihood(
        float(scores[events].sum() - counts @ np.log(at_risk)),
        gradients,
        (x.T * expected) @ x - (means.T * counts) @ means,
    )


def fit_cox(
    x: np.ndarray, times: np.ndarray, events: np.ndarray, penalty: float = 0
) -> tuple[np.ndarray, PartialLikelihood] | None:
    """Find the coefficients under a ridge `penalty`, by Newton steps. None if they are infinite."""
    slopes, step, best = np.zeros(x.shape[1]), np.zeros(x.shape[1]), -np.inf
    for _ in range(_MOST_STEPS):
        tried = slopes + step
        found = partial_likelihood(x, x @ tried, times, events)
        merit = found.logarithm - penalty * float(tried @ tried) / 2
        if merit < best - 1e-9:
            step /= 2
            continue
        information = found.information + penalty * np.eye(len(tried))
        if np.linalg.eigvalsh(information)[0] < 1e-8:
            break
        slopes, best = tried, merit
        step = np.linalg.solve(information, found.gradients.sum(axis=0) - penalty * slopes)
        if np.abs(step).max() < 1e-7:
            return slopes, found
    return None
