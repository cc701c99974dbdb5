"""Records that were encoded together, and the releases that can be drawn from them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from inpp.tables import Encoding, Groups, Release, Schema


@dataclass(frozen=True, eq=False)
class Batch:
    """All that could ever leave for some records, whatever q is asked for later.

    `coarse` is in random order, and `fine` holds the finer groups of all its boxes. `parents`
    gives each fine group's box, or -1 if it has none. `home` gives each record's row in the
    concatenation of `fine` and `coarse`, the finest that holds it, or -1 if it was withheld.
    """

    coarse: Groups
    fine: Groups
    parents: np.ndarray
    home: np.ndarray

    @property
    def released(self) -> np.ndarray:
        return self.home >= 0

    def shown(self, q: float) -> np.ndarray:
        """Which fine groups are in D_IN: those of the first share q of the boxes.

        A higher q therefore only adds to what a lower one gave.
        """
        return self.parents < round(q * len(self.coarse))

    def finest_rows(self, q: float) -> np.ndarray:
        """Each released record's row in `Release.finest()`, for a release of this batch alone."""
        shown = self.shown(q)
        unrefined = ~np.isin(np.arange(len(self.coarse)), self.parents[shown])
        rows = np.cumsum(np.concatenate([shown, unrefined])) - 1
        rows[np.flatnonzero(~shown)] = rows[len(shown) + self.parents[~shown]]
        return rows[self.home[self.released]]


def assemble(batches: Sequence[Batch], schema: Schema, encoding: Encoding) -> Release:
    """One release of all the batches."""
    fine, parents, offset = [], [], 0
    for batch in batches:
        shown = batch.shown(encoding.q)
        fine.append(batch.fine[shown])
        parents.append(np.where(batch.parents[shown] < 0, -1, batch.parents[shown] + offset))
        offset += len(batch.coarse)
    coarse = Groups.concatenate([batch.coarse for batch in batches])
    return Release(schema.hash, encoding, coarse, Groups.concatenate(fine), np.concatenate(parents))
