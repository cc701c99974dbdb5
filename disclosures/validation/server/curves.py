"""The calibration and decision curves of all sites' people together, from their counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple, Self

import numpy as np

from inpp.disclosures.validation.server.noisy_figures import NoisySites
from inpp.disclosures.validation.server.score_ranges import RANGE_OF
from inpp.models.evaluation.benefit import THRESHOLDS, Benefit
from inpp.models.evaluation.calibration import chance_of, fit_to_counts, log_odds
from inpp.storage.values import Value
from inpp.tables.answers import SCORE_RANGES, Bands
from inpp.tables.estimates import Estimate, Z, wald

_NARROWEST_BIN = 0.5  # log odds
_FEWEST_IN_BIN = 20
_CLEAR = 5.0  # standard deviations of their noise, for a bin's people
_MOST_BLUR = 1 / 3  # of the event's rate, for the margin that noise gives a net benefit
_DOUBT = (1.0, 3.0)  # of the fitted line's log slope and intercept
_SHARES = np.r_[0, chance_of(np.linspace(-10, 10, 2_001)), 1]


class CalibrationPoint(Value):
    """Some `rows` with about the same `predicted` risk, and the share that had the event."""

    predicted: float
    observed: Estimate
    rows: int


class SiteCurves(Value):
    """The curves of the people at so many `sites`."""

    sites: int
    calibration: tuple[CalibrationPoint, ...]
    net_benefit: tuple[Benefit, ...]


@dataclass(frozen=True, eq=False)
class Cells:
    """Counts of `events` and `others` along a score, and where in its cell the people lie.

    `noise` is that of each count, and `copies` the rows to a person. The rest is by point:
    a `share` of the people of its `cell` have the score `place`, which for a risk is its log odds.
    """

    events: np.ndarray
    others: np.ndarray
    noise: np.ndarray
    copies: np.ndarray
    cell: np.ndarray
    share: np.ndarray
    place: np.ndarray

    @classmethod
    def of_bands(cls, bands: Bands, copies: float, *, is_risk: bool = True) -> Self:
        rows, cell, means = np.array(bands.rows), np.array(bands.groups), np.array(bands.means)
        totals, events = np.bincount(cell, rows), np.array(bands.events, float)
        place = log_odds(means) if is_risk else means
        each = np.ones(len(events))
        return cls(
            events, totals - events, 0 * each, copies * each, cell, rows / totals[cell], place
        )

    @classmethod
    def of_tallies(cls, sites: NoisySites) -> Self:
        events, others = sites.counts[:, 0, 0].ravel(), sites.counts[:, 0, 1].ravel()
        cell = SCORE_RANGES * np.arange(len(sites.noise))[:, None] + RANGE_OF
        share, place = sites.ranges.within[:, 0].ravel(), sites.ranges.odds[:, 0].ravel()
        noise = np.repeat(sites.noise, SCORE_RANGES)
        return cls(events, others, noise, np.ones(len(events)), cell.ravel(), share, place)

    @classmethod
    def concatenate(cls, parts: Sequence["Cells"]) -> Self:
        starts = np.cumulative_sum([len(each.events) for each in parts], include_initial=True)
        joined = {
            name: np.concatenate([vars(each)[name] for each in parts]) for name in vars(parts[0])
        }
        cell = np.concatenate(
            [each.cell + start for each, start in zip(parts, starts, strict=False)]
        )
        return cls(**joined | {"cell": cell})

    @property
    def rows(self) -> np.ndarray:
        return self.events + self.others

    @property
    def rate(self) -> float:
        return float(self.events.sum() / self.rows.sum())

    def mean(self, values: np.ndarray) -> np.ndarray:
        """Average some values of the points within each cell."""
        return np.bincount(self.cell, self.share * values, len(self.events))

    def fitted_risks(self, odds: np.ndarray) -> np.ndarray:
        """Give each point's risk by the logistic line in `odds` that best explains the counts."""
        slope, intercept = fit_to_counts(
            lambda slope, intercept: self.mean(chance_of(intercept + slope * odds)),
            np.array([self.others, self.events]),
            self.noise,
            usual_slope=1,
            doubt=_DOUBT,
        )
        return chance_of(intercept + slope * odds).clip(1e-9, 1 - 1e-9)


