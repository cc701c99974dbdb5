"""Rows that an owner keeps back to score models on, and the counts that may leave."""

import numpy as np

from inpp.privacy.encoders import shuffled
from inpp.privacy.randomness import Randomness
from inpp.storage.values import Value
from inpp.tables import Records
from inpp.tables.sets import count_distinct, number_in_order, rank_among_equals


class Tally(Value):
    rows: int
    correct: int


class HoldoutScore(Tally):
    classes: dict[str, Tally]


def choose_held_out(
    records: Records, share: float, k: int, randomness: Randomness, least: int = 0
) -> np.ndarray:
    """Mask about `share` of each class's people, and never leave a class with fewer than k.

    A person's rows all go the same way, and one with several classes counts in the rarest. Rows of
    no certain class count as one class. A class gives nobody rather than fewer than `least`.
    """
    order = shuffled(records, randomness)
    codes, person = (
        records.labels.codes[order] + 1,
        number_in_order(records.person_numbers()[order]),
    )
    sizes = count_distinct(codes, person)
    rarest_first = np.argsort(sizes[codes], kind="stable")
    stratum = codes[rarest_first[np.unique(person[rarest_first], return_index=True)[1]]]
    spare = np.maximum(sizes - k, 0)
    quota = np.minimum(np.round(share * np.bincount(stratum, minlength=len(sizes))), spare)
    quota[quota < least] = 0
    is_held = rank_among_equals(stratum) < quota[stratum]
    for code in np.flatnonzero(sizes):  # people of other strata may have taken too many of it
        taken = np.unique(person[(codes == code) & is_held[person]])
        is_held[taken[spare[code] :]] = False
    held = np.empty(len(records), bool)
    held[order] = is_held[person]
    return held


def tally(
    codes: np.ndarray, predicted: np.ndarray, classes: tuple[str, ...], k: int
) -> HoldoutScore | None:
    """Count right answers, one row a person, so that every count and difference covers k."""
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
