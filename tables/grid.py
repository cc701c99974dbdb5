"""Choosing a column's public cut points without publishing any one record's value."""

import math
from collections.abc import Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal

import numpy as np

from inpp.tables.columns import NumericColumn
from inpp.tables.sets import first_of_pairs

CELLS = 32


def infer_grid(
    values: np.ndarray, *, integer: bool, k: int, people: np.ndarray | None = None
) -> tuple[float, ...]:
    """Cut points for finite `values`, with at least `k` of them in every cell.

    Given each value's person, numbered from 0, every cell has k people instead. The ends are then
    rounded from the k-th most extreme person, so some values may lie beyond them.

    >>> infer_grid(np.repeat([0, 1, 2, 7], [9, 9, 9, 1]), integer=True, k=5)
    (0.0, 1.0, 2.0, 9.0)
    >>> infer_grid(np.array([0, 0, 1, 1, 7, 7]), integer=True, k=2, people=np.r_[0:5, 4])
    (0.0, 1.0, 2.0)
    """
    values = values.astype(np.float64)
    if people is None:
        values = np.sort(values)
        distinct, counts = np.unique(values, return_counts=True)
        weights, least, most = counts.astype(np.float64), distinct[0], distinct[-1]
    else:
        once_each = first_of_pairs(values, people)
        values, people = values[once_each], people[once_each]
        distinct, which, counts = np.unique(values, return_inverse=True, return_counts=True)
        # Each person weighs 1, so that a frequent visitor does not draw the cuts their way.
        weights = np.bincount(which, 1 / np.bincount(people)[people]).astype(float)
        least, most = values[reach(people, k) - 1], values[-reach(people[::-1], k)]
        if least > most:  # there are fewer than 2k people
            least = most = least / 2 + most / 2
    cell_for_each = integer and len(distinct) <= CELLS
    cuts = (
        _cuts_between(distinct, counts, k) if cell_for_each else _quantile_cuts(distinct, weights)
    )
    cuts = _merge_thin_cells(cuts, values, people, k)

    low, high = _round_outward(least, most, integer)
    if cell_for_each:
        # A value that k records share is a cell like any other, and hides behind them.
        low = least if counts[distinct == least].sum() >= k else low
        high = most if counts[distinct == most].sum() >= k else high
    if integer:
        high += 1
    elif cuts and cuts[-1] == high:
        high = _round_outward(least, np.nextafter(high, np.inf), integer)[1]
    return tuple(float(cut) + 0.0 for cut in (low, *cuts, high))


def merge_grids(columns: Sequence[NumericColumn]) -> tuple[float, ...]:
    """One grid from several. Each of its cells holds a whole cell of some draft, so k records."""
    end = max(column.grid[-1] for column in columns)
    cells: list[tuple[float, float]] = []
    for column in columns:
        ends = list(column.grid[1:])
        if column.kind != "integer":
            ends[-1] = end  # its last cell is closed, so a cut at its end would split it
        cells += zip(ends, column.grid[:-1], strict=True)

    cuts = [min(column.grid[0] for column in columns)]
    for cell_end, cell_start in sorted(cells):
        if cell_start >= cuts[-1]:
            cuts.append(cell_end)
    cuts[-1] = end
    most = max(CELLS, *(column.cells for column in columns))
    kept = np.unique(np.linspace(0, len(cuts) - 1, most + 1).round().astype(int))
    return tuple(cuts[i] for i in kept)


def _cuts_between(distinct: np.ndarray, counts: np.ndarray, k: int) -> list[float]:
    """A cut at each value that k records share, and a round one just below each rarer value."""
    steps = zip(distinct[:-1], distinct[1:], counts[1:], strict=True)
    return [value if count >= k else _roundest(below, value) for below, value, count in steps]


def _quantile_cuts(distinct: np.ndarray, weights: np.ndarray) -> list[float]:
    # A value that fills many cells' worth of records (the zeros of a skewed column) counts as one
    # cell, which leaves the other cells for the rest of the column.
    mass = weights
    for _ in range(CELLS):
        mass = np.minimum(weights, max(mass.sum() / CELLS, 1))
    reached = np.cumsum(mass)
    step = reached[-1] / CELLS
    cuts = set()
    for target in step * np.arange(1, CELLS):
        below, above = np.searchsorted(reached, [target - step / 4, target + step / 4])
        above = max(above, below + 1)
        if above < len(distinct):
            cuts.add(_roundest(distinct[below], distinct[above]))
    return sorted(cuts)


def _merge_thin_cells(
    cuts: list[float], values: np.ndarray, people: np.ndarray | None, k: int
) -> list[float]:
    """Drop the cuts that would leave fewer than k in a cell. `values` are sorted."""
    last = len(values) - (k if people is None else reach(people[::-1], k))
    kept, taken = [], 0
    for cut, below in zip(cuts, np.searchsorted(values, cuts).tolist(), strict=True):
        inside = below - taken if people is None else len(np.unique(people[taken:below]))
        if inside >= k and below <= last:
            kept.append(cut)
            taken = below
    return kept


def reach(people: np.ndarray, k: int) -> int:
    """How many entries, from the first on, it takes to meet k people, or all there are."""
    return int(np.sort(np.unique(people, return_index=True)[1])[:k][-1]) + 1


def _roundest(above: float, upto: float) -> float:
    """The number with the fewest digits in (above, upto], as near the middle as possible."""
    if above < 0 <= upto:
        return 0.0
    low, high = _decimal(above), _decimal(upto)
    exponent = max(abs(low), abs(high)).adjusted()
    while True:
        step = Decimal(1).scaleb(exponent)
        first, last = math.floor(low / step) + 1, math.floor(high / step)
        if first <= last:
            return float((first + last) // 2 * step)
        exponent -= 1


def _round_outward(low: float, high: float, integer: bool) -> tuple[float, float]:
    """Widen to multiples of a round step, between a twentieth and a fifth of the span."""
    span = _decimal(high) - _decimal(low) or abs(_decimal(high)) or Decimal(1)
    unit = Decimal(1).scaleb((span / 5).adjusted())
    step = max(unit * factor for factor in (1, 2, 5) if unit * factor <= span / 5)
    step = max(step, Decimal(2)) if integer else step
    first = (_decimal(low) / step).to_integral_value(ROUND_FLOOR)
    last = (_decimal(high) / step).to_integral_value(ROUND_CEILING)
    return float(first * step), float(max(last, first + 1) * step)


def _decimal(value: float) -> Decimal:
    return Decimal(repr(float(value)))
