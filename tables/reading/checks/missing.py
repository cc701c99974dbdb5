"""Finding numbers that are likely codes for a missing value, such as -9, 999 or a pulse of 0."""

import re

import numpy as np

from inpp.tables.spelling import fold

_CODE = re.compile(r"-[1-9]|[89]|-?(9+[6-9]|99+0|77+|88+)(\.9+)?|-?9+\.9+|-10{2,}")
_WORDS = re.compile(
    r"unk|unknown|missing|refused|declined|don't know|n/?[dkr]|-\d+|9{2,}|-+"
    r"|do(nt| not|es not) know|dk|refusal|no (answer|response|data)|inapplicable"
    r"|prefer not to (say|answer)|missing (data|value)"
    r"|not (known|recorded|done|stated|measured|applicable|available|asked|tested|answered)"
    r"|not (ascertained|reported|assessed|collected)"
    r"|pending|ni|nask|naku|asku|navu|msk|inv"  # REDCap offers these
)
_MANY_VALUES = 12  # with fewer, a column is a scale, on which no value stands out by its count
_FEWEST_ROWS, _FEWEST_DETACHED = 3, 5
_NINES = re.compile(r"-?9+\d")
_MOST_CLUSTERS = 4
_APART, _FAR, _REMOTE = 1.5, 4, 20  # a gap, in widths of the other values
_MOST_CODES = 20


def means_missing(text: str) -> bool:
    """Whether a cell or a code's label says so, as `UNK` does."""
    return bool(_WORDS.fullmatch(fold(text)))


def likely_missing(values: np.ndarray, ends: tuple[float, float] | None = None) -> list[float]:
    """The codes among finite `values`. `ends` are the least and most that a schema expects.

    A code lies at an end of the column, and stands apart from the rest. It is written like one,
    or else several rows have it or its neighbours. Without `ends`, a remote one that is written
    so needs no second row, since it would stretch a draft's grid.

    >>> likely_missing(np.r_[40:90, [-9] * 4, [999] * 3]), likely_missing(np.r_[60:100, 99, 99])
    ([-9.0, 999.0], [])
    >>> likely_missing(np.r_[40:90, -95, -95, -94, -93, -93])
    [-95.0, -94.0, -93.0]
    """
    codes = _detached(values)
    codes += _written_codes(values[~np.isin(values, codes)], ends)
    return sorted(codes)


def are_quotable(codes: list[float], rows: int) -> bool:
    """Whether what `likely_missing` found in so many rows is codes, and not measurements."""
    are_codes = all(is_written_as_code(c) or _NINES.fullmatch(f"{c:.10g}") for c in codes)
    return len(codes) <= _MOST_CODES and (are_codes or rows >= 2 * len(codes))


def is_written_as_code(value: float) -> bool:
    return bool(_CODE.fullmatch(f"{value:.10g}"))


def _written_codes(values: np.ndarray, ends: tuple[float, float] | None) -> list[float]:
    distinct, counts = np.unique(values.astype(float), return_counts=True)
    low, high = ends or (-np.inf, np.inf)
    is_outside = (distinct < low) | (distinct > high)
    fewest = max(_FEWEST_ROWS, len(values) / 100) if ends else 1  # a rarer one may be a ceiling
    start, stop = 0, len(distinct)
    while start < min(3, stop) and distinct[start] < 0 and is_written_as_code(distinct[start]):
        start += 1
    while stop > max(start, len(distinct) - 4) and is_written_as_code(distinct[stop - 1]):
        stop -= 1
    if start == stop:
        return list(distinct[is_outside].tolist())

    is_true, found = np.zeros(len(distinct), bool), []
    is_true[start:stop] = True
    for at in (*reversed(range(start)), *range(stop, len(distinct))):  # outward from the rest
        rest = np.repeat(distinct[is_true], counts[is_true])
        sizes = counts[at], fewest, len(values)
        if _stands_apart(distinct[at], rest, *sizes, is_outside=is_outside[at]):
            found.append(float(distinct[at]))
        else:
            is_true[at] = True
    others = values[~np.isin(values, found)]
    if _is_zero_a_code(others, is_expected=low <= 0):
        found.append(0.0)
    return sorted(found)


