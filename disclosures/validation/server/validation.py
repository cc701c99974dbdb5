"""A model's figures at sites that it never saw, and all of them pooled."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np

from inpp.disclosures.validation.moments import WEIGHTS
from inpp.disclosures.validation.server import exact_figures, meta_analysis, outcome_figures
from inpp.disclosures.validation.server.comparison import Comparison
from inpp.disclosures.validation.server.curves import SiteCurves
from inpp.disclosures.validation.server.meta_analysis import (
    Pooled,
    SiteFigure,
    Source,
    with_interval,
)
from inpp.disclosures.validation.server.noisy_figures import START, NoisySites
from inpp.storage.values import Value
from inpp.tables.answers import Answer, NoisyCounts, Performance, Question
from inpp.tables.estimates import Estimate, Z, wald

SCALES = {
    "auroc": meta_analysis.LOGIT,
    "calibration_slope": meta_analysis.PLAIN,
    "observed_expected": meta_analysis.LOG,
}
FIGURES_OF = {
    "class": (*SCALES,),
    "time": ("c_index", "brier", "calibration_slope", "observed_expected"),
    "measurement": ("r2", "rmse", "calibration_slope"),
}
# Noise is even about a figure, and not about its logit or logarithm.
_NOISY_SCALES = SCALES | {"auroc": meta_analysis.SHARE, "observed_expected": meta_analysis.RATIO}

_MIRROR_SURE = 5  # standard errors
_STEEPEST = 10.0
_SEPARATED = "The model separates the classes too well for a slope to be found."
FEW = "Too few sites have enough people of the class, and theirs alone would mislead."
_DROPPED = (
    "Sites with few events declined under an earlier inpp, and the others alone would mislead. "
    "Validate again."
)
# How release 0.2 declined where a site now tells a bound.
_DECLINED_FOR_FEW = "It gives no figure: the owner has only one class"


class SiteValidation(Value):
    """One site's figures.

    `left_out` are the sites that the scored model lacked, or none if it was the model itself.

    With a `record_epsilon`, the figures are from a tally whose counts have this `noise`, and `rows`
    estimates the people. `events` are those of the class. A site with too few has no figures, and
    is still pooled. It `looks_swapped` if the model has its people the wrong way round.
    """

    name: str
    rows: int
    people: int
    events: Estimate | None = None
    left_out: tuple[str, ...]
    record_epsilon: float | None = None
    noise: float = 0
    auroc: SiteFigure | None = None
    calibration_slope: SiteFigure | None = None
    observed_expected: SiteFigure | None = None
    c_index: SiteFigure | None = None
    brier: SiteFigure | None = None
    r2: SiteFigure | None = None
    rmse: SiteFigure | None = None
    looks_swapped: bool = False


class PooledFigures(Value):
    """Those that the kind of outcome has, and that the sites' answers allow."""

    auroc: Pooled | None = None
    calibration_slope: Pooled | None = None
    observed_expected: Pooled | None = None
    c_index: Pooled | None = None
    brier: Pooled | None = None
    r2: Pooled | None = None
    rmse: Pooled | None = None


class SubgroupValidation(PooledFigures):
    """The figures of the people `where` something holds. The `absent` sites gave none for them."""

    name: str
    where: str
    sites: tuple[SiteValidation, ...]
    withheld: dict[str, str]
    absent: tuple[str, ...]


