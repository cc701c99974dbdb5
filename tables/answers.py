"""A study's questions and an owner's answers. proto/inpp/v1/questions.proto explains each field."""

import json
from collections.abc import Iterator
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from inpp.storage.values import Value
from inpp.tables.columns import CategoryColumn, Column, NumericColumn
from inpp.tables.existing_scores import MOST_RANGES, ExistingScore, ScoreKind
from inpp.tables.guarantee import USUAL_DELTA, Delta, Guarantee, RecordEpsilon
from inpp.tables.schema import Schema
from inpp.tables.scope import Scope
from inpp.tables.statuses import schema_at_horizon

ANSWER_EPSILON = 1.0  # what an answer costs, unless the operator says otherwise
SCORE_RANGES = 8
MOMENTS = 6  # the sums that validate a measurement
MOST_SUBGROUPS = 50
MOST_SPLIT_CLASSES = 5  # side by side in a table
NOISY_RANGES, FORMER_RANGES = 16, 8  # of a grid under noise; release 0.2 counted the fewer

_ANSWERS = {
    "describe": ["summary"],
    "validate": ["performance", "tally", "counts"],
    "leave-out": ["agrees"],
    "plan": ["agrees"],
}
_EXTRAS = ("subgroups", "compared", "compared_tally")

Count = Annotated[int, Field(ge=0, le=10**12)]
Number = Annotated[float, Field(ge=-1e12, le=1e12)]
Spread = Annotated[float, Field(ge=0, le=1e12)]
Word = Annotated[str, Field(pattern="^[a-z-]{1,30}$")]
ByScore = Annotated[tuple[Number, ...], Field(min_length=SCORE_RANGES, max_length=SCORE_RANGES)]


class Subgroup(Value):
    name: Annotated[str, Field(min_length=1, max_length=100)]
    where: Annotated[str, Field(max_length=100_000)]

    @classmethod
    def of(cls, name: str, where: object) -> Self:
        """Make one from conditions as a user writes them."""
        subject = f"The subgroup {name!r}"
        conditions = Scope.parse({"where": where}, subject).model_dump(mode="json")["where"]
        return cls.parse({"name": name, "where": json.dumps(conditions, sort_keys=True)}, subject)

    @property
    def scope(self) -> Scope:
        return Scope(where=json.loads(self.where))

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.scope:
            raise ValueError("give at least one condition")
        return self


Subgroups = Annotated[tuple[Subgroup, ...], Field(max_length=MOST_SUBGROUPS)]


class Question(Value):
    id: Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
    kind: Word
    record_epsilon: RecordEpsilon = ANSWER_EPSILON
    delta: Delta = USUAL_DELTA
    model: Annotated[str, Field(pattern="^[a-z0-9-]{0,40}$")] = ""
    bundle: str = ""
    left_out: tuple[str, ...] = ()
    positive: str = ""
    compare: str = ""
    subgroups: Subgroups = ()
    by_outcome: bool = False
    terms: Annotated[str, Field(max_length=500_000)] = ""
    vector: tuple[Number, ...] = ()

    @property
    def guarantee(self) -> Guarantee:
        return Guarantee(epsilon=self.record_epsilon, delta=self.delta)


class Group(Value):
    cells: tuple[Count, ...] = ()
    counts: tuple[Count, ...]


class Histogram(Value):
    column: str
    counts: tuple[Number, ...]
    hidden: tuple[Count, ...] = ()
    host: Count | None = None
    ties: tuple[Number, ...] = ()
    outcome: str = ""
    groups: tuple[Group, ...] = ()


class Flow(Value):
    released: Count | None = None
    held_out: Count | None = None
    withheld: Count | None = None
    erased: Count | None = None
    is_partial: bool = False


class OwnerSettings(Value):
    approval: Word
    min_k: Count
    presets: tuple[Word, ...] = ()
    never_release: tuple[str, ...] = ()
    labels: Word
    epsilon: float | None = None
    holdout_share: float = 0
    federated: bool = False
    federated_rows: Word
    plain_updates: bool = False
    record_epsilon: float | None = None
    delta: float
    by_person: bool = False


