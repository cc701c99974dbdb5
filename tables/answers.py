"""A study's questions and an owner's answers. proto/inpp/v1/questions.proto explains each field."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from inpp.storage.values import Value
from inpp.tables.columns import CategoryColumn, Column, NumericColumn
from inpp.tables.guarantee import USUAL_DELTA, Delta, Guarantee, RecordEpsilon
from inpp.tables.schema import Schema

ANSWER_EPSILON = 1.0  # what an answer costs, unless the operator says otherwise
SCORE_RANGES = 8

_NOISY_RANGES = 8

Kind = Literal["describe", "validate", "leave-out"]
Count = Annotated[int, Field(ge=0, le=10**12)]
Number = Annotated[float, Field(ge=-1e12, le=1e12)]
Spread = Annotated[float, Field(ge=0, le=1e12)]
Word = Annotated[str, Field(pattern="^[a-z-]{1,30}$")]
ByScore = Annotated[tuple[Number, ...], Field(min_length=SCORE_RANGES, max_length=SCORE_RANGES)]


class Question(Value):
    id: Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
    kind: Kind
    record_epsilon: RecordEpsilon = ANSWER_EPSILON
    delta: Delta = USUAL_DELTA
    model: Annotated[str, Field(pattern="^[a-z0-9-]{0,40}$")] = ""
    bundle: str = ""
    left_out: tuple[str, ...] = ()
    positive: str = ""

    @property
    def guarantee(self) -> Guarantee:
        return Guarantee(epsilon=self.record_epsilon, delta=self.delta)


class Histogram(Value):
    column: str
    counts: tuple[Number, ...]
    hidden: tuple[Count, ...] = ()
    host: Count | None = None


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

    def fits(self, schema: Schema) -> bool:
        columns = {column.name: column for column in described_columns(schema)}
        for each in self.histograms:
            if (column := columns.pop(each.column, None)) is None:
                return False
            cells = len(noisy_ranges(column)) if self.noise else column.cells
            if len(each.counts) != cells + 1 or max([*each.hidden, each.host or 0]) > cells:
                return False
            if not self.noise and (min(each.counts) < 0 or sum(each.counts) > self.people):
                return False
        return bool(self.noise or 0 < self.k <= self.people)


class Measurement(Value):
    value: Number = 0
    standard_error: Annotated[Spread, Field(ge=1e-12)]


class Performance(Value):
    rows: Count
    people: Count
    auroc: Measurement | None = None
    calibration_slope: Measurement | None = None
    observed_expected: Measurement | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.auroc and not 0 <= self.auroc.value <= 1:
            raise ValueError("an AUROC runs from 0 to 1")
        if self.observed_expected and self.observed_expected.value <= 0:
            raise ValueError("observed over expected is above 0")
        return self


class ClassTally(Value):
    low: Annotated[float, Field(ge=-200, le=200)] = 0
    high: Annotated[float, Field(ge=-200, le=200)] = 0
    positives: ByScore
    negatives: ByScore


class ScoreTally(Value):
    noise: Spread
    classes: Annotated[tuple[ClassTally, ...], Field(min_length=1)]


class Answer(Value):
    declined: str = ""
    awaits_approval: bool = False
    summary: Summary | None = None
    performance: Performance | None = None
    tally: ScoreTally | None = None
    agrees: bool = False

    @property
    def has_figures(self) -> bool:
        return bool(self.summary or self.performance or self.tally)

    def fits(self, kind: Kind, schema: Schema) -> bool:
        """Whether it says one thing, and that is what was asked."""
        said = [name for name, value in self if value]
        if said == ["declined", "awaits_approval"]:  # a steward's no, which is not final
            return True
        asked = {"describe": ["summary"], "validate": ["performance", "tally"]}.get(
            kind, ["agrees"]
        )
        is_one = len(said) == 1 and said[0] in (*asked, "declined", "awaits_approval")
        return is_one and (not self.summary or self.summary.fits(schema))


def described_columns(schema: Schema) -> Iterator[Column]:
    """The label first, as if it were a column of categories."""
    yield CategoryColumn.model_construct(name=schema.label, categories=schema.classes)
    yield from schema.columns


def median_cell(counts: np.ndarray) -> int:
    return int(np.searchsorted(counts.cumsum(), counts.sum() / 2))


def noisy_ranges(column: Column) -> np.ndarray:
    """The first cell of each range that a noisy histogram counts."""
    ranges = min(column.cells, _NOISY_RANGES) if isinstance(column, NumericColumn) else column.cells
    return np.arange(ranges) * column.cells // ranges
