"""The terms of a regression, and how rows become its inputs."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from inpp.federated.regression.plausible import numbers_in
from inpp.models.ensemble import Ensemble, Member
from inpp.models.predictors import Linear
from inpp.models.space import Space, chances_of
from inpp.models.views import View
from inpp.storage.arrays import Arrays
from inpp.tables import Boxes, CategoryColumn, NumericColumn, Schema
from inpp.tables.columns import Column
from inpp.tables.geometry import even_axis

MOST_COEFFICIENTS = 1_000  # a sum holds two matrices of them

_FIRST_MOVE = 2.0


def largest_shape(schema: Schema, leave_out: Collection[str]) -> tuple[int, int]:
    """Give the shape of the coefficients if every class and category has rows."""
    used = (column for column in schema.columns if column.name not in leave_out)
    terms = sum(column.features - isinstance(column, CategoryColumn) for column in used)
    return max(len(schema.classes) - 1, 1), 1 + terms


def name_features(schema: Schema) -> list[tuple[Column, str | None]]:
    """Return each feature's column, and its category if it has one."""
    return [
        (column, name)
        for column in schema.columns
        for name in ([None] if isinstance(column, NumericColumn) else column.categories)
    ]


def name_columns(schema: Schema, features: Iterable[int]) -> list[str]:
    """Name the columns of these features, each once."""
    names = name_features(schema)
    return list(dict.fromkeys(names[feature][0].name for feature in features))


@dataclass(frozen=True, eq=False)
class Design:
    """The inputs are a constant and then the features `terms`, standardised to keep sums in range.

    `centre` is each feature's pooled mean, which for a category is its share. A missing value
    takes it.
    `classes` are those that have rows, the reference first. `sizes` are all the rows and people.

    Of two classes, a category that has only one `is_separated`. Its coefficient is infinite, so its
    rows add nothing to the others' fit. It has no term, and a finite log odds ratio in `stand_ins`.
    """

    centre: np.ndarray
    scale: np.ndarray
    terms: np.ndarray
    classes: np.ndarray
    sizes: np.ndarray
    is_separated: np.ndarray
    stand_ins: np.ndarray

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(**{each.name: arrays[each.name] for each in fields(cls)})

    def to_arrays(self) -> Arrays:
        return dict(vars(self))

    @property
    def shape(self) -> tuple[int, int]:
        """The coefficients' shape: a row for each class but the reference."""
        return len(self.classes) - 1, len(self.terms) + 1

    @property
    def is_slope(self) -> np.ndarray:
        """Which of the flat coefficients are no intercept."""
        return np.tile(np.arange(self.shape[1]) > 0, self.shape[0])

    @property
    def is_clustered(self) -> bool:
        return bool(self.sizes[1] < self.sizes[0])

    def inputs(self, schema: Schema, boxes: Boxes) -> np.ndarray:
        x = numbers_in(schema, boxes)
        for _, at in schema.categorical():
            x[:, at] = chances_of(boxes.hi[:, at], self._prior[at])
        standard = np.nan_to_num((x - self.centre) / self.scale)[:, self.terms]
        return np.column_stack([np.ones(len(x)), standard])

    def tempered(self, schema: Schema, step: np.ndarray) -> np.ndarray:
        """Limit a first Newton step, which overstates the effect of a rare term on a rare class.

        So no category, and no standard deviation of a number, may move the log odds by much.
        """
        is_category = [category is not None for _, category in name_features(schema)]
        most = _FIRST_MOVE * np.where(is_category, self.scale, 1)[self.terms]
        rows = step.reshape(self.shape)
        return np.column_stack([rows[:, 0], rows[:, 1:].clip(-most, most)]).ravel()

    def to_own_units(self) -> np.ndarray:
        """Return the matrix that turns flat coefficients into those of unscaled features."""
        one_class = np.diag(np.append(1, 1 / self.scale[self.terms]))
        one_class[0, 1:] = -(self.centre / self.scale)[self.terms]
        return np.kron(np.eye(self.shape[0]), one_class)

    def as_ensemble(self, schema: Schema, coefficients: np.ndarray) -> Ensemble:
        positions = [
            (even_axis(column)[0] - self.centre[at]) / self.scale[at]
            for column, at in schema.numeric()
        ]
        space = replace(Space.of(schema, positions, self._prior), gaps=np.zeros(schema.features))
        rows, classes = coefficients.reshape(self.shape), len(schema.classes)
        weight, bias = np.zeros((schema.features, classes)), np.full(classes, -50.0)
        weight[np.ix_(self.terms, self.classes[1:])] = rows[:, 1:].T
        weight[:, self.classes[1]] += self.stand_ins
        bias[self.classes] = np.append(0, rows[:, 0])
        mean = np.where(space.is_numeric, 0, self.centre).astype(np.float32)
        scale = np.where(space.is_numeric, 1, self.scale).astype(np.float32)
        member = Member(View.of("midpoint"), {}, mean, scale, Linear(weight, bias))
        return Ensemble(space, [member], np.eye(classes), measured=False)

    @property
    def _prior(self) -> np.ndarray:
        """Each category's share. One that has no rows must still be possible."""
        return np.clip(self.centre, 1e-9, 1)
