"""Hiding a label behind a set of classes that the record is not."""

import hashlib
import math
from typing import Annotated

import numpy as np
from pydantic import Field

from inpp.privacy.randomness import Randomness
from inpp.storage.errors import InputError
from inpp.storage.values import Value
from inpp.tables import LabelSets, Records, Schema
from inpp.tables.limits import MAX_EPSILON
from inpp.tables.sets import number_in_order, row_bytes

SetSize = Annotated[int, Field(ge=1, strict=True)]
Epsilon = Annotated[float, Field(gt=0, le=MAX_EPSILON, strict=True)]

_CELLS_AT_ONCE = 4_000_000

_ROWS_AT_ONCE = 1_000  # few enough that `LabelTerms.draw` asks for all their lots at once


class LabelTerms(Value):
    """How labels leave: as they are, or `hidden` behind sets that are truthful or randomised.

    Truthful sets rule out `set_size` classes, or by default about half of them.
    """

    hidden: bool = False
    set_size: SetSize | None = None
    epsilon: Epsilon | None = None

    def __str__(self) -> str:
        if self.epsilon:
            return f"sets with epsilon = {self.epsilon:g}"
        if self.set_size:
            return f"sets of size {self.set_size}"
        return "sets of the usual size" if self.hidden else "exact labels"

    def objection_in(self, schema: Schema) -> str | None:
        """Why a schema's labels cannot be hidden on these terms."""
        if self.hidden and schema.time:
            return "a censored time is a label set already, which cannot be hidden in another"
        return self.objection(len(schema.classes))

    def objection(self, classes: int) -> str | None:
        """Why labels cannot be hidden on these terms among so many classes."""
        if not self.hidden or self.epsilon:
            return None
        if classes <= 2:
            return (
                "with two classes a truthful set is the label, so it cannot be called hidden; "
                "set `epsilon` to randomise it"
            )
        if (self.set_size or 0) > classes - 2:
            return (
                f"a `set_size` of {self.set_size} would not leave two of the {classes} classes "
                f"open; use at most {classes - 2}"
            )
        return None

    def draw(
        self, labels: LabelSets, randomness: Randomness, people: np.ndarray | None = None
    ) -> LabelSets:
        """Draw what may be sent for these labels. Draw only once for a person, or else a row.

        Fresh sets for each of a person's rows would add up to the label, so those rows share one.
        """
        if people is not None and (self.hidden or self.epsilon):
            drawn_for, source = self._one_draw_each(labels, people, randomness)
            return self.draw(labels[drawn_for], randomness)[source]
        if self.epsilon:
            return select_subsets(labels, self.epsilon, randomness)
        if not self.hidden:
            return labels
        if objection := self.objection(labels.classes):
            raise InputError(f"These labels cannot be hidden: {objection}.")
        if self.set_size:
            return uniform_sets(labels, np.full(len(labels), self.set_size), randomness)
        sizes = paper_sizes(len(labels), labels.classes, labels.classes - 2, randomness)
        return uniform_sets(labels, sizes, randomness)

    def _one_draw_each(
        self, labels: LabelSets, people: np.ndarray, randomness: Randomness
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rows that are drawn for, and for every row which of those draws it gets.

        A truthful set must fit its row, so each of a person's labels has its own. Under ε, one
        labelled row, chosen blindly, speaks for all: ε then covers all the person's labels.
        """
        kind = labels.sizes > 0 if self.epsilon else row_bytes(labels.ruled_out)
        pairs = number_in_order(kind) * len(labels) + number_in_order(people)
        order = randomness.permutation(len(labels))
        _, first, source = np.unique(pairs[order], return_index=True, return_inverse=True)
        return order[first], source[np.argsort(order)]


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
    """Draw sets that depend on one person's rows and a key alone, and so are always the same.

    `keys` has a value for each row that says whose it is.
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
