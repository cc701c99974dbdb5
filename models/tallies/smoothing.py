"""From D_EN's noisy counts to each class's shares of each column's ranges.

In a column, a class's log odds against the rest are its usual ones plus a Gaussian process over the
ranges. The process's strength is not known, so the fits at several strengths are averaged, by their
marginal likelihood and by how common each strength is among all the columns.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, softmax

from inpp.tables import NumericColumn
from inpp.tables.tallies import TallyLayout

_STRENGTHS = np.array([0.02, 0.07, 0.15, 0.3, 0.6, 1.2, 2.4])
_NEWTON_STEPS = 8
_LONGEST_STEP = 1.5
_PRIOR_STEPS = 30
_LEAST_SHARE = 1e-4
_PLAINLY, _NEVER = 2.5, 1e-9


@dataclass(frozen=True, eq=False)
class Shares:
    """What D_EN says, about so many `people`, through `noise` of so many in each count.

    `given_class` is (lines, classes), and sums to 1 over a column's ranges. `gaps` is the share of
    people with a missing value in each column, and `prior` each class's share.
    """

    people: float
    noise: float
    prior: np.ndarray
    given_class: np.ndarray
    gaps: np.ndarray

    @property
    def ratios(self) -> np.ndarray:
        """The log of how much more often each class is in a line than all are. Missing has 0."""
        shares = np.where(self.given_class.any(axis=1, keepdims=True), self.given_class, 1)
        return np.log(shares / (shares @ self.prior)[:, None])


def class_totals(layout: TallyLayout, counts: np.ndarray, scale: float) -> np.ndarray:
    """Estimate each class's people. Every column counts them, with less noise if it is short."""
    weights = 1 / np.diff(layout.starts)
    totals = np.average(layout.by_column(counts), axis=0, weights=weights)
    return np.maximum(totals, max(scale / np.sqrt(weights.sum()), 1) / 2)


def smooth(layout: TallyLayout, counts: np.ndarray, scale: float) -> Shares:
    """Smooth `counts` of people, (lines, classes), with noise of standard deviation `scale`."""
    totals = class_totals(layout, counts, scale)
    prior, fits = totals / totals.sum(), []
    sizes = _sizes(layout, counts, totals.sum(), scale)
    for column, at in layout.columns():
        is_ordered = isinstance(column, NumericColumn) or column.ordered
        fits.append(_fit(counts[at], sizes[at], prior, scale, is_ordered))

    evidence = np.array([each for _, each in fits])
    usual = np.full(len(_STRENGTHS), 1 / len(_STRENGTHS))
    for _ in range(_PRIOR_STEPS):  # expectation-maximisation, with one made-up column of each
        weights = softmax(evidence + np.log(usual)[:, None], axis=1)
        usual = weights.sum(axis=(0, 2)) + 1
    given_class = np.zeros(layout.shape)
    for (_, at), (log_odds, _), weight in zip(layout.columns(), fits, weights, strict=True):
        chances = expit(np.einsum("scr,sc->rc", log_odds, weight))
        joint = sizes[at, None] * chances / chances.sum(axis=1, keepdims=True)
        given_class[at] = joint / joint.sum(axis=0)
    gaps = sizes[layout.missing] / layout.by_column(sizes)
    # Noise alone would give every column a few missing values.
    is_seen = counts[layout.missing].sum(axis=1) > _PLAINLY * scale * np.sqrt(len(prior))
    gaps = np.where(is_seen, gaps, _NEVER)
    return Shares(float(totals.sum()), scale, prior, given_class, gaps)


def _sizes(layout: TallyLayout, counts: np.ndarray, people: float, scale: float) -> np.ndarray:
    """Estimate the people in each line, who are more than none and add up in each column."""
    sizes, lines = counts.sum(axis=1), np.diff(layout.starts)
    sizes += np.repeat((people - layout.by_column(sizes)) / lines, lines)
    floor = max(_LEAST_SHARE * people, scale / 4)
    return (sizes + np.sqrt(sizes**2 + 4 * floor**2)) / 2


def _fit(
    counts: np.ndarray, sizes: np.ndarray, prior: np.ndarray, scale: float, is_ordered: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Give the log odds (strengths, classes, ranges), and the log evidence (strengths, classes)."""
    usual, classes = prior[:, None], len(prior)
    excess = counts.T - usual * counts.sum(axis=1)  # in which the noise of the sizes cancels
    variance = scale**2 * ((1 - usual) ** 2 + (classes - 1) * usual**2)
    variance = variance + sizes * usual * (1 - usual) + 1e-9
    basis = _basis(len(sizes)) if is_ordered else None
    shift = np.zeros((len(_STRENGTHS), *excess.shape))
    for _ in range(_NEWTON_STEPS):
        chances = expit(logit(usual) + shift)
        slope = sizes * chances * (1 - chances) + 1e-12
        target = shift + (excess - sizes * (chances - usual)) / slope
        fitted, log_volume, penalty = _regress(target, variance / slope**2, basis)
        shift += np.clip(fitted - shift, -_LONGEST_STEP, _LONGEST_STEP)
    misfit = (excess - sizes * (expit(logit(usual) + shift) - usual)) ** 2 / variance
    return logit(usual) + shift, -(misfit.sum(axis=2) + penalty + log_volume) / 2


def _basis(ranges: int) -> np.ndarray:
    """Give a root of the process's covariance: a trend, slow bends, and a little roughness."""
    place = np.linspace(-1, 1, ranges)
    place = place / (place.std() or 1)
    bends = np.exp(-((place[:, None] - place) ** 2) / 2)
    return np.linalg.cholesky(0.6 * np.outer(place, place) + 0.6 * bends + 0.03 * np.eye(ranges))


def _regress(
    target: np.ndarray, variance: np.ndarray, basis: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give the posterior mean, and the two terms by which the process lowers the evidence.

    Without a `basis` the ranges are independent, and there may be a thousand of them.
    """
    strengths = _STRENGTHS[:, None, None]
    if basis is None:
        gain = strengths**2 / variance
        fitted = target * gain / (1 + gain)
        return fitted, np.log1p(gain).sum(axis=2), ((fitted / strengths) ** 2).sum(axis=2)
    design = strengths[..., None] * basis
    weighed = design.mT / variance[..., None, :]
    precision = np.eye(len(basis)) + weighed @ design
    weights = np.linalg.solve(precision, weighed @ target[..., None])
    return (design @ weights)[..., 0], np.linalg.slogdet(precision)[1], (weights**2).sum((2, 3))
