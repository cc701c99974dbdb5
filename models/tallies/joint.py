"""The two populations that several owners' tallies describe, and the question between them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from inpp.models.bundle.privacy import SurvivalCurve, TallyReport
from inpp.models.tallies.answers import Answer, Measured
from inpp.models.tallies.calibration import calibrate
from inpp.models.tallies.ordered import kaplan_meier, people_in_cells
from inpp.models.tallies.population import Population, Sample
from inpp.models.tallies.question import choose_question
from inpp.models.tallies.refinement import refine
from inpp.models.tallies.smoothing import Shares, class_totals, smooth
from inpp.tables import Schema
from inpp.tables.tallies import STEPS, SumQuestion, Tallies, TallyLayout, earlier
from inpp.tables.tallies.question import RISK_GROUPS

_SAMPLE = 8_000
_SAME = 1e-6  # the most by which arithmetic on another machine changes a ratio


@dataclass(frozen=True, eq=False)
class TallyFit:
    """All that follows from D_EN. The same tallies always give the same."""

    smoothed: Shares
    first: Population

    @classmethod
    def of(cls, releases: Sequence[Tallies], schema: Schema) -> Self:
        layout = TallyLayout(schema)
        counts = sum(each.counts.sum(axis=0, dtype=float) for each in releases)
        noise = float(np.linalg.norm(np.concatenate([each.scales for each in releases]))) / STEPS
        table, histogram = layout.parts(np.asarray(counts) / STEPS)
        smoothed = smooth(layout, table, noise)
        first = Population.independent(layout, smoothed)
        if layout.outcome:
            in_a_total = noise**2 / (1 / np.diff(layout.starts)).sum()
            cells = Measured(histogram, np.array((noise / layout.outcome_weight) ** 2))
            totals = Measured(smoothed.people * smoothed.prior, np.array(in_a_total))
            first = replace(first, outcomes=people_in_cells(layout.outcome, cells, totals))
        return cls(smoothed, first)

    @cached_property
    def question(self) -> SumQuestion:
        tables, share = self.first.layout.tables, self.first.layout.second_share
        noise = self.smoothed.noise * np.sqrt((1 - share) / share / tables)
        return choose_question(self.first, self.smoothed, self._sample, noise)

    def second(self, releases: Sequence[Tallies]) -> Population:
        """Give the population that the releases' D_IN describes together with D_EN."""
        answers = self._answers(releases)
        if not answers:
            return self.first
        refined = refine(self.first, self.smoothed, self._sample, answers)
        return calibrate(refined, _sample_of(refined), answers)

    def report(self, releases: Mapping[str, Tallies]) -> TallyReport:
        owners: dict[str, list[str]] = defaultdict(list)
        for owner, tallies in releases.items():
            are_current = [self._is_current(each.question) for each in self._answers([tallies])]
            if not are_current:
                owners["silent"].append(owner)
            else:
                owners["answered" if all(are_current) else "earlier"].append(owner)
        answers = self._answers([*releases.values()])
        current = [each for each in answers if self._is_current(each.question)]
        figures: Mapping[str, object] = {}
        if self.first.layout.outcome:
            figures = {"people": round(self.first.outcomes.sum()), "curves": self._curves(current)}
        elif current:
            counts = np.sum([each.counts for each in current], axis=0)
            figures = _in_sample(counts, len(self.first.prior))
        return TallyReport.model_validate(
            {"people": round(self.smoothed.people), "noise": self.smoothed.noise}
            | owners
            | {**figures}
        )

    def _curves(self, answers: Sequence[Answer]) -> list[SurvivalCurve]:
        """Give a time's curve of everyone, and that of each group of risk in the `answers`."""
        cells, axis = self.first.layout.outcome, self.first.layout.schema.time
        if not (cells and axis):
            return []
        groups = {"all": self.first.outcomes}
        if answers:
            question, noise = answers[0].question, np.linalg.norm([a.noise for a in answers])
            answer = replace(answers[0], values=np.sum([a.values for a in answers], axis=0))
            histograms = question.curves(answer.values) / question.curves_factor
            ranges = answer.counts.reshape(len(RISK_GROUPS), -1, 2)
            for name, histogram, own in zip(RISK_GROUPS, histograms, ranges, strict=True):
                counts = Measured(histogram, np.square(noise / question.curves_factor))
                totals = Measured(own.sum(axis=0), len(own) * (noise / question.factors[0]) ** 2)
                groups[name] = people_in_cells(cells, counts, totals)
        return [kaplan_meier(axis, people, name) for name, people in groups.items()]

    @cached_property
    def _sample(self) -> Sample:
        return _sample_of(self.first)

    def _is_current(self, question: SumQuestion) -> bool:
        changes = np.delete(question.ratios - self.smoothed.ratios, self.first.layout.missing, 0)
        return bool(np.abs(changes).max() < _SAME)

    def _answers(self, releases: Sequence[Tallies]) -> list[Answer]:
        """Add up the answers to each question. D_EN says how many people are behind them."""
        layout, alike = self.first.layout, defaultdict(list)
        for each in releases:
            for asked, *draw in zip(
                each.questions,
                each.answers,
                each.answer_scales,
                each.counts,
                each.scales,
                strict=False,
            ):
                alike[asked.tobytes()].append([part / STEPS for part in draw])
        answers = []
        for asked, draws in alike.items():
            question = earlier.read_question(np.frombuffer(asked), layout)
            sums, noises, tallies, scales = zip(*draws, strict=True)
            values = earlier.read_answer(np.sum(sums, axis=0), question)
            counts = layout.parts(np.sum(tallies, axis=0))[0]
            people = class_totals(layout, counts, float(np.linalg.norm(scales)))
            answers.append(Answer(question, values, float(np.linalg.norm(noises)), people))
        return answers


def _sample_of(population: Population) -> Sample:
    """Draw the same people each time, with classes of equal size."""
    return population.draw(_SAMPLE, np.random.default_rng(0), np.ones(len(population.prior)))


def _in_sample(counts: np.ndarray, classes: int) -> dict[str, float]:
    """Judge D_EN's score by `counts`, (ranges, event or not). People in one range are tied."""
    others, events = np.maximum(counts, 1e-9).T
    if classes > 2:
        return {"in_sample_accuracy": events.sum() / (events.sum() + others.sum())}
    beaten = events @ (np.cumsum(others) - others / 2)
    return {"in_sample_auroc": beaten / (events.sum() * others.sum())}
