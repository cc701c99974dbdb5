"""Growing boosted trees on histograms.

scikit-learn's booster cannot go on from given logits, keeps its trees private, and grows a tree
for each class. Here the classes share each round's splits.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array

_BINS = 64
_FEATURE_SHARE = 0.5
_BLOCK_ROWS = (3_000, 20_000)
_NEVER = float(np.finfo(np.float32).max)


class _Block(NamedTuple):
    """Some rows. `slots` lists those of each row in turn, and `sizes` how many each row has."""

    rows: slice
    slots: np.ndarray
    sizes: np.ndarray


@dataclass(frozen=True, eq=False)
class Tree:
    """A complete binary tree, in which node n has the children 2n + 1 and 2n + 2.

    `features` and `thresholds` are of the inner nodes. `values`, of shape (classes, leaves), are
    added to the logits.
    """

    features: np.ndarray
    thresholds: np.ndarray
    values: np.ndarray

    def leaves(self, columns: np.ndarray) -> np.ndarray:
        """Return each row's leaf, for inputs of shape (features, rows)."""
        nodes = np.zeros(columns.shape[1], np.uint8)
        for level in range(len(self.features).bit_length()):
            at = slice(2**level - 1, 2 ** (level + 1) - 1)
            nodes = _descend(nodes, columns, self.features[at], self.thresholds[at])
        return nodes.astype(np.intp)


class Grower:
    """Grows trees. A round seeks its splits in one block of rows, and its leaves use all rows."""

    def __init__(
        self, inputs: np.ndarray, codes: np.ndarray, weights: np.ndarray, rng: np.random.Generator
    ) -> None:
        self._order, self._rng = rng.permutation(len(inputs)), rng
        self._codes, self._weights = codes[self._order], weights[self._order].astype(np.float32)
        self._columns = np.array(inputs[self._order].T, np.float32, order="C")

        # A slot stands for the values of a feature between one threshold and the next. Slot 0 holds
        # every row. The least values have none, so the zeros of a category column cost nothing.
        edges = [_edges(column) for column in self._columns]
        widths = np.array([1, *map(len, edges)], np.int32)
        self._thresholds = np.concatenate([[_NEVER], *edges], dtype=np.float32)
        self._features = np.repeat([0, *range(len(edges))], widths)
        self._last_slots = np.repeat(widths.cumsum() - 1, widths)
        ones = np.ones(len(inputs), np.int32)
        bins = np.column_stack([ones, *map(np.searchsorted, edges, self._columns)]).astype(np.int32)
        blocks = max(len(inputs) // int(np.clip(len(inputs) // 8, *_BLOCK_ROWS)), 1)
        before = (widths.cumsum() - widths - 1).astype(np.int32)
        self._blocks = []
        for numbers in np.array_split(np.arange(len(inputs)), blocks):
            rows = slice(numbers[0], numbers[-1] + 1)
            is_kept = bins[rows] > 0
            self._blocks.append(_Block(rows, (bins[rows] + before)[is_kept], is_kept.sum(axis=1)))

    def rounds(self, logits: np.ndarray, depth: int, rate: float, penalty: float) -> Iterator[Tree]:
        """Take endless Newton steps from `logits`, (rows, classes), with an L2 `penalty` on leaves.

        Of two classes only the second's logit moves.
        """
        logits = np.array(logits[self._order].T, np.float32, order="C")
        moving = slice(1 if len(logits) == 2 else 0, None)
        wanted = (self._codes == np.arange(len(logits))[moving, None]) * self._weights
        for block in cycle(self._blocks):
            chances = np.exp(logits - logits.max(axis=0))
            chances = chances[moving] / chances.sum(axis=0)
            expected = chances * self._weights
            sums = np.vstack([wanted - expected, expected * (1 - chances)])
            splits = self._splits(block, sums, depth, penalty / len(self._blocks))
            tree = Tree(*splits, np.zeros((len(logits), 2**depth), np.float32))
            leaves = tree.leaves(self._columns)
            totals = np.array([np.bincount(leaves, each, 2**depth) for each in sums])
            tree.values[moving] = rate * totals[: len(wanted)] / (totals[len(wanted) :] + penalty)
            logits[moving] += tree.values[moving].take(leaves, axis=1)
            yield tree

    def _splits(
        self, block: _Block, sums: np.ndarray, depth: int, penalty: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Find, level by level, the splits that make Σ slope² / (curvature + penalty) greatest."""
        columns, sums = (
            self._columns[:, block.rows],
            np.array(sums[:, block.rows].T, float, order="C"),
        )
        ones, starts = np.ones(len(block.slots)), np.r_[0, block.sizes.cumsum()].astype(np.int32)
        count = len(self._thresholds)

        def score(part: np.ndarray) -> np.ndarray:
            half = len(part) // 2
            return (part[:half] ** 2 / (np.abs(part[half:]) + penalty)).sum(axis=0)

        nodes, chosen = np.zeros(len(sums), np.uint8), []
        for level in range(depth):
            places = block.slots + np.repeat(count * nodes.astype(np.int32), block.sizes)
            members = csc_array((ones, places, starts), (count << level, len(sums)))
            inside = np.ascontiguousarray((members @ sums).T).reshape(-1, 1 << level, count)
            reached = inside.cumsum(axis=2)
            above = reached.take(self._last_slots, axis=2) - reached + inside
            is_offered = self._rng.random((1 << level, len(columns))) < _FEATURE_SHARE
            scores = (score(above) + score(inside[..., :1] - above)) * is_offered[:, self._features]
            best = scores.argmax(axis=1)
            chosen.append(best)
            nodes = _descend(nodes, columns, self._features[best], self._thresholds[best])
        best = np.concatenate(chosen)
        return self._features[best], self._thresholds[best]


def _descend(
    nodes: np.ndarray, columns: np.ndarray, features: np.ndarray, thresholds: np.ndarray
) -> np.ndarray:
    """Return each row's node in the next level. With few nodes, comparing beats looking up."""
    below = 2 * nodes
    for node, (feature, threshold) in enumerate(zip(features, thresholds, strict=True)):
        below += (nodes == node) & (columns[feature] > threshold)
    return below


def _edges(column: np.ndarray) -> np.ndarray:
    """Return thresholds, each halfway between two neighbouring values."""
    values, counts = np.unique(column, return_counts=True)
    last = np.arange(len(values) - 1)
    if len(values) > _BINS:
        quantiles = np.searchsorted(counts.cumsum(), np.arange(1, _BINS) * len(column) / _BINS)
        last = np.intersect1d(last, quantiles)
    return (values[last] + values[last + 1]) / 2
