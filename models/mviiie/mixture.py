"""Calibrating and averaging members' probabilities, by their held-out log loss."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from inpp.models.ensemble import SMALLEST_SCORE
from inpp.models.mviiie.validation import Truth

# Standard deviations of the priors on the logarithms, which keep few rows from being overfitted.
_TEMPERATURE_SPREAD = 0.2
_WEIGHT_SPREAD = 0.7
_FACTOR_SPREAD = 0.5


@dataclass(frozen=True, eq=False)
class Mixture:
    """Class c scores d_c · Σᵥ wᵥ · qᵥ_c, where qᵥ is member v's probabilities tempered by sᵥ.

    s is `inverse_temperature`; w is `weights`, which sum to 1; and d is `factors`, which put
    right how common each class is said to be.
    """

    inverse_temperature: np.ndarray
    weights: np.ndarray
    factors: np.ndarray

    @classmethod
    def fit(cls, probabilities: Sequence[np.ndarray], truth: Truth) -> "Mixture":
        """The most probable mixture, under priors that centre on the plain average."""
        logs = np.log(np.nan_to_num(np.stack([p.T for p in probabilities])).clip(1e-20))
        logs = (logs - logs.max(axis=1, keepdims=True)).astype(np.float32)
        members, classes, _ = logs.shape
        shares, given = truth.weights / truth.weights.sum(), (truth.codes, np.arange(len(logs.T)))
        spreads = (_TEMPERATURE_SPREAD, _WEIGHT_SPREAD, _FACTOR_SPREAD)
        penalties = 1 / (truth.cases * np.repeat(spreads, (members, members, classes)) ** 2)

        def unpack(flat: np.ndarray) -> "Mixture":
            inverse_temperature, odds, factors = np.split(np.exp(flat), [members, 2 * members])
            return cls(inverse_temperature, odds / odds.sum(), factors)

        def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
            mixture = unpack(flat)
            s, w, d = mixture.inverse_temperature, mixture.weights, mixture.factors
            each = np.exp(s.astype(np.float32)[:, None, None] * logs)
            each /= each.sum(axis=1, keepdims=True)
            mean = np.tensordot(w, each, 1) + SMALLEST_SCORE
            totals = d @ mean
            loss = shares @ np.log(totals / (d[truth.codes] * mean[given]))
            by_mean = np.outer(d, shares / totals)
            by_factors = (by_mean * mean).sum(axis=1) - np.bincount(truth.codes, shares, classes)
            by_mean[given] -= shares / mean[given]
            pulls = by_mean * each
            by_weights = pulls.sum(axis=(1, 2))
            by_power = (pulls * (logs - (each * logs).sum(axis=1, keepdims=True))).sum(axis=(1, 2))
            gradient = np.r_[s * w * by_power, w * (by_weights - w @ by_weights), by_factors]
            return loss + penalties @ flat**2 / 2, gradient + penalties * flat

        start, options = np.zeros(len(penalties)), {"maxiter": 30, "ftol": 1e-6}
        bounds = [(-6, 6)] * len(start)
        return unpack(minimize(objective, start, jac=True, bounds=bounds, options=options).x)

    @property
    def fusion(self) -> np.ndarray:
        """As `Ensemble` keeps it."""
        return np.vstack([weight * np.diag(self.factors) for weight in self.weights])