class Validation(PooledFigures):
    """The figures are of the class `positive` against the rest, or else means over the classes.

    Where the `outcome` is a time, `positive` names the event by the horizon.

    `withheld` says why a figure is not pooled, and `notes` how the models without a site were made.
    `absent` says why each other site is not in it, and `earlier` why some are in it only with an
    answer that they gave before. The sites in `waiting_for` may yet answer.
    `no_curves` says why there are no `curves`.
    """

    model: str
    asked: str
    positive: str | None
    outcome: Literal["class", "time", "measurement"] = "class"
    sites: tuple[SiteValidation, ...]
    withheld: dict[str, str]
    absent: dict[str, str]
    earlier: dict[str, str]
    waiting_for: tuple[str, ...]
    notes: tuple[str, ...]
    curves: SiteCurves | None = None
    no_curves: str = ""
    compared: Comparison | None = None
    subgroups: tuple[SubgroupValidation, ...] = ()

    @classmethod
    def of(
        cls,
        answers: Mapping[str, tuple[Question, Answer]],
        silent: Mapping[str, str],
        *,
        model: str,
        asked: str = "",
        positive: str = "",
        notes: Sequence[str] = (),
        waiting_for: Sequence[str] = (),
    ) -> Self:
        """Pool the sites' answers.

        `silent` says why some sites have not answered this time.
        """
        given = _Given(answers)
        found = given.pooled()
        absent = {name: reason for name, reason in silent.items() if name not in answers}
        has_dropped = any(reason.startswith(_DECLINED_FOR_FEW) for reason in absent.values())
        if has_dropped and "observed_expected" in found:
            found["observed_expected"] = _DROPPED
        pooled: dict[str, Any] = {n: each for n, each in found.items() if isinstance(each, Pooled)}
        return cls(
            model=model,
            asked=asked,
            positive=positive or None,
            outcome=given.outcome,
            sites=given.sites(),
            **pooled,
            withheld={name: each for name, each in found.items() if isinstance(each, str)},
            absent=absent,
            earlier={name: reason for name, reason in silent.items() if name in answers},
            waiting_for=tuple(waiting_for),
            notes=tuple(notes),
        )


def site_figures(name: str, question: Question, answer: Answer) -> SiteValidation:
    """Give what one site's answer says by itself, which takes no pooling."""
    return _Given({name: (question, answer)}).sites()[0]


class _Given:
    """The sites' answers, with noise and without, and the figures that they hold."""

    def __init__(self, answers: Mapping[str, tuple[Question, Answer]]) -> None:
        self._answers, given = answers, {name: answer for name, (_, answer) in answers.items()}
        self._exact = {name: each.performance for name, each in given.items() if each.performance}
        tallies = [each.tally for each in given.values() if each.tally]
        self._noisy = NoisySites(tallies) if tallies else None
        self.outcome = _outcome_of([*given.values()])
        self._further = []
        if self.outcome == "time":
            self._further = outcome_figures.of_times(given, self._noisy)
        elif self.outcome == "measurement":
            self._further = outcome_figures.of_measurements(given)
        others = {each.name for each in self._further}
        if not all(len(each.classes) == 1 for each in tallies) or not all(
            each.too_few or each.observed_expected for each in self._exact.values()
        ):
            others.add("observed_expected")  # which is of one class
        self._of_classes = [name for name in FIGURES_OF[self.outcome] if name not in others]

    def sites(self) -> tuple[SiteValidation, ...]:
        tallied = {name: asked for name, (asked, answer) in self._answers.items() if answer.tally}
        sites = _noisy_sites(tallied, self._noisy, self._of_classes) if self._noisy else {}
        for name, (question, answer) in self._answers.items():
            if answer.performance:
                sites[name] = _exact_site(name, question, answer.performance)
            elif answer.counts:
                sites[name] = _summed_site(name, question, answer.counts)
        for figure in self._further:
            for name, own in figure.by_site().items():
                sites[name] = sites[name].model_copy(update={figure.name: own})
        return tuple(sites[name] for name in self._answers)

    def pooled(self) -> dict[str, Pooled | str]:
        """Give each figure, or why none would be sound."""
        if not self._answers:
            return {}
        exact = [*self._exact.values()]
        found = {name: _pool(name, exact, self._noisy) for name in self._of_classes}
        return found | {figure.name: figure.pooled() for figure in self._further}


def _outcome_of(answers: Sequence[Answer]) -> Literal["class", "time", "measurement"]:
    for answer in answers:
        exact, tally = answer.performance, answer.tally
        if answer.counts or (exact and exact.rmse):
            return "measurement"
        if (tally and tally.classes[0].timings) or (exact and exact.c_index):
            return "time"
    return "class"


