"""Figures of risks by a horizon, where some people were censored before it.

`times` (n,) run to the event where `events` (n,) is true, and else to the end of follow-up. Someone
who is censored at a time has outlived the events at that time.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from inpp.models.cox import fit_cox
from inpp.models.evaluation.figures import (
    Measure,
    NoEstimate,
    area,
    attempt,
    mean_loss,
    on_log_scale,
)
from inpp.models.evaluation.metrics import LEAST_PROBABILITY, Undefined
from inpp.tables.estimates import wald


@dataclass(frozen=True, eq=False)
class KaplanMeier:
    """The people `at_risk` and their `events` at each distinct time, and each row's place."""

    times: np.ndarray
    at_risk: np.ndarray
    events: np.ndarray
    places: np.ndarray
    has_event: np.ndarray

    @classmethod
    def of(cls, times: np.ndarray, events: np.ndarray) -> Self:
        distinct, places, rows = np.unique(times, return_inverse=True, return_counts=True)
        counts = np.bincount(places[events], minlength=len(rows))
        return cls(distinct, rows[::-1].cumsum()[::-1], counts, places, events)

    @property
    def survival(self) -> np.ndarray:
        """The share without the event, just after each of the `times`."""
        return np.cumprod(1 - self.events / self.at_risk)

    def risk_by(self, horizon: float) -> Measure:
        """Measure the chance of the event by then, with Greenwood's variance."""
        if self.times[-1] < horizon and self.survival[-1] > 0:
            raise Undefined("nobody was followed up to the horizon")
        is_before = self.times <= horizon
        spared = float(np.append(1, self.survival[is_before])[-1])
        jumps = is_before / np.maximum(self.at_risk - self.events, 1)
        expected = np.cumsum(jumps * self.events / self.at_risk)
        influence = spared * (self.has_event * jumps[self.places] - expected[self.places])
        return area(1 - spared, influence, len(self.places))

    def followed_until(self, times: np.ndarray) -> np.ndarray:
        """Give the chance of not being censored before each of some times."""
        spared = self.at_risk - self.events
        stays = np.append(self.at_risk[1:], 0) / np.maximum(spared, 1)
        return np.append(1, stays.cumprod())[np.searchsorted(self.times, times)]


def concordance(times: np.ndarray, events: np.ndarray, risks: np.ndarray) -> Measure:
    """Measure Harrell's C: how often, of two people, the one whose event came first is riskier.

    A tie in risk counts as half. Two events at one time are no pair.
    """
    order = 2 * np.unique(times, return_inverse=True)[1] + ~events
    ranks = np.unique(risks, return_inverse=True)[1]
    pairs, wins = np.zeros((2, len(times)))
    pairs[events], wins[events] = _later(order[events], ranks[events], order, ranks)
    if not (total := pairs.sum()):
        raise Undefined("nobody was seen to outlive an event")
    value = float(wins.sum() / total)
    # Turned round, the same count gives the events that each row outlived.
    order, ranks = order.max() - order, ranks.max() - ranks
    outlived, lost = _later(order, ranks, order[events], ranks[events])
    influence = (wins + lost - value * (pairs + outlived)) / total
    return area(value, influence, int(events.sum()))


def _later(
    order: np.ndarray, ranks: np.ndarray, rivals_order: np.ndarray, rivals_ranks: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Count for each row the rivals that come later, and those of them that it outranks.

    The ranks below r are one block of 2ᵇ for each bit b of r. So it sorts once for each bit, and
    never forms the table of all pairs.
    """
    span = max(order.max(initial=0), rivals_order.max(initial=0)) + 1

    def in_block(blocks: np.ndarray | int, keys: np.ndarray) -> np.ndarray:
        after = np.searchsorted(keys, blocks * span + order, "right")
        return np.asarray(np.searchsorted(keys, (blocks + 1) * span) - after)

    wins = in_block(ranks, np.sort(rivals_ranks * span + rivals_order)) / 2
    for bit in range(int(ranks.max(initial=0)).bit_length()):
        keys = np.sort((rivals_ranks >> bit) * span + rivals_order)
        wins += (ranks >> bit & 1) * in_block((ranks >> bit) - 1, keys)
    return in_block(0, np.sort(rivals_order)), wins


@dataclass(frozen=True, eq=False)
class Risks:
    """Each row's `predicted` chance of the event by the `horizon`, beside what happened."""

    times: np.ndarray
    events: np.ndarray
    predicted: np.ndarray
    horizon: float

    def __getitem__(self, rows: np.ndarray) -> "Risks":
        return Risks(self.times[rows], self.events[rows], self.predicted[rows], self.horizon)

    @cached_property
    def curve(self) -> KaplanMeier:
        return KaplanMeier.of(self.times, self.events)

    @property
    def is_case(self) -> np.ndarray:
        """Which rows had the event by the horizon."""
        return self.events & (self.times <= self.horizon)

    def predicting(self, others: np.ndarray) -> "Risks":
        return Risks(self.times, self.events, others, self.horizon)

    def until_horizon(self) -> "Risks":
        """End everyone's follow-up at the horizon."""
        times = np.minimum(self.times, self.horizon)
        return Risks(times, self.is_case, self.predicted, self.horizon)

    def measures(self) -> dict[str, Measure | NoEstimate]:
        return {
            "c_index": attempt(self.merit),
            "brier": attempt(self._brier),
            "observed_expected": attempt(self._observed_expected),
            "calibration_slope": attempt(self._slope),
        }

    def merit(self) -> Measure:
        return concordance(self.times, self.events, self.predicted)

    def observed(self) -> Measure:
        return self.curve.risk_by(self.horizon)

    def _weights(self) -> np.ndarray:
        """Weigh the rows whose state at the horizon is known, to stand for the censored too."""
        self.observed()  # raises where nobody could
        is_known = self.is_case | (self.times >= self.horizon)
        return is_known / self.curve.followed_until(np.minimum(self.times, self.horizon))

    def _brier(self) -> Measure:
        return mean_loss(self._weights() * (self.is_case - self.predicted) ** 2)

    def _observed_expected(self) -> Measure:
        observed, expected = self.observed(), max(self.predicted.mean(), 1e-9)
        if not observed.estimate.value:
            raise Undefined("no row had the event by the horizon")
        ratio = observed.estimate.value / expected
        of_expected = (self.predicted - expected) / len(self.predicted)
        return on_log_scale(ratio, (observed.influence - ratio * of_expected) / expected)

    def _slope(self) -> Measure:
        """Fit Cox's regression on the log cumulative hazard, over follow-up to the horizon."""
        risks = self.predicted.clip(LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
        x, rows = np.log(-np.log1p(-risks))[:, None], self.until_horizon()
        if not rows.events.any() or np.ptp(x) < 1e-6:
            raise Undefined("it needs an event by the horizon, and risks that differ")
        fit = fit_cox(x, rows.times, rows.events)
        if fit is None:
            raise Undefined("the risks order the events perfectly")
        (slope,), found = fit
        variance = 1 / found.information.item()
        influence = variance * found.gradients[:, 0]
        estimate = wald(float(slope), max(variance, influence @ influence))
        return Measure(estimate, influence, (-np.inf, np.inf))
