"""Model 1 and Model 2 from several owners' tallies."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from inpp.models.bundle.card import FitReport
from inpp.models.bundle.privacy import TallyReport
from inpp.models.ensemble import Ensemble
from inpp.models.tallies.additive import Additive
from inpp.models.tallies.asking import ask
from inpp.models.tallies.smoothing import Shares, smooth
from inpp.models.tallies.tuning import Answer, tune
from inpp.tables import Schema
from inpp.tables.tallies import STEPS, ScoreQuestion, Tallies, TallyLayout
from inpp.tables.tallies.layout import SECOND_SHARE

REPORT = FitReport(device="cpu", views=(), curves=())

_SAME = 1e-6  # the most by which arithmetic on another machine changes a ratio


@dataclass(frozen=True, eq=False)
class TallyFit:
    """All that follows from D_EN. `scale` is the noise of the summed counts, in people."""

    shares: Shares
    first: Additive
    scale: float

    @classmethod
    def of(cls, releases: Sequence[Tallies], schema: Schema) -> Self:
        layout = TallyLayout(schema)
        counts = sum(each.counts.sum(axis=0, dtype=float) for each in releases)
        scale = float(np.linalg.norm(np.concatenate([each.scales for each in releases]))) / STEPS
        shares = smooth(layout, np.reshape(counts, layout.shape) / STEPS, scale)
        return cls(shares, Additive.of(layout, shares), scale)

    @cached_property
    def question(self) -> ScoreQuestion:
        columns = len(self.first.layout.schema.columns)
        scale = self.scale * np.sqrt((1 - SECOND_SHARE) / SECOND_SHARE / columns)
        return ask(self.first, self.shares, scale)

    def second(self, releases: Sequence[Tallies]) -> Additive:
        return tune(self.first, self.shares, self._answers(releases))

    def ensemble(self, model: Additive, *, balanced: bool = False) -> Ensemble:
        """A `balanced` one answers as if all classes were equally common."""
        return model.weighed(1, model.bias - balanced * np.log(self.shares.prior)).to_ensemble()

    def report(self, releases: Mapping[str, Tallies]) -> TallyReport:
        owners: dict[str, list[str]] = defaultdict(list)
        for owner, tallies in releases.items():
            are_current = [self._is_current(a.question) for a in self._answers([tallies])]
            kind = "silent" if not are_current else "answered" if all(are_current) else "earlier"
            owners[kind].append(owner)
        answers = self._answers([*releases.values()])
        current = [each.counts for each in answers if self._is_current(each.question)]
        return TallyReport.model_validate(
            {
                "people": round(self.shares.people),
                "noise": self.scale,
                "paired": max((np.count_nonzero(a.question.gains) for a in answers), default=0),
                **owners,
                **(_in_sample(np.sum(current, axis=0), len(self.first.bias)) if current else {}),
            }
        )

    def _is_current(self, question: ScoreQuestion) -> bool:
        return bool(np.abs(question.ratios - self.first.ratios).max() < _SAME)

    def _answers(self, releases: Sequence[Tallies]) -> list[Answer]:
        alike = defaultdict(list)
        for tallies in releases:
            for question, values, scale in tallies.answered():
                alike[question.tobytes()].append((values / STEPS, scale / STEPS))
        return [
            Answer(
                ScoreQuestion.from_vector(np.frombuffer(question), self.first.layout),
                np.sum([values for values, _ in parts], axis=0),
                float(np.linalg.norm([scale for _, scale in parts])),
            )
            for question, parts in alike.items()
        ]


def train_on_tallies(
    releases: Sequence[Tallies], schema: Schema, *, balanced: bool = False
) -> Iterator[tuple[Ensemble, FitReport]]:
    """Both models from what is stored, without asking an owner anything."""
    fit = TallyFit.of(releases, schema)
    yield fit.ensemble(fit.first, balanced=balanced), REPORT
    yield fit.ensemble(fit.second(releases), balanced=balanced), REPORT


def _in_sample(counts: np.ndarray, classes: int) -> dict[str, float]:
    """`counts` are (score ranges, event or not). People in one range count as tied."""
    others, events = np.maximum(counts, 1e-9).T
    if classes > 2:
        return {"in_sample_accuracy": events.sum() / (events.sum() + others.sum())}
    beaten = events @ (np.cumsum(others) - others / 2)
    return {"in_sample_auroc": beaten / (events.sum() * others.sum())}
