"""Plain facts about a release: its group sizes and the widths of its ranges."""

import numpy as np

from inpp.storage.values import Value
from inpp.tables import Boxes, NumericColumn, Release, Schema


class ColumnWidth(Value):
    """Widths of the finest boxes, by record: in cells or categories, and in the column's units."""

    column: str
    cells: int
    median_cells: float
    median_width: float | None
    share_in_one_cell: float


class Shape(Value):
    """A release's sizes. `group_sizes` counts the finest boxes of each number of records."""

    en_boxes: int
    in_boxes: int
    min_group: int
    label_sets: int
    pseudonyms: int
    group_sizes: dict[int, int]
    widths: tuple[ColumnWidth, ...]


def cells_spanned(boxes: Boxes, schema: Schema) -> np.ndarray:
    """(rows, columns): how many cells or categories each range leaves open."""
    cells = schema.to_cells(boxes)
    spans = []
    for column, at in schema.layout():
        lo, hi = cells.lo[:, at], cells.hi[:, at]
        spans.append((hi - lo + 1 if isinstance(column, NumericColumn) else hi).sum(axis=1))
    return np.column_stack(spans)


def describe_release(release: Release, schema: Schema) -> Shape:
    groups = release.finest()

    def median(values: np.ndarray) -> float:
        return float(np.quantile(values, 0.5, weights=groups.counts, method="inverted_cdf"))

    extents = groups.boxes.hi - groups.boxes.lo
    widths = tuple(
        ColumnWidth(
            column=column.name,
            cells=column.cells,
            median_cells=median(spanned),
            median_width=median(extents[:, at.start]) if column.kind != "category" else None,
            share_in_one_cell=float(np.average(spanned == 1, weights=groups.counts)),
        )
        for (column, at), spanned in zip(
            schema.layout(), cells_spanned(groups.boxes, schema).T, strict=True
        )
    )
    sizes, boxes = np.unique(groups.counts, return_counts=True)
    return Shape(
        en_boxes=len(release.coarse),
        in_boxes=len(release.fine),
        min_group=release.min_group,
        label_sets=len(release.sets),
        pseudonyms=int(release.sets.pseudonyms.any(axis=1).sum()),
        group_sizes=dict(zip(sizes.tolist(), boxes.tolist(), strict=True)),
        widths=widths,
    )
