"""Which numbers a regression takes as they are. In a linear term, one wrong value can decide a fit.

A declared range says what is plausible, so it clips. A drafted grid says no such thing: it may end
short of honest values, or reach out to a typing error.
"""

from collections.abc import Collection, Iterator

import numpy as np

from inpp.storage.errors import InputError, plural, quoted
from inpp.tables import Boxes, NumericColumn, Records, Schema

_FAR = 20  # times the distance from the median of the next furthest value
_MOST_SLIPS = 4  # more rows than this are a cluster, which the table's check judges


def plausible_ranges(schema: Schema) -> dict[str, tuple[float, float]]:
    """Give the ends to which each column is clipped, for those whose ends somebody declared.

    They hold the whole grid, since no other method clips inside that.
    """
    ranges = {}
    for column in _numeric_columns(schema):
        if column.range or schema.declared:
            ends = [column.starts[0], column.ends[-1], *(column.range or ())]
            ranges[column.name] = float(min(ends)), float(max(ends))
    return ranges


def _numeric_columns(schema: Schema) -> list[NumericColumn]:
    measured = [schema.measured.column] if schema.measured else []
    return [*(column for column, _ in schema.numeric()), *measured]


def measured_values(schema: Schema, records: Records) -> np.ndarray:
    """Give a measured outcome, which is clipped as any other column is."""
    assert records.observed
    low, high = plausible_ranges(schema).get(schema.label, (-np.inf, np.inf))
    return records.observed.values.clip(low, high)


def clip_to(ranges: dict[str, tuple[float, float]], schema: Schema, boxes: Boxes) -> Boxes:
    """Clip the columns that have one of these `ranges`."""
    low, high = np.full(schema.features, -np.inf), np.full(schema.features, np.inf)
    for column, at in schema.numeric():
        if column.name in ranges:
            low[at], high[at] = ranges[column.name]
    return Boxes(boxes.lo.clip(low, high), boxes.hi.clip(low, high))


def numbers_in(schema: Schema, boxes: Boxes) -> np.ndarray:
    """Give (rows, features): a plausible value or the middle of a range, or NaN if missing."""
    domain, boxes = schema.domain(), clip_to(plausible_ranges(schema), schema, boxes)
    is_gap = (boxes.lo == domain.lo) & (boxes.hi == domain.hi)
    return np.where(is_gap, np.nan, (boxes.lo + boxes.hi) / 2)


def describe_extremes(schema: Schema, boxes: Boxes, leave_out: Collection[str]) -> Iterator[str]:
    """Say what becomes of the values beyond the schema's ends. It is for the owner alone."""
    ranges, unclipped = plausible_ranges(schema), []
    for column, at in schema.numeric():
        low, high = ranges.get(column.name, (column.starts[0], column.ends[-1]))
        count = int(((boxes.lo[:, at] < low) | (boxes.hi[:, at] > high)).sum())
        if not count or column.name in leave_out:
            continue
        if column.name in ranges:
            yield (
                f"The regression clips {plural(count, 'value')} in {column.name!r} to its declared "
                f"range, {low:g} to {high:g}."
            )
        else:
            unclipped.append(column.name)
    if unclipped:
        yield (
            f"The regression takes the values beyond the grid of {quoted(unclipped)} as they are, "
            "since the schema declares no range there."
        )


def check_outliers(schema: Schema, records: Records, skipped: Collection[str]) -> None:
    """Stop at a few values that lie far from all others, where no range says if they can be."""
    numbers, ranges = numbers_in(schema, records.boxes), plausible_ranges(schema)
    values = [numbers[:, at] for _, at in schema.numeric()]
    if schema.measured:
        values.append(measured_values(schema, records))
    for column, own in zip(_numeric_columns(schema), values, strict=True):
        if column.name in ranges or column.name in skipped:
            continue
        if count := _count_outliers(column, own):
            raise InputError(
                f"Column {column.name!r} has {plural(count, 'value')} over {_FAR} times as far "
                "from its median as any other, which would decide the fit. Correct the "
                "table, or read a code as a missing value with --missing. Or give the column its "
                "plausible `range` in the schema: a regression clips to that, and trusts all "
                "within it."
            )


def _count_outliers(column: NumericColumn, values: np.ndarray) -> int:
    values = values[np.isfinite(values)]
    if not len(values):
        return 0
    # The grid's outer cells may have been stretched by the very values that are sought.
    usual = column.grid[-2] - column.grid[1]
    if usual <= 0:
        usual = column.grid[-1] - column.grid[0]
    distances = np.sort(np.abs(values - np.median(values)))[-_MOST_SLIPS - 1 :]
    is_far = distances[1:] > _FAR * np.maximum(distances[:-1], usual)
    return int(len(is_far) - is_far.argmax()) if is_far.any() else 0
