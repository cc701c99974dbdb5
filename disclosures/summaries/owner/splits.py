"""Splitting histograms by the outcome, so that with the unsplit ones they show no count below k.

The split never cuts through a count of the unsplit histogram. It merges those counts into groups
in which every class has more than k people, and hides nothing, so no difference is small.
"""

from collections.abc import Mapping

import numpy as np

from inpp.privacy.small_cells import count_cells, first_rows
from inpp.tables import NumericColumn, Records, Schema
from inpp.tables.answers import Group, Histogram
from inpp.tables.columns import Column

_NO_HOST = -1


def split_by_outcome(
    histograms: Mapping[str, Histogram], records: Records, schema: Schema, k: int
) -> dict[str, Histogram]:
    """Give each column's histogram with its `groups`, or none if the label's hides a class."""
    if histograms[schema.label].hidden:
        return {}
    first = first_rows(records)
    classes = [
        count_cells(first[first.labels.codes == code], schema)
        for code in range(len(schema.classes))
    ]
    return {
        column.name: split(
            column, histograms[column.name], np.column_stack([c[column.name] for c in classes]), k
        )
        for column in schema.columns
    }


def split(column: Column, histogram: Histogram, table: np.ndarray, k: int) -> Histogram:
    """Add `groups` to a histogram, from the `table` of each cell's people by class.

    More than k, and not k: that a group did not end sooner may pin a count at the threshold.
    """
    places = _places(column, histogram, table.sum(axis=1))
    rows = {int(place): table[places == place].sum(axis=0) for place in np.unique(places)}
    order = [place for place in rows if rows[place].any()]
    if not isinstance(column, NumericColumn):
        order.sort(key=lambda place: rows[place].sum())
    groups, cells, rest = [], [], table.sum(axis=0)
    is_there, taken = rest > 0, np.zeros_like(rest)
    for place in order:
        if place != _NO_HOST:
            cells.append(place)
        taken, rest = taken + rows[place], rest - rows[place]
        if place == order[-1] or (np.minimum(taken, rest)[is_there] > k).all():
            groups.append(Group(cells=tuple(cells), counts=taken.tolist()))
            cells, taken = [], np.zeros_like(rest)
    return histogram.model_copy(update={"groups": tuple(groups)})


def _places(column: Column, histogram: Histogram, counts: np.ndarray) -> np.ndarray:
    """Give the position in the histogram at which the people of each cell are counted."""
    shown, host = np.array(histogram.counts), histogram.host
    places = np.where(shown > 0, np.arange(len(shown)), _NO_HOST if host is None else host)
    if isinstance(column, NumericColumn) and shown[:-1].any():
        values = counts[:-1].copy()
        if host is not None:
            values[host] += counts[-1]
        places[:-1] = np.searchsorted(shown[:-1].cumsum(), values.cumsum())
        if host is not None:
            places[-1] = places[host]
    return places
