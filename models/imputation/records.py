"""Filling boxes with records.

A box is the hull of its records, so one of them holds each end of a range and each listed
category. A box's records are drawn together under that condition: first from the shares of each
column's cells, and then column by column given the record's other columns and its class.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from inpp.models.examples import Examples
from inpp.models.imputation.hulls import Hulls, hulls_of

_SWEEPS = 2
_RIDGE = 0.05
_PRIOR_RECORDS = 10
_MOST_COPIES = 16
_MOST_VALUES = 30_000_000


@dataclass(frozen=True, eq=False)
class Imputed:
    """Drawn `records`, and in `boxes` the number of each one's box."""

    records: Examples
    boxes: np.ndarray

    @classmethod
    def concatenate(cls, parts: Sequence["Imputed"]) -> "Imputed":
        records = Examples.concatenate([part.records for part in parts])
        return cls(records, np.concatenate([part.boxes for part in parts]))

    def inside(self, boxes: np.ndarray) -> Examples:
        return self.records[np.isin(self.boxes, boxes)]


def impute(examples: Examples, points: int, rng: np.random.Generator) -> Imputed:
    """Draw up to about `points` records, which weigh together what the boxes do."""
    if not (examples.sizes > 1).any() and not examples.has_ranges:
        return Imputed(examples, np.arange(len(examples)))
    boxes, weights = _copies(examples, min(points, _MOST_VALUES // examples.lo.shape[1]), rng)
    groups = _Groups(boxes, examples.sizes[boxes])
    rows, weights = boxes[groups.of_record], weights[groups.of_record]
    codes, columns = examples.codes[rows], list(hulls_of(examples))
    features = examples.lo.shape[1]

    # Records run along the last axis here: numpy is slow over one of a few cells.
    table = np.zeros((features + examples.classes, len(rows)), np.float32)
    table[features + codes, np.arange(len(rows))] = 1
    by_class = table[features:].T * weights.astype(np.float32)[:, None]
    choices = [groups.choices(column, rng) for column in columns]
    cells = []
    for column, (allowed, held) in zip(columns, choices, strict=True):
        cells.append(groups.draw(allowed * column.shares[:, None], held, rng))
        table[column.at] = column.middles.T.take(cells[-1], axis=1)

    for _ in range(_SWEEPS):
        joint = _Gaussian.fit(table, weights, _RIDGE + features / len(examples))
        for number, (column, (allowed, held)) in enumerate(zip(columns, choices, strict=True)):
            chances = column.shares[:, None] * joint.likelihoods(table, column)
            chances *= _class_excess(chances, cells[number], by_class).take(codes, axis=1)
            cells[number] = groups.draw(allowed * chances, held, rng)
            table[column.at] = column.middles.T.take(cells[number], axis=1)

    picked, table = examples[rows], table[:features].T.copy()
    table = np.where(examples.space.is_numeric, table.clip(picked.lo, picked.hi), table)
    return Imputed(replace(picked, lo=table, hi=table, weights=weights, counts=None), rows)


def _copies(
    examples: Examples, points: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Choose the boxes to fill, with repeats, and the weight of a record of each.

    A rare class is filled more often, since the noise of its few draws would count the most.
    """
    totals = np.bincount(examples.codes, examples.weights)
    wanted = examples.weights / np.sqrt(totals[examples.codes])
    expected = np.minimum(points * wanted / wanted.sum(), _MOST_COPIES * examples.weights.clip(1))
    expected /= examples.sizes
    expected[np.unique(examples.codes, return_index=True)[1]] += 1  # so that no class is lost
    copies = (expected + rng.random(len(expected))).astype(np.int64)
    boxes = np.repeat(np.arange(len(examples)), copies)
    shared_by = np.where(expected < 1, expected, copies) * examples.sizes
    return boxes, (examples.weights / shared_by)[boxes]


class _Groups:
    """Consecutive records that fill one box together."""

    def __init__(self, boxes: np.ndarray, sizes: np.ndarray) -> None:
        self._boxes, self._sizes = boxes, sizes
        self.of_record = np.repeat(np.arange(len(sizes)), sizes)

    def choices(self, column: Hulls, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return (cells, records) that may be taken, and (groups, cells) that must be."""
        has_gap = rng.random(len(self._boxes)) < column.gap_chances[self._boxes]
        allowed = np.column_stack([column.allowed[self._boxes], has_gap])
        held = np.column_stack([column.held[self._boxes] & ~has_gap[:, None], has_gap])
        return allowed.T.take(self.of_record, axis=1), held

    def draw(self, odds: np.ndarray, held: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Draw a cell for each record.

        Each held cell goes to one record, chosen by its odds of it.
        """
        totals = odds.sum(axis=0)
        left, cells = rng.random(len(totals), np.float32) * totals, np.zeros(len(totals), np.intp)
        for of_cell in odds[:-1]:
            left = left - of_cell
            cells += left >= 0
        wanted, needs = np.argsort(~held, axis=1, kind="stable"), held.sum(axis=1)
        is_taken = np.zeros(len(totals), bool)
        for turn in range(needs.max()):
            rows, sizes = np.flatnonzero(needs[self.of_record] > turn), self._sizes[needs > turn]
            cell = wanted[self.of_record[rows], turn]
            chance = odds[cell, rows] / totals[rows]
            wait = rng.exponential(size=len(rows)) * (1.001 - chance) / (chance + 1e-12)
            wait[is_taken[rows]] = np.inf
            first = wait == np.repeat(np.minimum.reduceat(wait, sizes.cumsum() - sizes), sizes)
            cells[rows[first]], is_taken[rows[first]] = cell[first], True
        return cells


@dataclass(frozen=True, eq=False)
class _Gaussian:
    """How all features and the class vary together."""

    mean: np.ndarray
    covariance: np.ndarray
    precision: np.ndarray

    @classmethod
    def fit(cls, table: np.ndarray, weights: np.ndarray, ridge: float) -> "_Gaussian":
        shares = (weights / weights.sum()).astype(np.float32)
        mean = table @ shares
        scaled = (table - mean[:, None]) * np.sqrt(shares)
        covariance = (scaled @ scaled.T).astype(np.float64)
        covariance += np.diag(ridge * covariance.diagonal() + 1e-4)
        return cls(mean, covariance, np.linalg.inv(covariance))

    def likelihoods(self, table: np.ndarray, column: Hulls) -> np.ndarray:
        """Return (cells, records): how well each cell explains the rest of each record.

        With Λ the precision, v a cell's centred features and z the centred rest, the logarithm is
        −z·Λv − v·Qv / 2, where Q is the column's block of Λ less the precision that it has alone.
        """
        at, cells = column.at, column.middles - self.mean[column.at]
        across = self.precision[:, at].astype(np.float32)
        across[at] = 0
        own = self.precision[at, at] - np.linalg.inv(self.covariance[at, at])
        costs = ((cells @ own) * cells).sum(axis=1).astype(np.float32) / 2
        logs = np.dot(cells, (self.mean @ across)[:, None] - across.T @ table) - costs[:, None]
        return np.exp(logs.clip(-20, 20, out=logs), out=logs)


def _class_excess(odds: np.ndarray, cells: np.ndarray, by_class: np.ndarray) -> np.ndarray:
    """Return (cells, classes): how much more often a class drew each cell than `odds` expect.

    `by_class`, of shape (records, classes), holds each record's weight under its class.
    """
    expected = odds @ (by_class / odds.sum(axis=0)[:, None])
    drawn = np.array([np.bincount(cells, weights, len(odds)) for weights in by_class.T]).T
    return ((drawn + _PRIOR_RECORDS) / (expected + _PRIOR_RECORDS)).astype(np.float32)
