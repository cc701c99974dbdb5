"""How much likelier a box is if a given record is one of its members.

A box is tight: some member holds each end of a range, and each listed category. Let its n members
follow their class's shares of a column's values, and let F(T) be the share that lies in the range
and holds none of a set T of those cells. By inclusion and exclusion over T,

    P(range) = Σ (−1)^|T| · F(T)^n
    P(range | a member has x) = Σ (−1)^|T| · F(T)^(n − 1), over the T of which x holds none.

A value is a set of cells, so gaps and measured ranges need no case of their own.
"""

from itertools import combinations

import numpy as np

from inpp.privacy.risk.attacker import Attacker
from inpp.tables import Boxes, NumericColumn, Records
from inpp.tables.columns import Column
from inpp.tables.sets import row_bytes

_MOST_HELD = 4  # the rarest; more terms would cancel beyond what a float can tell
_ROUNDING = 1e-13


class ColumnModel:
    """One column of every box, against the population's shares of its values.

    `held` is (boxes, up to 4): cells that some member must hold, the rarest first, and then -1.
    `rarity` is the first one's share within the box, or infinity if a gap could be holding it.
    """

    def __init__(
        self, attacker: Attacker, column: Column, at: slice, cells: Boxes, codes: np.ndarray
    ) -> None:
        """Fit the model to the population's `cells` and `codes`."""
        self._column, self._at = column, at
        self._allowed = allowed = self._masks(attacker.cells)
        self._values, which = self._distinct(cells)
        shares = _shares(which, codes, len(self._values), len(attacker.schema.classes))
        row = attacker.codes if attacker.knows_class else np.full(len(allowed), -1)
        self._shares = shares[row].T * self._inside(self._values)  # (values, boxes)
        self._total = np.maximum(self._shares.sum(axis=0), _ROUNDING)

        is_held = allowed & (attacker.groups.counts > 1)[:, None]
        if isinstance(column, NumericColumn):
            padded = np.pad(allowed, ((0, 0), (1, 1)))
            is_held &= ~(padded[:, :-2] & padded[:, 2:])
            # A range of the least width may have been widened to it.
            is_held &= allowed.sum(axis=1, keepdims=True) > attacker.safeguards.width(column)
        holders = np.where(is_held, (shares @ self._values)[row], np.inf)
        rarest = np.argsort(holders, axis=1, kind="stable")[:, :_MOST_HELD]
        held = np.where(np.take_along_axis(is_held, rarest, axis=1), rarest, -1)
        self.held = held[:, : max((held >= 0).sum(axis=1).max(), 1)]
        may_be_gap = self._shares[self._values.all(axis=1)].any(axis=0)
        self.rarity = np.where(may_be_gap, np.inf, holders.min(axis=1) / self._total)

    def log_ratios(
        self, cells: Boxes, sizes: np.ndarray, rows: np.ndarray, boxes: np.ndarray
    ) -> np.ndarray:
        """Score pairs of a row of `cells` and a box that fits it. `sizes` are the boxes' n."""
        values, which = self._distinct(cells)
        value = which[rows]
        unfixed, fixed = np.ones(len(sizes)), np.ones(len(rows))
        by_population = [~self._values[:, held] for held in self.held.T]
        by_target = [~values[value, held[boxes]] for held in self.held.T]
        for size in range(1, self.held.shape[1] + 1):
            for subset in combinations(range(self.held.shape[1]), size):
                avoids = np.logical_and.reduce([by_population[each] for each in subset])
                share = np.einsum("vb,vb->b", self._shares, avoids) / self._total
                term = (-1) ** size * (self.held[:, subset[-1]] >= 0) * share ** (sizes - 1)
                unfixed += term * share
                fixed += term[boxes] * np.logical_and.reduce([by_target[each] for each in subset])
        is_sound = (unfixed > _ROUNDING)[boxes]
        ratios = np.maximum(fixed, _ROUNDING) / np.maximum(unfixed, _ROUNDING)[boxes]
        return np.log(np.where(is_sound, ratios, 1) / self._total[boxes])

    def _masks(self, cells: Boxes) -> np.ndarray:
        """(rows, cells): the cells that each range covers."""
        lo, hi = cells.lo[:, self._at], cells.hi[:, self._at]
        if isinstance(self._column, NumericColumn):
            every = np.arange(self._column.cells)
            return (lo <= every) & (every <= hi)
        return hi > 0

    def _distinct(self, cells: Boxes) -> tuple[np.ndarray, np.ndarray]:
        """The masks of the distinct values, and which of them each row has."""
        lo, hi = cells.lo[:, self._at], cells.hi[:, self._at]
        if isinstance(self._column, NumericColumn):
            keys = lo[:, 0].astype(np.int64) * self._column.cells + hi[:, 0]
        else:
            keys = row_bytes(np.packbits(hi > 0, axis=1))
        _, first, which = np.unique(keys, return_index=True, return_inverse=True)
        return self._masks(cells[first]), which

    def _inside(self, values: np.ndarray) -> np.ndarray:
        return values.astype(np.float32) @ (~self._allowed).astype(np.float32).T == 0


def log_ratios(
    attacker: Attacker, population: Records, targets: Records, rows: np.ndarray, boxes: np.ndarray
) -> np.ndarray:
    """Score pairs of a target and a box that fits it, by the columns' ratios, the class's and n.

    If `population` has one record for several rows, a box is taken to hold as many fewer.
    """
    schema, counts = attacker.schema, attacker.groups.counts
    sizes = np.round(counts * len(population) / len(attacker.population))
    sizes = np.maximum(sizes, np.minimum(counts, 2))
    everyone, codes = schema.to_cells(population.boxes), population.labels.codes
    cells, total = schema.to_cells(targets.boxes), np.log(sizes[boxes] / sizes.sum())
    for _, column, at in attacker.columns():
        model = ColumnModel(attacker, column, at, everyone, codes)
        total += model.log_ratios(cells, sizes, rows, boxes)

    own = attacker.known_codes(targets)[rows]
    # From the release: against the trial's exact totals, its class counts alone would seem to leak.
    overall = np.maximum(sizes @ attacker.mixes / sizes.sum(), _ROUNDING)
    by_class = np.maximum(attacker.mixes[boxes, own], _ROUNDING) / overall[own]
    return total + np.log(np.where(own < 0, 1, by_class))


def _shares(which: np.ndarray, codes: np.ndarray, values: int, classes: int) -> np.ndarray:
    """(classes + 1, values): each class's shares, with everyone's as one more record and last."""
    overall = np.bincount(which, minlength=values) / len(which)
    counts = np.bincount((codes + 1) * values + which, minlength=(classes + 1) * values)
    counts = np.vstack([counts.reshape(-1, values)[1:], np.zeros(values)]) + overall
    return counts / counts.sum(axis=1, keepdims=True)
