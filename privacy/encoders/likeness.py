"""Which records count as alike when they are grouped."""

from collections.abc import Collection

import numpy as np

from inpp.tables import Boxes, NumericColumn, Schema
from inpp.tables.geometry import even_axis

_FLOOR = 0.15
_POWER = 0.5


def embed(cells: Boxes, codes: np.ndarray, schema: Schema, ignored: Collection[str]) -> np.ndarray:
    """A point for each record, so that near points make narrow boxes where narrowness matters.

    Every column has unit variance, times a weight that grows with what it tells about the class.
    A gap is a place of its own, since one gap in a group opens the whole group's range.
    """
    parts, relevance = [np.zeros((len(cells), 1), np.float32)], [0.0]
    for column, at in schema.layout():
        if column.name in ignored:
            continue
        lo, hi = cells.lo[:, at], cells.hi[:, at]
        if isinstance(column, NumericColumn):
            positions = even_axis(column)[1]
            start, end = positions[lo], positions[hi + 1]
            part, value = (start + end) / 2, (lo + hi)[:, 0]
            if (lo != hi).any():
                part = np.hstack([part, np.where(lo != hi, end - start, 0) / 2])
        else:
            part, value = hi / hi.sum(axis=1, keepdims=True), hi.argmax(axis=1)
        if spread := np.sqrt(part.var(axis=0).sum()):
            parts.append(((part - part.mean(axis=0)) / spread).astype(np.float32))
            relevance.append(_information(value, codes))

    weights = (np.array(relevance) / (max(relevance) or 1)) ** _POWER + _FLOOR
    for part, weight in zip(parts, weights, strict=True):
        part *= weight
    return np.hstack(parts)


def _information(values: np.ndarray, codes: np.ndarray) -> float:
    """Mutual information in nats, less what chance alone would give."""
    values, codes = (np.unique(part, return_inverse=True)[1] for part in (values, codes))
    rows, columns = values.max() + 1, codes.max() + 1
    joint = np.bincount(values * columns + codes, minlength=rows * columns) / len(values)
    apart = np.outer(np.bincount(values), np.bincount(codes)).ravel() / len(values) ** 2
    seen = joint > 0
    chance = (rows - 1) * (columns - 1) / (2 * len(values))
    return max(float(joint[seen] @ np.log(joint[seen] / apart[seen])) - chance, 0.0)
