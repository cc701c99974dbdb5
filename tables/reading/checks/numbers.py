"""Whether a site's numbers are those that a schema means.

Older or sicker patients shift a column within the values that people can have, and a selected group
varies less. Another unit moves the whole column, and stretches it as much as it moves it.
"""

from collections.abc import Iterator

import numpy as np

from inpp.tables.columns import NumericColumn
from inpp.tables.limits import ALWAYS_NAMED
from inpp.tables.reading.checks.missing import are_quotable
from inpp.tables.schema import Schema
from inpp.tables.units import Conversion, conversions
from inpp.tables.wording import missing_options, option, share, value_options

_ENOUGH, _PLENTY = 20, 50  # values, to speak of how they are spread
_FEWEST_VALUES = 5
_ABSURD = 20  # widths of a drafted range
_MOST_CODES = 12
_FEWEST_CELLS = 8
_LEAST_FACTOR = 1.6  # no two usual units are closer
_PILE = 0.8
_MOST_RARE = 0.6
_EMPTY, _EMPTY_IF_CONVERTIBLE = 8, 3  # how many times a range may exceed nearly all the values
_LONG_TAIL = 3  # how many times those then exceed their median
_ROUND_FACTORS = (7, 10, 12, 24, 60, 100, 1000, 1_000_000)


def check_numbers(column: NumericColumn, values: np.ndarray, schema: Schema) -> Iterator[str]:
    """Say what is wrong with finite `values`, among which is no code for missing, and the fix."""
    expected = _Expected(column, schema)
    if not len(values):
        return
    # Where a draft has zeros, they may be most people's true amount.
    enough = _PLENTY if schema.drafted and expected.holds(np.zeros(1)).all() else _ENOUGH
    if len(values) >= enough and column.cells > _MOST_CODES and not values.any():
        yield (
            "Every value is 0, which is likely a code for missing. If so, pass "
            f"{option('missing', f'{column.name}=0')}."
        )
    elif recoding := _other_codes(expected, values):
        yield recoding
    else:
        beyond = _beyond_draft if expected.is_drafted else _beyond
        sign = beyond(expected, values) or _displaced(expected, values)
        if sign := sign or _fractions(expected, values):
            yield f"{sign} {_advise(expected, values)}"


def expected_ends(column: NumericColumn) -> tuple[float, float]:
    return column.range or (float(column.starts[0]), float(column.ends[-1]))


def describe_codes(name: str, codes: list[float], values: np.ndarray, fewest: int) -> Iterator[str]:
    """Describe likely codes. Values that hardly repeat are people's own, and are not quoted."""
    if (rows := int(np.isin(values, codes).sum())) < fewest:
        return
    part = share(rows / len(values))
    if not are_quotable(codes, rows):
        yield (
            f"{part} of its values lie far apart from all the others. If they are in another unit, "
            "convert them in the file; if they are codes for missing, pass "
            f"{option('missing', f'{name}=CODE')} for each."
        )
        return
    written = [f"{code:.10g}" for code in codes]
    yield (
        f"{part} of its values are {' or '.join(written)}, which stands apart and is likely a code "
        f"for missing. If so, pass {missing_options(name, written)}."
    )


class _Expected:
    """What a schema tells of a column's values. `quantiles` are known from a fine grid.

    A range that `is_drafted` is at most a few times as wide as the values behind it.
    """

    def __init__(self, column: NumericColumn, schema: Schema) -> None:
        self.column, self.is_drafted = column, schema.drafted == "coarse" and not column.range
        self.low, self.high = expected_ends(column)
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

    def may_be_rare(self, people: np.ndarray) -> bool:
        """Whether a mask picks so few that a draft from these very values might omit them."""
        return bool(self.is_drafted and people.sum() < ALWAYS_NAMED and people.mean() <= _MOST_RARE)

    def distance(self, values: np.ndarray) -> float:
        """By what factor the middle of `values` is off, as its logarithm."""
        middle = ((np.sqrt(abs(self.low)) + np.sqrt(abs(self.high))) / 2) ** 2
        if self.quantiles is not None:
            middle = self.quantiles[1]
        elif self.is_drafted:
            middle = self.low + 0.45 * self.span
        own = float(np.median(values))
        return abs(float(np.log(own / middle))) if own * middle > 0 else np.inf

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g} {self.column.unit}".strip()


def _other_codes(expected: _Expected, values: np.ndarray) -> str | None:
    """Describe as many codes as the schema has room for, but others: 1 and 2 for 0 and 1."""
    column = expected.column
    low, high, own = column.starts[0], column.ends[-1], np.unique(values)
    if column.kind != "integer" or not len(own) <= high - low + 1 <= _MOST_CODES or (own % 1).any():
        return None
    is_outside = (values < low) | (values > high)
    shift = low - own[0] if own[0] < low else high - own[-1]
    is_shifted = own[-1] - own[0] == high - low
    is_many = is_outside.sum() >= max(3, len(values) / 5) and not expected.may_be_rare(is_outside)
    if not (is_many or (is_shifted and len(own) <= 5 and is_outside.sum() >= 3)):
        return None
    pairs = [f"{code:g}={code + shift:g}" for code in own] if is_shifted else []
    options = value_options(column.name, pairs)
    return (
        f"Its values run from {own[0]:g} to {own[-1]:g} and the schema's from {low:g} to {high:g}, "
        f"so they are likely other codes. Look up what each means, and translate it: {options}."
    )


