"""The two populations that several owners' tallies describe, and the question between them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from inpp.models.bundle.privacy import TallyReport
from inpp.models.tallies.answers import Answer
from inpp.models.tallies.calibration import calibrate
from inpp.models.tallies.population import Population, Sample
from inpp.models.tallies.question import choose_question
from inpp.models.tallies.refinement import refine
from inpp.models.tallies.smoothing import Shares, class_totals, smooth
from inpp.tables import Schema
from inpp.tables.tallies import STEPS, SumQuestion, Tallies, TallyLayout, earlier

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
        smoothed = smooth(layout, np.reshape(counts, layout.shape) / STEPS, noise)
        return cls(smoothed, Population.independent(layout, smoothed))

    @cached_property
    def question(self) -> SumQuestion:
        columns, share = len(self.first.layout.schema.columns), self.first.layout.second_share
        noise = self.smoothed.noise * np.sqrt((1 - share) / share / columns)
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
        current = [each.counts for each in answers if self._is_current(each.question)]
        figures = _in_sample(np.sum(current, axis=0), len(self.first.prior)) if current else {}
        return TallyReport.model_validate(
            {"people": round(self.smoothed.people), "noise": self.smoothed.noise} | owners | figures
        )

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
            counts = np.sum(tallies, axis=0).reshape(layout.shape)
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
