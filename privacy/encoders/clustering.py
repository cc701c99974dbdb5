"""Parting points into tight groups of at least k, and pairing those groups.

Blocks of one size are worked on together, as arrays of shape (blocks, rows, features). A block's
rows lie in the order of their groups: k to each, and any left over in the last.
"""

from itertools import groupby

import numpy as np

from inpp.tables.geometry import split_into_blocks

_BLOCK = 240
_LARGE = 10_000
_SWEEPS, _SWEEPS_IF_LARGE = 30, 6
_PAIRS_AT_ONCE = 1_000_000  # of rows, whose distances then stay in the processor's cache
_LEAST_GAIN = 1e-4  # of a block's variance, which is far above the error of single precision


def cluster(points: np.ndarray, k: int) -> np.ndarray:
    """A group number for each row, such that every group has k to 2k − 1 rows.

    Rows are halved into blocks, and each block is refined alone, so time grows as n log n.
    There must be at least k rows.
    """
    group = np.empty(len(points), np.int64)
    taken = 0
    is_large = len(points) > _LARGE  # its blocks are all of full size, which gains more than sweeps
    blocks = split_into_blocks(points, max(_BLOCK, 4 * k), unit=k, even=is_large)
    sweeps = _SWEEPS_IF_LARGE if is_large else _SWEEPS
    for size, alike in groupby(sorted(blocks, key=len), len):
        rows, groups = np.stack([*alike]), size // k
        group_at = np.minimum(np.arange(size) // k, groups - 1)
        at_once = max(_PAIRS_AT_ONCE // size**2, 1)
        for some in np.split(rows, range(at_once, len(rows), at_once)):
            order = _arrange(points[some], group_at, k, sweeps)
            ordered = np.take_along_axis(some, order, axis=1)
            group[ordered] = taken + groups * np.arange(len(some))[:, None] + group_at
            taken += groups * len(some)
    return group


def centres_of(points: np.ndarray, group: np.ndarray) -> np.ndarray:
    order = np.argsort(group, kind="stable")
    _, starts, sizes = np.unique(group[order], return_index=True, return_counts=True)
    return np.add.reduceat(points[order], starts) / sizes[:, None]


def _arrange(points: np.ndarray, group_at: np.ndarray, k: int, sweeps: int) -> np.ndarray:
    """Order each block's rows so that its groups are tight. Returns (blocks, rows)."""
    points = (points - points.mean(axis=1, keepdims=True)).astype(np.float32)
    order, unsettled = _peel(points, k), np.arange(len(points))
    for _ in range(sweeps):
        placed = points[unsettled[:, None], order[unsettled]]
        blocks, ones, others = _swaps(placed, group_at)
        blocks = unsettled[blocks]
        order[blocks, ones], order[blocks, others] = order[blocks, others], order[blocks, ones]
        if not len(unsettled := np.unique(blocks)):
            break
    return order


def _peel(points: np.ndarray, k: int) -> np.ndarray:
    """Take the outermost free row with its k − 1 nearest, again and again."""
    squares = np.einsum("bij,bij->bi", points, points)
    between = points @ (-2 * points.mT)
    between += squares[:, None]
    between += squares[..., None]
    remoteness, blocks = between.sum(axis=1), np.arange(len(points))
    groups = points.shape[1] // k
    group, taken = np.full(squares.shape, groups - 1), np.zeros_like(squares)
    for number in range(groups - 1):
        distances = between[blocks, (remoteness - taken).argmax(axis=1)] + taken
        members = blocks[:, None], np.argpartition(distances, k - 1, axis=1)[:, :k]
        group[members], taken[members] = number, np.inf
        remoteness -= between[members].sum(axis=1)
    return np.argsort(group, axis=1, kind="stable")


def _swaps(points: np.ndarray, group_at: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Find exchanges that lower the sum of squares. Returns their blocks, and both rows.

    Let row i be xᵢ, its group's centre cᵢ and its group's size 1 / wᵢ. Exchanging i and j changes
    the sum by 2 (xᵢ − xⱼ)·(cᵢ − cⱼ) − (wᵢ + wⱼ) ‖xᵢ − xⱼ‖². That is uᵢ·vⱼ + vᵢ·uⱼ, for the vectors
    u and v below, so one product of matrices gives it for all pairs.
    """
    is_together = group_at[:, None] == group_at
    w = np.broadcast_to(1 / is_together.sum(axis=1, dtype=np.float32), points.shape[:2])
    shares = (np.arange(group_at[-1] + 1)[:, None] == group_at) * w[0]
    centres = (shares @ points).take(group_at, axis=1)
    squares = np.einsum("bij,bij->bi", points, points)
    own = 2 * np.einsum("bij,bij->bi", points, centres) - w * squares
    u = points, own, squares
    v = 2 * (w[..., None] * points - centres), np.ones_like(w), -w
    change = np.dstack([*u, *v]) @ np.dstack([*v, *u]).mT
    change[:, is_together] = 0

    partners = change.argmin(axis=2)
    gains = -np.take_along_axis(change, partners[..., None], axis=2)[..., 0]
    blocks, ones = np.nonzero(gains > _LEAST_GAIN * squares.mean(axis=1, keepdims=True))
    others = partners[blocks, ones]
    groups = blocks * len(shares) + group_at[np.stack([ones, others])]
    chosen = _match_greedily(groups, gains[blocks, ones])
    return blocks[chosen], ones[chosen], others[chosen]


def _match_greedily(ends: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Choose edges, of which `ends` is (2, edges), best first and so that no two share an end."""
    is_chosen, is_used = np.zeros(len(gains), bool), np.zeros(ends.max(initial=0) + 1, bool)
    left = np.argsort(-gains, kind="stable")
    while len(left):
        ranks, best = np.arange(len(left)), np.full(len(is_used), len(left))
        for end in ends:
            np.minimum.at(best, end[left], ranks)
        won = left[(best[ends[:, left]] == ranks).all(axis=0)]
        is_chosen[won], is_used[ends[:, won]] = True, True
        left = left[~is_used[ends[:, left]].any(axis=0)]
    return is_chosen
