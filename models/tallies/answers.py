"""Reading D_IN's noisy answers as means and covariances, each with the noise that it has."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from inpp.models.tallies.population import Population, Sample
from inpp.tables.tallies import SumQuestion
from inpp.tables.tallies.question import clipped, pairs_of

_ALIKE = 0.8  # the least correlation of a column's earlier values with its present ones
_UNKNOWN = 1e-9  # the precision of what nobody measured


@dataclass(frozen=True, eq=False)
class Answer:
    """The sum of all answers to one question, its `noise`, and its `people` in each class."""

    question: SumQuestion
    values: np.ndarray
    noise: float
    people: np.ndarray

    @property
    def counts(self) -> np.ndarray:
        """People by (score ranges, event or not)."""
        return self.question.parts(self.values)[0] / self.question.factors[0]

    @property
    def count_noise(self) -> float:
        return self.noise / self.question.factors[0]


class Measured(NamedTuple):
    """Figures, and the variances of their noise."""

    figures: np.ndarray
    variances: np.ndarray


def measure_means(first: Population, sample: Sample, answers: Sequence[Answer]) -> Measured:
    """Give each class's mean of each column's values. `sample` shows what clipping did to them."""
    sums, precisions = np.zeros(first.means.shape), np.full(first.means.shape, _UNKNOWN)
    for answer in answers:
        question, slopes = answer.question, _slopes(first, answer.question)
        offsets = question.centres - first.mean_of(question.values)
        for code, sent in enumerate(question.parts(answer.values)[1]):
            whole = question.deviations(sample.lines[sample.codes == code], code)[0]
            kept = _kept(whole)
            size = answer.people[code] * question.factors[1][code]
            gains = question.sum_gains[code] * kept * size
            known = (gains != 0) & (slopes != 0)
            # Clipping shortens the rows with rare values most, and so moves a skewed column's mean.
            bias = size * (clipped(whole) - kept * whole).mean(axis=0)[known]
            precision = (gains[known] / slopes[known] / answer.noise) ** 2
            change = slopes[known] * ((sent[known] - bias) / gains[known] + offsets[code, known])
            sums[code, known] += precision * change
            precisions[code, known] += precision
    return Measured(first.means + sums / precisions, 1 / precisions)


def measure_covariances(
    population: Population, sample: Sample, answers: Sequence[Answer]
) -> tuple[np.ndarray, Measured]:
    """Give the columns that were paired, and their covariances about `population`'s class means."""
    asked = [(each, _slopes(population, each.question)) for each in answers]
    usable = [a.question.pair_gains.any(axis=0) & (s[a.question.paired] != 0) for a, s in asked]
    paired = np.unique(
        [c for a, u in zip(answers, usable, strict=True) for c in a.question.paired[u]]
    )
    paired, blocks = paired.astype(int), SumQuestion.products_shape(population.layout)[0]
    sums = np.zeros((blocks, len(paired), len(paired)))
    precisions = np.full(sums.shape, _UNKNOWN)
    for (answer, slopes), used in zip(asked, usable, strict=True):
        if used.any():
            columns = answer.question.paired[used]
            at = np.ix_(range(blocks), *[np.searchsorted(paired, columns)] * 2)
            figures, variances = _covariances(population, sample, answer, used)
            scale = np.outer(slopes[columns], slopes[columns])
            precision = 1 / (variances * scale**2)
            sums[at] += precision * figures * scale
            precisions[at] += precision
    return paired, Measured(sums / precisions, 1 / precisions)


def _covariances(
    population: Population, sample: Sample, answer: Answer, used: np.ndarray
) -> Measured:
    """Give one answer's covariances, in its own values, of the paired columns that are `used`."""
    question = answer.question
    sent, (first, second, halves) = question.parts(answer.values)[2], pairs_of(len(used))
    products = np.zeros((len(sent), len(used), len(used)))
    products[:, first, second] = products[:, second, first] = sent / halves
    products = products[:, used][:, :, used]
    sizes = np.zeros(products.shape)
    offsets = (question.centres - population.mean_of(question.values))[:, question.paired[used]]
    for code, gains in enumerate(question.pair_gains[:, used]):
        whole = question.deviations(sample.lines[sample.codes == code], code)[1]
        size = answer.people[code] * question.factors[2][code] * np.outer(gains, gains)
        size *= ((clipped(whole) ** 2).sum() + 1e-9) / ((whole**2).sum() + 1e-9)
        products[code % len(sent)] -= size * np.outer(offsets[code], offsets[code])
        sizes[code % len(sent)] += size
    sizes[sizes == 0] = _UNKNOWN
    return Measured(products / sizes, answer.noise**2 * (1 + np.eye(used.sum())) / 2 / sizes**2)


def _kept(rows: np.ndarray) -> float:
    """Give the share of a small move of all the rows that is left after clipping."""
    return float(np.mean(1 / np.maximum(np.linalg.norm(rows, axis=1), 1)))


def _slopes(population: Population, question: SumQuestion) -> np.ndarray:
    """Give what a unit of a question's values is in today's, or 0 for a column that is unlike."""
    prior, ours, theirs = population.prior, population.values, question.values

    def covariance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        mean = population.mean_of
        return prior @ mean(a * b) - (prior @ mean(a)) * (prior @ mean(b))

    both, of_theirs = covariance(ours, theirs), covariance(theirs, theirs) + 1e-12
    is_alike = both**2 > _ALIKE**2 * of_theirs * covariance(ours, ours)
    return np.where(is_alike, both / of_theirs, 0)
