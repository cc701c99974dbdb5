"""Made-up people with the tallied shares, on whom a model's scores can be worked out."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from inpp.models.tallies.additive import Additive
from inpp.models.tallies.smoothing import Shares

_PEOPLE = 20_000
_ROUNDS = 3


@dataclass(frozen=True, eq=False)
class Population:
    """Classes are equally many, and `weights`, which sum to 1, give each its share."""

    lines: np.ndarray
    codes: np.ndarray
    weights: np.ndarray

    def deviations(self, model: Additive) -> tuple[np.ndarray, np.ndarray]:
        """Of two classes: each column's mean log odds ratio in each, and the people's from it."""
        odds = (model.ratios[:, -1] - model.ratios[:, 0])[self.lines]
        centres = np.array([odds[self.codes == code].mean(axis=0) for code in (0, 1)])
        return centres, odds - centres[self.codes]

    def covariance(self, model: Additive) -> np.ndarray:
        """Of the columns' log odds ratios, within a class."""
        deviations = self.deviations(model)[1]
        return (deviations.T * self.weights) @ deviations


def draw_population(
    model: Additive, shares: Shares, correlations: np.ndarray | None = None
) -> Population:
    """Within a class the columns are independent, or their log odds ratios have `correlations`.

    The draws are always the same, so the same tallies give the same model.
    """
    columns, classes = len(shares.gaps), len(shares.prior)
    codes = np.arange(_PEOPLE) % classes
    weights = shares.prior[codes] / np.bincount(codes)[codes]
    normal = np.random.default_rng(0).normal(size=(_PEOPLE, columns))
    if correlations is None:
        return Population(_lines(model, shares, normal, codes), codes, weights)
    # A Gaussian copula. Coarse ranges weaken its correlations, so it is strengthened to make up.
    latent = correlations
    for _ in range(_ROUNDS):
        values, vectors = np.linalg.eigh(latent)
        root = vectors * np.sqrt(np.maximum(values, 0.02)) @ vectors.T
        mixed = normal @ (root / np.linalg.norm(root, axis=0))
        population = Population(_lines(model, shares, mixed, codes), codes, weights)
        covariance = population.covariance(model) + 1e-12 * np.eye(columns)
        reached = covariance / np.sqrt(np.outer(*[np.diag(covariance)] * 2))
        latent = np.clip(latent + 1.3 * (correlations - reached) * (correlations != 0), -1, 1)
    return population


def _lines(model: Additive, shares: Shares, normal: np.ndarray, codes: np.ndarray) -> np.ndarray:
    lines, odds = np.empty(normal.shape, np.int32), model.ratios[:, -1] - model.ratios[:, 0]
    classes = len(shares.prior)
    for position, (_, at) in enumerate(model.layout.columns()):
        gap, own = shares.gaps[position], np.arange(at.start, at.stop + 1)
        chances = np.vstack([(1 - gap) * shares.given_class[at], np.full(classes, gap)])
        order = np.argsort(odds[own], kind="stable")
        reached = (np.cumsum(chances[order], axis=0) + np.arange(classes)).T.ravel()
        found = np.searchsorted(reached, codes + ndtr(normal[:, position])) - codes * len(own)
        lines[:, position] = own[order][np.clip(found, 0, len(own) - 1)]
    return lines