class Summary(Value):
    k: Count = 0
    people: Count = 0
    noise: Spread = 0
    histograms: tuple[Histogram, ...] = ()
    flow: Flow | None = None
    settings: OwnerSettings

    @property
    def is_split(self) -> bool:
        return any(each.outcome or each.groups for each in self.histograms)

    def fits(self, schema: Schema) -> bool:
        columns = {column.name: column for column in described_columns(schema)}
        has_strata = any(each.outcome for each in self.histograms)
        for name in {each.column for each in self.histograms}:
            outcomes = [each.outcome for each in self.histograms if each.column == name]
            wanted = schema.classes if has_strata and name != schema.label else ("",)
            if name not in columns or tuple(outcomes) != wanted:
                return False
        if self.noise:
            return all(_fits_noisy(each, columns[each.column]) for each in self.histograms)
        return 0 < self.k <= self.people and all(
            self._fits_exact(each, columns[each.column], len(schema.classes))
            for each in self.histograms
        )

    def _fits_exact(self, given: Histogram, column: Column, classes: int) -> bool:
        cells = column.cells + 1
        grouped = [cell for group in given.groups for cell in group.cells]
        return (
            not given.outcome
            and len(given.counts) == cells
            and len(given.ties) in (0, cells)
            and max([*given.hidden, *grouped, given.host or 0]) < cells
            and min(given.counts + given.ties) >= 0
            and max(sum(given.counts), sum(given.ties)) <= self.people
            and all(len(group.counts) == classes and any(group.counts) for group in given.groups)
            and sum(sum(group.counts) for group in given.groups) in (0, self.people)
        )


def _fits_noisy(given: Histogram, column: Column) -> bool:
    shapes = [len(noisy_ranges(column, most)) + 1 for most in (NOISY_RANGES, FORMER_RANGES)]
    ties = (0, 2) if has_noisy_ties(column) else (0,)
    is_plain = not (given.hidden or given.groups) and given.host is None
    return len(given.counts) in shapes and is_plain and len(given.ties) in ties


class Measurement(Value):
    value: Number = 0
    standard_error: Annotated[Spread, Field(ge=1e-12)]


class Bands(Value):
    rows: Annotated[tuple[Count, ...], Field(min_length=1, max_length=100)]
    means: tuple[Number, ...]
    groups: tuple[Annotated[int, Field(ge=0, lt=100)], ...]
    events: tuple[Count, ...]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not len(self.rows) == len(self.means) == len(self.groups):
            raise ValueError("each band has its rows, its mean and its group")
        rows = np.bincount(self.groups, self.rows)
        if len(rows) != len(self.events) or (rows < np.maximum(self.events, 1)).any():
            raise ValueError("each group has rows, and no more events than those")
        return self


class Performance(Value):
    rows: Count
    people: Count
    auroc: Measurement | None = None
    calibration_slope: Measurement | None = None
    observed_expected: Measurement | None = None
    firth_slope: Measurement | None = None
    events: Count | None = None
    least: Count = 0
    too_few: Literal["", "events", "others"] = ""
    expected: Spread = 0
    bands: Bands | None = None
    c_index: Measurement | None = None
    brier: Measurement | None = None
    r2: Measurement | None = None
    rmse: Measurement | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if any(
            each and not 0 <= each.value <= 1 for each in (self.auroc, self.c_index, self.brier)
        ):
            raise ValueError("an AUROC, a C-index and a Brier score run from 0 to 1")
        if (self.r2 and self.r2.value > 1) or (self.rmse and self.rmse.value < 0):
            raise ValueError("R² is at most 1, and an RMSE at least 0")
        if self.observed_expected and self.observed_expected.value <= 0:
            raise ValueError("observed over expected is above 0")
        if not 0 < self.people <= self.rows:
            raise ValueError("there are people, and no more of them than rows")
        if self.events is not None and not 0 < self.events < self.rows:
            raise ValueError("some rows are of the class, and some are not")
        if 2 * self.least > self.people or self.expected > self.people:
            raise ValueError("the counts do not add up")
        if self.too_few and not (self.least and self.expected):
            raise ValueError("too few people need a bound, and the number that was expected")
        return self


class ClassTally(Value):
    low: Annotated[float, Field(ge=-200, le=200)] = 0
    high: Annotated[float, Field(ge=-200, le=200)] = 0
    positives: ByScore
    negatives: ByScore
    timings: ByScore | tuple[()] = ()


class ScoreTally(Value):
    noise: Spread
    classes: Annotated[tuple[ClassTally, ...], Field(min_length=1)]


