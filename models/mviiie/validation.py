"""Held-out rows on which settings, views and the fusion are chosen."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from inpp.models.examples import Examples
from inpp.models.sampling import draw_points
from inpp.tables.sets import rank_among_equals

_FOLDS = 3
_ONE_FOLD_FROM = 2_500  # records; a quarter of as many is a steady enough judge
_MOST_ROWS = 30_000
_POINTS = 4_000


@dataclass(frozen=True, eq=False)
class Truth:
    """The right answers of all folds in turn. `boxes` numbers the box that each came from."""

    codes: np.ndarray
    weights: np.ndarray
    boxes: np.ndarray

    def accuracy(self, probabilities: np.ndarray) -> float:
        return float(np.average(probabilities.argmax(axis=1) == self.codes, weights=self.weights))

    def brier(self, probabilities: np.ndarray) -> float:
        right = probabilities[np.arange(len(self.codes)), self.codes]
        each = np.einsum("ij,ij->i", probabilities, probabilities) - 2 * right + 1
        score = float(np.average(each, weights=self.weights))
        return score if np.isfinite(score) else np.inf

    def loss(self, probabilities: np.ndarray) -> float:
        """Error rate plus Brier score. Error alone is too coarse to choose by on few rows."""
        return 1 - self.accuracy(probabilities) + self.brier(probabilities)


@dataclass(frozen=True, eq=False)
class Fold:
    """`train` are row numbers in the pool. `boxes` numbers the origin of each row of `test`."""

    train: np.ndarray
    test: Examples
    boxes: np.ndarray


@dataclass(frozen=True, eq=False)
class Validation:
    pool: Examples
    folds: list[Fold]

    @property
    def is_small(self) -> bool:
        """Whether there are too few records to tell close candidates apart."""
        return self.pool.records < _ONE_FOLD_FROM

    @cached_property
    def truth(self) -> Truth:
        tests = Examples.concatenate([fold.test for fold in self.folds])
        return Truth(tests.codes, tests.weights, np.concatenate([f.boxes for f in self.folds]))

    def rebalanced(self, make: Callable[[Examples], Examples]) -> "Validation":
        """Give each fold the rows that `make` derives from that fold's training rows alone.

        The tests weigh all classes equally, or the fusion would learn the imbalance back.
        """
        totals = np.bincount(self.truth.codes, self.truth.weights)
        parts, folds = [self.pool], []
        for fold in self.folds:
            start = sum(map(len, parts))
            parts.append(make(self.pool[fold.train]))
            train = np.concatenate([fold.train, start + np.arange(len(parts[-1]))])
            test = replace(fold.test, weights=fold.test.weights / totals[fold.test.codes])
            folds.append(Fold(train, test, fold.boxes))
        return Validation(Examples.concatenate(parts), folds)


def cross_validation(examples: Examples, rng: np.random.Generator, *, draw: bool) -> Validation:
    """Stratified folds, which may be none if there are too few rows. A lone box only trains.

    With `draw`, the tests are points inside the held-out boxes: a privacy box is asked about its
    records, and its centre would flatter the midpoint view.
    """
    pool = examples.at_most(_MOST_ROWS, rng)
    is_large = pool.records >= _ONE_FOLD_FROM and len(pool) >= 400
    parts = 4 if is_large else _FOLDS
    order = rng.permutation(len(pool))
    part = np.empty(len(pool), np.int64)
    part[order] = (rank_among_equals(pool.codes[order]) + pool.codes[order]) % parts
    part[np.bincount(pool.codes)[pool.codes] == 1] = -1

    folds = []
    for number in range(1 if is_large else parts):
        if len(held := order[part[order] == number]):
            repeats = int(np.clip(_POINTS // (len(held) * (1 if is_large else parts)), 1, 16))
            rows = np.repeat(held, repeats if draw else 1)
            test = draw_points(pool, rows, rng) if draw else pool[rows]
            boxes = np.repeat(np.arange(len(held)), len(rows) // len(held))
            folds.append(Fold(np.flatnonzero(part != number), test, boxes))
    return Validation(pool, folds)


def given_validation(examples: Examples, test: Examples) -> Validation:
    """One fold: all the training rows against the user's own validation rows."""
    return Validation(examples, [Fold(np.arange(len(examples)), test, np.arange(len(test)))])
