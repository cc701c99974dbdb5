"""Mv-IIIE from end to end: search, selection, fusion, the final fit, and fine-tuning."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from inpp.models.bundle.card import FitReport, ViewReport
from inpp.models.ensemble import Ensemble, Member, Setting, fuse, temper
from inpp.models.examples import Examples
from inpp.models.learners import LEARNERS, Context, Learner, by_log_loss
from inpp.models.mviiie.fusion import fit_fusion, plain_average
from inpp.models.mviiie.mixture import Mixture
from inpp.models.mviiie.oversampling import synthetic_rows
from inpp.models.mviiie.reporting import report_fit, size_curve
from inpp.models.mviiie.search import Candidate, choose, choose_by_learner, contenders, screen
from inpp.models.mviiie.validation import Validation, cross_validation, given_validation
from inpp.models.progress import Progress
from inpp.models.views import View, distinct


@dataclass(frozen=True)
class SearchSpace:
    """`menus` lists the views on offer at each β. `fixed` overrides entries of every setting.

    Unless it `validates`, nothing is searched: the first learner is fitted with its first setting.
    """

    learners: Sequence[str]
    menus: Sequence[Sequence[View]]
    search: str
    measured: bool
    oversample: bool = False
    fixed: Setting = field(default_factory=dict)
    validates: bool = True

    @property
    def by_log_loss(self) -> bool:
        return by_log_loss(self.learners)


class EnsembleTrainer:
    def __init__(
        self, space: SearchSpace, context: Context, progress: Progress | None = None
    ) -> None:
        self._space = space
        self._context = context
        self._progress = progress or (lambda stage, share: None)

    def fit(
        self, examples: Examples, held_out: Examples | None = None
    ) -> tuple[Ensemble, FitReport]:
        validation = self._validation(examples, held_out)
        if not validation.folds:
            return self._fit_unvalidated(examples)
        judge, learners, menus = validation.shortened(), self._space.learners, self._space.menus
        probes = self._probe(judge) if self._space.by_log_loss and len(learners) > 1 else []
        learners = contenders(probes) if probes else learners
        if "network" in learners:
            validation = judge
            judge = judge.near_neighbours(self._context.rng)

        views = [view for menu in menus for view in menu]
        tried: list[Candidate] = []
        for name, span in zip(learners, _spans(0.1, 0.55, learners), strict=True):
            learner = self._learner(name, "choosing views and settings", *span)
            tried += screen(learner, judge, views, self._settings(learner, examples))
        if self._space.by_log_loss:
            team = choose_by_learner(tried, menus, judge.truth)
        else:
            team = choose(tried, menus, judge.truth, hedge=judge.is_small)

        rows, members = self._with_synthetic_rows(examples), []
        names = list(dict.fromkeys(candidate.learner for candidate in team))
        team.sort(key=lambda candidate: names.index(candidate.learner))
        for name, span in zip(names, _spans(0.55, 0.9, names), strict=True):
            choices = [(c.view, c.setting) for c in team if c.learner == name]
            members += self._learner(name, "training", *span).fit(rows, choices)
        if judge is not validation:  # good enough to choose by, but not to calibrate on
            judge, team = validation, self._validate(members, validation, 0.9)
        tried += [probe for probe in probes if probe.learner not in learners]
        return self._fuse(examples, members, judge, tried, team)

    def refit(self, like: Ensemble, examples: Examples) -> tuple[Ensemble, FitReport]:
        """Without a search: the views and settings are `like`'s, and all else is fitted anew."""
        rows, members = self._with_synthetic_rows(examples), []
        names = list(dict.fromkeys(member.predictor.kind for member in like.members))
        for name, span in zip(names, _spans(0, 0.6, names), strict=True):
            choices = [(m.view, m.setting) for m in like.members if m.predictor.kind == name]
            members += self._learner(name, "training", *span).fit(rows, choices)
        validation = self._validation(examples, None).shortened()
        if not validation.folds:
            return self._unvalidated(examples, members)
        team = self._validate(members, validation, 0.6)
        return self._fuse(examples, members, validation, team, team, with_curve=False)

    def fine_tune(self, model: Ensemble, examples: Examples) -> tuple[Ensemble, FitReport]:
        """Keep the views and settings. The fusion is fitted anew, out of fold on the new rows.

        Linear and boosted members stay calibrated as they go on, so with them it is kept too.
        """
        rows, members = self._with_synthetic_rows(examples), []
        names = list(dict.fromkeys(member.predictor.kind for member in model.members))
        for name, span in zip(names, _spans(0, 0.75, names), strict=True):
            starts = [member for member in model.members if member.predictor.kind == name]
            members += self._learner(name, "fine-tuning", *span).fine_tune(rows, starts)

        if by_log_loss(names):
            order = np.argsort([names.index(m.predictor.kind) for m in model.members], stable=True)
            blocks = np.split(model.fusion, len(members))
            return self._unvalidated(examples, members, np.vstack([blocks[n] for n in order]))
        validation = self._validation(examples, None).shortened()
        if not validation.folds:
            return self._unvalidated(examples, members)
        team = self._validate(members, validation, 0.75)
        return self._fuse(examples, members, validation, team, team)

    def _validate(
        self, members: Sequence[Member], validation: Validation, start: float
    ) -> list[Candidate]:
        team: list[Candidate] = []
        for member, span in zip(members, _spans(start, 1, members), strict=True):
            learner = self._learner(member.predictor.kind, "validating", *span)
            team += screen(learner, validation, [member.view], [member.setting])
        return team

    def _probe(self, validation: Validation) -> list[Candidate]:
        """One cheap fit of each learner, on the view that holds the most."""
        view, probes = self._space.menus[len(self._space.menus) // 2][-1], []
        for name, span in zip(
            self._space.learners, _spans(0, 0.1, self._space.learners), strict=True
        ):
            learner = self._learner(name, "trying each learner", *span)
            setting = self._fixed(learner.probe(validation.pool.records))
            probes += screen(learner, validation, [view], [setting])
        return probes

    def _fit_unvalidated(self, examples: Examples) -> tuple[Ensemble, FitReport]:
        """With no row to spare, average the defaults at the middle β."""
        learner = self._learner(self._space.learners[0], "training", 0, 1)
        setting = self._settings(learner, examples)[0]
        views = distinct(self._space.menus[len(self._space.menus) // 2])
        return self._unvalidated(
            examples, learner.fit(examples, [(view, setting) for view in views])
        )

    def _unvalidated(
        self, examples: Examples, members: list[Member], fusion: np.ndarray | None = None
    ) -> tuple[Ensemble, FitReport]:
        fusion = plain_average(len(members), examples.classes) if fusion is None else fusion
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
        return Ensemble(examples.space, members, fusion, self._space.measured), report

    def _fuse(
        self,
        examples: Examples,
        members: list[Member],
        validation: Validation,
        tried: list[Candidate],
        team: list[Candidate],
        *,
        with_curve: bool = True,
    ) -> tuple[Ensemble, FitReport]:
        probabilities = [candidate.probabilities for candidate in team]
        inverse_temperature = np.array([candidate.inverse_temperature for candidate in team])
        if validation.by_log_loss:
            mixture = Mixture.fit(probabilities, validation.truth)
            probabilities = list(map(temper, probabilities, mixture.inverse_temperature))
            fusion, inverse_temperature = (
                mixture.fusion,
                inverse_temperature * mixture.inverse_temperature,
            )
        else:
            fusion = fit_fusion(probabilities, validation.truth)
        members = [
            replace(m, inverse_temperature=float(s))
            for m, s in zip(members, inverse_temperature, strict=True)
        ]
        curves = self._context.curves
        if with_curve and not curves:
            learner = LEARNERS[team[0].learner](self._context)
            curves = [size_curve(learner, validation, team[0], self._context.rng)]
        fused = fuse(probabilities, fusion)
        report = report_fit(self._device(members), curves, tried, team, fused, validation.truth)
        return Ensemble(examples.space, members, fusion, self._space.measured), report

    def _validation(self, examples: Examples, held_out: Examples | None) -> Validation:
        rng, by_loss = self._context.rng, self._space.by_log_loss
        if not self._space.validates:
            return Validation(examples, [])
        if held_out is None:
            private = not self._space.measured
            validation = cross_validation(examples, rng, private=private, by_log_loss=by_loss)
        else:
            validation = given_validation(examples, held_out, by_log_loss=by_loss)
        if self._space.oversample:
            return validation.rebalanced(lambda rows: synthetic_rows(rows, rng))
        return validation

    def _with_synthetic_rows(self, examples: Examples) -> Examples:
        if not self._space.oversample:
            return examples
        return Examples.concatenate([examples, synthetic_rows(examples, self._context.rng)])

    def _settings(self, learner: Learner, examples: Examples) -> list[Setting]:
        settings: list[Setting] = []
        usuals = learner.settings(self._space.search, examples.records)
        if self._space.by_log_loss and np.median(examples.sizes) > 1:
            usuals = list(map(learner.for_groups, usuals))
        for usual in usuals:
            if (setting := self._fixed(usual)) not in settings:
                settings.append(setting)
        return settings

    def _fixed(self, usual: Setting) -> Setting:
        return {key: self._space.fixed.get(key, value) for key, value in usual.items()}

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
