"""Rows that an owner keeps back to score models on, and the counts that may leave."""

import numpy as np

from inpp.privacy.encoders import shuffled
from inpp.privacy.randomness import Randomness
from inpp.storage.values import Value
from inpp.tables import Records
from inpp.tables.sets import rank_among_equals


class Tally(Value):
    rows: int
    correct: int


class HoldoutScore(Tally):
    classes: dict[str, Tally]


def choose_held_out(records: Records, share: float, k: int, randomness: Randomness) -> np.ndarray:
    """A mask of about `share` of each class, which never leaves a class with fewer than k.

    Rows of no certain class count as one class.
    """
    codes = records.labels.codes + 1
    sizes = np.bincount(codes)
    quota = np.minimum(np.round(share * sizes), np.maximum(sizes - k, 0))
    order = shuffled(records, randomness)
    held = np.empty(len(records), bool)
    held[order] = rank_among_equals(codes[order]) < quota[codes[order]]
    return held


def tally(
    codes: np.ndarray, predicted: np.ndarray, classes: tuple[str, ...], k: int
) -> HoldoutScore | None:
    """Counts that each cover at least k rows, as does every difference of them; None if none do."""
    right = predicted == codes

    def count(rows: np.ndarray) -> Tally:
        return Tally(rows=int(rows.sum()), correct=int(right[rows].sum()))

    is_large = np.bincount(codes, minlength=len(classes)) >= k
    counted = is_large[codes]
    if (~counted).sum() >= k:
        counted = np.ones(len(codes), bool)
    if not counted.any():
        return None
    by_class = {classes[code]: count(codes == code) for code in np.flatnonzero(is_large)}
    return HoldoutScore(**count(counted).model_dump(), classes=by_class)
