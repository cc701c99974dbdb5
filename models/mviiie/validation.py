"""Held-out rows on which settings, views and the fusion are chosen."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from inpp.models.evaluation import metrics
from inpp.models.examples import Examples
from inpp.models.imputation import Imputed, impute
from inpp.models.sampling import draw_points
from inpp.tables.sets import count_distinct, number_in_order, rank_among_equals

_FOLDS = 3
_ONE_FOLD_FROM = 2_500  # records; a quarter of as many is a steady enough judge
_ONE_FOLD_CASES = 1_000  # records outside the commonest class
_MOST_ROWS = 30_000
_POINTS = 4_000
_IMPUTED = 24_000
_IMPUTATIONS = 10


@dataclass(frozen=True, eq=False)
class Truth:
    """The right answers of all folds in turn. `boxes` numbers the box that each came from.

    `cases` counts the held-out boxes, since the points inside one are not independent.
    """

    codes: np.ndarray
    weights: np.ndarray
    boxes: np.ndarray
    by_log_loss: bool = False
    cases: int = 1

    def accuracy(self, probabilities: np.ndarray) -> float:
        return metrics.accuracy(self.codes, probabilities, self.weights)

    def brier(self, probabilities: np.ndarray) -> float:
        """Summed over the classes, even where there are two."""
        score = metrics.brier(self.codes, probabilities, self.weights)
        return _worst_if_undefined(score * (2 if probabilities.shape[1] == 2 else 1))

    def log_loss(self, probabilities: np.ndarray) -> float:
        return _worst_if_undefined(metrics.log_loss(self.codes, probabilities, self.weights))

    def loss(self, probabilities: np.ndarray) -> float:
        """What choices are made by: the log loss, or else the error rate plus the Brier score.

        Error alone is too coarse to choose by on few rows.
        """
        if self.by_log_loss:
            return self.log_loss(probabilities)
        return 1 - self.accuracy(probabilities) + self.brier(probabilities)


@dataclass(frozen=True, eq=False)
class Fold:
    """`train` are row numbers in the pool. `boxes` numbers the origin of each row of `test`."""

    train: np.ndarray
    test: Examples
    boxes: np.ndarray


@dataclass(frozen=True, eq=False)
class Validation:
    """`imputed`, where there is one, fills every box of the pool, once for all learners."""

    pool: Examples
    folds: list[Fold]
    by_log_loss: bool = False
    imputed: Imputed | None = None

    @property
    def is_small(self) -> bool:
        """Whether there are too few records to tell close candidates apart."""
        return self.pool.records < _ONE_FOLD_FROM

    @cached_property
    def truth(self) -> Truth:
        tests = Examples.concatenate([fold.test for fold in self.folds])
        boxes = np.concatenate([fold.boxes for fold in self.folds])
        cases = sum(len(np.unique(fold.boxes)) for fold in self.folds)
        return Truth(tests.codes, tests.weights, boxes, self.by_log_loss, cases)

    def shortened(self) -> "Validation":
        """Only the first fold, if that is a steady enough judge. Its rarer classes decide that."""
        records = np.bincount(self.pool.codes, self.pool.sizes)
        has_cases = records.sum() - records.max() >= _ONE_FOLD_CASES
        is_enough = len(self.folds) > 1 and _is_large(self.pool) and has_cases
        return replace(self, folds=self.folds[:1]) if is_enough else self

    def near_neighbours(self, rng: np.random.Generator) -> "Validation":
        """The same folds, tested on points that follow the neighbouring boxes.

        Imputed records fill a box's corners. Where classes have clean shapes those are empty, and
        testing in them would favour a blurred model.
        """
        if not self.imputed:
            return self
        held_out = [np.setdiff1d(np.arange(len(self.pool)), fold.train) for fold in self.folds]
        return replace(self, folds=_drawn_folds(self.pool, held_out, rng))

    def rebalanced(self, make: Callable[[Examples], Examples]) -> "Validation":
        """Give each fold the rows that `make` derives from that fold's training rows alone.

        The tests weigh all classes equally, or the fusion would learn the imbalance back.
        """
        totals = np.bincount(self.truth.codes, self.truth.weights)
        totals *= np.count_nonzero(totals) / totals.sum()
        parts, folds = [self.pool], []
        for fold in self.folds:
            start = sum(map(len, parts))
            parts.append(make(self.pool[fold.train]))
            train = np.concatenate([fold.train, start + np.arange(len(parts[-1]))])
            test = replace(fold.test, weights=fold.test.weights / totals[fold.test.codes])
            folds.append(Fold(train, test, fold.boxes))
        return Validation(Examples.concatenate(parts), folds, self.by_log_loss)


def cross_validation(
    examples: Examples, rng: np.random.Generator, *, private: bool, by_log_loss: bool = False
) -> Validation:
    """Stratified folds, which may be none if there are too few rows. A lone box only trains.

    The tests of `private` boxes are points inside them: such a box is asked about its records, and
    its centre would flatter the midpoint view.
    """
    pool = examples.at_most(_MOST_ROWS, rng)
    parts = 4 if _is_large(pool) else _FOLDS
    order = rng.permutation(len(pool))
    part = _parts(pool, order, parts)
    tested = range(1 if _is_large(pool) and not by_log_loss else parts)
    held_out = [held for number in tested if len(held := order[part[order] == number])]

    if private and by_log_loss and held_out:
        # Each part is filled by itself, so that no test is drawn from what its training rows show.
        filled = [_fill(pool, rows, rng) for rows in held_out]
        folds = [_fold(pool, h, f.records, f.boxes) for h, f in zip(held_out, filled, strict=True)]
        if len(lone := np.flatnonzero(part < 0)):
            filled.append(_fill(pool, lone, rng))
        return Validation(pool, folds, by_log_loss, Imputed.concatenate(filled))

    if private and pool.has_width:
        return Validation(pool, _drawn_folds(pool, held_out, rng), by_log_loss)
    folds = [_fold(pool, held, pool[held], np.arange(len(held))) for held in held_out]
    return Validation(pool, folds, by_log_loss)


def _parts(pool: Examples, order: np.ndarray, parts: int) -> np.ndarray:
    """Each row's fold, by person. It is -1 for people of a class that only one fold would have."""
    people = np.arange(len(pool)) if pool.people is None else pool.people
    person = np.empty(len(pool), np.int64)
    person[order] = number_in_order(people[order])
    codes = pool.codes[order[np.unique(person[order], return_index=True)[1]]]
    part = ((rank_among_equals(codes) + codes) % parts)[person]
    is_lone = count_distinct(pool.codes, part)[pool.codes] == 1
    return np.where(np.isin(person, person[is_lone]), -1, part)


