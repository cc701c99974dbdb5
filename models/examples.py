"""Training rows, as the base learners take them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from inpp.models.space import Space
from inpp.models.views import View
from inpp.tables.sets import rank_among_equals


@dataclass(frozen=True, eq=False, repr=False)
class Examples:
    """Boxes placed in `space`, with their class numbers and weights.

    The weights add up to about the number of records, so a box weighs what its records would.
    `counts` are the records of which each box is the hull, whatever they weigh; by default one.
    `people` numbers each row's person, where rows of one person must not test each other.
    `chances`, (rows, classes), are soft labels, from which the classes were drawn.
    """

    space: Space
    classes: int
    lo: np.ndarray
    hi: np.ndarray
    codes: np.ndarray
    weights: np.ndarray
    counts: np.ndarray | None = None
    people: np.ndarray | None = None
    chances: np.ndarray | None = None

    @classmethod
    def concatenate(cls, parts: Sequence["Examples"]) -> Self:
        arrays = (
            np.concatenate([getattr(part, name) for part in parts])
            for name in ("lo", "hi", "codes", "weights", "sizes")
        )
        return cls(parts[0].space, parts[0].classes, *arrays)

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: np.ndarray) -> "Examples":
        return replace(
            self,
            lo=self.lo[rows],
            hi=self.hi[rows],
            codes=self.codes[rows],
            weights=self.weights[rows],
            counts=self.sizes[rows],
            people=None if self.people is None else self.people[rows],
            chances=None if self.chances is None else self.chances[rows],
        )

    @property
    def sizes(self) -> np.ndarray:
        return np.ones(len(self), np.int64) if self.counts is None else self.counts

    @property
    def records(self) -> int:
        return max(len(self), round(float(self.weights.sum())))

    @property
    def has_width(self) -> bool:
        return bool((self.lo != self.hi).any())

    @property
    def has_ranges(self) -> bool:
        """Whether some width is more than a missing value's."""
        lo, hi = self.space.place(self.space.schema.domain())
        return bool(((self.lo != self.hi) & ((self.lo != lo) | (self.hi != hi))).any())

    def at_most(self, count: int, rng: np.random.Generator) -> "Examples":
        """Draw a random subset, in which a small class loses rows last."""
        if len(self) <= count:
            return self
        order = rng.permutation(len(self))
        rank = rank_among_equals(self.codes[order])
        sizes = np.bincount(self.codes)
        quota = np.minimum(sizes, np.maximum(sizes * count // len(self), 10))
        subset = self[np.sort(order[rank < quota[self.codes[order]]])]
        # The rows kept speak for their class, at the scale of the subset.
        boost = sizes / np.maximum(quota, 1) * count / len(self)
        return replace(subset, weights=subset.weights * boost[subset.codes])

    def standardiser(self, view: View) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and scale of a view's inputs.

        Chances of categories keep their own scale.
        """
        inputs = view.apply(self.lo, self.hi)
        mean = np.average(inputs, axis=0, weights=self.weights)
        spread = np.sqrt(np.average((inputs - mean) ** 2, axis=0, weights=self.weights))
        is_scaled = np.tile(self.space.is_numeric, len(view.weights)) & (not view.is_sampled)
        scale = np.where(is_scaled & (spread > 1e-4), spread, 1)
        return mean.astype(np.float32), scale.astype(np.float32)
