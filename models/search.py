"""Choosing β, the views, and each view's base learner and settings."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from inpp.models.ensemble import Setting, sharpen
from inpp.models.learners.base import Learner, Trial
from inpp.models.validation import Truth, Validation
from inpp.models.views import View, distinct

_SHARPNESS = (0.5, 1.0, 2.0, 4.0)
_MOST_VIEWS = 4
_LEAST_GAIN = 0.002


@dataclass(frozen=True, eq=False)
class Candidate:
    """A view with a learner's best setting for it, and its out-of-fold probabilities."""

    view: View
    learner: str
    setting: Setting
    probabilities: np.ndarray
    loss: float
    sharpness: float

    @classmethod
    def of(cls, learner: str, trial: Trial, truth: Truth) -> "Candidate":
        """Calibrated first, or a timid setting that is usually right would lose to a bold one."""
        view, setting, raw = trial
        loss, sharpness = min((truth.loss(sharpen(raw, power)), power) for power in _SHARPNESS)
        return cls(view, learner, setting, sharpen(raw, sharpness), loss, sharpness)


def screen(
    learner: Learner, validation: Validation, views: Sequence[View], settings: Sequence[Setting]
) -> list[Candidate]:
    """Try every setting on each distinct view once, and keep each view's best."""
    best: dict[object, Candidate] = {}

    def standing(candidate: Candidate) -> float:
        return candidate.loss * (1 + learner.handicap(candidate.setting))

    for trial in learner.screen(validation, distinct(views), settings):
        new = Candidate.of(learner.name, trial, validation.truth)
        if (old := best.get(new.view.identity)) is None or standing(new) < standing(old):
            best[new.view.identity] = new
    return list(best.values())


def choose(
    candidates: Sequence[Candidate], menus: Iterable[Sequence[View]], truth: Truth
) -> list[Candidate]:
    """The best team that any one menu offers. A menu lists the views at one value of β."""
    teams = []
    for menu in menus:
        offered = [
            replace(candidate, view=view)
            for view in distinct(menu)
            for candidate in candidates
            if candidate.view.identity == view.identity
        ]
        teams.append(_select_forward(offered, truth))
    return min(teams, key=lambda team: _team_loss(team, truth))


def _select_forward(offered: list[Candidate], truth: Truth) -> list[Candidate]:
    """Start from the best view, and add whichever most improves the average, while one does."""
    team = [min(offered, key=lambda candidate: candidate.loss)]
    while len(team) < min(len(offered), _MOST_VIEWS):
        larger = [[*team, candidate] for candidate in offered if candidate not in team]
        best = min(larger, key=lambda option: _team_loss(option, truth))
        if _team_loss(best, truth) >= (1 - _LEAST_GAIN) * _team_loss(team, truth):
            break
        team = best
    return team


def _team_loss(team: Sequence[Candidate], truth: Truth) -> float:
    return truth.loss(np.mean([candidate.probabilities for candidate in team], axis=0))
