"""The figures of times and of measurements that sites' noisy sums give.

Each is a quotient zᵀNz / zᵀDz, where z is a site's sums and then 1. Noise of variance σ² adds
σ² times a form's trace, and without that both sides are unbiased.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from inpp.disclosures.validation.moments import WEIGHTS, moments_of
from inpp.disclosures.validation.server.meta_analysis import Terms
from inpp.disclosures.validation.server.noisy_figures import NoisySites
from inpp.disclosures.validation.server.tally_sums import wins_between
from inpp.tables.answers import SCORE_RANGES, Measurement, NoisyCounts, ScoreTally

_CLEAR = 5.0  # standard deviations of its noise, for a denominator
_FEWEST_PEOPLE = 5
_MADE_UP_PEOPLE = 20_000


@dataclass(frozen=True, eq=False)
class Quotient:
    """One figure. `sums` (sites, n) have `noise` (sites,), and are of about so many `people`.

    The two forms are (sites, n + 1, n + 1), or one for all. `spread` (n, n) is the covariance of
    what one person adds. Variances and weights are those of the sums that are usual at a site's
    size, so that they do not follow its luck.
    """

    sums: np.ndarray
    noise: np.ndarray
    people: np.ndarray
    spread: np.ndarray
    numerator: np.ndarray
    denominator: np.ndarray

    def terms(self, value: float, between: float) -> Terms:
        form, usual = self.numerator - value * self.denominator, self._usual_denominators
        variances = self._variance(form)
        weights = 1 / (variances / usual**2 + max(between, 0))
        fall = max(np.average(self._at(self.denominator) / usual, weights=weights), 0.1) * usual
        return Terms(value + self._at(form) / fall, variances / fall**2, np.zeros(len(fall)))

    @property
    def is_clear(self) -> bool:
        """Whether all the sites together have enough people for their noise."""
        return bool(self._clarity @ self._clarity >= _CLEAR**2)

    def own_figures(self) -> list[Measurement | None]:
        """Give each site's figure, where its denominator stands out from the noise."""
        below = np.maximum(self._at(self.denominator), 1e-9)
        values = self._at(self.numerator) / below
        errors = np.sqrt(self._variance(self.numerator - values[:, None, None] * self.denominator))
        are_clear = (self._clarity >= _CLEAR) & (below > self._usual_denominators / 4)
        return [
            Measurement(value=value, standard_error=error) if is_clear else None
            for value, error, is_clear in zip(values, errors / below, are_clear, strict=True)
        ]

    @property
    def _clarity(self) -> np.ndarray:
        noise = np.sqrt(self._variance(self.denominator, by_chance=False))
        return np.asarray(self._usual_denominators / noise)

    @property
    def _usual(self) -> np.ndarray:
        return _with_one(np.outer(self._sizes, self.sums.sum(axis=0) / self._sizes.sum()))

    @property
    def _sizes(self) -> np.ndarray:
        return np.maximum(self.people, _FEWEST_PEOPLE + 2 * self.noise)

    @property
    def _usual_denominators(self) -> np.ndarray:
        return np.maximum(_form(self.denominator, self._usual), 1e-9)

    def _at(self, form: np.ndarray) -> np.ndarray:
        trace = np.einsum("...ii", form[..., :-1, :-1])
        return np.asarray(_form(form, _with_one(self.sums)) - self.noise**2 * trace)

    def _variance(self, form: np.ndarray, *, by_chance: bool = True) -> np.ndarray:
        twice = form + form.mT
        pulls = (twice @ self._usual[:, :, None])[:, :-1, 0]
        of_squares = self.noise**4 * np.square(twice[..., :-1, :-1]).sum(axis=(-2, -1)) / 2
        of_noise = self.noise**2 * np.square(pulls).sum(axis=1) + of_squares + 1e-12
        return np.asarray(of_noise + by_chance * self._sizes * _form(self.spread, pulls))


def of_times(tallies: Sequence[ScoreTally], noisy: NoisySites) -> dict[str, Quotient]:
    """Give the C-index and the Brier score, from the events p, the others q and the timings t.

    With A = ±½ for a range above or below another, the pairs number ΣpΣq + (Σp)²/2, and their wins
    beyond half are about pᵀA(q + t / m). For two events at uniform times u and v, of mean m = ½,
    ½ + (v − u) / 2m is the straight line that best says whether u came first. Censoring crowds the
    events that are seen toward the start, which lowers m.
    """
    sums = np.array([(c.positives + c.negatives + c.timings) for t in tallies for c in t.classes])
    events, others, timings, (one,) = np.split(np.eye(sums.shape[1] + 1), SCORE_RANGES * np.r_[1:4])
    pairs = np.outer(events.sum(axis=0), (others + events / 2).sum(axis=0))
    seen, _, late = sums.reshape(len(sums), 3, -1).sum(axis=(0, 2))
    mean = np.clip(0.5 + late / max(seen, 1), 0.25, 0.6)
    wins = pairs / 2 + events.T @ (wins_between(SCORE_RANGES) - 0.5) @ (others + timings / mean)
    risks = noisy.ranges.risks[:, 0]
    errors = (1 - risks) ** 2 @ events + risks**2 @ others
    people = (events + others).sum(axis=0)
    shares = np.maximum(noisy.counts.sum(axis=0).ravel(), 0) / noisy.people.sum()
    given = sums, noisy.noise, noisy.people, np.diag([*shares, *shares[:SCORE_RANGES] / 12])
    return {
        "c_index": Quotient(*given, wins, pairs),
        "brier": Quotient(*given, _product(errors, one), _product(people, one)),
    }


def of_measurements(answers: Sequence[NoisyCounts], unit: float) -> dict[str, Quotient]:
    """Give R², the calibration slope, and the mean squared error in the square of a `unit`."""
    sums = np.array([each.values for each in answers])
    *moments, one = np.eye(len(WEIGHTS) + 1) / np.append(WEIGHTS, 1)[:, None]
    p, e = np.array([each.vector for each in answers]).T[:, :, None] / unit
    n, of_p, of_e, pp, ee, pe = (
        scale * each for scale, each in zip((1, p, e, p * p, e * e, p * e), moments, strict=True)
    )
    of_predictions = _product(n, pp) - _product(of_p, of_p)
    with_errors = _product(n, pe) - _product(of_p, of_e)
    total = of_predictions + 2 * with_errors + _product(n, ee) - _product(of_e, of_e)
    made_up = moments_of(*np.random.default_rng(0).normal(size=(2, _MADE_UP_PEOPLE)))
    noise = np.array([each.noise for each in answers])
    given = sums, noise, np.maximum(sums[:, 0] / WEIGHTS[0], 1), np.cov(made_up.T)
    return {
        "r2": Quotient(*given, total - _product(n, ee), total),
        "rmse": Quotient(*given, _product(ee, one), _product(n, one)),
        "calibration_slope": Quotient(*given, of_predictions + with_errors, of_predictions),
    }


def _with_one(sums: np.ndarray) -> np.ndarray:
    return np.column_stack([sums, np.ones(len(sums))])


def _form(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return np.asarray(np.einsum("...i,...ij,...j", vectors, matrices, vectors))


def _product(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Give the form of the product of two weighted sums."""
    return np.asarray(one[..., :, None] * other[..., None, :])