def _beyond(expected: _Expected, values: np.ndarray) -> str | None:
    """Describe values beyond the range. Other sites' patients may well lie a little beyond."""
    is_beyond, is_far, most = ~expected.holds(values), _is_far(expected, values), 0.5
    if is_beyond.any() and expected.column.range:
        # Few may be beyond a wide range, as with pounds for kilograms.
        most = 0.01 if _fits_better_converted(expected, values) else 0.1
    if (
        is_far.all()
        or is_far.sum() >= max(5, len(values) / 20)
        or is_beyond.sum() >= max(5, most * len(values))
    ):
        return _describe_beyond(expected, values)
    return None


def _beyond_draft(expected: _Expected, values: np.ndarray) -> str | None:
    """Describe values beyond a coarse range, which omits each end's people, as in a long tail."""
    if expected.holds(values).all():
        return None
    is_far, is_convertible = _is_far(expected, values), _fits_better_converted(expected, values)
    if len(values) < _FEWEST_VALUES:  # one such patient is more likely ill than misrecorded
        is_absurd = np.abs(values - expected.low) > _ABSURD * expected.span
        is_off = (is_far & (is_convertible | is_absurd)).all()
        return _describe_beyond(expected, values) if is_off else None

    # A scale's end may be too rare to show.
    step = 1 if expected.column.kind == "integer" else 0
    low, high = expected.low - step, expected.high + step
    amounts = np.count_nonzero(values)
    signs = [(values < low, len(values) / 2), (values > high, len(values) / 2)]
    signs += [(is_far & (values < low), amounts / 4), (is_far & (values > high), amounts / 4)]
    if is_convertible:
        signs += [(values < low, amounts / 20), (values > high, amounts / 20)]
    for is_off, many in signs:
        if is_off.sum() >= max(_FEWEST_VALUES, many) and not expected.may_be_rare(is_off):
            return _describe_beyond(expected, values)
    return None


def _is_far(expected: _Expected, values: np.ndarray) -> np.ndarray:
    low, high, span = expected.low, expected.high, expected.span
    floor = low / 2 if low >= span / 10 else low - span / 2
    return np.asarray(~expected.holds(values) & ((values < floor) | (values > high + span / 2)))


def _fits_better_converted(expected: _Expected, values: np.ndarray) -> bool:
    found = _conversion(expected, values)
    return bool(found and expected.distance(found.apply(values)) < expected.distance(values))


def _describe_beyond(expected: _Expected, values: np.ndarray) -> str:
    part = share(1 - expected.holds(values).mean())
    return f"{part} of its values lie beyond the schema's range, {expected}."


def _fractions(expected: _Expected, values: np.ndarray) -> str | None:
    """Describe fractions in a count or a code. A weight may be rounded at only one site."""
    column, is_fraction = expected.column, values % 1 != 0
    is_count = column.kind == "integer" and column.cells <= _MOST_CODES
    if (
        is_count
        and column.grid[1] - column.grid[0] == 1
        and is_fraction.sum() >= max(5, len(values) / 5)
        and not expected.may_be_rare(is_fraction)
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
        own[1] in (0, expected.low)
    )
    piled = "{} of its values fall into the {} cell of the schema's grid."
    if expected.is_drafted:
        return None if is_floor and own[1] <= column.grid[1] else _shrunk(expected, values)
    if (theirs := expected.quantiles) is None:
        is_tiny = own[2] < expected.low + expected.span / 100 and expected.low >= 0 and not is_floor
        if is_tiny and in_first.mean() >= _PILE:
            return piled.format(share(in_first.mean()), "first")
        if is_tiny and _conversion(expected, values):
            return f"Nearly all of its values lie in the lowest hundredth of the range, {expected}."
        return None

    distance, is_ceiling = expected.distance(values), own[1] == own[2] <= expected.high
    for name, is_in in (("first", in_first & (not is_floor)), ("last", in_last & (not is_ceiling))):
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
    """Describe a drafted range left mostly empty, as by a smaller unit, or less by a long tail."""
    middle, top = np.quantile(values, [0.5, 0.99])
    if middle <= 0:
        return None
    found = _conversion(expected, values)
    is_better = found and expected.distance(found.apply(values)) < expected.distance(values) / 2
    empty = _EMPTY_IF_CONVERTIBLE if is_better and found and found.factor > 2 else _EMPTY
    if top > _LONG_TAIL * middle or expected.column.cells <= _MOST_CODES + 4:
        empty *= _LONG_TAIL
    if top < expected.high / empty:
        return f"Nearly all of its values lie at the bottom of the schema's range, {expected}."
    return None


def _conversion(expected: _Expected, values: np.ndarray) -> Conversion | None:
    """The usual conversion for this quantity that makes the values fit best, if one does."""
    slack = 10 if expected.quantiles is None else 1.6
    return _best(expected, values, expected.conversions, slack)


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
        f"codes, {value_options(name)} or {missing_options(name, ['CODE'])}. {otherwise}"
    )
