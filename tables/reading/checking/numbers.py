"""Whether a site's numbers are those that a schema means.

Older or sicker patients shift a column within the values that people can have, and a selected group
varies less. Another unit moves the whole column, and stretches it as much as it moves it.
"""

from collections.abc import Iterator

import numpy as np

from inpp.tables.columns import NumericColumn
from inpp.tables.reading.checking.missing import likely_missing
from inpp.tables.reading.checking.wording import option, share
from inpp.tables.schema import Schema
from inpp.tables.units import Conversion, conversions

_ENOUGH = 20  # values, to speak of how they are spread
_MOST_CODES = 12
_FEWEST_CELLS = 8
_LEAST_FACTOR = 1.6  # no two usual units are closer
_PILE = 0.8
_EMPTY, _EMPTY_IF_CONVERTIBLE = 8, 3  # how many times a range may exceed nearly all the values
_ROUND_FACTORS = (7, 10, 12, 24, 60, 100, 1000, 1_000_000)


def check_numbers(
    column: NumericColumn, values: np.ndarray, schema: Schema, fewest: int
) -> Iterator[str]:
    """Say what is wrong with finite `values`, and the fix. A code needs `fewest` rows to count."""
    expected = _Expected(column, schema)
    codes = likely_missing(values, (expected.low, expected.high))
    yield from describe_codes(column.name, codes, values, fewest)
    values = values[~np.isin(values, codes)]
    if not len(values):
        return
    if len(values) >= _ENOUGH and column.cells > _MOST_CODES and not values.any():
        yield (
            "Every value is 0, which is likely a code for missing. If so, pass "
            f"{option('missing', f'{column.name}=0')}."
        )
    elif recoding := _other_codes(column, values):
        yield recoding
    elif (
        sign := _beyond(expected, values)
        or _displaced(expected, values)
        or _fractions(column, values)
    ):
        yield f"{sign} {_advise(expected, values)}"


def describe_codes(name: str, codes: list[float], values: np.ndarray, fewest: int) -> Iterator[str]:
    if np.isin(values, codes).sum() >= fewest:
        written = [f"{code:.10g}" for code in codes]
        yield (
            f"{share(np.isin(values, codes).mean())} of its values are {' or '.join(written)}, "
            "which stands apart and is likely a code for missing. If so, pass "
            f"{' '.join(option('missing', f'{name}={code}') for code in written)}."
        )


class _Expected:
    """What a schema tells of a column's values. `quantiles` are known from a fine grid.

    A range that `is_drafted` is at most a few times as wide as the values behind it.
    """

    def __init__(self, column: NumericColumn, schema: Schema) -> None:
        self.column, self.is_drafted = column, schema.drafted == "coarse" and not column.range
        self.low, self.high = column.range or (float(column.starts[0]), float(column.ends[-1]))
        self.span = self.high - self.low
        widths = np.diff(column.grid[1:-1])
        is_inferred = not (schema.is_coarse or column.range) and column.cells >= _FEWEST_CELLS
        # Equal steps were typed by hand, unless each whole number has a cell.
        is_typed = (
            is_inferred
            and np.allclose(np.diff(column.grid[:-1]), widths[0])
            and (column.kind != "integer" or widths[0] > 1)
        )
        self.quantiles: np.ndarray | None = None
        if is_inferred and not is_typed:
            at = np.array([0.1, 0.5, 0.9]) * column.cells
            self.quantiles = np.interp(at, np.arange(column.cells + 1), column.grid)
        about = f"{column.name} {column.description}"
        self.conversions = list(conversions(about, column.unit))

    def holds(self, values: np.ndarray) -> np.ndarray:
        return np.asarray((values >= self.low) & (values <= self.high))

    def distance(self, values: np.ndarray) -> float:
        """By what factor the middle of `values` is off, as its logarithm."""
        middle = ((np.sqrt(abs(self.low)) + np.sqrt(abs(self.high))) / 2) ** 2
        middle = middle if self.quantiles is None else self.quantiles[1]
        own = float(np.median(values))
        return abs(float(np.log(own / middle))) if own * middle > 0 else np.inf

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g} {self.column.unit}".strip()


def _other_codes(column: NumericColumn, values: np.ndarray) -> str | None:
    """Such as 1 and 2 for 0 and 1: as many codes as the schema has room for, but other ones."""
    low, high, own = column.starts[0], column.ends[-1], np.unique(values)
    if column.kind != "integer" or not len(own) <= high - low + 1 <= _MOST_CODES or (own % 1).any():
        return None
    is_outside = (values < low) | (values > high)
    shift = low - own[0] if own[0] < low else high - own[-1]
    is_shifted = own[-1] - own[0] == high - low
    if is_outside.sum() < max(3, 0 if is_shifted and len(own) <= 5 else len(values) / 5):
        return None
    pairs = [f"{code:g}={code + shift:g}" for code in own] if is_shifted else ["YOURS=THEIRS"]
    options = " ".join(f"{option('map-value', f'{column.name}:{pair}')}" for pair in pairs)
    return (
        f"Its values run from {own[0]:g} to {own[-1]:g} and the schema's from {low:g} to {high:g}, "
        f"so they are likely other codes. Look up what each means, and translate it: {options}."
    )


