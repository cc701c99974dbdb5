"""Fitting a module to label sets, with honest probabilities and the figures for its card."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import nn

from inpp.models.bundle.card import FitReport, ViewReport
from inpp.models.mcul.fitter import Fitter, SettingTrial
from inpp.models.mcul.options import FitOptions
from inpp.models.mcul.problem import LearningProblem
from inpp.models.progress import Progress

_WIDEST_INTERVAL = 0.196  # a standard error of 0.05; a vaguer accuracy is not worth reporting


class Fitted(NamedTuple):
    """A trained module, with a factor for its logits and one for each class's probability."""

    module: nn.Module
    inverse_temperature: float
    factors: np.ndarray
    report: FitReport


def fit_module(
    fresh: nn.Module,
    problem: LearningProblem,
    options: FitOptions,
    rng: np.random.Generator,
    progress: Progress,
    view: str,
    start: nn.Module | None = None,
) -> Fitted:
    """Choose a setting by training copies of `fresh`, and finish the best one, or else `start`.

    Sets do not say which rows to weigh up, so classes are balanced by dividing out their shares.
    """
    fitter, share = Fitter(problem, rng, progress), 0.8 if start is None else 0.5
    trials = fitter.search(fresh, options.settings(problem), share)
    chosen, evidence = trials[0], problem.evidence
    fitter.finish(chosen, share, start)
    factors = np.ones(evidence.classes)
    if options.balance_classes:
        factors /= evidence.classes * evidence.class_shares()
    inverse_temperature = chosen.score.inverse_temperature if chosen.score else 1.0
    report = _report(trials, view, problem.inputs.device)
    return Fitted(chosen.module, inverse_temperature, factors, report)


def _report(trials: Sequence[SettingTrial], view: str, device: torch.device) -> FitReport:
    """Describe the trials, of which the first was chosen."""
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
