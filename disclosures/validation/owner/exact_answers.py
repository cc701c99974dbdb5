"""A validation's answer without noise: the figures of all, of subgroups, and of an existing score.

Each part of the people is chosen as an answer of its own would be. It also gives figures only if,
within each outcome, it differs by k people or by none from all the others.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property

import numpy as np

from inpp.disclosures.questions.coverage import Covered
from inpp.disclosures.validation.owner.bands import count_bands
from inpp.disclosures.validation.owner.extras import Scoring
from inpp.disclosures.validation.owner.performance import compare_rows, score_rows
from inpp.models.evaluation.benefit import THRESHOLDS
from inpp.privacy.differencing import choose_people
from inpp.privacy.policy import Refusal
from inpp.tables.answers import Answer, Bands, Compared, Performance, SubgroupFigures
from inpp.tables.existing_scores import ExistingScore

_CUTS = np.array(THRESHOLDS)


class ExactFigures:
    """Works out one answer. `scoring` has the rows that are `covered`, in their order.

    `answered` are the people of earlier answers, and `parts` gathers those of this one's parts.
    """

    def __init__(
        self,
        covered: Covered,
        scoring: Scoring,
        probabilities: np.ndarray,
        answered: Sequence[np.ndarray],
        k: int,
    ) -> None:
        self._covered, self._scoring, self._probabilities = covered, scoring, probabilities
        self._answered, self._k = [*answered, covered.people], k
        self._codes, self._person = scoring.records.labels.codes, scoring.records.person_numbers()
        self.parts: list[np.ndarray] = []
        self._counted: list[np.ndarray] = []  # the rows of those that tell their events

    def answer(self, classes: list[int], score: ExistingScore | None) -> tuple[Answer, list[int]]:
        """Give the answer, and those of `classes` that its main figures are of."""
        figures, scored = self._score(self._everyone, classes)
        compared = None
        if figures.events is not None:  # it is of one class, and has enough of it
            if score:
                compared, rest = self._compare(score, classes[0], figures.least)
            bands = self._bands(rest if compared else self._everyone, classes[0], figures.least)
            figures = figures.model_copy(update={"bands": bands})
        subgroups = [
            SubgroupFigures(name=name, performance=own)
            for name, rows in self._scoring.subgroups.items()
            if (own := self._subgroup(rows, scored or classes))
        ]
        return Answer(performance=figures, compared=compared, subgroups=(*subgroups,)), scored

    @cached_property
    def _everyone(self) -> np.ndarray:
        return np.ones(len(self._codes), bool)

    def _score(self, rows: np.ndarray, classes: list[int]) -> tuple[Performance, list[int]]:
        given = self._codes[rows], self._probabilities[rows], self._person[rows]
        return score_rows(*given, classes, self._k)

    def _subgroup(self, rows: np.ndarray, classes: list[int]) -> Performance | None:
        rows, people = self._choose(rows)
        with suppress(Refusal):
            figures, scored = self._score(rows, classes)
            if self._stands_apart(rows, scored):
                self.parts.append(people)
                if scored:
                    self._counted.append(rows)
                return figures
        return None

    def _compare(
        self, score: ExistingScore, code: int, least: int
    ) -> tuple[Compared | None, np.ndarray]:
        """Compare on the rows that have a score. Also give the other rows."""
        scores, is_event, person = self._scoring.scores, self._codes == code, self._person
        assert scores is not None
        rows = ~np.isnan(scores)
        for outcome in (is_event, ~is_event):  # a few without a score hide among k who have one
            lacking = np.unique(person[outcome & ~rows])
            if 0 < len(lacking) < least:
                secret_order = person[outcome & rows][
                    self._covered.person[outcome & rows].argsort()
                ]
                others = [*dict.fromkeys(secret_order[~np.isin(secret_order, lacking)])]
                rows &= ~np.isin(person, others[: least - len(lacking)])
        rows, people = self._choose(rows)
        sizes = [len(np.unique(person[rows & outcome])) for outcome in (is_event, ~is_event)]
        if min(sizes) < least or not self._stands_apart(rows, [code]):
            return None, ~rows
        self.parts.append(people)
        self._counted.append(rows)
        given = is_event[rows], self._probabilities[rows, code], person[rows]
        cuts = np.union1d(_CUTS, 1 - _CUTS) if score.kind == "probability" else score.edges[1:-1]
        compared = Compared(
            is_probability=score.kind == "probability",
            **compare_rows(scores[rows], *given),
            bands=count_bands(given[1], _CUTS, *given, least),
            score_bands=count_bands(scores[rows].clip(-1e12, 1e12), cuts, *given, least),
        )
        return compared, ~rows

    def _bands(self, rows: np.ndarray, code: int, least: int) -> Bands | None:
        if not rows.any():
            return None
        chances, is_event = self._probabilities[rows, code], self._codes[rows] == code
        return count_bands(chances, _CUTS, is_event, chances, self._person[rows], least)

    def _choose(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give those of some rows that a part may cover, and its people."""
        person = self._covered.people_in(rows)
        people = choose_people(person[rows], [*self._answered, *self.parts], [], self._k)
        return rows & np.isin(person, people), people

    def _stands_apart(self, rows: np.ndarray, classes: list[int]) -> bool:
        """Say whether in each class the rows differ from every other set by k people or none."""
        others = [np.isin(self._covered.person, each) for each in self._answered]
        others += [*self._counted, np.any([~self._everyone, *self._counted], axis=0)]
        outcomes = [self._codes == code for code in classes]
        for outcome in (*outcomes, *(~each for each in outcomes)):
            for other in (*others, *(~each for each in others)):
                if 0 < len(np.unique(self._person[(rows ^ other) & outcome])) < self._k:
                    return False
        return True
