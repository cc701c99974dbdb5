"""Grids that follow from a range alone, and so tell nothing of how values are spread."""

import math
from decimal import Decimal

import numpy as np

from inpp.tables.grid import CELLS

_STEPS = (1, 2, 5, 10)
_ROUND_TIMES = (10, 12, 15, 20, 30, 40, 50, 60, 80)
_MEASURED_RANGES = 10


def coarse_grid(
    values: np.ndarray, people: np.ndarray | None, ranks: tuple[int, int], *, integer: bool
) -> tuple[float, ...]:
    """Make a grid on a round range. `ranks` say which person from each end it must reach.

    The ends are rounded outward by steps of about half the range, so one person rarely moves them.

    >>> grid = coarse_grid(np.r_[18:91, 240], None, (10, 10), integer=True)
    >>> grid[0], grid[-1] - 1
    (20.0, 100.0)
    """
    ends = _least(values, people, ranks[0]), -_least(-values, people, ranks[1]) + 0.0
    low, high = sorted(Decimal(repr(float(end))) for end in ends)
    if low == high:  # nearly everyone has this value, as in a column of zeros with a few ones
        low, high = sorted((Decimal(0), 2 * high or Decimal(1)))
    step = _round(float(high - low) / 2, integer)
    low, high = math.floor(low / step) * step, math.ceil(high / step) * step
    return declared_grid(float(low), float(high), integer=integer, even=True)


def _least(values: np.ndarray, people: np.ndarray | None, rank: int) -> float:
    """Give the value at which so many people are met from below, or all that there are."""
    if people is not None:
        own = np.full(int(people.max()) + 1, np.inf)
        np.minimum.at(own, people, values)
        values = own[own < np.inf]
    return float(np.sort(values)[:rank][-1])


def declared_grid(
    low: float, high: float, *, integer: bool, even: bool = False
) -> tuple[float, ...]:
    """About 32 cells with round ends, whose widths grow as the square root of the value.

    A plausible range reaches far above the usual values, so equal cells would put most records into
    a few. Over a narrow range, or one that starts below zero, the cells are about equal. They
    are `even` too where the range was drafted, and so lies close around the values.

    >>> declared_grid(0, 3, integer=True), declared_grid(36, 38, integer=False)[:3]
    ((0.0, 1.0, 2.0, 3.0, 4.0), (36.0, 36.05, 36.1))
    """
    if integer:
        low, high = math.ceil(low), math.floor(high)
        if high - low < CELLS:
            return tuple(map(float, range(low, high + 2)))

    def step_at(value: Decimal) -> Decimal:
        if even or low < 0:
            return _round(1.25 * (high - low) / CELLS, integer)
        stride = (math.sqrt(high) - math.sqrt(low)) / CELLS
        return _round(stride * (2 * math.sqrt(value) + stride), integer)

    cuts, end = [Decimal(repr(low))], Decimal(repr(high))
    step = step_at(cuts[0])
    while True:
        wider = step_at(cuts[-1])
        if cuts[-1] % wider == 0:  # or the first wide cell would be cut short
            step = wider
        cut = (math.floor(cuts[-1] / step) + 1) * step
        if cut > end - step / 2:
            return tuple(dict.fromkeys(float(each) + 0.0 for each in (*cuts, end + integer)))
        cuts.append(cut)


def measured_grid(low: float, high: float, *, whole: bool = False) -> tuple[float, ...]:
    """Cut a measurement's range into about ten equal parts with round ends.

    Short ranges of `whole` numbers are cut between two of them, so that their middles are true.

    >>> measured_grid(2.6, 9.8)[:3], measured_grid(2.6, 9.8)[-1], measured_grid(0, 2, whole=True)
    ((2.0, 3.0, 4.0), 10.0, (-0.5, 0.5, 1.5, 2.5))
    """
    step = _round((high - low) / _MEASURED_RANGES, integer=False)
    if whole and step < 10:
        size = max(int(step), 1)
        return tuple(size * n - 0.5 for n in range(int(low // size), int(high // size) + 2))
    first, last = math.floor(Decimal(repr(low)) / step), math.ceil(Decimal(repr(high)) / step)
    return tuple(float(step * number) for number in range(first, last + 1))


def time_grid(horizon: float) -> tuple[float, ...]:
    """Cut the time to a horizon into seven ranges. Early ones, with most at risk, are shorter.

    >>> time_grid(180), time_grid(5)[:3]
    ((0.0, 15.0, 30.0, 60.0, 90.0, 120.0, 150.0, 180.0), (0.0, 0.25, 0.5))
    """
    parts = (0, 1, 2, 4, 6, 8, 10, 12) if horizon % 6 == 0 else (0, 1, 2, 4, 8, 12, 16, 20)
    return (*(float(f"{horizon * part / parts[-1]:.6g}") for part in parts[:-1]), float(horizon))


def round_time(time: float) -> float:
    """Round a time down by steps of about a third.

    >>> round_time(197.7), round_time(1613), round_time(4.9)
    (150.0, 1500.0, 4.0)
    """
    unit = Decimal(1).scaleb(math.floor(math.log10(time)) - 1)
    return max(float(unit * each) for each in (9, *_ROUND_TIMES) if float(unit * each) <= time)


def _round(width: float, integer: bool) -> Decimal:
    """The nearest of 1, 2, 5, 10 and so on, by ratio."""
    unit = Decimal(1).scaleb(math.floor(math.log10(width)))
    step = min((unit * n for n in _STEPS), key=lambda step: abs(math.log(float(step) / width)))
    return max(step, Decimal(1)) if integer else step
