"""What follows training: honest probabilities, and the figures for the model card."""

from collections.abc import Sequence

import numpy as np
import torch

from inpp.models.bundle.card import FitReport, ViewReport
from inpp.models.mcul.fitting import Trial
from inpp.models.mcul.plan import Plan
from inpp.models.mcul.task import Task

_WIDEST_INTERVAL = 0.196  # a standard error of 0.05; a vaguer accuracy is not worth reporting


def calibration(trial: Trial, task: Task, plan: Plan) -> tuple[float, np.ndarray]:
    """A factor for the logits, and one for each class's probability.

    Sets do not say which rows to weigh up, so classes are balanced by dividing out their shares.
    """
    classes = task.evidence.classes
    shares = task.evidence.class_shares() if plan.balance_classes else np.ones(classes) / classes
    return (trial.verdict.sharpness if trial.verdict else 1.0), 1 / (classes * shares)


def report_of(trials: Sequence[Trial], view: str, device: torch.device) -> FitReport:
    """The first trial is the chosen one."""
    views = tuple(
        ViewReport(
            name=view,
            beta=None,
            learner="network",
            setting=trial.setting | {"steps": trial.steps or trial.setting["steps"]},
            accuracy=_accuracy(trial),
            chosen=trial is trials[0],
        )
        for trial in trials
    )
    return FitReport(
        device=device.type, views=views, curves=(*trials[0].curves,), accuracy=views[0].accuracy
    )


def _accuracy(trial: Trial) -> float | None:
    estimate = trial.verdict and trial.verdict.accuracy
    if not estimate or estimate.high - estimate.low > _WIDEST_INTERVAL:
        return None
    return min(max(estimate.value, 0.0), 1.0)
