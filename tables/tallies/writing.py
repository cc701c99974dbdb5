"""D_EN as a table that people can open."""

import numpy as np

from inpp.tables.columns import NumericColumn
from inpp.tables.tallies.layout import STEPS, TallyLayout
from inpp.tables.writing import format_numbers, to_csv

HEADER = ("column", "lo", "hi", "category", "label", "count")


def tallies_csv(counts: np.ndarray, layout: TallyLayout) -> str:
    """Write a line for each count, in people. That of missing values has no range or category."""
    lines: list[tuple[str, ...]] = []
    for column, _ in layout.columns():
        if isinstance(column, NumericColumn):
            ranges = zip(*map(format_numbers, layout.ends(column)), strict=True)
            lines += [(column.name, lo, hi, "") for lo, hi in ranges]
        else:
            lines += [(column.name, "", "", category) for category in column.categories]
        lines.append((column.name, "", "", ""))
    cells = [(*line, name) for line in lines for name in layout.classes]
    if layout.outcome:
        cells += [(layout.schema.label, "", "", name, "") for name in layout.outcome.names]
    counts = np.concatenate(layout.parts(counts.ravel()), axis=None)
    people = [f"{count / STEPS:.3f}" for count in counts.tolist()]
    return to_csv(dict(zip(HEADER, (*zip(*cells, strict=True), people), strict=True)))
