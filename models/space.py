"""The coordinates in which models see a table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from inpp.storage.arrays import Arrays
from inpp.tables import Boxes, NumericColumn, Schema
from inpp.tables.geometry import even_axis

_SKEWED = 12  # a span of this many interquartile ranges
_PRIOR_STEPS = 10


@dataclass(frozen=True, eq=False)
class Space:
    """Maps boxes in the user's units to standardised ones.

    A numeric feature goes through the piecewise linear map from `values` to `positions`, which
    hold every numeric column's knots in turn. The features of a category column become the
    chance of each category, given the set of possible ones and the `prior` shares.
    If there are `gaps`, a missing number lies at its feature's, and does not span the column.
    """

    schema: Schema
    values: np.ndarray
    positions: np.ndarray
    prior: np.ndarray
    gaps: np.ndarray | None = None

    @classmethod
    def of(cls, schema: Schema, positions: Sequence[np.ndarray], prior: np.ndarray) -> Self:
        """Make the space in which the knots of each numeric column lie at its `positions`."""
        values = [even_axis(column)[0] for column, _ in schema.numeric()]
        return cls(schema, np.concatenate([[], *values]), np.concatenate([[], *positions]), prior)

    @classmethod
    def fit(cls, schema: Schema, boxes: Boxes, weights: np.ndarray, *, measured: bool) -> Self:
        """Standardise by these boxes. Measured ranges keep their widths, unless very skewed."""
        positions = []
        for column, at in schema.numeric():
            knots, places = even_axis(column)
            if measured and not _is_skewed(column):
                places = (knots - knots[0]) / (knots[-1] - knots[0])
            lo, hi = (np.interp(end[:, at], knots, places) for end in (boxes.lo, boxes.hi))
            middles, widths = (lo + hi) / 2, hi - lo
            centre = np.average(middles, weights=weights)
            spread = np.average((middles - centre) ** 2 + widths**2 / 12, weights=weights)
            positions.append((places - centre) / (np.sqrt(spread) if spread > 1e-12 else np.inf))

        prior = np.ones(schema.features)
        for _, span in schema.categorical():
            for _ in range(_PRIOR_STEPS):  # expectation-maximisation over the sets
                chances = chances_of(boxes.hi[:, span], prior[span])
                prior[span] = np.average(chances, axis=0, weights=weights) + 1e-4
        return cls.of(schema, positions, prior)

    @classmethod
    def from_arrays(cls, schema: Schema, arrays: Arrays) -> Self:
        space = cls(schema, arrays["values"], arrays["positions"], arrays["prior"])
        knots = sum(len(column.grid) for column, _ in schema.numeric())
        if not space.values.shape == space.positions.shape == (knots,):
            raise ValueError("the knots do not fit the schema")
        gaps = arrays["gaps"].reshape(schema.features) if "gaps" in arrays else None
        return replace(space, prior=space.prior.reshape(schema.features), gaps=gaps)

    def to_arrays(self) -> Arrays:
        arrays = {"values": self.values, "positions": self.positions, "prior": self.prior}
        return arrays if self.gaps is None else arrays | {"gaps": self.gaps}

    @property
    def is_numeric(self) -> np.ndarray:
        mask = np.zeros(self.schema.features, bool)
        mask[[at for _, at in self.schema.numeric()]] = True
        return mask

    def axes(self) -> list[tuple[int, np.ndarray, np.ndarray]]:
        """Return each numeric feature with its knots."""
        axes, start = [], 0
        for column, at in self.schema.numeric():
            knots = slice(start, start + len(column.grid))
            axes.append((at, self.values[knots], self.positions[knots]))
            start = knots.stop
        return axes

    def place(self, boxes: Boxes) -> tuple[np.ndarray, np.ndarray]:
        """Return lower and upper ends, as float32 of shape (rows, features)."""
        ends = np.empty((2, len(boxes), boxes.features), np.float32)
        domain = self.schema.domain()
        for at, values, positions in self.axes():
            column = boxes.column(slice(at, at + 1))
            placed = np.interp([column.lo, column.hi], values, positions).astype(np.float32)
            if self.gaps is not None:
                is_gap = (column.lo <= domain.lo[0, at]) & (column.hi >= domain.hi[0, at])
                placed[:, is_gap] = self.gaps[at]
            ends[0, :, at], ends[1, :, at] = (column.of_rows(end[:, 0]) for end in placed)
        for _, span in self.schema.categorical():
            column = boxes.column(span)
            chances = chances_of(column.hi, self.prior[span]).astype(np.float32)
            ends[:, :, span] = column.of_rows(chances)
        return ends[0], ends[1]

    def typical_rows(self, count: int, *, ranges: bool = False) -> Boxes:
        """Make up rows, in which each column is spread about as it was in training."""
        rng, rows = np.random.default_rng(0), np.zeros((count, self.schema.features))
        for at, values, positions in self.axes():
            rows[:, at] = np.interp(rng.normal(size=count), positions, values)
        for _, span in self.schema.categorical():
            rows[:, span] = rng.multinomial(1, self.prior[span] / self.prior[span].sum(), count)
        if not ranges:
            return Boxes.exact(rows)
        others = np.where(self.is_numeric, rng.permutation(rows), rows)
        return Boxes(np.minimum(rows, others), np.maximum(rows, others))


def chances_of(possible: np.ndarray, prior: np.ndarray) -> np.ndarray:
    shares = (possible + 1e-12) * prior  # a row with no category set counts as missing
    return shares / shares.sum(axis=1, keepdims=True)


def _is_skewed(column: NumericColumn) -> bool:
    lower, upper = np.quantile(column.grid, [0.25, 0.75])
    return bool(column.grid[-1] - column.grid[0] > _SKEWED * (upper - lower))
