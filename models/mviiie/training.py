"""Mv-IIIE from end to end: search, selection, fusion, the final fit, and fine-tuning."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from inpp.models.bundle.card import FitReport, ViewReport
from inpp.models.ensemble import Ensemble, Member, Setting, fuse
from inpp.models.examples import Examples
from inpp.models.learners import LEARNERS, Context, Learner
from inpp.models.mviiie.fusion import fit_fusion, plain_average
from inpp.models.mviiie.oversampling import synthetic_rows
from inpp.models.mviiie.reporting import report_fit, size_curve
from inpp.models.mviiie.search import Candidate, choose, screen
from inpp.models.mviiie.validation import Validation, cross_validation, given_validation
from inpp.models.progress import Progress
from inpp.models.views import View, distinct


@dataclass(frozen=True)
class Plan:
    """`menus` lists the views on offer at each β. `fixed` overrides entries of every setting."""

    learners: Sequence[str]
    menus: Sequence[Sequence[View]]
    search: str
    measured: bool
    oversample: bool = False
    fixed: Setting = field(default_factory=dict)


class Trainer:
    def __init__(self, plan: Plan, context: Context, progress: Progress | None = None) -> None:
        self._plan = plan
        self._context = context
        self._progress = progress or (lambda stage, share: None)

    def fit(
        self, examples: Examples, held_out: Examples | None = None
    ) -> tuple[Ensemble, FitReport]:
        validation = self._validation(examples, held_out)
        if not validation.folds:
            return self._fit_unvalidated(examples)
        views = [view for menu in self._plan.menus for view in menu]
        tried: list[Candidate] = []
        for name, span in zip(
            self._plan.learners, _spans(0, 0.55, self._plan.learners), strict=True
        ):
            learner = self._learner(name, "choosing views and settings", *span)
            tried += screen(learner, validation, views, self._settings(learner, examples))
        team = choose(tried, self._plan.menus, validation.truth, hedge=validation.is_small)

        rows, members = self._with_synthetic_rows(examples), []
        names = list(dict.fromkeys(candidate.learner for candidate in team))
        team.sort(key=lambda candidate: names.index(candidate.learner))
        for name, span in zip(names, _spans(0.55, 1, names), strict=True):
            choices = [(c.view, c.setting) for c in team if c.learner == name]
            members += self._learner(name, "training", *span).fit(rows, choices)
        return self._fuse(examples, members, validation, tried, team)

    def fine_tune(self, model: Ensemble, examples: Examples) -> tuple[Ensemble, FitReport]:
        """Keep the views and settings. The fusion is fitted anew, out of fold on the new rows."""
        rows, members = self._with_synthetic_rows(examples), []
        names = list(dict.fromkeys(member.predictor.kind for member in model.members))
        for name, span in zip(names, _spans(0, 0.75, names), strict=True):
            starts = [member for member in model.members if member.predictor.kind == name]
            members += self._learner(name, "fine-tuning", *span).fine_tune(rows, starts)

        validation = self._validation(examples, None)
        if not validation.folds:
            return self._average(examples, members)
        team: list[Candidate] = []
        for member, span in zip(members, _spans(0.75, 1, members), strict=True):
            learner = self._learner(member.predictor.kind, "validating", *span)
            team += screen(learner, validation, [member.view], [member.setting])
        return self._fuse(examples, members, validation, team, team)

    def _fit_unvalidated(self, examples: Examples) -> tuple[Ensemble, FitReport]:
        """With no row to spare, average the defaults at the middle β."""
        learner = self._learner(self._plan.learners[0], "training", 0, 1)
        setting = self._settings(learner, examples)[0]
        views = distinct(self._plan.menus[len(self._plan.menus) // 2])
        return self._average(examples, learner.fit(examples, [(view, setting) for view in views]))

    def _average(self, examples: Examples, members: list[Member]) -> tuple[Ensemble, FitReport]:
        fusion = plain_average(len(members), examples.classes)
        views = tuple(
            ViewReport(
                name=member.view.name,
                beta=member.view.beta,
                learner=member.predictor.kind,
                setting=member.setting,
                accuracy=None,
                chosen=True,
            )
            for member in members
        )
        report = FitReport(
            device=self._device(members), views=views, curves=(*self._context.curves,)
        )
        return Ensemble(examples.space, members, fusion, self._plan.measured), report

    def _fuse(
        self,
        examples: Examples,
        members: list[Member],
        validation: Validation,
        tried: list[Candidate],
        team: list[Candidate],
    ) -> tuple[Ensemble, FitReport]:
        members = [replace(m, sharpness=c.sharpness) for m, c in zip(members, team, strict=True)]
        probabilities = [candidate.probabilities for candidate in team]
        fusion = fit_fusion(probabilities, validation.truth)
        curves = self._context.curves or [
            size_curve(
                LEARNERS[team[0].learner](self._context), validation, team[0], self._context.rng
            )
        ]
        fused = fuse(probabilities, fusion)
        report = report_fit(self._device(members), curves, tried, team, fused, validation.truth)
        return Ensemble(examples.space, members, fusion, self._plan.measured), report

    def _validation(self, examples: Examples, held_out: Examples | None) -> Validation:
        rng = self._context.rng
        if held_out is None:
            draw = not self._plan.measured and examples.has_width
            validation = cross_validation(examples, rng, draw=draw)
        else:
            validation = given_validation(examples, held_out)
        if self._plan.oversample:
            return validation.rebalanced(lambda rows: synthetic_rows(rows, rng))
        return validation

    def _with_synthetic_rows(self, examples: Examples) -> Examples:
        if not self._plan.oversample:
            return examples
        return Examples.concatenate([examples, synthetic_rows(examples, self._context.rng)])

    def _settings(self, learner: Learner, examples: Examples) -> list[Setting]:
        settings: list[Setting] = []
        for usual in learner.settings(self._plan.search, examples.records):
            setting = {key: self._plan.fixed.get(key, value) for key, value in usual.items()}
            if setting not in settings:
                settings.append(setting)
        return settings

    def _learner(self, name: str, stage: str, start: float, end: float) -> Learner:
        def progress(share: float) -> None:
            self._progress(stage, start + share * (end - start))

        progress(0)
        return LEARNERS[name](replace(self._context, progress=progress))

    def _device(self, members: list[Member]) -> str:
        """Only networks use a GPU."""
        has_network = any(member.predictor.kind == "network" for member in members)
        return self._context.device.type if has_network else "cpu"


def _spans(start: float, end: float, parts: Sequence[object]) -> list[tuple[float, float]]:
    return list(pairwise(np.linspace(start, end, len(parts) + 1).tolist()))
