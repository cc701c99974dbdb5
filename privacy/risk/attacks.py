"""Three attacks by someone who holds a release and knows a record.

Each runs on members, whose records are in the release, and on controls, whose records are not.
What works on controls too is knowledge of the population, not a leak about a person.
"""

from dataclasses import dataclass

import numpy as np

from inpp.privacy.risk.labels import LabelInference
from inpp.privacy.risk.shape import cells_spanned
from inpp.storage.values import Value
from inpp.tables import Groups, NumericColumn, Records, Schema
from inpp.tables.estimates import Estimate, share, win_rate

_MISS = 1e6  # a column that does not fit outweighs any difference in volume


class Guessing(Value):
    """How often one hidden cell is guessed right, given all the others."""

    column: str
    members: Estimate
    controls: Estimate
    without_release: Estimate


class Risk(Value):
    """`linkage` is the chance of picking out a known record's row; `linkage_by_chance`, blindly.

    `membership` is how often a member looks more like one than a control does: 0.5 is a coin toss.
    `members_inside` and `controls_inside` are the shares that fit some box of their class, or
    of none. `label` is None if no record has a known class.
    """

    members: int
    controls: int
    linkage: Estimate
    linkage_by_chance: float
    membership: Estimate
    members_inside: Estimate
    controls_inside: Estimate
    label: Guessing | None
    cells: tuple[Guessing, ...]
    label_inference: LabelInference | None = None


@dataclass(frozen=True, eq=False)
class _Outcomes:
    """For each target. `guessed` and `blind` have a last column for the label, and NaN for gaps."""

    linked: np.ndarray
    score: np.ndarray
    guessed: np.ndarray
    blind: np.ndarray


def attack(
    groups: Groups,
    schema: Schema,
    members: Records,
    home: np.ndarray,
    controls: Records,
    population: Records,
    mixes: np.ndarray,
) -> Risk:
    """`home` is each member's row of `groups`, and `mixes` each box's likely shares of classes.

    The attacker knows `population` only as totals.
    """
    attacker = _Attacker(groups, schema, population, mixes)
    on_members = attacker.run(members, home)
    on_controls = attacker.run(controls, np.full(len(controls), -1))

    guessing = {}
    for position, name in enumerate([*schema.names, schema.label]):
        tries = [
            outcomes[~np.isnan(outcomes[:, position]), position]
            for outcomes in (on_members.guessed, on_controls.guessed, on_members.blind)
        ]
        if all(map(len, tries)):
            found, control, blind = map(share, tries)
            guessing[name] = Guessing(
                column=name, members=found, controls=control, without_release=blind
            )

    sizes = np.bincount(groups.labels.codes + 1, groups.counts, len(schema.classes) + 1)
    codes = members.labels.codes
    candidates = sizes[0] + np.where(codes < 0, 0, sizes[codes + 1])
    return Risk(
        members=len(members),
        controls=len(controls),
        linkage=share(on_members.linked),
        linkage_by_chance=float(np.mean(1 / candidates)),
        membership=win_rate(on_members.score, on_controls.score),
        members_inside=share(np.isfinite(on_members.score)),
        controls_inside=share(np.isfinite(on_controls.score)),
        label=guessing.pop(schema.label, None),
        cells=tuple(guessing.values()),
    )


class _Attacker:
    """Takes a record to be in the smallest box that it fits, or else in the one it misses least."""

    def __init__(
        self, groups: Groups, schema: Schema, population: Records, mixes: np.ndarray
    ) -> None:
        self._groups, self._schema, self._mixes = groups, schema, mixes
        self._codes = groups.labels.codes
        self._cells = schema.to_cells(groups.boxes)
        self._log_spans = np.log(cells_spanned(groups.boxes, schema))
        self._starts = np.array([at.start for _, at in schema.layout()])
        self._class_sizes = np.bincount(population.labels.codes + 1, minlength=2)[1:]
        self._commonness = []  # for each column, counts by class, then for no class, and cell
        for column, cells in zip(schema.columns, self._true_cells(population).T, strict=True):
            counts = np.zeros((len(schema.classes) + 1, column.cells))
            np.add.at(counts, (population.labels.codes[cells >= 0], cells[cells >= 0]), 1)
            self._commonness.append(counts)

    def run(self, targets: Records, home: np.ndarray) -> _Outcomes:
        boxes, counts, codes = self._groups.boxes, self._groups.counts, targets.labels.codes
        linked, score = np.zeros(len(targets)), np.full(len(targets), -np.inf)
        picked = np.full((len(targets), len(self._starts)), -1)
        label_guess = np.empty(len(targets), np.int64)
        for row, (lo, hi) in enumerate(zip(targets.boxes.lo, targets.boxes.hi, strict=True)):
            misses = np.logical_or.reduceat((lo < boxes.lo) | (hi > boxes.hi), self._starts, axis=1)
            costs = _MISS * misses + self._log_spans
            total = costs.sum(axis=1)
            closest = total <= total.min() + 1e-6
            label_guess[row] = (counts[closest] @ self._mixes[closest]).argmax()

            if not len(same := np.flatnonzero((self._codes == codes[row]) | (self._codes < 0))):
                continue
            picked[row] = same[(total[same, None] - costs[same]).argmin(axis=0)]
            if (least := total[same].min()) < _MISS:
                best = same[total[same] <= least + 1e-6]
                linked[row] = (home[row] in best) / counts[best].sum()
                score[row] = -least

        truth = np.column_stack([self._true_cells(targets), codes])
        guessed = np.column_stack([self._guess_cells(picked, codes), label_guess])
        majority = np.full(len(targets), self._class_sizes.argmax())
        blind = np.column_stack([self._guess_cells(np.full_like(picked, -1), codes), majority])
        right = (np.where(truth < 0, np.nan, guess == truth) for guess in (guessed, blind))
        return _Outcomes(linked, score, *right)

    def _guess_cells(self, picked: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """The class's commonest cell within each picked box, or within all where none is picked."""
        guesses = []
        for boxes, (column, at), counts in zip(
            picked.T, self._schema.layout(), self._commonness, strict=True
        ):
            lo, hi = self._cells.lo[boxes, at], self._cells.hi[boxes, at]
            if column.kind == "interval":  # one record's own range gives its middle away
                is_own = (self._groups.counts[boxes, None] == 1) & (hi - lo + 1 < column.cells)
                lo, hi = (np.where(is_own, (lo + hi) // 2, end) for end in (lo, hi))
            if isinstance(column, NumericColumn):
                possible = (lo <= np.arange(column.cells)) & (np.arange(column.cells) <= hi)
            else:
                possible = hi > 0
            guesses.append(
                np.where(possible | (boxes[:, None] < 0), counts[codes], -1).argmax(axis=1)
            )
        return np.column_stack(guesses)

    def _true_cells(self, records: Records) -> np.ndarray:
        return self._schema.middle_cells(self._schema.to_cells(records.boxes))
