"""The AUROC of noisy counts in any number of ranges, for a model and a score alike."""

from dataclasses import dataclass

import numpy as np

from inpp.disclosures.validation.server.meta_analysis import Terms
from inpp.disclosures.validation.server.tally_sums import TIE_SLACK, wins_between
from inpp.tables.answers import Measurement

_CLEAR = 5.0  # standard deviations of their noise, for the people of each outcome
_FEWEST_PEOPLE = 5
_MOST_SLACK = 0.05
_OCCUPIED = 2.5  # standard deviations of their noise, for the people in a range


def occupied(counts: np.ndarray, noise: np.ndarray) -> slice:
    """Give the ranges from the first to the last that clearly hold people, and one on each side.

    A schema's ranges may reach far beyond anyone's score, and those would add only noise.
    """
    people = counts.sum(axis=(0, 1))
    held = np.flatnonzero(people > _OCCUPIED * np.sqrt(2 * np.sum(noise**2)))
    return slice(max(held[0] - 1, 0), held[-1] + 2) if len(held) else slice(None)


@dataclass(frozen=True, eq=False)
class NoisyRanks:
    """Sites' `counts` (sites, 2, ranges) of events and of others, which have `noise` (sites,).

    `people` are their sizes by another table, whose noise is not this one's. If the ranges
    `are_values`, the people in one are truly tied.
    """

    counts: np.ndarray
    noise: np.ndarray
    people: np.ndarray
    are_values: bool = False

    def is_clear(self, sites: np.ndarray | slice = slice(None)) -> bool:
        """Say whether these sites together have enough people of each outcome for their noise."""
        noise = np.sqrt(self.counts.shape[2] * np.sum(self.noise[sites] ** 2))
        rarer = self.counts[sites].sum(axis=(0, 2)).min()
        return bool(rarer >= max(_CLEAR * noise, _FEWEST_PEOPLE))

    @property
    def is_too_coarse(self) -> bool:
        return self._slack > _MOST_SLACK

    def terms(self, value: float, between: float) -> Terms:
        """Give the sites' terms, with weights from the counts that are usual at their size."""
        least = 2 * self.noise * np.sqrt(self.counts[0].size) + _FEWEST_PEOPLE
        usual = np.maximum(self.people, least)[:, None, None] * self._shape
        sums, variances = self._sums(value, usual)
        pairs, usual_pairs = _pairs(self.counts), _pairs(usual)
        weights = 1 / (variances / usual_pairs**2 + max(between, 0))
        fall = max(np.average(pairs / usual_pairs, weights=weights), 0.1) * usual_pairs
        return Terms(value + sums / fall, variances / fall**2, np.full(len(sums), self._slack))

    def own_figure(self, site: int) -> Measurement:
        """Give the AUROC of one site that `is_clear`."""
        table, pairs = np.maximum(self.counts, 0), _pairs(self.counts)[site]
        value = self._sums(0, table)[0][site] / pairs
        error = np.hypot(np.sqrt(self._sums(value, table)[1][site]) / pairs, self._slack)
        return Measurement(value=np.clip(value, 0, 1), standard_error=error)

    @property
    def _shape(self) -> np.ndarray:
        pooled = np.maximum(self.counts.sum(axis=0), 0) + 0.01
        return pooled / pooled.sum()

    @property
    def _slack(self) -> float:
        """How far the order within the ranges may move the AUROC, as in `TallySums`."""
        if self.are_values:
            return 0.0
        tied = self._shape.prod(axis=0) / self._shape.sum(axis=1).prod()
        return float(TIE_SLACK * (tied[0] + tied[-1] + tied.sum() ** 2.5))

    def _sums(self, value: float, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Sum each site's wins beyond `value`, and give the variance of counts like `table`."""
        kernel = wins_between(self.counts.shape[2], are_values=self.are_values) - value
        sums = (self.counts[:, 0] @ kernel * self.counts[:, 1]).sum(axis=1)
        pulls = np.stack([table[:, 1] @ kernel.T, table[:, 0] @ kernel], axis=1)
        variances = (pulls**2 * (table + self.noise[:, None, None] ** 2)).sum(axis=(1, 2))
        return sums, variances + self.noise**4 * np.square(kernel).sum() + 1e-12


def _pairs(counts: np.ndarray) -> np.ndarray:
    return counts.sum(axis=2).prod(axis=1)
