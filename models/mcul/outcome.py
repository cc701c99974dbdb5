"""What follows training: honest probabilities, and the figures for the model card."""

from collections.abc import Sequence

import numpy as np
import torch

from inpp.models.bundle.card import FitReport, ViewReport
from inpp.models.mcul.fitting import SettingTrial
from inpp.models.mcul.options import FitOptions
from inpp.models.mcul.problem import LearningProblem

_WIDEST_INTERVAL = 0.196  # a standard error of 0.05; a vaguer accuracy is not worth reporting


def calibration(
    trial: SettingTrial, problem: LearningProblem, options: FitOptions
) -> tuple[float, np.ndarray]:
    """A factor for the logits, and one for each class's probability.

    Sets do not say which rows to weigh up, so classes are balanced by dividing out their shares.
    """
    classes = problem.evidence.classes
    shares = (
        problem.evidence.class_shares() if options.balance_classes else np.ones(classes) / classes
    )
    return (trial.score.inverse_temperature if trial.score else 1.0), 1 / (classes * shares)


def report_of(trials: Sequence[SettingTrial], view: str, device: torch.device) -> FitReport:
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
    estimate = views[0].accuracy is not None and trials[0].score and trials[0].score.accuracy
    return FitReport(
        device=device.type,
        views=views,
        curves=(*trials[0].curves,),
        accuracy=views[0].accuracy,
        accuracy_interval=(_share(estimate.low), _share(estimate.high)) if estimate else None,
    )


def _accuracy(trial: SettingTrial) -> float | None:
    estimate = trial.score and trial.score.accuracy
    if not estimate or estimate.high - estimate.low > _WIDEST_INTERVAL:
        return None
    return _share(estimate.value)


def _share(value: float) -> float:
    return min(max(value, 0.0), 1.0)
