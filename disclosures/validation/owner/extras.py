"""What a validation may ask beyond the model's own figures: an existing score, and subgroups."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from inpp.disclosures.questions.proposals import adds_noise
from inpp.disclosures.validation.terms import check_extras
from inpp.home.owner import OwnerHome
from inpp.home.population import hidden_columns
from inpp.privacy.policy import Refusal
from inpp.storage.errors import InputError, quoted
from inpp.tables import Records, Schema
from inpp.tables.answers import Question
from inpp.tables.existing_scores import ExistingScore
from inpp.tables.scope import Scope
from inpp.tables.spelling import Vocabulary


@dataclass(frozen=True, eq=False)
class Scoring:
    """Rows as the model takes them, each one's existing score or NaN, and each subgroup's mask."""

    records: Records
    scores: np.ndarray | None
    subgroups: dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Extras:
    """Those that an owner's policy allows, for a model of some `scope`. No row decides them."""

    scope: Scope
    score: ExistingScore | None
    subgroups: dict[str, Scope]

    @classmethod
    def of(cls, home: OwnerHome, question: Question, scope: Scope) -> Self:
        """Leave out what needs a column that the policy guards. The rest is still answered."""
        study = home.study.schema
        try:
            score = check_extras(
                study, scope, question.positive, question.compare, question.subgroups
            )
        except InputError as error:
            raise Refusal(str(error)) from None
        wide, policy = study.with_outcomes(), home.policy
        hidden = {*hidden_columns(home, wide)}
        if not adds_noise(home):  # a band or a subgroup could be finer than these allow
            guarded = Vocabulary([*policy.sensitive, *policy.min_width_by_column], headers=True)
            hidden.update(filter(guarded.matches, wide.names))
        subgroups = {
            e.name: e.scope for e in question.subgroups if hidden.isdisjoint(e.scope.where)
        }
        return cls(scope, None if score and score.column.name in hidden else score, subgroups)

    @property
    def columns(self) -> list[str]:
        """The names of all that must be read."""
        names = [*self.scope.columns, *(n for each in self.subgroups.values() for n in each.where)]
        return [*names, self.score.column.name] if self.score else names

    @property
    def about(self) -> list[object]:
        """What they add to an answer's subject. Without any, it is as it always was."""
        if not (self.score or self.subgroups):
            return []
        subgroups = [(name, each.model_dump(mode="json")) for name, each in self.subgroups.items()]
        return [self.score and self.score.column.model_dump(mode="json"), subgroups]

    def __str__(self) -> str:
        said = [f"for the score {self.score.column.name!r}"] if self.score else []
        said += [f"for {quoted([name])}, {each}" for name, each in self.subgroups.items()]
        return "; ".join(said)

    def arrange(self, rows: Records, layout: Schema, wanted: Schema) -> Scoring:
        """Make ready the rows that are in scope. `layout` has all the `columns`."""
        rows = rows[self.scope.holds(rows.boxes, layout)]
        return Scoring(
            self.scope.relabel(rows, layout, wanted),
            self.score.values(rows.boxes, layout) if self.score else None,
            {name: each.holds(rows.boxes, layout) for name, each in self.subgroups.items()},
        )
