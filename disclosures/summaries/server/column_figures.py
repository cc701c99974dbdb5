"""One column's figures in a table of who was in a study, from what is known of its counts."""

from collections.abc import Sequence

import numpy as np

from inpp.disclosures.summaries.server.histograms import Counts
from inpp.storage.values import Value
from inpp.tables import NumericColumn
from inpp.tables.columns import Column
from inpp.tables.estimates import Estimate

QUARTILES = {"first_quartile": 0.25, "median": 0.5, "third_quartile": 0.75}

_MOST_CODES = 5


class Quantile(Value):
    """A quantile of a column.

    It lies from `low` to `high`, the ends of a cell or a few. `value` is set if they meet.
    """

    value: float | None
    low: float
    high: float


class ColumnFigures(Value):
    """One column's figures in Table 1.

    `missing` is a share of the `people`, and all else is of those who have a value.

    Each figure surely lies from its `low` to its `high`, or with noise does so 19 times in 20.
    A column of a few whole numbers, such as 0 and 1, has `counts` and `shares` as well.
    """

    people: int
    missing: Estimate
    first_quartile: Quantile | None = None
    median: Quantile | None = None
    third_quartile: Quantile | None = None
    counts: dict[str, Estimate] | None = None
    shares: dict[str, Estimate] | None = None


def figures_of(column: Column, counts: Counts) -> ColumnFigures:
    if (people := counts.people) < 1:  # noise has hidden them all
        return ColumnFigures(people=0, missing=Estimate(value=0, low=0, high=1))
    low, high = counts.ends
    gaps = np.clip(counts.value[-1], low[-1], high[-1])
    missing = _estimate(gaps / people, low[-1] / people, high[-1] / people)
    figures = ColumnFigures(people=round(people), missing=missing)
    if people - high[-1] < 1:
        return figures
    if not isinstance(column, NumericColumn):
        return figures.model_copy(update=_by_name(column.categories, counts))
    if column.cells <= _MOST_CODES and np.array_equal(column.starts, column.ends):
        codes = [f"{code:.0f}" for code in column.starts]
        figures = figures.model_copy(update=_by_name(codes, counts.cell_by_cell()))
    quartiles = {name: _quantile(column, counts, share) for name, share in QUARTILES.items()}
    return figures.model_copy(update=quartiles)


def _quantile(column: NumericColumn, counts: Counts, share: float) -> Quantile:
    """Bound it by the two people between whom it lies. Nothing is guessed within a cell."""
    (low, high), tied = counts.ends, counts.least_tied
    fewest, most = counts.people - high[-1], counts.people - low[-1]
    # Places in the order of the values, counted from 0.
    earliest, latest = np.floor(share * (fewest - 1)), np.ceil(share * (most - 1))
    first = int(np.argmax(np.r_[high[:-2] > earliest, True]))
    last = max(int(np.argmax(np.r_[low[:-2] > latest, True])), first)
    start, end = column.starts[first], column.ends[last]
    if latest < np.r_[0, low][last] + tied[last]:
        end = column.starts[last]
    elif earliest >= most - tied[-1]:
        start = end = column.ends[-1]
    return Quantile(value=start if start == end else None, low=start, high=end)


def _by_name(names: Sequence[str], counts: Counts) -> dict[str, dict[str, Estimate]]:
    low, high = counts.ends
    value = np.clip(counts.value, low, high)
    fewest, most = counts.people - high[-1], counts.people - low[-1]
    shares = value[:-1] / max(value[:-1].sum(), 1), low / most, np.minimum(high / fewest, 1)
    return {
        figure: dict(zip(names, map(_estimate, *parts), strict=False))
        for figure, parts in (("counts", (value, low, high)), ("shares", shares))
    }


def _estimate(value: float, low: float, high: float) -> Estimate:
    return Estimate(value=value, low=min(low, value), high=max(high, value))
