"""What a site's histogram says of its true counts, although some are hidden, moved or noisy."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from inpp.tables import NumericColumn
from inpp.tables.answers import Histogram, Summary, median_cell, noisy_ranges
from inpp.tables.columns import Column
from inpp.tables.estimates import Z

_ROUNDS = 4
_PRIOR = 0.5  # people in a cell that no site shows


@dataclass(frozen=True, eq=False)
class Counts:
    """People in each category, or up to the end of each cell of a grid; and last, the missing.

    `value` is the best guess. The truth lies from `low` to `high`, but for noise of `variance`.
    Of a grid, at least `tied` people are at the very start of each cell, and last at its end.
    """

    people: float
    value: np.ndarray
    low: np.ndarray
    high: np.ndarray
    variance: np.ndarray
    tied: np.ndarray | float = 0.0
    tied_variance: np.ndarray | float = 0.0

    @classmethod
    def sum(cls, parts: Sequence["Counts"]) -> Self:
        names = [field.name for field in fields(cls)]
        sums: list[Any] = [sum(getattr(part, name) for part in parts) for name in names]
        return cls(*sums)

    def cell_by_cell(self) -> Self:
        """Return a grid's counts with the people in each cell, and not those up to its end."""
        value, low, high = (np.r_[0, part[:-2], 0] for part in (self.value, self.low, self.high))
        return type(self)(
            self.people,
            np.maximum(self.value - value, 0),
            self.low - high,
            self.high - low,
            np.full(len(value), self.variance[-1]),
        )

    @property
    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        """The bounds, which are certain without noise, and with it at least 95% likely."""
        margin = Z * np.sqrt(self.variance)
        low, high = self.low - margin, self.high + margin
        return np.clip(low, 0, self.people), np.clip(high, 0, self.people)

    @property
    def least_tied(self) -> np.ndarray:
        return np.maximum(self.tied - Z * np.sqrt(self.tied_variance), np.zeros(len(self.value)))


def people_in(summary: Summary) -> float:
    if not (summary.noise and summary.histograms):
        return summary.people
    return max(sum(size for size, _ in _noisy_sizes(summary).values()), 1.0)


def error_of_people(summary: Summary) -> float:
    """Give the standard deviation of `people_in`."""
    if not (summary.noise and summary.histograms):
        return 0.0
    return sum(variance for _, variance in _noisy_sizes(summary).values()) ** 0.5


def _noisy_sizes(summary: Summary) -> dict[str, tuple[float, float]]:
    """Give the people and their variance: of each class if it is split, and else of "".

    Each histogram's total is an estimate, and the short ones are the best.
    """
    outcomes = dict.fromkeys(each.outcome for each in summary.histograms if each.outcome)
    sizes = {}
    for code, outcome in enumerate(outcomes or [""]):
        parts = [each.counts + each.ties for each in summary.histograms if each.outcome == outcome]
        if outcome:
            parts += [
                each.counts[code : code + 1] for each in summary.histograms if not each.outcome
            ]
        totals, lengths = np.transpose([(sum(part), len(part)) for part in parts])
        size = float(np.average(totals, weights=1 / lengths))
        sizes[outcome] = size, summary.noise**2 / np.sum(1 / lengths)
    return sizes


def read_counts(
    column: Column, summaries: Sequence[Summary], *, is_label: bool = False
) -> list[Counts]:
    """Read each site's counts of a column. People in an unknown cell are spread as all are."""
    is_grid, shape = isinstance(column, NumericColumn), np.ones(column.cells + 1)

    def read(summary: Summary) -> Counts:
        given = _histograms(column, summary)
        if not summary.noise:
            return (_on_grid if is_grid else _by_category)(column, summary, given[0], shape)
        if is_label:
            return _noisy_label(summary, given[0])
        return Counts.sum([_noisy(column, summary, each, shape) for each in given])

    for _ in range(_ROUNDS):
        found = [read(summary) for summary in summaries]
        total = Counts.sum(found).value
        cells = np.r_[np.diff(total[:-1], prepend=0), total[-1]] if is_grid else total
        shape = np.maximum(cells, 0) + _PRIOR
    return found


def read_by_outcome(column: Column, summary: Summary, everyone: Counts) -> list[Counts]:
    """Give each class's counts, or none if the site has not split this column."""
    given = _histograms(column, summary)
    if given[0].outcome:
        return [_noisy(column, summary, each, np.ones(column.cells + 1)) for each in given]
    if not given[0].groups:
        return []
    classes = range(len(given[0].groups[0].counts))
    return [_in_groups(column, given[0], everyone, code) for code in classes]


def _histograms(column: Column, summary: Summary) -> list[Histogram]:
    return [each for each in summary.histograms if each.column == column.name]


def _in_groups(column: Column, given: Histogram, everyone: Counts, code: int) -> Counts:
    """Bound one class's counts.

    A class's people may be anywhere in their group, and off by as many as `everyone` is.
    """
    shown, own = np.array(given.counts), np.array([group.counts[code] for group in given.groups])
    sizes = np.array([sum(group.counts) for group in given.groups])
    parts = np.zeros((len(shown), len(sizes)))
    for at, group in enumerate(given.groups):
        parts[[*group.cells], at] = shown[[*group.cells]]
    fewest_in_cell = np.maximum(parts - (sizes - own), 0).sum(axis=1)
    if isinstance(column, NumericColumn):
        parts[:-1] = parts[:-1].cumsum(axis=0)
    counted = parts.sum(axis=1)
    low = np.maximum(parts - (sizes - own), 0).sum(axis=1) - np.maximum(counted - everyone.low, 0)
    high = np.minimum(parts, own).sum(axis=1) + np.maximum(everyone.high - counted, 0)
    low, high = np.maximum(low, 0), np.minimum(high, own.sum())
    cells = np.r_[0 : column.cells, column.cells - 1]  # the grid's end is in its last cell
    tied = np.maximum(everyone.tied - (shown - fewest_in_cell)[cells], 0)
    return Counts(own.sum(), np.clip(parts @ (own / sizes), low, high), low, high, 0 * low, tied)


