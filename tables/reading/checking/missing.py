"""Finding numbers that are likely codes for a missing value, such as -9, 999 or a pulse of 0."""

import re

import numpy as np

_CODE = re.compile(r"-[1-9]|[89]|-?(9+[6-9]|99+0|77+|88+)(\.9+)?|-?9+\.9+|-10{2,}")
_MANY_VALUES = 12  # with fewer, a column is a scale, on which no value stands out by its count
_FEWEST_ROWS = 3


def likely_missing(values: np.ndarray, ends: tuple[float, float] | None = None) -> list[float]:
    """The codes among finite `values`. `ends` are the least and most that a schema expects.

    A code is written like one, lies at an end of the column, and stands apart from the rest.

    >>> likely_missing(np.r_[40:90, [-9] * 4, [999] * 3]), likely_missing(np.r_[60:100, 99, 99])
    ([-9.0, 999.0], [])
    """
    distinct, counts = np.unique(values.astype(float), return_counts=True)
    low, high = ends or (-np.inf, np.inf)
    is_outside = (distinct < low) | (distinct > high)
    start, stop = 0, len(distinct)
    while start < min(3, stop) and distinct[start] < 0 and _is_written_so(distinct[start]):
        start += 1
    while stop > max(start, len(distinct) - 4) and _is_written_so(distinct[stop - 1]):
        stop -= 1
    if start == stop:
        return list(distinct[is_outside].tolist())

    rest, found = np.repeat(distinct[start:stop], counts[start:stop]), []
    width = float(np.ptp(np.quantile(rest, [0.01, 0.99])))
    is_fine = stop - start >= _MANY_VALUES
    for at in (*range(start), *range(stop, len(distinct))):
        is_low = at < start
        gap = rest[0] - distinct[at] if is_low else distinct[at] - rest[-1]
        nearest = counts[start:stop][:3] if is_low else counts[start:stop][-3:]
        is_common = counts[at] >= max(5, len(values) / 50)
        is_spike = is_fine and counts[at] >= max(len(values) / 20, 5 * nearest.max())
        if is_low and rest[0] >= 0 and (is_outside[at] or is_fine or gap >= 3):
            is_code = counts[at] >= _FEWEST_ROWS or distinct[at] <= -7
        elif is_outside[at]:
            is_code = gap >= 3 * width + 3 or (gap >= 0.75 * width and counts[at] >= _FEWEST_ROWS)
            is_code |= is_spike
        else:
            is_far = gap >= max(0.75 * width, 3) and is_common
            is_remote = gap >= 3 * width + 3 and counts[at] >= max(_FEWEST_ROWS, len(values) / 100)
            is_code = is_far or is_remote or (is_spike and not is_low)
        found += [float(distinct[at])] * bool(is_code)
    others = values[~np.isin(values, found)]
    return sorted(found + [0.0] * _is_zero_a_code(others, is_expected=low <= 0))


def _is_written_so(value: float) -> bool:
    return bool(_CODE.fullmatch(f"{value:.10g}"))


def _is_zero_a_code(values: np.ndarray, *, is_expected: bool) -> bool:
    """Where zero is a true amount, small amounts are common too, or nearly everyone has none."""
    zeros, rest = int((values == 0).sum()), values[values != 0]
    if zeros < max(5, len(values) / 50) or len(np.unique(rest)) < _MANY_VALUES:
        return False
    least, lower, median, upper = np.quantile(rest, [0.02, 0.25, 0.5, 0.75])
    is_apart = least >= max(upper - lower, median / 3)
    return bool(is_apart and (zeros <= 0.75 * len(values) or not is_expected))
