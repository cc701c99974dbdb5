"""What an owner adds to any encoding: wider ranges, hidden columns and varied groups."""

from typing import Annotated

import numpy as np
from pydantic import Field

from inpp.privacy.randomness import Randomness
from inpp.storage.values import Value
from inpp.tables import Boxes, NumericColumn, Schema
from inpp.tables.coded_boxes import CodedBoxes, missing_column

Width = Annotated[int, Field(ge=1, le=10_000, strict=True)]
Diversity = Annotated[int, Field(ge=2, le=1_000, strict=True)]

_FEW_CELLS = 4


class Safeguards(Value):
    """An owner's additions to an encoding, by column. `sensitive` gives each one's l."""

    min_width: Width = 2
    min_width_by_column: dict[str, Width] = Field(default_factory=dict)
    never_release: tuple[str, ...] = ()
    sensitive: dict[str, Diversity] = Field(default_factory=dict)

    def width(self, column: NumericColumn) -> int:
        """The fewest cells that a group's range may span."""
        usual = self.min_width if column.cells > _FEW_CELLS else 1
        return min(self.min_width_by_column.get(column.name, usual), column.cells)

    def within(self, schema: Schema) -> "Safeguards":
        """Cut them down for a study that has only some of the columns."""
        sensitive = {name: least for name, least in self.sensitive.items() if name in schema.names}
        return self.model_copy(update={"sensitive": sensitive})

    def hide(self, boxes: Boxes, schema: Schema) -> Boxes:
        """Replace the columns that are never released by their whole domain."""
        if not self.never_release:
            return boxes
        domain = schema.domain()
        return CodedBoxes(
            [
                missing_column(domain, at, len(boxes))
                if column.name in self.never_release
                else boxes.column(at)
                for column, at in schema.layout()
            ]
        )

    def widen(self, cells: Boxes, schema: Schema, randomness: Randomness) -> Boxes:
        """Grow each narrow range to its least width, at a random one of the places that fit."""
        lo, hi = cells.lo.copy(), cells.hi.copy()
        for column, at in schema.numeric():
            width = self.width(column)
            narrow = np.flatnonzero(hi[:, at] - lo[:, at] + 1 < width)
            earliest = np.maximum(hi[narrow, at] - width + 1, 0)
            latest = np.minimum(lo[narrow, at], column.cells - width)
            lo[narrow, at] = earliest + randomness.below(latest - earliest + 1)
            hi[narrow, at] = lo[narrow, at] + width - 1
        return Boxes(lo, hi)