def _by_category(column: Column, summary: Summary, given: Histogram, shape: np.ndarray) -> Counts:
    return _unhide(np.array(given.counts), [*given.hidden], given.host, summary, shape)


def _unhide(
    shown: np.ndarray, hidden: list[int], host: int | None, summary: Summary, shape: np.ndarray
) -> Counts:
    k, (value, low, high) = summary.k, np.tile(shown, (3, 1))
    if hidden and host is None:
        rest = summary.people - shown.sum()
        low[hidden], high[hidden] = max(rest - (len(hidden) - 1) * k, 0), min(rest, k)
        value[hidden] = rest * shape[hidden] / shape[hidden].sum()
    elif hidden:
        high[hidden], value[hidden] = k - 1, (k - 1) / 2 * shape[hidden] / shape[hidden].sum()
        low[host], value[host] = shown[host] - (k - 1), shown[host] - (k - 1) / 2
    return Counts(summary.people, np.clip(value, low, high), low, high, 0 * shown)


def _on_grid(column: Column, summary: Summary, given: Histogram, shape: np.ndarray) -> Counts:
    """Bound the exact counts of a grid.

    See `privacy.evidence.cells.gather`: fewer than k people have crossed any one cut.
    """
    moved, gaps, most = np.array(given.counts[:-1]), column.cells, summary.k - 1
    hidden = sorted({int(cell == gaps) for cell in given.hidden})
    host = None if given.host is None else int(given.host == gaps)
    halves = np.r_[moved.sum(), given.counts[-1]], np.r_[shape[:-1].sum(), shape[-1]]
    whole = _unhide(halves[0], hidden, host, summary, halves[1])
    shape, cells = shape[:-1], np.arange(len(moved))
    filled = np.flatnonzero(moved)
    if not len(filled):
        value = whole.value[0] * shape.cumsum() / shape.sum()
        low, high = whole.low[0] * (cells == cells[-1]), np.full(len(cells), whole.high[0])
    else:
        middle, below = median_cell(moved), moved.cumsum()
        inward = np.where(
            cells < middle, filled.searchsorted(cells), filled.searchsorted(cells, "right") - 1
        )
        spread = moved[filled[inward]] * shape / np.bincount(inward, shape)[inward]
        crossed = spread.cumsum() - below
        value = below + np.sign(crossed) * most * -np.expm1(-np.abs(crossed) / most)
        high = below + most * ((cells < middle) & (moved == 0))
        low = below - most * ((cells >= middle) & np.r_[moved[1:] == 0, False])
        has_gaps = cells >= (given.host or 0)  # if hidden ones were counted as values
        value -= has_gaps * (moved.sum() - whole.value[0])
        low -= has_gaps * (moved.sum() - whole.low[0])
    value, low, high = (
        np.r_[np.maximum(part, 0), end[1]]
        for part, end in ((value, whole.value), (low, whole.low), (high, whole.high))
    )
    tied = np.array(given.ties or 0.0)
    return Counts(summary.people, np.clip(value, low, high), low, high, 0 * value, tied)


def _noisy_label(summary: Summary, given: Histogram) -> Counts:
    """Read the noisy counts of the label. Its count of missing values is pure noise."""
    people, sizes = people_in(summary), _noisy_sizes(summary)
    if "" in sizes:
        classes, count = np.array(given.counts[:-1]), len(given.counts) - 1
        classes += (people - classes.sum()) / count
        variances = np.full(count, summary.noise**2 * (1 - 1 / count) + sizes[""][1] / count**2)
    else:
        classes, variances = np.transpose([*sizes.values()])
    counts = np.r_[classes, 0]
    return Counts(people, counts, counts, counts, np.r_[variances, 0])


def _noisy(column: Column, summary: Summary, given: Histogram, shape: np.ndarray) -> Counts:
    """Read noisy counts, made to add up to the people, who are known far better."""
    people, size = _noisy_sizes(summary)[given.outcome][0], len(given.counts + given.ties)
    shortfall = (people - sum(given.counts + given.ties)) / size
    counts, noise = np.array(given.counts) + shortfall, summary.noise**2
    if not isinstance(column, NumericColumn):
        return Counts(people, counts, counts, counts, np.full(size, noise))
    tied, tied_variance = np.zeros((2, column.cells + 1))
    draws = np.ones(len(counts))
    if given.ties:
        tied[[0, -1]], tied_variance[[0, -1]] = np.array(given.ties) + shortfall, noise
        np.add.at(counts, [0, -2], tied[[0, -1]])
        np.add.at(draws, [0, -2], 1)
    starts, cells = noisy_ranges(column, len(counts) - 1), np.arange(column.cells)
    within = starts.searchsorted(cells, "right") - 1
    value = (counts[within] * shape[:-1] / np.bincount(within, shape[:-1])[within]).cumsum()
    high, drawn = counts.cumsum()[within], draws.cumsum()[within]
    low = np.where(np.isin(cells + 1, [*starts, column.cells]), high, high - counts[within])
    low = np.where(within == 0, np.maximum(low, np.minimum(tied[0], high)), low)
    variance = np.r_[noise * np.maximum(drawn * (1 - drawn / size), 1), noise]
    ends = value, np.minimum(low, high), np.maximum(low, high)
    value, low, high = (np.r_[part, counts[-1]] for part in ends)
    return Counts(people, value, low, high, variance, tied, tied_variance)
