"""Hiding a label behind a set of classes that the record is not."""

import math

import numpy as np

from inpp.privacy.randomness import Randomness
from inpp.tables import LabelSets

_CELLS_AT_ONCE = 4_000_000


def paper_sizes(rows: int, classes: int, largest: int, randomness: Randomness) -> np.ndarray:
    """Set sizes c from 1 to `largest`, with chances proportional to exp(−(c − K/2)²)."""
    exponents = -((np.arange(1, largest + 1) - classes / 2) ** 2)
    reach = np.cumsum(np.exp(exponents - exponents.max()))
    return 1 + np.searchsorted(reach / reach[-1], randomness.uniform(rows), side="right")


def uniform_sets(labels: LabelSets, sizes: np.ndarray, randomness: Randomness) -> LabelSets:
    """For each row, `sizes` of the classes that it rules out, all choices being equally likely.

    A row that rules out fewer keeps its set, so an unlabelled row stays unlabelled.

    >>> uniform_sets(LabelSets.exact(np.array([0, -1]), 4), np.array([2, 2]), Randomness()).sizes
    array([2, 0])
    """
    return LabelSets(_choose(labels.ruled_out, sizes, randomness))


def candidates(classes: int, epsilon: float) -> int:
    """How many classes subset selection leaves open: about K / (e^ε + 1), and at least one."""
    return max(round(classes / (math.exp(epsilon) + 1)), 1)


def select_subsets(labels: LabelSets, epsilon: float, randomness: Randomness) -> LabelSets:
    """Subset selection, after Ye and Barg: ε-differential privacy for each label.

    The d open classes include the true one with probability d·e^ε / (d·e^ε + K − d), so any set
    is at most e^ε times as likely under one class as under another. A row that is only partly
    labelled stands in one of its open classes, and an unlabelled row stays unlabelled.
    """
    rows, classes = labels.ruled_out.shape
    d = candidates(classes, epsilon)
    is_true = _choose(~labels.ruled_out, np.ones(rows, np.int64), randomness)
    keeps = randomness.uniform(rows) < d / (d + (classes - d) * math.exp(-epsilon))
    is_open = _choose(~is_true, d - keeps, randomness) | (is_true & keeps[:, None])
    is_labelled = labels.sizes > 0
    return LabelSets(~is_open & is_labelled[:, None], np.where(is_labelled, epsilon, 0.0))


def _choose(offered: np.ndarray, counts: np.ndarray, randomness: Randomness) -> np.ndarray:
    """A uniform choice of `counts` of each row's `offered` cells, or all of them if fewer."""
    chosen = np.empty_like(offered)
    step = max(_CELLS_AT_ONCE // offered.shape[1], 1)
    for start in range(0, len(offered), step):
        part = offered[start : start + step]
        lots = np.where(part, randomness.uniform(part.size).reshape(part.shape), 2)
        places = lots.argsort(axis=1).argsort(axis=1)
        chosen[start : start + step] = part & (places < counts[start : start + step, None])
    return chosen
