"""Guessing one value of a record from a release, given the other values that are known."""

import numpy as np

from inpp.privacy.risk.attacker import Attacker
from inpp.storage.values import Value
from inpp.tables import NumericColumn, Records
from inpp.tables.estimates import Estimate

_MISS = 1e6  # a column that does not fit outweighs any difference in volume


class Guessing(Value):
    """How often one hidden cell is guessed right, given the known ones."""

    column: str
    members: Estimate
    controls: Estimate
    without_release: Estimate


def guess(attacker: Attacker, targets: Records) -> tuple[np.ndarray, np.ndarray]:
    """Whether each guess is right, with the release and without, or NaN if missing.

    Both are (targets, columns + 1), with the label last. A record is taken to be in the smallest
    box that it fits, or else in the one that it misses least.
    """
    picked, label_guess = _pick(attacker, targets)
    schema, population, codes = attacker.schema, attacker.population, attacker.known_codes(targets)
    everyone, their_codes = _true_cells(attacker, population), population.labels.codes
    majority = np.bincount(their_codes + 1, minlength=2)[1:].argmax()

    guessed, blind = [], []
    for position, (column, at) in enumerate(schema.layout()):
        cells, boxes = everyone[:, position], picked[:, position]
        slots = (their_codes[cells >= 0] + 1) * column.cells + cells[cells >= 0]
        counts = np.bincount(slots, minlength=(len(schema.classes) + 1) * column.cells)
        counts = counts.reshape(-1, column.cells)
        commonness = np.vstack([counts[1:], counts.sum(axis=0)])[codes]

        lo, hi = attacker.cells.lo[boxes, at], attacker.cells.hi[boxes, at]
        if column.kind == "interval":  # one record's own range gives its middle away
            is_own = (attacker.groups.counts[boxes, None] == 1) & (hi - lo + 1 < column.cells)
            lo, hi = (np.where(is_own, (lo + hi) // 2, end) for end in (lo, hi))
        if isinstance(column, NumericColumn):
            possible = (lo <= np.arange(column.cells)) & (np.arange(column.cells) <= hi)
        else:
            possible = hi > 0
        guessed.append(np.where(possible | (boxes[:, None] < 0), commonness, -1).argmax(axis=1))
        blind.append(commonness.argmax(axis=1))

    truth = np.column_stack([_true_cells(attacker, targets), targets.labels.codes])

    def right(guesses: list[np.ndarray]) -> np.ndarray:
        return np.where(truth < 0, np.nan, np.column_stack(guesses) == truth)

    return right([*guessed, label_guess]), right([*blind, np.full(len(targets), majority)])


def _pick(attacker: Attacker, targets: Records) -> tuple[np.ndarray, np.ndarray]:
    """For each column, the box that is found without it, or -1; and the class that is guessed."""
    misses, values = attacker.misses(targets.boxes), attacker.comparable(targets.boxes)
    is_same = attacker.may_hold(targets.labels.codes[:, None], slice(None))
    weights = attacker.groups.counts[:, None] * attacker.mixes
    volumes = attacker.log_spans.sum(axis=1)
    picked = np.full((len(targets), len(attacker.schema.columns)), -1)
    label_guess = np.empty(len(targets), np.int64)
    for row, missed in enumerate(misses):
        total = _MISS * missed + volumes
        label_guess[row] = weights[total <= total.min() + 1e-6].sum(axis=0).argmax()
        same = np.flatnonzero(is_same[row])
        if len(same):
            near = same[missed[same] <= missed[same].min() + 1]  # no other can win by one column
            outside = attacker.missed_columns(values.lo[row], values.hi[row], near)
            costs = _MISS * outside + attacker.log_spans[near]
            picked[row] = near[(total[near, None] - costs).argmin(axis=0)]
    return picked, label_guess


def _true_cells(attacker: Attacker, records: Records) -> np.ndarray:
    return attacker.schema.middle_cells(attacker.schema.to_cells(records.boxes))
