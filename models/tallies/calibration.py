"""Calibrating a population's chances by D_IN's counts of scores."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from inpp.models.evaluation.calibration import fit_to_counts
from inpp.models.tallies.answers import Answer
from inpp.models.tallies.population import Population, Sample
from inpp.tables.tallies.question import SCORE_RANGES

# Noise, and whatever relations went unmeasured, nearly always make the chances too bold: with more
# than two classes, about as the root of the number of columns.
_USUAL_SLOPE, _BY_ROOT = 0.75, 2.2
_DOUBT = 0.3, 0.5  # before the counts are seen: of the log slope, and the intercept
_MISFIT = 0.1  # with more than two classes: how far the population's own rates may be off


def calibrate(population: Population, sample: Sample, answers: Sequence[Answer]) -> Population:
    """Fit the slope, and for two classes the intercept, that explain each score range's events.

    An answer counts by the score that it was asked about, which the people of the population's
    `sample` can be given too. Its classes are of equal size.
    """
    prior, (lines, codes) = population.prior, sample
    evidence, weights = population.logits(lines) - np.log(prior), prior[codes]
    usual, misfit = _USUAL_SLOPE, 0.0
    if len(prior) != 2:
        usual, misfit = min(usual, _BY_ROOT / np.sqrt(lines.shape[1])), _MISFIT
    cells = []
    for answer in answers:
        scores, best = answer.question.scores(lines)
        cells.append((np.searchsorted(answer.question.edges, scores), best))
    masses = np.concatenate([np.bincount(ranges, weights, SCORE_RANGES) for ranges, _ in cells])
    is_held = masses > 0

    def shift(slope: float, intercept: float) -> np.ndarray:
        if len(prior) == 2:
            return np.array([0, intercept])
        return (np.sqrt(slope) - 1) * np.log(prior)  # or weaker evidence would lose rare classes

    def rates(slope: float, intercept: float) -> np.ndarray:
        chances = softmax(slope * evidence + shift(slope, intercept) + np.log(prior), axis=1)
        events = []
        for ranges, best in cells:
            expected = weights * chances[np.arange(len(best)), best]
            events.append(np.bincount(ranges, expected, SCORE_RANGES))
        return np.concatenate(events)[is_held] / masses[is_held]

    counts = np.concatenate([answer.counts for answer in answers])[is_held].T
    noise = np.repeat([answer.count_noise for answer in answers], SCORE_RANGES)[is_held]
    noise = np.hypot(noise, misfit * counts.sum(axis=0))
    slope, intercept = fit_to_counts(rates, counts, noise, usual_slope=usual, doubt=_DOUBT)
    return replace(population, slope=slope, shift=shift(slope, intercept))
