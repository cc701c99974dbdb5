"""From D_EN's population to D_IN's: better means, and how columns go together."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from inpp.models.tallies.answers import Answer, Measured, measure_covariances, measure_means
from inpp.models.tallies.population import Population, Sample
from inpp.models.tallies.question import mean_errors
from inpp.models.tallies.smoothing import Shares

_SCALES = 4.0 ** np.arange(-3, 4)  # of a variance that is only roughly known
_HUNCH = 5  # made-up figures that favour the middle scale
_UNEVEN = 0.3  # of the variance inside ranges: how far D_EN's mean may be off, squared
_STEEPEST = 8.0


def refine(
    first: Population, smoothed: Shares, sample: Sample, answers: Sequence[Answer]
) -> Population:
    """Bring D_EN's population in line with the answers. `sample` is of `first`."""
    population = _with_means(first, smoothed, measure_means(first, sample, answers))
    paired, measured = measure_covariances(population, sample, answers)
    if len(paired):
        usual = (population.prior @ population.variances)[paired]
        people = population.prior * smoothed.people
        shrink = _common_covariance if len(measured.figures) == 1 else _class_covariances
        units = np.sqrt(np.outer(usual, usual))
        scaled = Measured(measured.figures / units, measured.variances / units**2)
        population = replace(population, paired=paired, covariances=shrink(scaled, people) * units)
    return population


def _believed(figures: np.ndarray, noise: np.ndarray, expected: np.ndarray | float) -> np.ndarray:
    """Shrink noisy figures toward 0 by empirical Bayes, so that a few large ones stay large.

    Each has the variance `expected` times one of `_SCALES`, whose shares are fitted to them all.
    """
    signal = np.multiply.outer(expected * np.ones(figures.shape), _SCALES)
    total = signal + noise[..., None]
    evidence = -(figures[..., None] ** 2 / total + np.log(total)) / 2
    hunch = _HUNCH * softmax(-np.abs(np.log(_SCALES)) / 2)
    shares = hunch
    for _ in range(10):  # expectation-maximisation
        weights = softmax(evidence + np.log(shares), axis=-1)
        shares = weights.reshape(-1, len(_SCALES)).sum(axis=0) + hunch
    return figures * (weights * signal / total).sum(axis=-1)


def _with_means(population: Population, smoothed: Shares, measured: Measured) -> Population:
    """Move everyone inside D_EN's ranges, then across them, and then each class by itself."""
    layout, prior = population.layout, population.prior
    figures, noise = prior @ measured.figures, prior**2 @ measured.variances
    across = prior**2 @ mean_errors(population, smoothed)
    masses = population.shares @ prior
    middles = np.bincount(layout.of_fine, masses * population.values) / np.bincount(
        layout.of_fine, masses
    )
    inside = _UNEVEN * layout.fine.by_column(
        masses * (population.values - middles[layout.of_fine]) ** 2
    )
    ranges = np.flatnonzero(np.diff(layout.of_fine, prepend=-1))
    columns = np.union1d(layout.fine.starts[:-1], layout.fine.missing)
    for parts, share in (
        (ranges, inside / (inside + across + noise)),
        (columns, across / (across + noise)),
    ):
        change = share * (figures - prior @ population.means)
        population = _tilted(population, parts, change, together=True)
    noise = measured.variances + population.variances / (prior[:, None] * smoothed.people)
    errors = mean_errors(population, smoothed)
    change = _believed(measured.figures - population.means, noise, errors)
    return _tilted(population, columns, change)


def _tilted(
    population: Population, parts: np.ndarray, change: np.ndarray, *, together: bool = False
) -> Population:
    """Multiply the shares by e^(t·value), with the t that moves a column's mean by `change`.

    The runs of lines that start at `parts` keep their totals. Each class has its own t, unless they
    move `together`.
    """
    fine, shares = population.layout.fine, population.shares
    lengths, totals = np.diff(parts, append=len(shares)), np.add.reduceat(shares, parts)
    tilts, step = np.zeros(population.means.T.shape), _STEEPEST
    for _ in range(14):  # bisection
        step /= 2
        raised = shares * np.exp(
            np.clip(tilts[fine.column_of] * population.values[:, None], -30, 30)
        )
        raised *= np.repeat(totals / np.add.reduceat(raised, parts), lengths, axis=0)
        tilted = replace(population, shares=raised + 1e-12)
        moved = tilted.means - population.means
        short = np.atleast_2d(change - (population.prior @ moved if together else moved)).T
        tilts += step * np.sign(short.round(6))
    return tilted


def _common_covariance(measured: Measured, people: np.ndarray) -> np.ndarray:
    """Give the correlations that two classes share, without their noise."""
    (figures,), (variances,) = measured
    usual = max(np.average(figures.diagonal(), weights=1 / variances.diagonal()), 0.3)
    trust = 0.1 / (0.1 + variances.diagonal())  # in a column's own variance, against the usual one
    spreads = np.sqrt(np.maximum(usual + trust * (figures.diagonal() - usual), usual / 10))
    units, pairs = np.outer(spreads, spreads), np.triu_indices(len(figures), 1)
    noise = variances / units**2 + 1 / people.sum()
    upper = np.zeros(figures.shape)
    upper[pairs] = _believed((figures / units)[pairs], noise[pairs], 0.02).clip(-1, 1)
    return _above(upper + upper.T + np.eye(len(upper)), 0.01)[None]


def _class_covariances(measured: Measured, people: np.ndarray) -> np.ndarray:
    """Draw each class's covariance toward the common one, and keep it above its noise."""
    columns = measured.figures.shape[1]
    noise = np.median(measured.variances, axis=(1, 2))
    weights = 1 / (noise + 0.1)
    weights /= weights.sum()
    lengths, axes = np.linalg.eigh(np.tensordot(weights, measured.figures, 1))
    lengths = np.maximum(lengths, np.sqrt(columns * weights**2 @ noise) + 1e-3)
    # In the common one's axes, classes differ by a share of what the lengths there allow.
    differences = axes.T @ measured.figures @ axes - np.diag(lengths)
    allowed = np.outer(lengths, lengths) * (1 + np.eye(columns))
    noises = noise[:, None, None] * (1 + np.eye(columns)) + allowed / people[:, None, None]
    trust = allowed / (noises + 0.1 * allowed) ** 2
    signal = allowed * max(
        ((differences**2 - noises) * trust).sum() / (allowed * trust).sum(), 1e-4
    )
    kept = signal / (signal + noises)
    floors = 0.5 * np.sqrt(columns * noise * kept.mean(axis=(1, 2))) + 0.01 * lengths.mean()
    return axes @ _above(np.diag(lengths) + kept * differences, floors[:, None]) @ axes.T


def _above(matrices: np.ndarray, floor: np.ndarray | float) -> np.ndarray:
    """Raise the eigenvalues of symmetric matrices to a floor."""
    lengths, axes = np.linalg.eigh(matrices)
    return axes * np.maximum(lengths, floor)[..., None, :] @ axes.mT
