"""Telling whether boxes' edges lie on the grid, faster than they arrive over a network."""

import numpy as np

from inpp.tables import Boxes, Schema

_SLOT_BITS = 10
_MIX = np.uint64(0x9E3779B97F4A7C15)


class Edges:
    """A small hash table for each column answers for nearly every edge, and a search for the rest.

    A search for all of them would take longer than the whole upload.
    """

    def __init__(self, schema: Schema) -> None:
        allowed = {at: (column.starts, column.ends) for column, at in schema.numeric()}
        self._numeric = np.array(list(allowed), np.intp)
        self._allowed = list(zip(*allowed.values(), strict=True))
        self._offsets = np.arange(len(allowed)) << _SLOT_BITS
        self._tables = np.full((2, len(allowed) << _SLOT_BITS), np.nan)
        for table, side in zip(self._tables, self._allowed, strict=False):
            for offset, cuts in zip(self._offsets, side, strict=True):
                table[offset + _slots(cuts)] = cuts

    def are_off_grid(self, boxes: Boxes) -> np.ndarray:
        """For each row."""
        wrong = np.zeros(len(boxes), bool)
        for edges, table, side in zip(
            (boxes.lo, boxes.hi), self._tables, self._allowed, strict=False
        ):
            if len(self._numeric) < boxes.features:
                edges = edges.take(self._numeric, axis=1)
            slots = _slots(edges)
            slots += self._offsets
            rows, columns = np.divmod(np.flatnonzero(table.take(slots) != edges), edges.shape[1])
            for column in np.unique(columns):
                missed = rows[columns == column]
                cuts, values = side[column], edges[missed, column]
                wrong[missed] |= cuts.take(np.searchsorted(cuts, values), mode="clip") != values
        return wrong


def _slots(values: np.ndarray) -> np.ndarray:
    mixed = np.ascontiguousarray(values, np.float64).view(np.uint64) * _MIX
    mixed >>= np.uint64(64 - _SLOT_BITS)
    return mixed.view(np.int64)
