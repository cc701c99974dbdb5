"""Figures with 95% confidence intervals."""

import numpy as np

from inpp.storage.values import Value

_Z = 1.959964


class Estimate(Value):
    value: float
    low: float
    high: float


def share(outcomes: np.ndarray) -> Estimate:
    """The mean of outcomes from 0 to 1, with Wilson's interval."""
    n, mean = len(outcomes), float(np.mean(outcomes))
    centre = (mean + _Z**2 / (2 * n)) / (1 + _Z**2 / n)
    margin = _Z * np.sqrt(mean * (1 - mean) / n + _Z**2 / (4 * n * n)) / (1 + _Z**2 / n)
    return Estimate(
        value=mean, low=min(max(centre - margin, 0), mean), high=max(min(centre + margin, 1), mean)
    )


def win_rate(members: np.ndarray, controls: np.ndarray) -> Estimate:
    """How often a member outscores a control, with ties as a coin toss, and DeLong's interval."""
    wins = (members[:, None] > controls) + 0.5 * (members[:, None] == controls)
    mean = float(wins.mean())
    variance = wins.mean(axis=1).var() / len(members) + wins.mean(axis=0).var() / len(controls)
    margin = _Z * float(np.sqrt(variance))
    return Estimate(value=mean, low=max(mean - margin, 0), high=min(mean + margin, 1))
