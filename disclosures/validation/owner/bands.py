"""Counting rows and events along a score without noise, so that no count is of fewer than k."""

from collections.abc import Callable

import numpy as np

from inpp.tables.answers import Bands

_DIGITS = 3


def count_bands(
    values: np.ndarray,
    cuts: np.ndarray,
    is_event: np.ndarray,
    chances: np.ndarray,
    person: np.ndarray,
    k: int,
) -> Bands:
    """Cut rows into bands of k people or more, and those into groups with k of each outcome.

    A group ends where the model's `chances` expect twice that. If it ended at its k-th event, the
    groups would follow their own luck, and bend a calibration curve.
    """

    def has_people(rows: np.ndarray) -> bool:
        return len(np.unique(person[rows])) >= k

    def expects_enough(rows: np.ndarray) -> bool:
        events = chances[rows].sum() * is_event.sum() / max(chances.sum(), 1e-12)
        return bool(min(events, rows.sum() - events) >= 2 * k)

    def has_both(rows: np.ndarray) -> bool:
        return has_people(rows & is_event) and has_people(rows & ~is_event)

    band = _merge(np.searchsorted(cuts, values, "right"), has_people)
    group = _merge(_merge(band, expects_enough), has_both)
    rows = np.bincount(band)
    group_of_band = group[np.unique(band, return_index=True)[1]]
    return Bands(
        rows=rows.tolist(),
        means=tuple(float(f"{mean:.{_DIGITS}g}") for mean in np.bincount(band, values) / rows),
        groups=group_of_band.tolist(),
        events=np.bincount(group[is_event], minlength=group.max() + 1).tolist(),
    )


def _merge(cells: np.ndarray, is_enough: Callable[[np.ndarray], bool]) -> np.ndarray:
    """Join neighbouring cells until the rows of each run are enough, and number the runs from 0."""
    ends, start = [], 0
    for cell in np.unique(cells):
        if is_enough((cells >= start) & (cells <= cell)):
            ends.append(cell)
            start = cell + 1
    return np.searchsorted(ends[:-1], cells)  # the last run takes what is left
