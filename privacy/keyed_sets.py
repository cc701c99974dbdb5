"""Label sets that depend on one person's rows and a key alone, and so are the same every time."""

import hashlib

import numpy as np

from inpp.privacy.label_sets import LabelTerms
from inpp.privacy.randomness import Randomness
from inpp.tables import LabelSets, Records
from inpp.tables.sets import row_bytes

_ROWS_AT_ONCE = 1_000  # few enough that `LabelTerms.draw` asks for all their lots at once


class _RowByRow(Randomness):
    """Each draw is cut into an equal part for each row, which that row's seed alone decides."""

    def __init__(self, seeds: list[bytes]) -> None:
        super().__init__(b"")
        self._seeds = seeds

    def _bytes(self, count: int) -> bytes:
        self._draws += 1
        number, each = self._draws.to_bytes(8), count // len(self._seeds)
        return b"".join(hashlib.shake_256(number + seed).digest(each) for seed in self._seeds)


def draw_keyed(terms: LabelTerms, records: Records, keys: np.ndarray, secret: bytes) -> LabelSets:
    """As `LabelTerms.draw`. `keys` has a value for each row that says whose it is.

    A person's rows of one class share a truthful set. Under ε their first labelled row speaks for
    all that have a label.
    """
    labels = records.labels
    if not (terms.hidden and len(labels)):
        return labels
    seeds = [secret + key for key in keys.tolist()]
    if terms.epsilon:
        kinds = 2 * records.person_numbers() + (labels.sizes > 0)
        _, first, kind = np.unique(kinds, return_index=True, return_inverse=True)
        labels = labels[first[kind]]
    else:
        seeds = [a + b for a, b in zip(seeds, row_bytes(labels.ruled_out).tolist(), strict=True)]
    parts = (slice(at, at + _ROWS_AT_ONCE) for at in range(0, len(labels), _ROWS_AT_ONCE))
    return LabelSets.concatenate([terms.draw(labels[at], _RowByRow(seeds[at])) for at in parts])