class Acting(NamedTuple):
    """A net benefit, with its variance by noise and by chance.

    `acted` and `spared` are the variances by chance of the gains on each side of the threshold.
    """

    value: float
    by_noise: float
    by_chance: float
    acted: float
    spared: float

    @property
    def estimate(self) -> Estimate:
        return wald(self.value, self.by_noise + self.by_chance)

    def is_clear(self, cells: Cells) -> bool:
        """Say whether it stands out. A high threshold multiplies the noise of the false alarms."""
        return bool(Z * np.sqrt(self.by_noise) <= _MOST_BLUR * cells.rate)


def act(cells: Cells, stated: np.ndarray, fitted: np.ndarray, threshold: float) -> Acting:
    """Act where the `stated` risk reaches a threshold. The `fitted` one splits a cell's events."""
    is_acted, harm, rows = stated >= threshold, threshold / (1 - threshold), cells.rows.sum()
    found = cells.mean(fitted * is_acted) / cells.mean(fitted)
    alarmed = cells.mean((1 - fitted) * is_acted) / cells.mean(1 - fitted)
    value = (found @ cells.events - harm * alarmed @ cells.others) / rows

    def squares(events: np.ndarray, others: np.ndarray) -> float:
        total = cells.copies @ (events * cells.events + harm**2 * others * cells.others)
        return max(total, 0) / rows**2

    acted, spared = squares(found, alarmed), squares(1 - found, 1 - alarmed)
    by_noise = cells.noise**2 @ ((found - value) ** 2 + (harm * alarmed + value) ** 2) / rows**2
    by_chance = max(acted - value**2 * (cells.copies @ cells.rows) / rows**2, 0)
    return Acting(value, by_noise, by_chance, acted, spared)


def act_by_model(cells: Cells) -> list[Acting]:
    """Act on a model's own risks, from each of the `THRESHOLDS`."""
    stated, fitted = chance_of(cells.place), cells.fitted_risks(cells.place)
    return [act(cells, stated + 1e-9, fitted, threshold) for threshold in THRESHOLDS]


def benefit_of(cells: Cells, threshold: float, model: Acting) -> Benefit:
    everyone = cells.rate - (1 - cells.rate) * threshold / (1 - threshold)
    return Benefit(threshold=threshold, model=model.estimate, everyone=everyone)


def trace(cells: Cells, sites: int) -> SiteCurves:
    clear = takewhile(lambda each: each.is_clear(cells), act_by_model(cells))
    pairs = zip(THRESHOLDS, clear, strict=False)
    benefits = tuple(benefit_of(cells, *pair) for pair in pairs)
    return SiteCurves(sites=sites, calibration=_calibration(cells), net_benefit=benefits)


def _calibration(cells: Cells) -> tuple[CalibrationPoint, ...]:
    """Bin whole cells by their mean risk, so that nothing is assumed of the events within one."""
    risks = cells.mean(chance_of(cells.place))
    odds, is_noisy = log_odds(risks), cells.noise > 0
    width = _NARROWEST_BIN
    if is_noisy.any():  # narrower bins would share one range's people among them
        width = max(width, np.median(np.diff(odds[is_noisy].reshape(-1, SCORE_RANGES))))
    bins, points = np.floor(odds / width), []
    for number in np.unique(bins):
        own = bins == number
        rows, events = cells.rows[own].sum(), cells.events[own].sum()
        noise = np.square(cells.noise[own]).sum()
        if rows >= max(_FEWEST_IN_BIN, _CLEAR * np.sqrt(2 * noise)):
            spread = cells.copies[own] @ np.maximum(cells.rows[own], 0)
            points.append(
                CalibrationPoint(
                    predicted=np.clip(risks[own] @ cells.rows[own] / rows, 0, 1),
                    observed=_share(events, rows, spread, noise),
                    rows=round(rows),
                )
            )
    return tuple(points)


def _share(events: float, rows: float, spread: float, noise: float) -> Estimate:
    """Give Wilson's interval, where each of the two counts also has the variance `noise`."""
    p, value = _SHARES, float(np.clip(events / rows, 0, 1))
    variance = spread * p * (1 - p) + noise * (p**2 + (1 - p) ** 2)
    likely = p[((value - p) * rows) ** 2 <= Z**2 * variance]
    return Estimate(value=value, low=likely.min(initial=value), high=likely.max(initial=value))
