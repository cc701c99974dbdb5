"""Choosing D_IN's question, from what D_EN has made public."""

from dataclasses import replace

import numpy as np

from inpp.models.tallies.additive import Additive
from inpp.models.tallies.population import draw_population
from inpp.models.tallies.smoothing import Shares
from inpp.tables.tallies import ScoreQuestion
from inpp.tables.tallies.question import SCORE_RANGES

_PAIR_SHARE = 0.6
_WORST_NOISE = 0.12  # in a correlation
_FEWEST_PAIRED = 3


def ask(model: Additive, shares: Shares, scale: float) -> ScoreQuestion:
    """`scale` is the noise that the owners' answers will have together, in people."""
    population, classes = draw_population(model, shares), len(model.bias)
    most = ScoreQuestion.shapes(model.layout)[3][0]
    question = ScoreQuestion(
        model.ratios,
        model.bias,
        edges=np.zeros(SCORE_RANGES - 1),
        paired=np.arange(most),
        centres=np.zeros((classes, most)),
        gains=np.zeros(most),
        pair_share=0,
    )
    # The classes weigh equally here, or a rare one would lie in the last range alone.
    scores = question.scores(population.lines)[0]
    edges = np.quantile(scores, np.arange(1, SCORE_RANGES) / SCORE_RANGES)
    question = replace(question, edges=edges)
    if most >= _FEWEST_PAIRED:
        centres, spreads = population.deviations(model)[0], np.diag(population.covariance(model))
        paired = np.argsort(-spreads, kind="stable")[:most]
        gains = 1 / np.sqrt(np.maximum(spreads[paired], 1e-6))
        for count in range(most, _FEWEST_PAIRED - 1, -1):
            with_pairs = replace(
                question,
                paired=paired,
                centres=centres[:, paired],
                gains=gains * (np.arange(most) < count),
                pair_share=_PAIR_SHARE,
            )
            if with_pairs.product_noise(scale, shares.people) <= _WORST_NOISE:
                return with_pairs
    return question