class Compared(Value):
    is_probability: bool = False
    performance: Performance
    score_auroc: Measurement
    difference: Measurement
    reversed_difference: Measurement
    bands: Bands
    score_bands: Bands

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not (self.performance.auroc and 0 <= self.score_auroc.value <= 1):
            raise ValueError("both have an AUROC, from 0 to 1")
        return self


class ComparedTally(Value):
    noise: Spread
    model: ClassTally
    kind: ScoreKind
    edges: Annotated[tuple[Number, ...], Field(min_length=2, max_length=MOST_RANGES + 1)]
    positives: tuple[Number, ...]
    negatives: tuple[Number, ...]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not len(self.positives) == len(self.negatives) == len(self.edges) - 1:
            raise ValueError("each range has two counts")
        return self


class SubgroupFigures(Value):
    name: str
    performance: Performance | None = None
    tally: ScoreTally | None = None


class NoisyCounts(Value):
    noise: Spread
    values: Annotated[tuple[Number, ...], Field(min_length=1, max_length=300_000)]
    vector: tuple[Number, ...] = ()


class Answer(Value):
    declined: str = ""
    awaits_approval: bool = False
    summary: Summary | None = None
    performance: Performance | None = None
    tally: ScoreTally | None = None
    subgroups: tuple[SubgroupFigures, ...] = ()
    compared: Compared | None = None
    compared_tally: ComparedTally | None = None
    agrees: bool = False
    counts: NoisyCounts | None = None

    @property
    def has_figures(self) -> bool:
        return bool(self.summary or self.performance or self.tally or self.counts)

    @property
    def noise(self) -> float:
        """The standard deviation of each count's noise, or 0."""
        figures = self.summary or self.tally or self.counts
        return figures.noise if figures else 0

    def fits(self, question: Question, schema: Schema) -> bool:
        """Whether it says one thing, and that is what was asked."""
        if not self._has_only_asked_extras(question, schema):
            return False
        said = [name for name, value in self if value and name not in _EXTRAS]
        if said == ["declined", "awaits_approval"]:  # a steward's no, which is not final
            return True
        asked = _ANSWERS.get(question.kind, ["counts"])
        if self.tally and len(self.tally.classes) != (
            1 if question.positive else len(schema.classes)
        ):
            return False
        if self.counts and question.kind == "validate" and not _are_moments(self.counts):
            return False
        is_one = len(said) == 1 and said[0] in (*asked, "declined", "awaits_approval")
        return is_one and (not self.summary or self.summary.fits(schema_at_horizon(schema)))

    def _has_only_asked_extras(self, question: Question, schema: Schema) -> bool:
        names = [each.name for each in self.subgroups]
        if len({*names} & {each.name for each in question.subgroups}) < len(names):
            return False
        shapes = {_shape(each.performance, each.tally) for each in self.subgroups}
        if not shapes <= {_shape(self.performance, self.tally)}:
            return False
        if self.compared_tally:
            edges = ExistingScore.named(question.compare, schema).edges
            return bool(
                self.tally and len(edges) == len(self.compared_tally.edges) and not self.compared
            )
        return not self.compared or bool(question.compare and self.performance)


def _are_moments(counts: NoisyCounts) -> bool:
    return len(counts.values) == MOMENTS and len(counts.vector) == 2 and min(counts.vector) > 0


def _shape(performance: Performance | None, tally: ScoreTally | None) -> tuple[bool, int]:
    return performance is not None, len(tally.classes) if tally else 0


def described_columns(schema: Schema) -> Iterator[Column]:
    """Give the columns, and first the label, as if it were a column of categories."""
    yield CategoryColumn.model_construct(name=schema.label, categories=schema.classes)
    yield from schema.columns


def median_cell(counts: np.ndarray) -> int:
    return int(np.searchsorted(counts.cumsum(), counts.sum() / 2))


def noisy_ranges(column: Column, most: int = NOISY_RANGES) -> np.ndarray:
    """The first cell of each range that a noisy histogram counts."""
    ranges = min(column.cells, most) if isinstance(column, NumericColumn) else column.cells
    return np.arange(ranges) * column.cells // ranges


def has_noisy_ties(column: Column) -> bool:
    """Whether the people at its very ends are counted apart, since its ranges could not tell."""
    if not isinstance(column, NumericColumn) or column.kind == "interval":
        return False
    return column.kind == "number" or column.ends[-1] - column.starts[0] >= NOISY_RANGES
