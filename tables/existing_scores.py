"""A column as an existing score, which a model is compared with."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

import numpy as np

from inpp.storage.errors import InputError, quoted
from inpp.tables.columns import CategoryColumn, Column, NumericColumn
from inpp.tables.schema import Schema
from inpp.tables.sets import Boxes
from inpp.tables.spelling import Vocabulary

MOST_RANGES = 16
NEEDS_AN_EVENT = "A score ranks people for one class. Beside --compare, name it with --positive."

# A probability, points of which each range holds one value, or any other number.
ScoreKind: TypeAlias = Literal["probability", "points", "measure"]

_LOG_ODDS = np.linspace(-6, 6, MOST_RANGES + 1)


@dataclass(frozen=True, eq=False)
class ExistingScore:
    """A score's column, with what follows from the schema alone."""

    column: Column

    @classmethod
    def named(cls, name: str, schema: Schema) -> Self:
        """Find the column that --compare names, or raise why it is no score."""
        wide = schema.with_outcomes()
        position = Vocabulary(wide.names, headers=True).find(name)
        if position is None:
            raise InputError(
                f"--compare names {name!r}, which is no column of the schema. A score is named "
                f"with --outcome when the schema is made. It has {quoted(wide.names, 30)}.",
                code="unknown-column",
            )
        column = wide.columns[position]
        if isinstance(column, CategoryColumn):
            _levels(column)
        return cls(column)

    @property
    def kind(self) -> ScoreKind:
        column = self.column
        if isinstance(column, CategoryColumn):
            return "points" if column.cells <= MOST_RANGES else "measure"
        if column.kind == "integer":
            return "points" if column.grid[-1] - column.grid[0] <= MOST_RANGES else "measure"
        return "probability" if column.grid[0] >= 0 and column.grid[-1] <= 1 else "measure"

    @property
    def edges(self) -> np.ndarray:
        """The ends of the ranges that it is counted in. A probability's are log odds."""
        column = self.column
        if self.kind == "probability":
            return _LOG_ODDS
        if isinstance(column, CategoryColumn):
            levels = np.unique(_levels(column))
            ends = np.r_[levels[0] - 0.5, (levels[1:] + levels[:-1]) / 2, levels[-1] + 0.5]
        elif self.kind == "points":
            ends = np.arange(column.grid[0], column.grid[-1] + 1) - 0.5
        else:
            ends = np.array(column.grid) - (0.5 if column.kind == "integer" else 0)
        ranges = min(len(ends) - 1, MOST_RANGES)
        return ends[np.arange(ranges + 1) * (len(ends) - 1) // ranges]

    def values(self, boxes: Boxes, schema: Schema) -> np.ndarray:
        """Give each row's score, or NaN. A range counts at its middle."""
        column, at = next(each for each in schema.layout() if each[0].name == self.column.name)
        lo, hi = boxes.lo[:, at], boxes.hi[:, at]
        if isinstance(column, NumericColumn):
            is_missing = (lo <= column.starts[0]) & (hi >= column.ends[-1]) & (lo < hi)
            return np.where(is_missing, np.nan, lo / 2 + hi / 2)[:, 0]
        return np.where(lo.any(axis=1), _levels(column)[lo.argmax(axis=1)], np.nan)


def _levels(column: CategoryColumn) -> np.ndarray:
    """Give the number that each category spells, or else its place in their order."""
    with suppress(ValueError):
        numbers = np.array(column.categories, float)
        if (np.abs(numbers) < 1e9).all():
            return numbers
    if not column.ordered and column.cells != 2:
        raise InputError(
            f"--compare needs a score, and the categories of {column.name!r} have no order: "
            f"{quoted(column.categories)}. In the schema, list them from least to most, and add "
            "`ordered = true`.",
            code="score-has-no-order",
        )
    return np.arange(column.cells, dtype=float)
