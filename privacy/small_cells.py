"""Histograms in which no count is of fewer than k people, and no smaller one can be worked out."""

import numpy as np

from inpp.tables import NumericColumn, Records, Schema
from inpp.tables.answers import Histogram, described_columns, median_cell
from inpp.tables.columns import Column
from inpp.tables.sets import slices_of

LEAST_K = 3  # or "some, and fewer than k" would mean one

_ROWS_AT_ONCE = 20_000


def first_rows(records: Records) -> Records:
    """Give each person's first row, which is the one that describes them."""
    if records.people is None:
        return records
    return records[np.unique(records.person_numbers(), return_index=True)[1]]


def count_cells(records: Records, schema: Schema) -> dict[str, np.ndarray]:
    """Count people by their first row's cell of the label and each column, missing last."""
    first = first_rows(records)
    columns, codes = list(described_columns(schema)), first.labels.codes
    counts = {column.name: np.zeros(column.cells + 1, int) for column in columns}
    for rows in slices_of(len(first), _ROWS_AT_ONCE):
        cells = [codes[rows], *schema.middle_cells(schema.to_cells(first.boxes[rows])).T]
        for column, found in zip(columns, cells, strict=True):
            size = column.cells + 1
            counts[column.name] += np.bincount(found % size, minlength=size)
    return counts


def count_ties(records: Records, schema: Schema) -> dict[str, np.ndarray]:
    """Count, in each numeric column, people at each cell's very start, and at its end."""
    boxes, found = first_rows(records).boxes, dict[str, np.ndarray]()
    for column, at in schema.numeric():
        own = boxes.column(slice(at, at + 1))
        values = np.sort(own.of_rows(np.where(own.lo == own.hi, own.lo, np.inf)[:, 0]))
        points = np.r_[column.starts, column.ends[-1]]
        below, up_to = np.searchsorted(values, points), np.searchsorted(values, points, "right")
        found[column.name] = np.subtract(up_to, below)
    return found


def bound_ties(column: NumericColumn, ties: np.ndarray, shown: np.ndarray, k: int) -> np.ndarray:
    """Round ties down to a multiple of k that leaves k or more of their cell's `shown` count.

    >>> column = NumericColumn(name="dose", kind="number", grid=(0, 5, 10))
    >>> bound_ties(column, np.array([41, 3, 17]), np.array([42, 30]), k=5)
    array([35,  0, 15])
    """
    room = np.where(column.starts < column.ends, np.maximum(shown - k, 0), 0).astype(int)
    top = min(ties[-1], room[-1]) // k * k
    room[-1] -= top
    return np.r_[np.minimum(ties[:-1], room) // k * k, top]


def histograms_of(records: Records, schema: Schema, k: int) -> dict[str, Histogram]:
    """Give the label's and each column's, of k people or more."""
    counts, ties, found = count_cells(records, schema), count_ties(records, schema), {}
    for column in described_columns(schema):
        found[column.name] = own = histogram(column, counts[column.name], k)
        if isinstance(column, NumericColumn):
            bounds = bound_ties(column, ties[column.name], np.array(own.counts[:-1]), k)
            if bounds.any():
                found[column.name] = own.model_copy(update={"ties": (*map(float, bounds),)})
    return found


def histogram(column: Column, counts: np.ndarray, k: int) -> Histogram:
    """Make a column's histogram, from `counts` of k people or more in all."""
    if isinstance(column, NumericColumn):
        shown, hidden, host = _hide_on_grid(counts, k)
    else:
        shown, hidden, host = suppress(counts, k)
        # That a column has no gap pins no other cell, unless the gaps must stand as the decoy.
        hidden[-1] &= bool(counts[-1]) or (host is not None and shown[host] == k + 2)
    places = tuple(np.flatnonzero(hidden).tolist())
    return Histogram(column=column.name, counts=shown.tolist(), hidden=places, host=host)


def suppress(counts: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray, int | None]:
    """Give the counts to show, which are hidden, and the one that takes in the hidden people.

    The total is known. So where the hidden cells have fewer than k people together, those are
    counted in the first cell that is shown. The largest would not do: being largest bounds it.
    Cells of 0 and of k are hidden beside the small ones, or their sum could fix every one.

    >>> suppress(np.array([2, 40, 30, 0]), k=5)
    (array([ 0, 42, 30,  0]), array([ True, False, False,  True]), 1)
    >>> suppress(np.array([2, 40, 4, 0]), k=5)
    (array([ 0, 40,  0,  0]), array([ True, False,  True,  True]), None)
    """
    hidden = counts <= k
    host, rest = int(hidden.argmin()), counts[hidden].sum()
    has_small = ((counts > 0) & (counts < k)).any()
    # A host that shows k + 2 would hold exactly one hidden person, if it could not hold none.
    is_decoy = hidden.any() and not rest and counts[host] == k + 2
    if not (has_small or is_decoy):
        return counts, np.zeros_like(hidden), None
    shown = np.where(hidden, 0, counts)
    if rest >= k:
        return shown, hidden, None
    shown[host] += rest
    return shown, hidden, host


def gather(counts: np.ndarray, k: int) -> np.ndarray:
    """Move the people of small cells towards the median, until they are part of k.

    So the cut on the inner side of each count is exact, and k people reach each end. The result is
    what a table without small cells would give, and so cannot show that there was one.

    >>> gather(np.array([1, 0, 6, 20, 3, 3, 0, 1]), k=5)
    array([ 0,  0,  7, 20,  7,  0,  0,  0])
    """
    middle, moved = median_cell(counts), counts.copy()
    for cells, step in ((range(middle), 1), (range(len(counts) - 1, middle, -1), -1)):
        for cell in cells:
            if moved[cell] < k:
                moved[cell + step] += moved[cell]
                moved[cell] = 0
    if (few := moved[middle]) < k:
        moved[middle] = 0
        others = np.flatnonzero(moved)
        moved[others[np.abs(others - middle).argmin()]] += few
    return moved


def _hide_on_grid(counts: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray, int | None]:
    values = counts[:-1].copy()
    (present, gaps), (hides_values, hides_gaps), _ = suppress(np.r_[values.sum(), counts[-1]], k)
    hidden = np.r_[np.full(len(values), hides_values), hides_gaps]
    if not present:
        return np.r_[0 * values, gaps], hidden, len(values) if hides_values and gaps else None
    # A few gaps count as values. Putting them in the median's cell would bound their number.
    host = len(values) // 2
    values[host] += present - values.sum()
    values = gather(values, k)
    if not counts[-1] and _could_hide_just_one(values, host, k):
        hidden[-1] = True  # a decoy, as in `suppress`
    return np.r_[values, gaps], hidden, host if hidden[-1] else None


def _could_hide_just_one(gathered: np.ndarray, host: int, k: int) -> bool:
    """Say whether one missing value in `host` could give these counts, and two not."""
    filled, cells = np.flatnonzero(gathered), np.arange(len(gathered))
    nearest = {*filled[filled <= host][-1:], *filled[filled >= host][:1]}
    steps = [(cells == host).astype(int) - (cells == cell) for cell in nearest]
    one, two = (
        any((gather(gathered + gaps * step, k) == gathered).all() for step in steps)
        for gaps in (1, 2)
    )
    return one and not two