def given_validation(
    examples: Examples, test: Examples, *, by_log_loss: bool = False
) -> Validation:
    """One fold: all the training rows against the user's own validation rows."""
    fold = Fold(np.arange(len(examples)), test, np.arange(len(test)))
    return Validation(examples, [fold], by_log_loss)


def _fold(pool: Examples, held: np.ndarray, test: Examples, boxes: np.ndarray) -> Fold:
    return Fold(np.setdiff1d(np.arange(len(pool)), held), test, boxes)


def _drawn_folds(
    pool: Examples, held_out: list[np.ndarray], rng: np.random.Generator
) -> list[Fold]:
    folds = []
    for held in held_out:
        repeats = int(np.clip(_POINTS // (len(held) * len(held_out)), 1, 16))
        test = draw_points(pool, np.repeat(held, repeats), rng)
        folds.append(_fold(pool, held, test, np.repeat(np.arange(len(held)), repeats)))
    return folds


def _fill(pool: Examples, rows: np.ndarray, rng: np.random.Generator) -> Imputed:
    points = min(_IMPUTED, _IMPUTATIONS * pool.records) * len(rows) // len(pool)
    filled = impute(pool[rows], points, rng)
    return replace(filled, boxes=rows[filled.boxes])


def _is_large(pool: Examples) -> bool:
    return pool.records >= _ONE_FOLD_FROM and len(pool) >= 400


def _worst_if_undefined(loss: float) -> float:
    return loss if np.isfinite(loss) else np.inf
