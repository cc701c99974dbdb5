"""Where a column's cells lie on a well-behaved axis, and how to part a cloud of points."""

import numpy as np

from inpp.tables.columns import NumericColumn

_EVENNESS = 3.0


def even_axis(column: NumericColumn) -> tuple[np.ndarray, np.ndarray]:
    """Knots `(values, positions)` of a rising, piecewise linear map, from the public grid alone.

    It is linear where cells are alike, and gives no cell more than three times, or less than a
    third of, the usual length. So one far outlier, or a long tail, cannot flatten a column.
    """
    values = np.array(column.grid) - 0.5 * (column.kind == "integer")
    lengths = np.diff(values)
    lengths = np.clip(lengths / np.median(lengths), 1 / _EVENNESS, _EVENNESS)
    return values, np.concatenate([[0], np.cumsum(lengths)])


def split_into_blocks(
    points: np.ndarray, largest: int, unit: int = 1, *, even: bool = False
) -> list[np.ndarray]:
    """Halve along the principal axis until no block has more than `largest` rows.

    Returns row numbers. Every block has at least `unit` rows, if there are that many, and at most
    one block is not a whole number of units. With `even`, cuts go off centre so that all blocks
    come out near `largest`, and not anywhere from half of it up.
    """
    blocks, pending = [], [np.arange(len(points))]
    while pending:
        rows = pending.pop()
        if len(rows) <= largest or len(rows) < 2 * unit:
            blocks.append(rows)
            continue
        parts = -(-len(rows) // largest) if even else 2
        half = max(len(rows) // unit * (parts // 2) // parts, 1) * unit
        order = rows[np.argpartition(_principal_scores(points.take(rows, axis=0)), half)]
        pending += [order[half:], order[:half]]
    return blocks


def squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Compute them between every row of `a` and every row of `b`."""
    return np.maximum((a * a).sum(axis=1)[:, None] + (b * b).sum(axis=1) - 2 * a @ b.T, 0)


def _principal_scores(points: np.ndarray) -> np.ndarray:
    centred = points - np.full(len(points), 1 / len(points), points.dtype) @ points
    axis = centred[np.einsum("ij,ij->i", centred, centred).argmax()]
    for _ in range(4):  # power iteration: a rough axis splits as well as an exact one
        axis = (centred @ axis) @ centred
        axis /= np.abs(axis).max() or 1
    return centred @ axis
