"""Which outcome an analysis predicts, and in which people."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any, Self, TypeAlias

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from inpp.storage.errors import quoted
from inpp.storage.values import Value
from inpp.tables.columns import CategoryColumn, Column, Name, NumericColumn
from inpp.tables.records import Records
from inpp.tables.schema import Schema
from inpp.tables.sets import Boxes, LabelSets

_MOST_CODES = 10


class Between(Value):
    """The numbers from `min` to `max`, both included."""

    min: float | None = None
    max: float | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("give `min`, `max` or both")
        return self

    @property
    def ends(self) -> tuple[float, float]:
        return -np.inf if self.min is None else self.min, np.inf if self.max is None else self.max

    def __str__(self) -> str:
        if self.max is None:
            return f"is {self.min:g} or more"
        if self.min is None:
            return f"is {self.max:g} or less"
        return f"is from {self.min:g} to {self.max:g}"


def _as_list(given: Any) -> Any:
    return [given] if isinstance(given, str | int) else given


Categories: TypeAlias = Annotated[tuple[Name, ...], BeforeValidator(_as_list)]


class Scope(Value):
    """An `outcome` other than the study's own, with its event, and a filter on each row.

    A row is in scope if it surely meets every condition of `where`, and has the outcome.
    """

    outcome: str = ""
    positive: Name | None = None
    where: dict[str, Between | Categories] = Field(default_factory=dict, max_length=100)

    def __bool__(self) -> bool:
        return bool(self.outcome or self.where)

    def __str__(self) -> str:
        """
        >>> str(Scope(outcome="died", where={"age": {"min": 75}, "sex": "female"}))
        "the outcome 'died', where age is 75 or more and sex is 'female'"
        """
        conditions = [
            f"{name} {wanted}"
            if isinstance(wanted, Between)
            else f"{name} is {' or '.join(map(repr, wanted))}"
            for name, wanted in self.where.items()
        ]
        parts = [f"the outcome {self.outcome!r}"] if self.outcome else []
        if conditions:
            parts.append(f"where {' and '.join(conditions)}")
        return ", ".join(parts)

    @property
    def columns(self) -> list[str]:
        """The names of all that it reads."""
        return [*filter(None, [self.outcome]), *self.where]

    def problems(self, study: Schema) -> Iterator[str]:
        """Yield each way in which it does not suit a study's schema."""
        known = {column.name: column for column in (*study.columns, *study.outcomes)}
        if self.outcome:
            yield from self._outcome_problems(study, known.get(self.outcome))
        elif self.positive:
            yield "`positive` names the event of an `outcome`. Give that too, or leave it out."
        for name, wanted in self.where.items():
            if name in (*study.outcome_names, self.outcome):
                yield f"`where` names the outcome {name!r}. Choose people by other columns."
            elif name not in known:
                yield f"`where` names {name!r}, which is no column. Use any of {quoted([*known])}."
            else:
                yield from _condition_problems(known[name], wanted)

    def _outcome_problems(self, study: Schema, column: Column | None) -> Iterator[str]:
        if self.outcome == study.label:
            yield f"{study.label!r} is the study's own outcome. Leave `outcome` out."
        elif column is None:
            yield (
                f"`outcome` names {self.outcome!r}, which is no column. A further outcome is named "
                "with --outcome when the schema is made."
            )
        elif len(_classes(column)) < 2:
            yield f"The outcome {self.outcome!r} must have two categories or more, and is a number."
        elif self.positive not in (None, *_classes(column)):
            yield f"`positive` must be one of {quoted(_classes(column))}."
        elif study.names == [self.outcome]:
            yield f"{self.outcome!r} is the only column, so nothing is left to predict it from."

    def schema_in(self, study: Schema) -> Schema:
        """Give the schema of its models. It must have no `problems`."""
        if not self.outcome:
            return study
        label = study.with_outcomes().column(self.outcome)
        changes = {
            "label": label.name,
            "label_description": label.description,
            "label_missing": label.missing,
            "classes": _classes(label),
            "class_codes": getattr(label, "codes", {}),
            "positive": self.positive,
            "time": None,
            "measured": None,
            "columns": tuple(each for each in study.columns if each.name != label.name),
            "outcomes": tuple(each for each in study.outcomes if each.name != label.name),
        }
        return study.model_copy(update=changes)

    def holds(self, boxes: Boxes, schema: Schema) -> np.ndarray:
        """Mask the rows that are in scope. `schema` lays them out, and has all its `columns`."""
        kept = np.ones(len(boxes), bool)
        for column, at in schema.layout():
            values = boxes.column(at)
            lo, hi = values.lo, values.hi
            if column.name == self.outcome:
                kept &= values.of_rows(_codes(column, lo, hi) >= 0)
            wanted = self.where.get(column.name)
            if isinstance(wanted, Between):
                assert isinstance(column, NumericColumn)
                is_missing = (lo <= column.starts[0]) & (hi >= column.ends[-1]) & (lo < hi)
                is_within = (lo >= wanted.ends[0]) & (hi <= wanted.ends[1]) & ~is_missing
                kept &= values.of_rows(is_within[:, 0])
            elif wanted is not None:
                assert isinstance(column, CategoryColumn)
                is_wanted = lo[:, np.isin(column.categories, wanted)].any(axis=1)
                kept &= values.of_rows(np.asarray(is_wanted))
        return kept

    def relabel(self, records: Records, schema: Schema, wanted: Schema) -> Records:
        """Lay out as `wanted` the rows of `schema` that `holds` has chosen."""
        for column, at in schema.layout():
            if column.name == self.outcome:
                values = records.boxes.column(at)
                codes = values.of_rows(_codes(column, values.lo, values.hi))
                labels = LabelSets.exact(codes, column.cells)
                records = replace(records, labels=labels, observed=None)
        return replace(records, boxes=schema.select(records.boxes, wanted))

    def apply(self, records: Records, schema: Schema, wanted: Schema) -> Records:
        """Give the rows that are in scope, with its outcome as their label."""
        return self.relabel(records[self.holds(records.boxes, schema)], schema, wanted)


def _classes(column: Column) -> tuple[str, ...]:
    """Name a column's categories, or its whole numbers if each has a cell to itself."""
    if isinstance(column, CategoryColumn):
        return column.categories
    is_coded = (column.starts == column.ends).all() and column.cells <= _MOST_CODES
    return tuple(f"{value:g}" for value in column.starts) if is_coded else ()


def _codes(column: Column, lo: np.ndarray, hi: np.ndarray) -> np.ndarray:
    """Give each row's place among `_classes`, or -1 where it is missing."""
    if isinstance(column, CategoryColumn):
        return np.where(lo.any(axis=1), lo.argmax(axis=1), -1)
    first, last = column.cells_of(lo[:, 0], hi[:, 0])
    return np.where(first == last, first, -1)


def _condition_problems(column: Column, wanted: Between | tuple[str, ...]) -> Iterator[str]:
    name = column.name
    if isinstance(column, CategoryColumn):
        if isinstance(wanted, Between) or not wanted or not {*wanted} <= {*column.categories}:
            yield f"`where` must list categories of {name!r}, from {quoted(column.categories)}."
        return
    if not isinstance(wanted, Between):
        yield f"{name!r} holds numbers, so write its condition as {{ min = 1, max = 2 }}."
        return
    (least, most), first, last = wanted.ends, column.starts[0], column.ends[-1]
    if max(least, first) > min(most, last):
        yield (
            f"Nobody can be in the subgroup where {name} {wanted}: the schema has it from "
            f"{first:g} to {last:g}."
        )
