"""A grid for a column of which only the range is known."""

import math
from decimal import Decimal

from inpp.tables.grid import CELLS

_STEPS = (1, 2, 5, 10)


def declared_grid(low: float, high: float, *, integer: bool) -> tuple[float, ...]:
    """About 32 cells with round ends, whose widths grow as the square root of the value.

    A plausible range reaches far above the usual values, so equal cells would put most records into
    a few. Over a narrow range, or one that starts below zero, the cells are about equal.

    >>> declared_grid(0, 3, integer=True), declared_grid(36, 38, integer=False)[:3]
    ((0.0, 1.0, 2.0, 3.0, 4.0), (36.0, 36.05, 36.1))
    """
    if integer:
        low, high = math.ceil(low), math.floor(high)
        if high - low < CELLS:
            return tuple(map(float, range(low, high + 2)))

    def step_at(value: Decimal) -> Decimal:
        if low < 0:
            return _round(1.25 * (high - low) / CELLS, integer)
        stride = (math.sqrt(high) - math.sqrt(low)) / CELLS
        return _round(stride * (2 * math.sqrt(value) + stride), integer)

    cuts, end = [Decimal(repr(low))], Decimal(repr(high))
    step = step_at(cuts[0])
    while True:
        if (
            cuts[-1] % (wider := step_at(cuts[-1])) == 0
        ):  # or the first wide cell would be cut short
            step = wider
        cut = (math.floor(cuts[-1] / step) + 1) * step
        if cut > end - step / 2:
            return tuple(dict.fromkeys(float(each) + 0.0 for each in (*cuts, end + integer)))
        cuts.append(cut)


def _round(width: float, integer: bool) -> Decimal:
    """The nearest of 1, 2, 5, 10 and so on, by ratio."""
    unit = Decimal(1).scaleb(math.floor(math.log10(width)))
    step = min((unit * n for n in _STEPS), key=lambda step: abs(math.log(float(step) / width)))
    return max(step, Decimal(1)) if integer else step
