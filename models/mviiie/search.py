"""Choosing β, the views, and each view's base learner and settings."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from inpp.models.ensemble import Setting, fuse, temper
from inpp.models.learners.base import Learner, Screened
from inpp.models.mviiie.mixture import Mixture
from inpp.models.mviiie.validation import Truth, Validation
from inpp.models.views import View, distinct

_INVERSE_TEMPERATURES = (0.5, 1.0, 2.0, 4.0)
_MOST_VIEWS = 4
_LEAST_GAIN = 0.002
_LEAST_WEIGHT = 0.15  # of the heaviest member's
# How far a probe's log loss may be behind the best one's, and behind a network's.
_BEHIND, _BEHIND_NETWORK = 1.15, 1.05
_CLOSE = 1.15  # a Brier score within this factor of the best may be behind only by chance


@dataclass(frozen=True, eq=False)
class Candidate:
    """A view with a learner's best setting for it, and its out-of-fold probabilities.

    `rivals` are the same view and learner under the next best settings.
    """

    view: View
    learner: str
    setting: Setting
    probabilities: np.ndarray
    loss: float
    inverse_temperature: float
    brier: float
    accuracy: float
    rivals: tuple["Candidate", ...] = ()

    @classmethod
    def of(cls, learner: str, screened: Screened, truth: Truth) -> "Candidate":
        """Calibrated first, or a timid setting that is usually right would lose to a bold one."""
        view, setting, raw = screened
        if truth.by_log_loss:
            mixture = Mixture.fit([raw], truth)
            shares = temper(raw, inverse_temperature := float(mixture.inverse_temperature[0]))
            loss = truth.loss(fuse([shares], mixture.fusion))
        else:
            loss, inverse_temperature = min(
                (truth.loss(temper(raw, power)), power) for power in _INVERSE_TEMPERATURES
            )
            shares = temper(raw, inverse_temperature)
        figures = truth.brier(shares), truth.accuracy(shares)
        return cls(view, learner, setting, shares, loss, inverse_temperature, *figures)


def screen(
    learner: Learner, validation: Validation, views: Sequence[View], settings: Sequence[Setting]
) -> list[Candidate]:
    """Try every setting on each distinct view once, and keep each view's best."""
    screened = learner.screen(validation, distinct(views), settings)
    return keep_best(learner, screened, validation.truth)


def keep_best(learner: Learner, screened: Iterable[Screened], truth: Truth) -> list[Candidate]:
    """Each view's best setting, with its rivals."""

    def standing(candidate: Candidate) -> float:
        return candidate.loss * (1 + learner.handicap(candidate.setting))

    kept: dict[object, list[Candidate]] = {}
    for each in screened:
        new = Candidate.of(learner.name, each, truth)
        known = [*kept.get(new.view.identity, ()), new]
        known.remove(best := min(known, key=standing))
        kept[new.view.identity] = [best, *_by_brier(known)[: _MOST_VIEWS - 1]]
    return [replace(best, rivals=tuple(rivals)) for best, *rivals in kept.values()]


def choose(
    candidates: Sequence[Candidate],
    menus: Sequence[Sequence[View]],
    truth: Truth,
    *,
    hedge: bool = False,
) -> list[Candidate]:
    """The best team that any one menu offers. A menu lists the views at one value of β.

    On few rows the winner is largely luck, and an average of the front runners does better. So
    `hedge` fills the team's free places with them, whatever their β and setting.
    """
    teams = [_select_forward(_offered(candidates, menu), truth) for menu in menus]
    team = min(teams, key=lambda team: _team_loss(team, truth))
    if not hedge:
        return team
    offered = _offered(candidates, [view for menu in menus for view in menu])
    field = _by_brier(replace(c, view=best.view) for best in offered for c in (best, *best.rivals))
    taken = [(c.view.identity, c.learner, c.setting) for c in team]
    close = [
        c
        for c in field
        if c.brier <= _CLOSE * field[0].brier
        and (c.view.identity, c.learner, c.setting) not in taken
    ]
    return [*team, *close][:_MOST_VIEWS]


def choose_by_learner(
    candidates: Sequence[Candidate], menus: Sequence[Sequence[View]], truth: Truth
) -> list[Candidate]:
    """Each learner's best team, less the members that would hardly weigh in their mixture."""
    team = []
    for learner in dict.fromkeys(candidate.learner for candidate in candidates):
        team += choose([c for c in candidates if c.learner == learner], menus, truth)
    weights = Mixture.fit([candidate.probabilities for candidate in team], truth).weights
    least = _LEAST_WEIGHT * weights.max()
    return [candidate for candidate, weight in zip(team, weights, strict=True) if weight >= least]


def contenders(probes: Sequence[Candidate]) -> list[str]:
    """The learners that are worth a search, going by one cheap fit of each.

    A network costs many times what the others do, so it has to be ahead of them.
    """
    best = min(probes, key=lambda probe: probe.loss)
    if best.learner == "network":
        return [probe.learner for probe in probes if probe.loss <= _BEHIND_NETWORK * best.loss]
    close = [probe.learner for probe in probes if probe.loss <= _BEHIND * best.loss]
    return [name for name in close if name != "network"]


def _offered(candidates: Sequence[Candidate], menu: Sequence[View]) -> list[Candidate]:
    """The candidates for a menu's views, under the names that the menu gives them."""
    return [
        replace(candidate, view=view)
        for view in distinct(menu)
        for candidate in candidates
        if candidate.view.identity == view.identity
    ]


def _by_brier(candidates: Iterable[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=lambda candidate: candidate.brier)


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
