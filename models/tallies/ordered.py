"""From tallies of a time or a measurement to its curves, and to the link of a two-class score."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq, least_squares

from inpp.models.bundle.privacy import SurvivalCurve
from inpp.models.ensemble import Ensemble, Recalibration
from inpp.models.links import NormalErrors, ProportionalHazards
from inpp.models.recalibration import recalibrated
from inpp.models.tallies.answers import Measured
from inpp.tables.axes import Axis, TimeAxis
from inpp.tables.tallies.outcome_cells import OutcomeCells

# How far from smooth the truth may be: in the log rates of events and of censoring, from range to
# range, and in the third differences of a measurement's log counts, which are 0 if it is normal.
_EVENT_STEP, _CENSORING_STEP, _BEND = 0.6, 1.5, 0.4
_FURTHEST = 25  # of a logarithm that is fitted
_MOST_EXPLAINED = 0.9
_SLOPES = 1e-3, 4
_STEPS = 30


class Scored(NamedTuple):
    """A model's `scores` in a population: their `chances` of the second class, and `weights`."""

    scores: np.ndarray
    chances: np.ndarray
    weights: np.ndarray

    def mean(self, values: np.ndarray) -> float:
        return float(np.average(values, weights=self.weights))


def people_in_cells(cells: OutcomeCells, counts: Measured, totals: Measured) -> np.ndarray:
    """Estimate the people in each cell from their noisy `counts`, and the two classes' `totals`.

    The estimate is positive, and smooth as far as the noise leaves room.
    """
    axis, everyone = cells.axis, max(totals.figures.sum(), 1)

    def expected(logs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        people = everyone * np.exp(logs)
        if not isinstance(axis, TimeAxis):
            return people / len(cells), np.diff(logs, 3) / _BEND
        rates = logs[1:].reshape(2, -1)
        events, censored = -np.expm1(-np.exp(rates) * np.diff(axis.edges) / axis.horizon)
        roughness = np.diff(rates) / [[_EVENT_STEP], [_CENSORING_STEP]]
        return people[0] * _chances_of_cells(events, censored), roughness.ravel()

    def misfits(logs: np.ndarray) -> np.ndarray:
        people, roughness = expected(logs)
        of_counts = (people - counts.figures) / np.sqrt(counts.variances)
        of_totals = (people @ cells.shares - totals.figures) / np.sqrt(totals.variances)
        return np.r_[of_counts, of_totals, roughness, logs / _FURTHEST]

    found = least_squares(misfits, np.zeros(len(cells)), bounds=(-_FURTHEST, _FURTHEST))
    return expected(found.x)[0] + 1e-9


def kaplan_meier(axis: Axis, people: np.ndarray, group: str) -> SurvivalCurve:
    """Give the curve at the axis's cuts, from the `people` in each cell."""
    events, _, reached = _life_table(people)
    return SurvivalCurve(
        group=group,
        times=axis.column.grid,
        survival=np.cumprod(np.r_[1, 1 - events]).tolist(),
        at_risk=reached.round().astype(int).tolist(),
    )


def with_link(model: Ensemble, cells: OutcomeCells, people: np.ndarray, scored: Scored) -> Ensemble:
    """Link a two-class model to the outcome whose cells hold `people`.

    The link keeps the outcome's distribution, and how closely the score goes with the second class.
    """
    centre = scored.mean(scored.scores)
    scored = scored._replace(scores=scored.scores - centre)
    if isinstance(cells.axis, TimeAxis):
        slope, baseline = _proportional_hazards(cells, people, scored)
        model = recalibrated(model, Recalibration(np.array([0, -slope * centre]), slope))
        return replace(model, link=ProportionalHazards(baseline))
    middles = cells.axis.middles
    (variance, with_share), _ = np.cov(middles, cells.shares[:, 1], aweights=people, ddof=0)
    # The score goes with the share only through the value, of which the share keeps a part.
    deviation = np.sqrt(scored.mean(scored.scores**2)) + 1e-9
    trend = scored.mean(scored.scores * scored.chances)
    correlation = trend / deviation * np.sqrt(variance) / (with_share + 1e-300)
    correlation = np.clip(correlation, 0, np.sqrt(_MOST_EXPLAINED))
    slope = correlation * np.sqrt(variance) / deviation
    intercept = np.average(middles, weights=people) - slope * centre
    spread = np.sqrt(variance * (1 - correlation**2))
    return replace(model, link=NormalErrors(float(intercept), float(slope), float(spread)))


def _proportional_hazards(
    cells: OutcomeCells, people: np.ndarray, scored: Scored
) -> tuple[float, np.ndarray]:
    """Find the log hazard ratio of a unit of score, and the baseline, that suit the chances."""
    scores = scored.scores
    events, censored, _ = _life_table(people)
    wanted = -np.log1p(-events).cumsum()

    def fit(slope: float) -> tuple[np.ndarray, np.ndarray]:
        ratios, baseline, weights = np.exp(slope * scores)[:, None], wanted, scored.weights
        for _ in range(_STEPS):
            surviving = np.average(np.exp(-ratios * baseline), axis=0, weights=weights)
            baseline = np.maximum.accumulate(baseline * wanted / -np.log(surviving.clip(1e-300)))
            own = -np.expm1(-ratios * np.diff(baseline, prepend=0))
            shares = _chances_of_cells(own, censored) @ cells.shares + 1e-12
            weights = scored.weights / shares.sum(axis=1)  # the soon censored counted for less
        return baseline, shares[:, 1] / shares.sum(axis=1)

    def excess(slope: float) -> float:
        return scored.mean(scores * (fit(slope)[1] - scored.chances))

    least, most = _SLOPES
    slope = least if excess(least) >= 0 else most
    if excess(least) < 0 < excess(most):
        slope = brentq(excess, least, most, xtol=1e-3)
    return slope, fit(slope)[0]


def _chances_of_cells(events: np.ndarray, censored: np.ndarray) -> np.ndarray:
    """Give each cell's chance, from each range's chance of censoring and then of the event."""
    through = np.cumprod((1 - censored) * (1 - events), axis=-1)
    reached = np.concatenate([np.ones_like(through[..., :1]), through[..., :-1]], axis=-1)
    parts = reached * (1 - censored) * events, through[..., -1:], reached * censored
    return np.concatenate(parts, axis=-1)


def _life_table(people: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give each range's chance of the event and of censoring, and who reaches each cut."""
    events, later, censored = np.split(people, [len(people) // 2, len(people) // 2 + 1])
    reached = np.r_[events + censored, later][::-1].cumsum()[::-1]
    return events / (events + reached[1:]), censored / reached[:-1], reached
