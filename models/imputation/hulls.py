"""What privacy boxes tell about the cells that their records hold, column by column."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from inpp.models.examples import Examples
from inpp.tables import NumericColumn
from inpp.tables.sets import row_bytes

_FEW_CELLS = 4  # a column of more has its narrow ranges widened, so their ends may be empty
_STEPS = 15
_FIRST_GAP_SHARE = 0.5


@dataclass(frozen=True, eq=False)
class Hulls:
    """One column, which takes the features `at`.

    `allowed` and `held`, of shape (boxes, cells), are the cells that a box's records may hold, and
    those that one of them does. One missing value opens a box to the whole column; `gap_chances`
    says how likely that is of each box. `shares` and `middles` give each cell's estimated share of
    the records and its features, with "missing" as one more cell.
    """

    at: slice
    allowed: np.ndarray
    held: np.ndarray
    gap_chances: np.ndarray
    shares: np.ndarray
    middles: np.ndarray


def hulls_of(examples: Examples) -> Iterator[Hulls]:
    space = examples.space
    gap = np.mean(space.place(space.schema.domain()), axis=0)[0]
    axes = {at: positions for at, _, positions in space.axes()}
    for column, at in space.schema.layout():
        lo, hi = examples.lo[:, at], examples.hi[:, at]
        is_range = isinstance(column, NumericColumn)
        if is_range:
            positions = axes[at.start]
            middles = (positions[:-1] + positions[1:])[:, None] / 2
            allowed, held = _ranges(lo, hi, positions.astype(np.float32))
        else:
            middles, allowed = np.eye(column.cells), hi > 1e-7
            held = allowed
        needs = held.sum(axis=1)
        held = held & ((needs > 1) & (needs <= examples.sizes))[:, None]
        shares, gap_chances = _estimate(allowed, held, examples, is_range=is_range)
        middles = np.vstack([middles, gap[at]]).astype(np.float32)
        yield Hulls(at, allowed, held, gap_chances, shares.astype(np.float32), middles)


def _ranges(lo: np.ndarray, hi: np.ndarray, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    cells = np.arange(len(positions) - 1)
    first = np.searchsorted(positions[1:-1], lo, side="right")
    last = np.maximum(np.searchsorted(positions[1:-1], hi, side="left"), first)
    is_tight = (last - first > 1) | (len(cells) <= _FEW_CELLS)
    return (first <= cells) & (cells <= last), ((cells == first) | (cells == last)) & is_tight


def _estimate(
    allowed: np.ndarray, held: np.ndarray, examples: Examples, *, is_range: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Estimate by EM the cells' shares, and each box's chance of holding a missing value.

    Boxes hold one in so far as more of them span the whole column than its shares explain.
    """
    _, first, kind = np.unique(
        row_bytes(allowed, examples.sizes), return_index=True, return_inverse=True
    )
    allowed, held, sizes = allowed[first], held[first], examples.sizes[first]
    records, free = np.bincount(kind, examples.weights), 1 - held.sum(axis=1) / sizes
    is_open = allowed.all(axis=1) & (allowed.shape[1] > 1)
    shares = np.ones(allowed.shape[1]) / allowed.shape[1]
    gap_share = _FIRST_GAP_SHARE if len(shares) > 2 else 1e-6
    known, allowed = held / sizes[:, None], allowed.astype(float)
    for _ in range(_STEPS):
        ends = shares[[0, -1]] if is_range else shares
        by_chance = (1 - (1 - ends) ** sizes[:, None]).prod(axis=1) * (sizes >= len(ends))
        gaps = is_open * gap_share / (gap_share + (1 - gap_share) * by_chance)
        gap_share = np.clip(np.average(gaps, weights=records), 1e-6, 0.99)
        whole = records * (1 - gaps)
        shares = whole @ known + shares * ((whole * free / (allowed @ shares)) @ allowed) + 0.01
        shares /= shares.sum()
    return np.append(shares, gap_share / (1 - gap_share)), gaps[kind]