def _beyond(expected: _Expected, values: np.ndarray) -> str | None:
    """An inferred grid ends where other sites' patients do, so some may lie a little beyond it."""
    low, high, span = expected.low, expected.high, expected.span
    is_beyond = ~expected.holds(values)
    floor = low / 2 if low >= span / 10 else low - span / 2
    is_far = is_beyond & ((values < floor) | (values > high + span / 2))
    if expected.is_drafted and expected.column.kind == "integer":
        is_far &= (values < low - 1) | (values > high + 1)  # a scale's end may be too rare to show
    most = 0.5
    if is_beyond.any() and (expected.column.range or expected.is_drafted):
        # Few may be beyond a wide range, as with pounds for kilograms.
        found = _conversion(expected, values)
        is_better = found and expected.distance(found.apply(values)) < expected.distance(values)
        if expected.column.range:
            most = 0.01 if is_better else 0.1
        elif is_better:
            most = 0.05
    if (
        is_far.all()
        or is_far.sum() >= max(5, len(values) / 20)
        or is_beyond.sum() >= max(5, most * len(values))
    ):
        return f"{share(is_beyond.mean())} of its values lie beyond the schema's range, {expected}."
    return None


def _fractions(column: NumericColumn, values: np.ndarray) -> str | None:
    """A weight may be rounded at one site and not at another, but a count or a code is whole."""
    is_fraction = values % 1 != 0
    is_count = column.kind == "integer" and column.cells <= _MOST_CODES
    if (
        is_count
        and column.grid[1] - column.grid[0] == 1
        and is_fraction.sum() >= max(5, len(values) / 5)
    ):
        return (
            f"{share(is_fraction.mean())} of its values have fractions, and the schema's are whole."
        )
    return None


def _displaced(expected: _Expected, values: np.ndarray) -> str | None:
    column, is_whole = expected.column, not (values % 1).any()
    if len(values) < _ENOUGH or column.cells < 2:
        return None
    own = np.quantile(values, [0.1, 0.5, 0.9])
    in_first, in_last = values < column.grid[1], values >= column.grid[-2]
    # A count is often nearly always its least value, and an amount nothing.
    is_floor = (column.kind == "integer" and is_whole and column.grid[1] - column.grid[0] == 1) or (
        own[1] == 0
    )
    piled = "{} of its values fall into the {} cell of the schema's grid."
    if (theirs := expected.quantiles) is None:
        is_tiny = own[2] < expected.low + expected.span / 100 and expected.low >= 0 and not is_floor
        if is_tiny and in_first.mean() >= _PILE:
            return piled.format(share(in_first.mean()), "first")
        if is_tiny and _conversion(expected, values):
            return f"Nearly all of its values lie in the lowest hundredth of the range, {expected}."
        return _shrunk(expected, values) if expected.is_drafted and own[1] > 0 else None

    distance = expected.distance(values)
    for name, is_in in (("first", in_first & (not is_floor)), ("last", in_last)):
        if is_in.mean() >= _PILE and distance >= np.log(2):
            return piled.format(share(is_in.mean()), name)
    if not np.log(_LEAST_FACTOR) <= distance < np.inf:
        return None
    is_apart = own[0] > theirs[2] or own[2] < theirs[0]
    is_alike = 0.4 < (own[2] - own[0]) / own[1] / ((theirs[2] - theirs[0]) / theirs[1]) < 2.5
    has_fractions = column.kind == "integer" and (values % 1 != 0).mean() > 0.5
    if (is_apart and is_alike) or (has_fractions and distance >= np.log(2)):
        return (
            f"Its values are {'larger' if own[1] > theirs[1] else 'smaller'} throughout than those "
            f"behind the schema, which lie mostly from {theirs[0]:.3g} to {theirs[2]:.3g}."
        )
    return None


def _shrunk(expected: _Expected, values: np.ndarray) -> str | None:
    """A smaller unit leaves most of a drafted range empty. A long tail does too, but less."""
    top, found = float(np.quantile(values, 0.99)), _conversion(expected, values)
    is_better = found and expected.distance(found.apply(values)) < expected.distance(values) / 2
    if top < expected.high / (_EMPTY_IF_CONVERTIBLE if is_better else _EMPTY):
        return f"Nearly all of its values lie at the bottom of the schema's range, {expected}."
    return None


def _conversion(expected: _Expected, values: np.ndarray) -> Conversion | None:
    """The usual conversion for this quantity that makes the values fit best, if one does."""
    return _best(
        expected, values, expected.conversions, 1.6 if expected.quantiles is not None else 10
    )


def _best(
    expected: _Expected, values: np.ndarray, candidates: list[Conversion], slack: float
) -> Conversion | None:
    fitting = [each for each in candidates if expected.holds(each.apply(values)).mean() >= 0.9]
    best = min(fitting, key=lambda each: expected.distance(each.apply(values)), default=None)
    return best if best and expected.distance(best.apply(values)) < np.log(slack) else None


def _advise(expected: _Expected, values: np.ndarray) -> str:
    name = expected.column.name
    otherwise = "If the values are right as they are, ask the operator for a grid that suits them."
    if found := _conversion(expected, values):
        return (
            f"That is likely another unit: they would fit as {found.source}, where the schema "
            f"means {found.target}. If so, pass {found.option(name)}. {otherwise}"
        )
    factors = [each for factor in _ROUND_FACTORS for each in (factor, 1 / factor)]
    rounds = [Conversion("", "", factor) for factor in factors]
    if expected.quantiles is not None and (found := _best(expected, values, rounds, 1.25)):
        return (
            f"That is likely another unit: they would fit with {found.option(name)}. Look up both "
            f"units before you pass it. {otherwise}"
        )
    return (
        f"If they are in another unit, pass {option('scale', f'{name}=FACTOR')}; if they are "
        f"codes, {option('map-value', f'{name}:YOURS=THEIRS')} or "
        f"{option('missing', f'{name}=CODE')}. {otherwise}"
    )