def _detached(values: np.ndarray) -> list[float]:
    """Find the values that a wide gap parts from the bulk, if enough rows have them.

    The column is cut at every gap as wide as one of its widest. Tails thin out gradually, so in a
    sound column no such cut leaves a bulk that is narrower than the gap, with a crowd beyond it.
    """
    distinct, counts = np.unique(values.astype(float), return_counts=True)
    gaps, found = np.diff(distinct), set[float]()
    for gap in np.sort(gaps)[::-1][:_MOST_CLUSTERS]:
        parts = np.split(np.arange(len(distinct)), np.flatnonzero(gaps >= gap) + 1)
        if len(parts) > _MOST_CLUSTERS + 1:
            break
        bulk = max(parts, key=lambda part: (len(part) >= _MANY_VALUES, counts[part].sum()))
        for side in (np.arange(bulk[0]), np.arange(bulk[-1] + 1, len(distinct))):
            rows = counts[side].sum()
            are_enough = rows >= max(_FEWEST_DETACHED, len(values) / 100)
            if are_enough and _is_cluster(distinct[side], distinct[bulk], rows, len(values)):
                found.update(distinct[side].tolist())
    return sorted(found)


def _is_cluster(side: np.ndarray, bulk: np.ndarray, rows: int, total: int) -> bool:
    """Judge the sorted distinct values on one `side` of those of the `bulk`."""
    gap, width = max(bulk[0] - side[-1], side[0] - bulk[-1]), bulk[-1] - bulk[0]
    if 0 in side:  # none is a true amount too often, so zero has a rule of its own
        return False
    is_whole = not (side % 1).any()
    is_negative = side[-1] < 0 <= bulk[0]
    are_nines = all(_NINES.fullmatch(f"{value:.10g}") for value in side[:_MOST_CODES].tolist())
    looks_coded = is_whole and len(side) <= _MOST_CODES and (is_negative or are_nines)
    if len(bulk) < _MANY_VALUES:
        return looks_coded and len(side) > 1 and gap >= 3 * width + 3 and rows <= total / 2
    if looks_coded and len(side) > 1 and gap >= max(0.5 * width, 3):
        return True
    # Measurements may have two peaks, so they must lie farther out than values that repeat.
    apart = _APART if are_quotable(side[: _MOST_CODES + 1].tolist(), rows) and is_whole else _FAR
    is_tight = side[-1] - side[0] <= gap / 2 and gap >= apart * width
    return bool((is_tight or gap >= _REMOTE * width) and rows <= total / 2)


def _stands_apart(
    code: float, rest: np.ndarray, rows: int, fewest: float, total: int, *, is_outside: bool
) -> bool:
    """Whether a code is far from the sorted `rest`. Outside a schema's ends, fewer rows do."""
    is_low, counts = code < rest[0], np.unique(rest, return_counts=True)[1]
    gap = rest[0] - code if is_low else code - rest[-1]
    width = float(np.ptp(np.quantile(rest, [0.01, 0.99])))
    is_fine, is_common = len(counts) >= _MANY_VALUES, rows >= max(5, total / 50)
    if is_low and rest[0] >= 0:  # nothing else is negative
        is_clear = is_outside or gap >= 3
        is_no_slip = rows >= min(fewest, _FEWEST_ROWS) or code <= -7
        return bool((is_clear and is_no_slip) or (is_fine and is_common))
    is_spike = is_fine and not is_low and rows >= max(total / 20, 5 * counts[-3:].max())
    is_far, is_remote = gap >= max(0.75 * width, 3), gap >= 3 * width + 3
    if is_outside:
        return bool(is_spike or is_remote or (is_far and rows >= _FEWEST_ROWS))
    return bool(is_spike or (is_far and is_common) or (is_remote and rows >= fewest))


def _is_zero_a_code(values: np.ndarray, *, is_expected: bool) -> bool:
    """Whether 0 is a code. Where it is an amount, small ones are common, or nearly all are 0."""
    zeros, rest = int((values == 0).sum()), values[values != 0]
    if zeros < max(5, len(values) / 50) or len(np.unique(rest)) < _MANY_VALUES:
        return False
    least, lower, median, upper = np.quantile(rest, [0.02, 0.25, 0.5, 0.75])
    is_apart = least >= max(upper - lower, median / 3)
    return bool(is_apart and (zeros <= 0.75 * len(values) or not is_expected))
