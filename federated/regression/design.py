"""The terms of a regression, and how rows become its inputs."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from inpp.federated.regression.expansion import Expansion, Scaling, name_features
from inpp.federated.regression.moments import count_classes
from inpp.federated.regression.plausible import numbers_in
from inpp.models.bundle.formula import Formula
from inpp.models.ensemble import Ensemble, Member
from inpp.models.links import Link
from inpp.models.predictors import Linear
from inpp.models.predictors.splines import Basis, Splines
from inpp.models.space import Space, chances_of
from inpp.models.views import View
from inpp.storage.arrays import Arrays
from inpp.tables import Boxes, CategoryColumn, Schema
from inpp.tables.geometry import even_axis

MOST_COEFFICIENTS = 1_000  # a sum holds two matrices of them

_FIRST_MOVE = 2.0
_ARRAYS = "centre", "scale", "terms", "classes", "sizes", "is_separated", "stand_ins"


def largest_shape(schema: Schema, leave_out: Collection[str], formula: Formula) -> tuple[int, int]:
    """Give the shape of the coefficients if every class and category has rows."""
    plain = {each.name: each.features - isinstance(each, CategoryColumn) for each in schema.columns}
    curved = {name: len(knots) - 2 for name, knots in formula.knots.items()}
    terms = sum(plain[name] for name in plain if name not in leave_out) + sum(curved.values())
    for one, other in formula.interactions:
        terms += plain[one] * (plain[other] + curved.get(other, 0))
        terms += curved.get(one, 0) * plain[other]
    return max(count_classes(schema) - 1, 1), 1 + terms


@dataclass(frozen=True, eq=False)
class Design:
    """The inputs are a constant and then the `expansion`'s `terms`, as `Scaling` has them.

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
    expansion: Expansion

    @classmethod
    def from_arrays(cls, arrays: Arrays, expansion: Expansion) -> Self:
        return cls(**{name: arrays[name] for name in _ARRAYS}, expansion=expansion)

    def to_arrays(self) -> Arrays:
        return {name: getattr(self, name) for name in _ARRAYS}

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
        return self.inputs_of(x)

    def inputs_of(self, features: np.ndarray) -> np.ndarray:
        """Give the inputs for (rows, features) in the user's units, with NaN for a missing one."""
        standard = np.nan_to_num((features - self.centre) / self.scale)
        inputs = [np.ones(len(standard)), standard[:, self._plain]]
        if self._basis:
            inputs.append(self._basis.terms(standard))
        return np.column_stack(inputs)

    def tempered(self, schema: Schema, step: np.ndarray) -> np.ndarray:
        """Limit a first Newton step, which overstates the effect of a rare term on a rare class.

        So no category, and no standard deviation of a number, may move the log odds by much.
        """
        is_category = [category is not None for _, category in name_features(schema)]
        most = _FIRST_MOVE * np.ones(len(self.terms))
        most[: len(self._plain)] *= np.where(is_category, self.scale, 1)[self._plain]
        rows = step.reshape(self.shape)
        return np.column_stack([rows[:, 0], rows[:, 1:].clip(-most, most)]).ravel()

    def to_own_units(self) -> np.ndarray:
        """Return the matrix that turns flat coefficients into those of unscaled terms."""
        return np.kron(np.eye(self.shape[0]), self._scaling.in_own_units(self.terms))

    def as_ensemble(
        self, schema: Schema, coefficients: np.ndarray, link: Link | None = None
    ) -> Ensemble:
        positions = [
            (even_axis(column)[0] - self.centre[at]) / self.scale[at]
            for column, at in schema.numeric()
        ]
        space = replace(Space.of(schema, positions, self._prior), gaps=np.zeros(schema.features))
        rows, classes = coefficients.reshape(self.shape), count_classes(schema)
        further = schema.features + np.arange(len(self.terms) - len(self._plain))
        weight, bias = np.zeros((schema.features + len(further), classes)), np.full(classes, -50.0)
        weight[np.ix_(np.append(self._plain, further), self.classes[1:])] = rows[:, 1:].T
        weight[: schema.features, self.classes[1]] += self.stand_ins
        bias[self.classes] = np.append(0, rows[:, 0])
        mean = np.where(space.is_numeric, 0, self.centre).astype(np.float32)
        scale = np.where(space.is_numeric, 1, self.scale).astype(np.float32)
        predictor = Splines(self._basis, weight, bias) if self._basis else Linear(weight, bias)
        member = Member(View.of("midpoint"), {}, mean, scale, predictor)
        return Ensemble(space, [member], np.eye(classes), measured=False, link=link)

    @property
    def _plain(self) -> np.ndarray:
        """The terms that are features. They come first."""
        return np.asarray(self.terms[self.terms < len(self.centre)])

    @cached_property
    def _scaling(self) -> Scaling:
        return Scaling(self.expansion, self.centre, self.scale)

    @cached_property
    def _basis(self) -> Basis | None:
        further = self.terms[len(self._plain) :]
        return self._scaling.basis(further) if len(further) else None

    @property
    def _prior(self) -> np.ndarray:
        """Each category's share. One that has no rows must still be possible."""
        return np.clip(self.centre, 1e-9, 1)
