"""From D_IN to Model 2: columns that say the same weigh less, and the risks are calibrated."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from inpp.models.evaluation.calibration import fit_to_counts
from inpp.models.tallies.additive import Additive
from inpp.models.tallies.population import Population, draw_population
from inpp.models.tallies.smoothing import Shares
from inpp.tables.tallies import ScoreQuestion
from inpp.tables.tallies.question import SCORE_RANGES

_ALIKE = 0.8  # the least correlation of a column's earlier ratios with its present ones
_RIDGE = 0.3
_MOST_WEIGHT = 2
_DOUBT = 0.4, 0.5  # before the counts are seen: of the log slope, and the intercept


@dataclass(frozen=True, eq=False)
class Answer:
    """The sum of all answers to one question, and the scale of its noise, in people."""

    question: ScoreQuestion
    values: np.ndarray
    scale: float

    @property
    def counts(self) -> np.ndarray:
        """(score ranges, event or not)."""
        return self.values[: 2 * SCORE_RANGES].reshape(-1, 2) / self.question.factors[0]

    @property
    def count_scale(self) -> float:
        return self.scale / self.question.factors[0]

    @property
    def people(self) -> float:
        return max(float(self.counts.sum()), self.count_scale, 1)


def tune(model: Additive, shares: Shares, answers: Sequence[Answer]) -> Additive:
    """An answer is only ever taken for what it counted: the scores of the model that it was asked
    about, which the made-up people can be given as well as today's.
    """
    correlations = _correlations(model, answers)
    population = draw_population(model, shares, correlations)
    if correlations is not None:
        model = _decorrelated(model, population, correlations)
    return _calibrated(model, population, answers) if answers else model


def _correlations(model: Additive, answers: Sequence[Answer]) -> np.ndarray | None:
    """Within a class. Noisy ones are drawn toward their mean, and unmeasured ones are 0."""
    columns = len(model.layout.schema.columns)
    sums, precision = np.zeros((2, columns, columns))
    for answer in answers:
        if not (question := answer.question).pair_share:
            continue
        products = np.zeros((len(question.paired),) * 2)
        products[np.triu_indices_from(products)] = (
            answer.values[2 * SCORE_RANGES :] / question.pair_factors
        )
        asked = question.gains != 0
        usual = max(np.diag(products)[asked].mean(), answer.scale, 1e-9)
        noise = answer.scale / np.sqrt(2) / usual
        trust = 0.1 / (0.1 + 2 * noise**2)  # in a column's own variance, against the usual one
        spreads = np.sqrt(np.maximum(usual + trust * (np.diag(products) - usual), usual / 10))
        kept = asked & _still_alike(model, question)[question.paired]
        pairs = np.ix_(question.paired[kept], question.paired[kept])
        weight = 1 / (noise**2 + 1 / answer.people)
        sums[pairs] += (
            weight * ((products + products.T) / np.outer(spreads, spreads))[kept][:, kept]
        )
        precision[pairs] += weight
    np.fill_diagonal(precision, 0)
    if not (known := precision > 0).any():
        return None
    measured, variance = sums[known] / precision[known], 1 / precision[known]
    mean = np.average(measured, weights=precision[known])
    spread = max(np.average((measured - mean) ** 2 - variance, weights=precision[known]), 0.003)
    correlations = np.eye(columns)
    correlations[known] = mean + (measured - mean) * spread / (spread + variance)
    return np.clip(correlations, -1, 1)


def _still_alike(model: Additive, question: ScoreQuestion) -> np.ndarray:
    """The columns whose ratios have kept their shape since the question was asked."""
    alike = []
    for _, at in model.layout.columns():
        both = [ratios[at, -1] - ratios[at, 0] for ratios in (model.ratios, question.ratios)]
        moments = np.cov(both, aweights=model.masses[at], ddof=0)
        alike.append(moments[0, 1] > _ALIKE * np.sqrt(moments[0, 0] * moments[1, 1]))
    return np.array(alike)


def _decorrelated(model: Additive, population: Population, correlations: np.ndarray) -> Additive:
    """Linear discriminant analysis of the log odds ratios. Independent columns keep weight 1."""
    spreads = np.sqrt(np.diag(population.covariance(model)) + 1e-12)
    values, vectors = np.linalg.eigh(correlations)
    inverse = vectors * ((1 + _RIDGE) / (np.maximum(values, 0) + _RIDGE)) @ vectors.T
    weights = np.clip(inverse @ spreads / spreads, 0, _MOST_WEIGHT)
    # The sum of a class's ratios leans its way by half of what separates the classes.
    middle = population.deviations(model)[0].mean(axis=0)
    return model.weighed(weights, model.bias + np.array([0, (1 - weights) @ middle]))


def _calibrated(model: Additive, population: Population, answers: Sequence[Answer]) -> Additive:
    """The slope, and for two classes the intercept, that best explain each score range's events."""
    logits, usual = (
        model.logits(population.lines),
        np.log(np.bincount(population.codes, population.weights)),
    )
    cells = []
    for answer in answers:
        scores, best = answer.question.scores(population.lines)
        cells.append((np.searchsorted(answer.question.edges, scores), best))

    masses = [np.bincount(ranges, population.weights, SCORE_RANGES) for ranges, _ in cells]
    is_held = np.concatenate(masses) > 0

    def shift(slope: float, intercept: float) -> np.ndarray:
        return (1 - slope) * usual + intercept * np.array([0, 1] if len(usual) == 2 else 0)

    def rates(slope: float, intercept: float) -> np.ndarray:
        chances, events = softmax(slope * logits + shift(slope, intercept), axis=1), []
        for ranges, best in cells:
            expected = population.weights * chances[np.arange(len(best)), best]
            events.append(np.bincount(ranges, expected, SCORE_RANGES))
        return np.concatenate(events)[is_held] / np.concatenate(masses)[is_held]

    counts = np.concatenate([answer.counts for answer in answers])[is_held].T
    noise = np.repeat([answer.count_scale for answer in answers], SCORE_RANGES)[is_held]
    slope, intercept = fit_to_counts(rates, counts, noise, usual_slope=1, doubt=_DOUBT)
    return model.weighed(slope, slope * model.bias + shift(slope, intercept))
