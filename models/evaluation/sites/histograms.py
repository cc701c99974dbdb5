"""What a site's histogram says of its true counts, although some are hidden, moved or noisy."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from inpp.tables import NumericColumn
from inpp.tables.answers import Histogram, Summary, median_cell, noisy_ranges
from inpp.tables.columns import Column
from inpp.tables.estimates import Z

_ROUNDS = 4
_PRIOR = 0.5  # people in a cell that no site shows


@dataclass(frozen=True, eq=False)
class Counts:
    """People in each category, or up to the end of each cell of a grid; and last, the gaps.

    `value` is the best guess. The truth lies from `low` to `high`, but for noise of `variance`.
    """

    people: float
    value: np.ndarray
    low: np.ndarray
    high: np.ndarray
    variance: np.ndarray

    @classmethod
    def sum(cls, parts: Sequence["Counts"]) -> Self:
        names = "people", "value", "low", "high", "variance"
        return cls(*(np.sum([getattr(part, name) for part in parts], axis=0) for name in names))

    def cell_by_cell(self) -> Self:
        """Of a grid, with the people in each cell in the place of those up to its end."""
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
        """Certain without noise, and with it at least 95% likely."""
        margin = Z * np.sqrt(self.variance)
        return np.clip(self.low - margin, 0, self.people), np.clip(
            self.high + margin, 0, self.people
        )


def people_in(summary: Summary) -> float:
    """With noise, each histogram's total is an estimate, and the short ones are the best."""
    if not (summary.noise and summary.histograms):
        return summary.people
    totals, sizes = np.transpose([(sum(h.counts), len(h.counts)) for h in summary.histograms])
    return max(float(np.average(totals, weights=1 / sizes)), 1.0)


def read_counts(
    column: Column, sites: Sequence[tuple[Summary, Histogram]], *, is_label: bool = False
) -> list[Counts]:
    """People whose cell is not known are spread as those of all the sites are."""
    is_grid, shape = isinstance(column, NumericColumn), np.ones(column.cells + 1)
    noisy = _noisy_label if is_label else _noisy
    for _ in range(_ROUNDS):
        found = [
            (noisy if summary.noise else _on_grid if is_grid else _by_category)(
                column, summary, histogram, shape
            )
            for summary, histogram in sites
        ]
        total = Counts.sum(found).value
        cells = np.r_[np.diff(total[:-1], prepend=0), total[-1]] if is_grid else total
        shape = np.maximum(cells, 0) + _PRIOR
    return found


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
    """See `privacy.evidence.cells.gather`: fewer than k people have crossed any one cut."""
    moved, gaps, most = np.array(given.counts[:-1]), column.cells, summary.k - 1
    hidden = sorted({int(cell == gaps) for cell in given.hidden})
    host = None if given.host is None else int(given.host == gaps)
    halves = np.r_[moved.sum(), given.counts[-1]], np.r_[shape[:-1].sum(), shape[-1]]
    whole = _unhide(halves[0], hidden, host, summary, halves[1])
    shape, cells = shape[:-1], np.arange(len(moved))
    if not len(filled := np.flatnonzero(moved)):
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
    return Counts(summary.people, np.clip(value, low, high), low, high, 0 * value)


def _noisy_label(column: Column, summary: Summary, given: Histogram, shape: np.ndarray) -> Counts:
    """Only people with a label are counted, so its count of gaps is pure noise."""
    people, classes = people_in(summary), np.array(given.counts[:-1])
    counts = np.r_[classes + (people - classes.sum()) / len(classes), 0]
    return Counts(people, counts, counts, counts, np.r_[np.full(len(classes), summary.noise**2), 0])


def _noisy(column: Column, summary: Summary, given: Histogram, shape: np.ndarray) -> Counts:
    """The counts are first made to add up to the people, who are known far better."""
    people, size = people_in(summary), len(given.counts)
    counts = np.array(given.counts) + (people - sum(given.counts)) / size
    if not isinstance(column, NumericColumn):
        return Counts(people, counts, counts, counts, np.full(size, summary.noise**2))
    starts, cells = noisy_ranges(column), np.arange(column.cells)
    within = starts.searchsorted(cells, "right") - 1
    value = (counts[within] * shape[:-1] / np.bincount(within, shape[:-1])[within]).cumsum()
    high = counts.cumsum()[within]
    low = np.where(np.isin(cells + 1, [*starts, column.cells]), high, high - counts[within])
    variance = summary.noise**2 * np.maximum((within + 1) * (1 - (within + 1) / size), 1)
    ends = value, np.minimum(low, high), np.maximum(low, high)
    value, low, high = (np.r_[part, counts[-1]] for part in ends)
    return Counts(people, value, low, high, np.r_[variance, summary.noise**2])
