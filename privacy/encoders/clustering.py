"""Parting points into tight groups of at least k, and pairing those groups."""

import numpy as np

from inpp.tables.geometry import split_into_blocks, squared_distances

_BLOCK = 240
_LARGE, _EVEN_BLOCK = 10_000, 160
_ASSIGNMENTS = 3
_SWEEPS = 12


def cluster(points: np.ndarray, k: int) -> np.ndarray:
    """A group number for each row, such that every group has k to 2k − 1 rows.

    Rows are halved into blocks, and each block is refined alone, so time grows as n log n.
    There must be at least k rows.
    """
    group = np.empty(len(points), np.int64)
    taken = 0
    # A row's cost grows with its block, so where time matters all blocks get one modest size.
    is_large = len(points) > _LARGE
    largest = max(_EVEN_BLOCK if is_large else _BLOCK, 4 * k)
    for rows in split_into_blocks(points, largest, unit=k, even=is_large):
        group[rows] = taken + _cluster_block(points[rows].astype(np.float64), k)
        taken += len(rows) // k
    return group


def centres_of(points: np.ndarray, group: np.ndarray) -> np.ndarray:
    order = np.argsort(group, kind="stable")
    _, starts, sizes = np.unique(group[order], return_index=True, return_counts=True)
    return np.add.reduceat(points[order], starts) / sizes[:, None]


def _cluster_block(points: np.ndarray, k: int) -> np.ndarray:
    from scipy.optimize import linear_sum_assignment  # slow to load, and few commands group

    if len(points) < 2 * k:
        return np.zeros(len(points), np.int64)
    between = squared_distances(points, points)
    group = _peel(between, k)
    for _ in range(_ASSIGNMENTS):
        # Each group keeps its size, and all rows are assigned afresh at the least total distance.
        to_centres = squared_distances(points, centres_of(points, group))
        assigned = group[linear_sum_assignment(to_centres[:, group])[1]]
        if (assigned == group).all():
            break
        group = assigned
    for _ in range(_SWEEPS):
        if not _swap_pairs(points, between, group):
            break
    return group


def _peel(between: np.ndarray, k: int) -> np.ndarray:
    """Take the outermost free row with its k − 1 nearest, again and again."""
    groups = len(between) // k
    group = np.full(len(between), groups - 1)
    taken = np.zeros(len(between))
    remoteness = between.sum(axis=1)
    for number in range(groups - 1):
        members = np.argpartition(between[(remoteness - taken).argmax()] + taken, k - 1)[:k]
        group[members], taken[members] = number, np.inf
        remoteness -= between[members].sum(axis=0)
    return group


def _swap_pairs(points: np.ndarray, between: np.ndarray, group: np.ndarray) -> bool:
    """Exchange rows where that lowers the sum of squares, at most once for each group."""
    to_centres = squared_distances(points, centres_of(points, group))[:, group]
    move = to_centres - to_centres.diagonal()[:, None]
    inverse_size = 1 / np.bincount(group)[group]
    change = move + move.T - between * (inverse_size[:, None] + inverse_size)
    change[group[:, None] == group] = 0
    partner, gain = change.argmin(axis=1), change.min(axis=1)
    touched: set[int] = set()
    for row in np.argsort(gain)[: np.count_nonzero(gain < -1e-9)]:
        pair = {group[row], group[partner[row]]}
        if not touched & pair:
            touched |= pair
            group[row], group[partner[row]] = group[partner[row]], group[row]
    return bool(touched)
