"""Choosing D_IN's question, from what D_EN has made public."""

from dataclasses import replace

import numpy as np

from inpp.models.tallies.population import Population, Sample
from inpp.models.tallies.smoothing import Shares
from inpp.tables.tallies import SumQuestion
from inpp.tables.tallies.question import SCORE_RANGES

# For two classes, and for more: the counts' share of the cost, the products' share of the rest,
# and the most noise in a correlation at which products are worth it.
_TWO = 0.1, 0.45, 0.09
_MORE = 0.03, 0.7, 0.12
# Rows are clipped at a multiple of their usual length. That trades noise for bias, so the multiple
# falls as the noise in a mean, in standard deviations, rises.
_NOISES, _REACHES = (0.003, 0.05), (1.5, 0.8)
_FURTHEST = 6  # standard deviations, beyond which a column's rarest value is scaled down


def choose_question(
    first: Population, smoothed: Shares, sample: Sample, noise: float
) -> SumQuestion:
    """Choose what to measure, given the `noise` of the summed answers, in people.

    `sample` is of `first`, with classes of equal size.
    """
    layout, people = first.layout, first.prior * smoothed.people
    blocks, most = SumQuestion.products_shape(layout)
    count, count_share, pair_shares = _divide_cost(people, noise, blocks, most)

    usual = first.prior @ first.variances
    furthest = np.maximum.reduceat(np.abs(first.values), layout.fine.starts[:-1])
    spreads = np.maximum(np.sqrt(usual), furthest / _FURTHEST)
    # D_EN's means are noisy, so rows lie further from them than from their own.
    lengths = first.variances + mean_errors(first, smoothed)
    in_a_mean = noise * np.sqrt(len(usual)) / people.min()
    reach = np.interp(np.log(in_a_mean), np.log(_NOISES), _REACHES)

    paired = np.argsort(-first.means.var(axis=0) / usual, kind="stable")[:most]
    pair_gains, used = np.zeros((len(people), most)), paired[:count]
    if count and blocks == 1:
        pair_gains[:, :count] = _gains(spreads[used], first.prior @ lengths[:, used]) / reach
    elif count:  # products are the noisiest part, with a block for each class
        pair_gains[:, :count] = _gains(spreads[used], lengths[:, used]) / min(_REACHES)
    question = SumQuestion(
        layout,
        ratios=smoothed.ratios,
        bias=np.log(first.prior),
        edges=np.zeros(SCORE_RANGES - 1),
        values=first.values,
        centres=first.means,
        sum_gains=_gains(spreads, lengths) / reach,
        paired=paired,
        pair_gains=pair_gains,
        pair_shares=pair_shares,
        count_share=np.array(count_share),
    )
    scores = question.scores(sample.lines)[0]
    return replace(question, edges=np.quantile(scores, np.arange(1, SCORE_RANGES) / SCORE_RANGES))


def _divide_cost(
    people: np.ndarray, noise: float, blocks: int, most: int
) -> tuple[int, float, np.ndarray]:
    """Give how many columns the noise allows to pair, the counts' share, and the products'."""
    count_share, pair_share, worst_noise = _TWO if blocks == 1 else _MORE
    pair_shares = np.full(len(people), pair_share)
    if blocks == 1:
        # Nobody is in both classes. So the rarer one spends on its sums, which limit the model,
        # and the commoner one on the products.
        evenness = people.min() / people.max()
        pair_shares[people.argmin()] *= evenness
        pair_shares[people.argmax()] = 1 - (1 - pair_share) * max(np.sqrt(evenness), 0.5)
    weight = np.sqrt(2 * (1 - count_share) * pair_shares / blocks) @ people
    count = min(most, int(worst_noise * weight / noise))
    if count < 2 or (blocks > 1 and count < most / 2):
        return 0, 1.5 * count_share, np.zeros(len(people))
    return count, count_share, pair_shares


def mean_errors(population: Population, smoothed: Shares) -> np.ndarray:
    """Estimate the squared error that D_EN leaves in each class's means, as (classes, columns)."""
    layout = population.layout
    of_lines = population.values**2 / np.bincount(layout.of_fine)[layout.of_fine]
    people = population.prior[:, None] * smoothed.people
    noise = layout.fine.by_column(of_lines) * (smoothed.noise / people) ** 2 + 1e-12
    usual = population.prior @ population.variances
    between = population.means.var(axis=0) / usual
    return 1 / (1 / noise + 1 / (usual * (between + 2 * max(between.mean(), 0.01))))


def _gains(spreads: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Weigh the columns alike, so that a row with the usual squared `lengths` is just clipped."""
    return 1 / spreads / np.sqrt((lengths / spreads**2).sum(axis=-1, keepdims=True))
