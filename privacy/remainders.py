"""What an exact histogram tells once the boxes are taken from it.

Take from a count the people of the boxes that lie wholly in its cells. The *remainder* are the
people there who are in no box, or in a wider one. Like any count, it must be 0 or at least k.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from inpp.privacy.encoders import Batch
from inpp.tables import Boxes, Groups, NumericColumn, Schema
from inpp.tables.answers import Histogram, median_cell
from inpp.tables.columns import Column
from inpp.tables.release import unrefined

_NOWHERE = -1


def has_small_remainder(
    histogram: Histogram, batches: Sequence[Batch], schema: Schema, k: int
) -> bool:
    return any(True for _ in _small_remainders(histogram, batches, schema, k))


def widened(
    batch: Batch, earlier: Sequence[Batch], sent: Sequence[Histogram], schema: Schema, k: int
) -> Batch:
    """Give a new batch that leaves no small remainder of the histograms that were `sent`.

    For each, one box of those cells loses that column, so that its k people join the remainder.
    """
    spans, domain = {column.name: at for column, at in schema.layout()}, schema.domain()
    offset = sum(len(each.coarse) for each in earlier)
    while True:
        candidates = (
            (spans[histogram.column], families[families >= offset] - offset)
            for histogram in sent
            if histogram.column in spans
            for families in _small_remainders(histogram, [*earlier, batch], schema, k)
        )
        at, families = next(((at, own) for at, own in candidates if len(own)), (None, None))
        if at is None or families is None:
            return batch
        family = families[batch.coarse.counts[families].argmin()]
        batch = replace(
            batch,
            coarse=_blanked(batch.coarse, np.arange(len(batch.coarse)) == family, at, domain),
            fine=_blanked(batch.fine, batch.parents == family, at, domain),
        )


def _blanked(groups: Groups, rows: np.ndarray, at: slice, domain: Boxes) -> Groups:
    lo, hi = groups.boxes.lo.copy(), groups.boxes.hi.copy()
    lo[rows, at], hi[rows, at] = domain.lo[0, at], domain.hi[0, at]
    return Groups(Boxes(lo, hi), groups.labels, groups.counts)


def _small_remainders(
    histogram: Histogram, batches: Sequence[Batch], schema: Schema, k: int
) -> Iterator[np.ndarray]:
    """Yield for each small remainder the coarse boxes, by number, whose people were taken away."""
    for groups, families in _levels(batches):
        for count, inside in _counts(histogram, groups, schema):
            if inside.any() and 0 < count - groups.counts[inside].sum() < k:
                yield families[inside]


def _levels(batches: Sequence[Batch]) -> Iterator[tuple[Groups, np.ndarray]]:
    """Yield the coarsest boxes and the finest that any q shows, each with its coarse box."""
    if not batches:
        return
    coarse = Groups.concatenate([batch.coarse for batch in batches])
    fine = Groups.concatenate([batch.fine for batch in batches])
    starts = np.cumsum([0, *(len(batch.coarse) for batch in batches)])
    parents = np.concatenate([b.parents + start for b, start in zip(batches, starts, strict=False)])
    whole = np.flatnonzero(unrefined(len(coarse), parents))
    yield coarse, np.arange(len(coarse))
    yield Groups.concatenate([fine, coarse[whole]]), np.r_[parents, whole]


def _counts(
    histogram: Histogram, groups: Groups, schema: Schema
) -> Iterator[tuple[float, np.ndarray]]:
    """Yield each count that is shown, with a mask of the boxes that lie wholly in its cells."""
    codes = groups.labels.codes
    if histogram.column == schema.label:
        yield from ((count, codes == code) for code, count in enumerate(histogram.counts[:-1]))
    for column, at in schema.layout():
        if column.name != histogram.column or len(histogram.counts) != column.cells + 1:
            continue
        covers = _covered_cells(column, groups.boxes.lo[:, at], groups.boxes.hi[:, at])
        places = _places(column, np.array(histogram.counts[:-1]))
        may_be_missing = np.asarray(covers.all(axis=1))
        for place in np.unique(places[places != _NOWHERE]):
            yield (
                histogram.counts[place],
                ~(covers[:, places != place].any(axis=1) | may_be_missing),
            )
        for group in histogram.groups:
            inside = ~(covers[:, ~np.isin(places, group.cells)].any(axis=1) | may_be_missing)
            yield from (
                (count, inside & (codes == code)) for code, count in enumerate(group.counts)
            )


def _covered_cells(column: Column, lo: np.ndarray, hi: np.ndarray) -> np.ndarray:
    """Give a mask (boxes, cells) of the cells that each box touches."""
    if not isinstance(column, NumericColumn):
        return hi > 0
    first, last = column.cells_of(lo[:, 0], hi[:, 0])
    cells = np.arange(column.cells)
    return (first[:, None] <= cells) & (cells <= last[:, None])


def _places(column: Column, shown: np.ndarray) -> np.ndarray:
    """Give the count that holds each cell's people. Those of a grid move towards the median."""
    cells, filled = np.arange(len(shown)), np.flatnonzero(shown)
    if not (isinstance(column, NumericColumn) and len(filled)):
        return np.where(shown > 0, cells, _NOWHERE)
    above = filled[np.searchsorted(filled, cells).clip(max=len(filled) - 1)]
    below = filled[(np.searchsorted(filled, cells, "right") - 1).clip(min=0)]
    return np.where(cells <= median_cell(shown), above, below)
