"""Figures of predicted measurements."""

from dataclasses import dataclass

import numpy as np

from inpp.models.evaluation.figures import (
    Measure,
    NoEstimate,
    attempt,
    mean_loss,
    on_log_scale,
    share_right,
)
from inpp.models.evaluation.metrics import Undefined
from inpp.tables.estimates import Estimate, wald

_UNBOUNDED = -np.inf, np.inf


@dataclass(frozen=True, eq=False)
class Values:
    """Each row's `predicted` value, beside the `measured` one. `ranges` (n, 2) should hold 90%."""

    measured: np.ndarray
    predicted: np.ndarray
    ranges: np.ndarray | None = None

    def __getitem__(self, rows: np.ndarray) -> "Values":
        ranges = None if self.ranges is None else self.ranges[rows]
        return Values(self.measured[rows], self.predicted[rows], ranges)

    def predicting(self, others: np.ndarray) -> "Values":
        return Values(self.measured, others)

    def measures(self) -> dict[str, Measure | NoEstimate]:
        return {
            "r2": attempt(self.merit),
            "rmse": attempt(self._rmse),
            "calibration_slope": attempt(self._slope),
            "mean_error": attempt(self._mean_error),
            "coverage": attempt(self._coverage),
        }

    def merit(self) -> Measure:
        """Measure R²: 1 − Σ (measured − predicted)² / Σ (measured − their mean)²."""
        if len(self.measured) < 3 or not np.ptp(self.measured):
            raise Undefined("it needs three rows, whose measurements differ")
        errors, spreads = self._errors**2, (self.measured - self.measured.mean()) ** 2
        share = float(errors.sum() / spreads.sum())
        left = on_log_scale(share, (errors - share * spreads) / spreads.sum())
        ends = left.estimate
        estimate = Estimate(value=1 - ends.value, low=1 - ends.high, high=1 - ends.low)
        return Measure(estimate, -left.influence, (-np.inf, 1))

    def observed(self) -> Measure:
        return _mean(self.measured)

    @property
    def _errors(self) -> np.ndarray:
        return np.asarray(self.measured - self.predicted)

    def _rmse(self) -> Measure:
        squared = mean_loss(self._errors**2)
        root = squared.estimate.value**0.5
        return on_log_scale(root, squared.influence / (2 * root or 1))

    def _slope(self) -> Measure:
        """Regress the measured on the predicted, with the sandwich's variance (HC1)."""
        if (rows := len(self.measured)) < 3 or not np.ptp(self.predicted):
            raise Undefined("it needs three rows, whose predictions differ")
        x, y = self.predicted - self.predicted.mean(), self.measured - self.measured.mean()
        slope = float(x @ y / (x @ x))
        influence = x * (y - slope * x) / (x @ x) * np.sqrt(rows / (rows - 2))
        return Measure(wald(slope, influence @ influence), influence, _UNBOUNDED)

    def _mean_error(self) -> Measure:
        return _mean(self._errors)

    def _coverage(self) -> Measure:
        if self.ranges is None:
            raise Undefined("the model gives no range")
        low, high = self.ranges.T
        return share_right((low <= self.measured) & (self.measured <= high))


def _mean(values: np.ndarray) -> Measure:
    if (rows := len(values)) < 2:
        raise Undefined("one row gives no interval")
    influence = (values - values.mean()) / np.sqrt(rows * (rows - 1))
    return Measure(wald(float(values.mean()), influence @ influence), influence, _UNBOUNDED)
