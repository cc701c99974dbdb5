"""Whether joining paid: the joint model beside what each site could fit alone, on the same rows."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from inpp.models.bundle.archive import Bundle
from inpp.models.evaluation.figures import (
    Figure,
    Mean,
    Measure,
    NoEstimate,
    attempt,
    difference,
    figure_of,
    share_right,
)
from inpp.models.evaluation.forecasts import Forecast, ForecastScores
from inpp.models.evaluation.metrics import is_right
from inpp.models.evaluation.positive import reported_class
from inpp.models.evaluation.ranking import Ranking
from inpp.models.evaluation.scores import Scores, known_codes, known_people, score
from inpp.storage.values import Value
from inpp.tables import Records

Verdict = Literal["paid", "did not pay", "cannot be told apart"]


class Comparison(Value):
    """The joint model beside one site's own.

    `gain` is joint − alone: in AUROC for two classes, accuracy for more, the C-index for a time,
    and R² for a measurement.
    """

    auroc: float | None = None
    accuracy: float | None = None
    c_index: float | None = None
    r2: float | None = None
    alone_auroc: float | None = None
    alone_accuracy: float | None = None
    alone_c_index: float | None = None
    alone_r2: float | None = None
    gain: Figure | None = None
    verdict: Verdict | None = None


class OwnRows(Comparison):
    rows: int


class Site(Comparison):
    """One site, compared on all test rows, and in `own` on its own. It trained on `rows` rows."""

    name: str
    rows: int
    alone_learner: str | None = None
    own: OwnRows | None = None


class Joining(Value):
    """Every site's comparison.

    The gains are means over the sites. On its own rows, a site weighs as many as it has.
    """

    sites: tuple[Site, ...]
    mean_gain: Figure | None
    mean_own_gain: Figure | None


def verdict_on(gain: Figure | None) -> Verdict | None:
    if gain is None or isinstance(gain, NoEstimate):
        return None
    return "paid" if gain.low > 0 else "did not pay" if gain.high < 0 else "cannot be told apart"


class BaseJudge(ABC):
    """Compares models' answers for the test rows. `people` (n,) numbers each row's person."""

    people: np.ndarray | None

    @abstractmethod
    def scores(self, answers: np.ndarray) -> Scores | ForecastScores: ...

    @abstractmethod
    def _merit(self, answers: np.ndarray) -> Measure: ...

    @abstractmethod
    def _of(self, rows: np.ndarray) -> Self: ...

    def best(self, candidates: Mapping[str, np.ndarray]) -> str:
        """Choose a baseline on the test rows themselves, which can only favour the baselines."""
        merits = {name: attempt(self._merit, answers) for name, answers in candidates.items()}
        return max(merits, key=lambda name: figure_of(merits[name]).value or 0)

    def compare_sites(
        self,
        joint: np.ndarray,
        sizes: Mapping[str, int],
        alone: Mapping[str, Mapping[str, np.ndarray]],
        own_rows: Mapping[str, np.ndarray],
    ) -> Joining:
        """Compare each site, given its number of rows, its baselines' answers and its test rows."""
        sites, gains, own_gains = [], Mean(), Mean()
        for name, size in sizes.items():
            learner = self.best(alone[name]) if name in alone else None
            answers = alone[name][learner] if learner else None
            everywhere, gain = self._compare(joint, answers)
            own, rows = None, own_rows.get(name, np.empty(0, int))
            if len(rows):
                here, own_gain = self._of(rows)._compare(
                    joint[rows], None if answers is None else answers[rows]
                )
                own = OwnRows(rows=len(rows), **dict(here))
                if own_gain:
                    influence = np.bincount(rows, own_gain.influence, len(joint))
                    own_gains.add(replace(own_gain, influence=influence), weight=len(rows))
            if gain:
                gains.add(gain)
            sites.append(
                Site(name=name, rows=size, alone_learner=learner, own=own, **dict(everywhere))
            )
        mean, own_mean = (
            figure_of(each.measure("site"), self.people) for each in (gains, own_gains)
        )
        return Joining(
            sites=tuple(sites),
            mean_gain=mean if alone else None,
            mean_own_gain=own_mean if alone and own_rows else None,
        )

    def _compare(
        self, joint: np.ndarray, alone: np.ndarray | None
    ) -> tuple[Comparison, Measure | None]:
        known = Comparison(**self._leading(joint))
        if alone is None:
            return known, None
        gain = attempt(lambda: difference(self._merit(joint), self._merit(alone)))
        figure = figure_of(gain, self.people)
        more = {f"alone_{name}": value for name, value in self._leading(alone).items()}
        more |= {"gain": figure, "verdict": verdict_on(figure)}
        return known.model_copy(update=more), gain if isinstance(gain, Measure) else None

    def _leading(self, answers: np.ndarray) -> dict[str, Any]:
        figures = self.scores(answers)
        return {
            name: each.value for name, each in figures if each and name in Comparison.model_fields
        }


@dataclass(frozen=True, eq=False)
class Judge(BaseJudge):
    """Scores models' probabilities for the test rows, whose true classes are `codes`."""

    codes: np.ndarray
    classes: Sequence[str]
    positive: int | None
    people: np.ndarray | None = None

    @classmethod
    def of(cls, bundle: Bundle, test: Records) -> "Judge":
        codes = known_codes(test, bundle.schema)
        return cls(codes, bundle.schema.classes, reported_class(bundle), known_people(test))

    def scores(self, answers: np.ndarray) -> Scores:
        return score(self.codes, answers, self.classes, self.positive, people=self.people)

    def _merit(self, answers: np.ndarray) -> Measure:
        if self.positive is not None:
            return Ranking.of(self.codes == self.positive, answers[:, self.positive]).auroc()
        return share_right(is_right(self.codes, answers))

    def _of(self, rows: np.ndarray) -> Self:
        people = None if self.people is None else self.people[rows]
        return replace(self, codes=self.codes[rows], people=people)


@dataclass(frozen=True, eq=False)
class ForecastJudge(BaseJudge):
    """Scores models' risks by the horizon, or their values, in place of those of a `forecast`."""

    forecast: Forecast
    people: np.ndarray | None

    def scores(self, answers: np.ndarray) -> ForecastScores:
        return ForecastScores.of(self.forecast.predicting(answers), self.people)

    def _merit(self, answers: np.ndarray) -> Measure:
        return self.forecast.predicting(answers).merit()

    def _of(self, rows: np.ndarray) -> Self:
        people = None if self.people is None else self.people[rows]
        return replace(self, forecast=self.forecast[rows], people=people)
