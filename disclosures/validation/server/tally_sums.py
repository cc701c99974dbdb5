"""Sums over a site's counts by range of the score, each of which is 0 at a figure's true value.

With pₐ people of the class in range a, nₐ others, and rₐ the model's mean risk there:

    AUROC θ                Σ pₐ n_b ([a above b] − θ)
    calibration slope θ    Σ xₐ (pₐ − (pₐ + nₐ) expit(α + θ xₐ)),  xₐ the centred logit of rₐ
    observed/expected θ    Σ pₐ − θ (pₐ + nₐ) rₐ

No count is multiplied by itself, so noise leaves the sums unbiased. Over several classes they add
up, so a large class weighs more.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from inpp.tables.answers import SCORE_RANGES

_STEPS = 12
_BY_SITE = (1, 2, 3)

# How far the counts may mislead even without noise: the mean log odds of an end range and of any
# other, as shares of its spread, and the share of the pairs within a range that are won.
_END_SLACK, _INNER_SLACK, TIE_SLACK = 0.5, 0.05, 0.15
_IS_END = np.isin(np.arange(SCORE_RANGES), (0, SCORE_RANGES - 1))


class Sum(NamedTuple):
    """Each site's sum, how fast it falls with θ, and the same for the table that sets its weight.

    `with_size` is its covariance with the site's size, and `slack` how far the ranges may move it.
    """

    value: np.ndarray
    fall: np.ndarray
    usual_fall: np.ndarray
    variance: np.ndarray
    with_size: np.ndarray
    slack: np.ndarray


@dataclass(frozen=True, eq=False)
class TallySums:
    """The sums of noisy `counts` (sites, classes, 2, ranges), which have `noise` (sites,).

    `risks`, the `spreads` of the log odds and the `weights` in the slope are by site, class and
    range. A sum's variance is that of counts like a `table`, which has the shape of `counts`.
    """

    counts: np.ndarray
    noise: np.ndarray
    risks: np.ndarray
    spreads: np.ndarray
    weights: np.ndarray

    def at(self, figure: str, values: np.ndarray, table: np.ndarray) -> Sum:
        """Return a figure's sums, where `values` have θ for each site."""
        sums = {
            "auroc": self._auroc,
            "calibration_slope": self._slope,
            "observed_expected": self._ratio,
        }
        return sums[figure](values[:, None, None], table)

    @property
    def _slack(self) -> np.ndarray:
        return self.spreads * np.where(_IS_END, _END_SLACK, _INNER_SLACK)

    def _auroc(self, values: np.ndarray, table: np.ndarray) -> Sum:
        def over_pairs(weights: np.ndarray, counts: np.ndarray) -> np.ndarray:
            return (counts[:, :, 0] @ weights * counts[:, :, 1]).sum(axis=(1, 2))

        kernel, ones = _WINS - values, np.ones_like(_WINS)
        pulls = np.stack([table[:, :, 1] @ kernel.mT, table[:, :, 0] @ kernel], axis=2)
        variance, with_size = self._variance(pulls, table)
        variance += table.shape[1] * self.noise**4 * np.square(kernel).sum(axis=(1, 2))
        pairs = over_pairs(ones, table) + 1e-9
        # `_WINS` allows for ties in the inner ranges, unless most pairs are tied.
        tied = over_pairs(np.eye(SCORE_RANGES), table) / pairs
        slack = TIE_SLACK * (over_pairs(np.diag(_IS_END), table) + pairs * tied**2.5)
        sums = over_pairs(kernel, self.counts), over_pairs(ones, self.counts)
        return Sum(*sums, pairs, variance, with_size, slack)

    def _slope(self, values: np.ndarray, table: np.ndarray) -> Sum:
        """Sum for the slope, with log odds so centred that the intercept's error hardly counts."""
        people, events = self.weights * table.sum(axis=2), self.weights * table[:, :, 0]
        odds = np.log(self.risks / (1 - self.risks))
        intercepts = np.zeros_like(people[..., :1])
        for _ in range(_STEPS):
            chances = 1 / (1 + np.exp(-np.clip(intercepts + values * odds, -30, 30)))
            spread = chances * (1 - chances)
            information = (people * spread).sum(axis=-1, keepdims=True) + 1e-9
            excess = (events - people * chances).sum(axis=-1, keepdims=True)
            intercepts += np.clip(excess / information, -1, 1)
        odds -= (people * spread * odds).sum(axis=-1, keepdims=True) / information
        pulls = (self.weights * odds)[:, :, None] * np.stack([1 - chances, -chances], axis=2)
        return Sum(
            (pulls * self.counts).sum(axis=_BY_SITE),
            (self.weights * self.counts.sum(axis=2) * spread * odds**2).sum(axis=(1, 2)),
            (people * spread * odds**2).sum(axis=(1, 2)) + 1e-9,
            *self._variance(pulls, (by_chances(table, chances) + table) / 2),
            (people * spread * np.abs(values * odds) * self._slack).sum(axis=(1, 2)),
        )

    def _ratio(self, values: np.ndarray, table: np.ndarray) -> Sum:
        expected, chances = table.sum(axis=2) * self.risks, values * self.risks
        pulls = np.stack([1 - chances, -chances], axis=2)
        return Sum(
            (pulls * self.counts).sum(axis=_BY_SITE),
            (self.counts.sum(axis=2) * self.risks).sum(axis=(1, 2)),
            expected.sum(axis=(1, 2)) + 1e-9,
            *self._variance(pulls, by_chances(table, np.clip(chances, 1e-6, 0.99))),
            (values * expected * (1 - self.risks) * self._slack).sum(axis=(1, 2)),
        )

    def _variance(self, pulls: np.ndarray, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give a sum's variance and its covariance with the size, from each count's pull on it.

        A count varies as Poisson's does, and by its noise. Classes share people, and err together.
        """
        classes = table.shape[1]
        chance = (pulls**2 * table).sum(axis=_BY_SITE) * classes / max(classes - 1, 1)
        variance = chance + self.noise**2 * (pulls**2).sum(axis=_BY_SITE)
        return variance + 1e-12, self.noise**2 * pulls.sum(axis=_BY_SITE) / classes


def by_chances(table: np.ndarray, chances: np.ndarray) -> np.ndarray:
    """Give the table that the same people would make, with these chances of the class."""
    return table.sum(axis=2, keepdims=True) * np.stack([chances, 1 - chances], axis=2)


def wins_between(ranges: int, *, are_values: bool = False) -> np.ndarray:
    """Return (ranges, ranges): how often a person of the class in one range outranks another.

    Pairs within one range are ordered by the model too, and ties would count them as half. If the
    scores of both classes have smooth densities, that costs a third of what merging the ranges in
    twos costs. So that third is added back (Richardson's extrapolation), unless the
    ranges `are_values`.
    """
    places = np.arange(ranges)
    fine, *merged = (
        (1 + np.sign(each[:, None] - each)) / 2 for each in (places, places // 2, (places + 1) // 2)
    )
    return fine if are_values else fine + (fine - np.mean(merged, axis=0)) / 3


_WINS = wins_between(SCORE_RANGES)