def _summed_site(name: str, question: Question, sums: NoisyCounts) -> SiteValidation:
    people = max(round(sums.values[0] / WEIGHTS[0]), 1)
    return SiteValidation(
        name=name,
        rows=people,
        people=people,
        left_out=question.left_out,
        record_epsilon=question.record_epsilon,
        noise=sums.noise,
    )


def _pool(figure: str, exact: Sequence[Performance], noisy: NoisySites | None) -> Pooled | str:
    """Give the pooled figure, or why none would be sound."""
    source: Source | None
    if figure == "observed_expected":
        ratios = exact_figures.Ratios(exact)
        source, is_enough = ratios if len(ratios) else None, ratios.can_stand_alone
    else:
        by_figure = exact_figures.auroc_source if figure == "auroc" else exact_figures.slope_source
        source = by_figure(exact)
        is_enough = source is not None
    if not is_enough:
        obstacle = noisy.obstacle(figure) if noisy else FEW
        if obstacle:
            return obstacle
    sources = [source] if source else []
    scales = SCALES
    if noisy:
        sources.append(noisy.source(figure))
        scales = _NOISY_SCALES if len(noisy.people) > len(exact) else SCALES
    pooled = meta_analysis.pool(sources, scales[figure], START[figure])
    return _SEPARATED if figure == "calibration_slope" and abs(pooled.value) > _STEEPEST else pooled


def _is_mirrored(events: float, expected: float, people: float, noise: float = 0) -> bool:
    """Tell whether the events clearly number about what the model expects of the others."""
    apart = abs(people - 2 * expected)
    is_clear = apart > _MIRROR_SURE * np.hypot(np.sqrt(people) / 2, noise)
    return bool(is_clear and abs(people - expected - events) < apart / 3)


def _exact_site(name: str, question: Question, own: Performance) -> SiteValidation:
    figures, events = exact_figures.own_figures(own), None
    count = exact_figures.events_of(own)
    if own.events is not None:
        events = Estimate(value=own.events, low=own.events, high=own.events)
    elif own.too_few:
        low = 0 if own.too_few == "events" else own.people - own.least + 1
        count = float(np.clip(own.expected, low, low + own.least - 1))
        events = Estimate(value=count, low=low, high=low + own.least - 1)
    area, expected = figures.get("auroc"), exact_figures.expected_of(own)
    if own.c_index:
        area = with_interval(own.c_index, meta_analysis.SHARE)
    looks_swapped = bool(area and area.high < 0.5)
    if count is not None and not (area and area.value >= 0.5):
        looks_swapped |= _is_mirrored(count, expected, own.people)
    site = SiteValidation(
        name=name,
        rows=own.rows,
        people=own.people,
        events=events,
        left_out=question.left_out,
        looks_swapped=looks_swapped,
    )
    return site.model_copy(update=figures)


def _noisy_sites(
    questions: Mapping[str, Question], noisy: NoisySites, figures_asked: Sequence[str]
) -> dict[str, SiteValidation]:
    measured = {figure: noisy.own_figures(figure) for figure in figures_asked}
    (events, expected, noise), ranking, sites = noisy.events(), noisy.ranking(), {}
    for at, (name, question) in enumerate(questions.items()):
        figures, people = {}, round(noisy.people[at])
        for figure in figures_asked:
            if own := measured[figure][at]:
                scale = _NOISY_SCALES[figure]
                inside = {"value": float(np.clip(own.value, *scale.limits))}
                figures[figure] = with_interval(own.model_copy(update=inside), scale)
        count = wald(float(np.clip(events[at], 0, people)), noise[at] ** 2, 0, people)
        is_mirrored = question.positive and _is_mirrored(
            events[at], expected[at], people, noise[at]
        )
        sites[name] = SiteValidation(
            name=name,
            rows=people,
            people=people,
            events=count if question.positive else None,
            left_out=question.left_out,
            record_epsilon=question.record_epsilon,
            noise=noisy.noise[at],
            looks_swapped=bool(ranking[at] < -Z or (ranking[at] < 1 and is_mirrored)),
            **figures,
        )
    return sites
