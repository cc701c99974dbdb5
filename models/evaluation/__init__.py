"""Figures of merit. Every score that inpp shows or chooses by is computed here."""

from inpp.models.evaluation.calibration import calibration_slope
from inpp.models.evaluation.metrics import (
    Undefined,
    accuracy,
    balanced_accuracy,
    brier,
    is_right,
    log_loss,
    log_losses,
    recalls,
    squared_errors,
)
from inpp.models.evaluation.ranking import auroc

__all__ = [
    "Undefined",
    "accuracy",
    "auroc",
    "balanced_accuracy",
    "brier",
    "calibration_slope",
    "is_right",
    "log_loss",
    "log_losses",
    "recalls",
    "squared_errors",
]
