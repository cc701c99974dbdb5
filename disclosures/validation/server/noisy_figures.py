"""What noisy tallies add to the pooled figures, and which figures stand out from the noise.

Every site is pooled, however few its events, since choosing by noisy counts would be choosing by
the noise. For the same reason the weights come from the counts that a site of its size would have.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from inpp.disclosures.validation.server.meta_analysis import Source, Terms
from inpp.disclosures.validation.server.score_ranges import fit_ranges
from inpp.disclosures.validation.server.tally_sums import TallySums, by_chances
from inpp.tables.answers import SCORE_RANGES, Measurement, ScoreTally

START = {"auroc": 0.5, "calibration_slope": 1.0, "observed_expected": 1.0}

NOISE = "The noise is too large for so few people of a class. A higher --record-epsilon lowers it."
RANGES = "The tallies' ranges of the score are too coarse where these people lie."

# Each is a number of people, in standard deviations of its noise.
_CLEAR = 5.0  # of a class, to carry a figure
_CLEAR_EXPECTED = 4.0  # whom the model expects in it, to carry the ratio
_TRUSTED = 12.0  # of a class, for a site's own counts to set half of its weight
_OCCUPIED = 1.0  # in a range, for it to count half towards the slope
_SURE = 3.0

_FEWEST_PEOPLE = 5
_MOST_SLOPE_ERROR = 0.3
_MOST_SLACK = {"auroc": 0.05, "calibration_slope": 0.1, "observed_expected": 0.1}
_STEPS = 12


class NoisySites:
    """The tallies of sites that were asked the same. `people` estimates each one's size."""

    def __init__(self, tallies: Sequence[ScoreTally]) -> None:
        classes = [tally.classes for tally in tallies]
        self.counts = np.array([[(c.positives, c.negatives) for c in own] for own in classes])
        self.noise = np.array([tally.noise for tally in tallies])
        self.people = np.maximum(self.counts.sum(axis=(2, 3)).mean(axis=1), 1)

        pooled = self.counts.sum(axis=0)
        sizes = np.maximum(pooled.sum(axis=-1, keepdims=True), 1)
        shares, shapes = sizes / sizes.sum(axis=1, keepdims=True), np.maximum(pooled, 0) + 0.01
        self._usual = shares * shapes / shapes.sum(axis=-1, keepdims=True)
        self._least = 2 * self.noise * np.sqrt(2 * SCORE_RANGES / len(pooled)) + _FEWEST_PEOPLE
        rarer = np.maximum(self.people, self._least) * shares.min(axis=1).mean()
        self._trust = 1 / (1 + (_TRUSTED * self.noise * np.sqrt(SCORE_RANGES) / rarer) ** 2)

        table = self._table(self.people)
        spans = np.array([[(c.low, c.high) for c in own] for own in classes])
        noise = np.sqrt(2) * (self.noise * self._trust)[:, None, None]
        self.ranges = ranges = fit_ranges(table.sum(axis=2), noise, spans)
        smooth = table.sum(axis=(2, 3))[:, :, None] * ranges.shares + 1e-12
        # A range that holds next to nobody at any site would add only noise to the slope.
        held = np.maximum(smooth.sum(axis=0), pooled.sum(axis=1))
        weights = 1 / (1 + 2 * np.sum(self.noise**2) * (_OCCUPIED / held) ** 2)
        self._sums = TallySums(self.counts, self.noise, ranges.risks, ranges.spreads, weights)
        self._modelled = by_chances(smooth[:, :, None], ranges.risks)
        self._if_right = {
            figure: self._sums.at(figure, np.full(len(tallies), start), self._modelled)
            for figure, start in START.items()
        }

    def source(self, figure: str) -> Source:
        return partial(self._terms, figure)

    def obstacle(self, figure: str, sites: np.ndarray | slice = slice(None)) -> str:
        """Say what keeps these sites together from giving a sound figure, if anything does.

        It goes by what the model expects, or by sums whose noise is all but independent of the
        figure's. Otherwise a figure would be shown only when noise had moved it one way.
        """
        noise = np.sqrt(SCORE_RANGES * self.counts.shape[1] * np.sum(self.noise[sites] ** 2))
        if_right = self._if_right[figure]
        if figure == "observed_expected":
            is_clear = self._expected(sites) >= max(_CLEAR_EXPECTED * noise, _FEWEST_PEOPLE)
        else:
            is_clear = self._rarer(sites, noise) >= max(_CLEAR * noise, _FEWEST_PEOPLE)
        if figure == "calibration_slope":
            precision = (if_right.usual_fall**2 / if_right.variance)[sites].sum()
            is_clear &= precision >= _MOST_SLOPE_ERROR**-2
        if not is_clear:
            return NOISE
        slack = if_right.slack[sites].sum() / if_right.usual_fall[sites].sum()
        return RANGES if slack > _MOST_SLACK[figure] else ""

    def own_figures(self, figure: str) -> list[Measurement | None]:
        """Give each site's figure, where it has no `obstacle`."""
        sites = np.arange(len(self.people))
        are_clear = np.array([not self.obstacle(figure, sites == site) for site in sites])
        if not are_clear.any():
            return [None] * len(sites)
        values, table = np.full(len(sites), START[figure]), np.maximum(self.counts, 0)
        for _ in range(_STEPS):
            found = self._sums.at(figure, values, table)
            fall = np.where(found.fall > 0, found.fall, np.inf)
            steps = found.value / fall
            values += np.clip(steps, -1, 1) if figure == "calibration_slope" else steps
            if np.abs(steps[are_clear]).max() < 1e-4:
                break
        errors = np.sqrt(found.variance + found.slack**2) / fall
        are_found = are_clear & (np.abs(steps) < 1e-3) & (errors > 1e-9) & (errors < 1e6)
        return [
            Measurement(value=value, standard_error=error) if is_found else None
            for value, error, is_found in zip(values, errors, are_found, strict=True)
        ]

    def events(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Give each site's noisy count of the first class, the model's, and the former's noise."""
        first = self.counts[:, 0]
        expected = (first.sum(axis=1) * self._sums.risks[:, 0]).sum(axis=-1)
        return first[:, 0].sum(axis=-1), expected, self.noise * np.sqrt(SCORE_RANGES)

    def ranking(self) -> np.ndarray:
        """Give how many standard errors each site's AUROC lies above 0.5."""
        found = self._sums.at("auroc", np.full(len(self.people), 0.5), np.maximum(self.counts, 0))
        return found.value / np.sqrt(found.variance)

    def _expected(self, sites: np.ndarray | slice) -> float:
        """Count the events that the model expects, less the noise that the ratio shares."""
        counts, risks = self.counts[sites], self._sums.risks[sites]
        expected = np.sum(counts.sum(axis=2) * risks)
        shared = np.sum(risks * (1 - 2 * risks)) / np.sum(risks**2 + (1 - risks) ** 2)
        return expected - shared * (counts[:, :, 0].sum() - expected)

    def _rarer(self, sites: np.ndarray | slice, noise: float) -> float:
        """Count the class or the others, whichever are fewer, from where the model puts them."""
        counts, shapes = self.counts[sites], self._modelled[sites]
        shapes = shapes / shapes.sum(axis=-1, keepdims=True)
        fitted = ((counts * shapes).sum(axis=-1) / (shapes**2).sum(axis=-1)).sum(axis=(0, 1))
        return np.maximum(fitted, counts.sum(axis=(0, 1, 3)) - _SURE * noise).min()

    def _terms(self, figure: str, value: float, between: float) -> Terms:
        values = np.full(len(self.people), value)
        found = self._sums.at(figure, values, self._table(self.people))
        # A site's size has the same noise in it as its sum. Without that part it can set a weight.
        people = self.people - found.with_size / found.variance * found.value
        found = self._sums.at(figure, values, self._table(people))
        weights = 1 / (found.variance / found.usual_fall**2 + max(between, 0))
        scale = max(np.average(found.fall / found.usual_fall, weights=weights), 0.5)
        fall = scale * found.usual_fall
        return Terms(value + found.value / fall, found.variance / fall**2, found.slack / fall)

    def _table(self, people: np.ndarray) -> np.ndarray:
        """Give the counts that set the weights: a large site's own, and the usual for a small."""
        usual = np.maximum(people, self._least)[:, None, None, None] * self._usual
        trust = self._trust[:, None, None, None]
        return trust * np.maximum(self.counts, 0) + (1 - trust) * usual
