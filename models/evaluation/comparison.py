"""A model beside an existing score, on the rows that have both."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from inpp.models.evaluation.benefit import THRESHOLDS, Benefit, worth
from inpp.models.evaluation.calibration import Calibration, chance_of
from inpp.models.evaluation.figures import Figure, Measure, attempt, difference, figure_of
from inpp.models.evaluation.ranking import Ranking, auroc
from inpp.storage.errors import InputError, plural
from inpp.storage.values import Value
from inpp.tables.estimates import Estimate, wald

_FARTHEST = 30  # standard deviations, at which a chance is still below 1 in double precision


class Areas(Value):
    """The AUROC of the model and of the score on the same `rows`, and the first less the second."""

    rows: int
    auroc: Figure
    score_auroc: Figure
    difference: Figure


class ScoreComparison(Areas):
    """The whole comparison. It leaves out the `missing` rows, which have no score.

    `groups` repeat the AUROCs for each value of --by.
    """

    name: str
    missing: int
    lower_is_riskier: bool
    is_probability: bool
    net_benefit: tuple[Benefit, ...]
    groups: dict[str, Areas]


@dataclass(frozen=True, eq=False)
class Rivals:
    """Each row's outcome, the model's chance of it, and its score, which may be NaN."""

    is_event: np.ndarray
    chances: np.ndarray
    scores: np.ndarray
    people: np.ndarray | None

    def scored(self, rows: np.ndarray | slice = slice(None)) -> Self:
        """Keep those of some rows that have a score."""
        kept = np.arange(len(self.scores))[rows]
        kept = kept[~np.isnan(self.scores[kept])]
        people = None if self.people is None else self.people[kept]
        return type(self)(self.is_event[kept], self.chances[kept], self.scores[kept], people)

    def compare(
        self, name: str, groups: dict[str, np.ndarray], threshold: float | None = None
    ) -> ScoreComparison:
        """Compare them. The score is taken in the direction in which it ranks all rows better."""
        both = self.scored()
        both._check(name)
        is_reversed = auroc(both.is_event, both.scores) < 0.5
        values = np.unique(both.scores)
        is_probability = bool(values[0] >= 0 and values[-1] <= 1 and len(values) > 2)
        if is_probability:
            risks = 1 - both.scores if is_reversed else both.scores
        else:
            risks = both._fitted_risks()
        thresholds = {*THRESHOLDS, threshold} if threshold and threshold < 1 else THRESHOLDS
        return ScoreComparison(
            **dict(both._areas(is_reversed)),
            name=name,
            missing=len(self.scores) - len(both.scores),
            lower_is_riskier=is_reversed,
            is_probability=is_probability,
            net_benefit=tuple(both._benefit(risks, each) for each in sorted(thresholds)),
            groups={group: self.scored(rows)._areas(is_reversed) for group, rows in groups.items()},
        )

    def _check(self, name: str) -> None:
        if self.is_event.all() or not self.is_event.any():
            raise InputError(
                f"{name!r} has a score for {plural(len(self.scores), 'row')}, and they are not of "
                "both outcomes. Fill it in, or leave out --compare.",
                code="too-few-scores",
            )
        if np.ptp(self.scores) == 0:
            raise InputError(
                f"Every row has the same score in {name!r}. Name another column with --compare.",
                code="constant-score",
            )

    def _areas(self, is_reversed: bool) -> Areas:
        model = Ranking.of(self.is_event, self.chances)
        score = Ranking.of(self.is_event, -self.scores if is_reversed else self.scores)
        apart = attempt(lambda: difference(model.auroc(), score.auroc()))
        return Areas(
            rows=len(self.scores),
            auroc=figure_of(attempt(model.auroc), self.people),
            score_auroc=figure_of(attempt(score.auroc), self.people),
            difference=figure_of(apart, self.people),
        )

    def _fitted_risks(self) -> np.ndarray:
        """Turn points into risks by a logistic regression on these very rows."""
        points = ((self.scores - self.scores.mean()) / self.scores.std()).clip(
            -_FARTHEST, _FARTHEST
        )
        intercept, slope = Calibration(self.is_event, chance_of(points)).line()
        return chance_of(intercept + slope * points)

    def _benefit(self, risks: np.ndarray, threshold: float) -> Benefit:
        gains = worth(self.is_event, threshold)
        by_model, by_score = gains * (self.chances >= threshold), gains * (risks >= threshold)
        return Benefit(
            threshold=threshold,
            model=self._mean(by_model),
            everyone=gains.mean(),
            score=self._mean(by_score),
            difference=self._mean(by_model - by_score),
        )

    def _mean(self, values: np.ndarray) -> Estimate:
        influence = (values - values.mean()) / len(values)
        plain = wald(float(values.mean()), influence @ influence)
        figure = figure_of(Measure(plain, influence, (-np.inf, np.inf)), self.people)
        assert isinstance(figure, Estimate)
        return figure
