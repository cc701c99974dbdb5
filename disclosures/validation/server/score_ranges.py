"""Where the scores lie within each range of a tally, which the counts themselves do not say."""

from functools import cache
from typing import NamedTuple

import numpy as np

from inpp.tables.answers import SCORE_RANGES

# Positions are in ranges, from the start of the first. The end ranges reach this far beyond.
_BEYOND = 6
_POINTS = 8  # in each range
_POSITIONS = (np.arange((SCORE_RANGES + 2 * _BEYOND) * _POINTS) + 0.5) / _POINTS - _BEYOND
RANGE_OF = np.clip(np.floor(_POSITIONS), 0, SCORE_RANGES - 1).astype(int)
_STARTS = np.searchsorted(RANGE_OF, np.arange(SCORE_RANGES))


class Ranges(NamedTuple):
    """The scores in each range, (..., ranges), by the bell curve of log odds that fits best.

    The curve is normal, with a width of its own on each side of its peak.

    `shares` are of the people, `risks` the model's mean probability, and `spreads` the standard
    deviation of the log odds within a range. `odds` (..., points) are log odds along the curve,
    each in its `RANGE_OF`, of whose people it has the share `within`.
    """

    shares: np.ndarray
    risks: np.ndarray
    spreads: np.ndarray
    odds: np.ndarray
    within: np.ndarray


def fit_ranges(people: np.ndarray, noise: np.ndarray, spans: np.ndarray) -> Ranges:
    """Fit to `people` (..., ranges) with `noise` (..., 1). `spans` (..., 2) are in log odds."""
    shares, within = _curves()
    weights, total = 1 / (people + noise**2 + 1), people.sum(axis=-1, keepdims=True)
    misfit = total * weights @ shares.T**2 - 2 * (weights * people) @ shares.T
    best = misfit.argmin(axis=-1)
    odds = spans[..., :1] + _POSITIONS * np.diff(spans) / SCORE_RANGES

    def mean(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(within[best] * values, _STARTS, axis=-1)

    risks = np.clip(mean(1 / (1 + np.exp(-odds.clip(-50, 50)))), 1e-12, 1 - 1e-12)
    spreads = np.sqrt(np.maximum(mean(odds**2) - mean(odds) ** 2, 0))
    return Ranges(shares[best], risks, spreads, odds, within[best])


@cache
def _curves() -> tuple[np.ndarray, np.ndarray]:
    """Return for many bell curves each range's share, and each position's share of its range."""
    peaks, widths = np.linspace(-0.5, SCORE_RANGES + 0.5, 46), np.geomspace(0.3, 4, 14)
    peak, left, right = (each.reshape(-1, 1) for each in np.meshgrid(peaks, widths, widths))
    logs = -0.5 * ((_POSITIONS - peak) / np.where(peak > _POSITIONS, left, right)) ** 2
    totals = np.logaddexp.reduceat(logs, _STARTS, axis=1)
    shares = np.exp(totals - np.logaddexp.reduce(totals, axis=1, keepdims=True))
    return shares, np.exp(logs - totals[:, RANGE_OF])
