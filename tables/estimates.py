"""Figures with 95% confidence intervals, for the risk report and for the scores of models."""

import numpy as np

from inpp.storage.values import Value

Z = 1.959964


class Estimate(Value):
    value: float
    low: float
    high: float


def wilson(mean: float, n: float) -> Estimate:
    """A share of `n` trials, with Wilson's interval."""
    centre = (mean + Z**2 / (2 * n)) / (1 + Z**2 / n)
    margin = Z * np.sqrt(mean * (1 - mean) / n + Z**2 / (4 * n * n)) / (1 + Z**2 / n)
    return Estimate(
        value=mean, low=min(max(centre - margin, 0), mean), high=max(min(centre + margin, 1), mean)
    )


def wald(value: float, variance: float, least: float = -np.inf, most: float = np.inf) -> Estimate:
    """The normal interval, cut to the values that the figure can take."""
    margin = Z * float(np.sqrt(variance))
    return Estimate(value=value, low=max(value - margin, least), high=min(value + margin, most))


def share(outcomes: np.ndarray) -> Estimate:
    """The mean of outcomes from 0 to 1."""
    return wilson(float(np.mean(outcomes)), len(outcomes))


def placements(
    scores: np.ndarray, rivals: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """For each score, the share of `rivals` that it beats, with a tie as half a win.

    `weights` are the rivals'. It sorts, and never forms the table of all pairs.
    """
    order = np.argsort(rivals)
    ranked = rivals[order]
    reach = np.cumulative_sum(
        np.ones(len(rivals)) if weights is None else weights[order], include_initial=True
    )
    below, up_to = ranked.searchsorted(scores, "left"), ranked.searchsorted(scores, "right")
    return (reach[below] + reach[up_to]) / (2 * reach[-1])


def win_rate(members: np.ndarray, controls: np.ndarray) -> Estimate:
    """How often a member outscores a control, with ties as a coin toss, and DeLong's interval."""
    wins, losses = placements(members, controls), placements(controls, members)
    return wald(float(wins.mean()), wins.var() / len(wins) + losses.var() / len(losses), 0, 1)
