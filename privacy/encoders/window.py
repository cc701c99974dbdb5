"""The `window` encoder: a range that tells nothing except that it contains the value."""

import numpy as np

from inpp.privacy.encoders.safeguards import Safeguards
from inpp.privacy.randomness import Randomness
from inpp.tables import Boxes, Schema

WIDTH = 2


def encode_windows(
    boxes: Boxes,
    schema: Schema,
    randomness: Randomness,
    safeguards: Safeguards | None = None,
    *,
    shared_offsets: bool = False,
) -> Boxes:
    """Cut each column into parts without looking at the data, and give each value's part.

    The parts are two cells or categories wide, or as wide as `safeguards` ask. A shorter stub at
    an end joins its neighbour, so no value leaves bare. Every cell draws its own offset; with
    `shared_offsets` all rows use one, so that asking twice about a record reveals nothing new.
    """
    cells = schema.to_cells(boxes)
    lo, hi = cells.lo.copy(), cells.hi.copy()
    draws = 1 if shared_offsets else len(boxes)
    # Draws go by name, so that shared offsets stay put when a study orders its columns otherwise.
    for column, at in schema.numeric():
        width = max(WIDTH, safeguards.width(column) if safeguards else 0)
        offsets = randomness.about(column.name).below(np.full(draws, width))
        lo[:, at] = _part(lo[:, at], offsets, width, column.cells)[0]
        hi[:, at] = _part(hi[:, at], offsets, width, column.cells)[1]
    for category, span in schema.categorical():
        sources = (randomness.about(category.name, name) for name in category.categories)
        places = np.column_stack([source.uniform(draws) for source in sources]).argsort().argsort()
        part = _part(places, np.zeros(1, int), WIDTH, category.cells)[0]
        part = np.broadcast_to(part, hi[:, span].shape)
        touched = np.zeros(part.shape, bool)
        rows, held = np.nonzero(hi[:, span])
        touched[rows, part[rows, held]] = True
        possible = Boxes.of_categories(np.take_along_axis(touched, part, axis=1))
        lo[:, span], hi[:, span] = possible.lo, possible.hi
    return schema.from_cells(Boxes(lo, hi))


def _part(
    cell: np.ndarray, offsets: np.ndarray, width: int, cells: int
) -> tuple[np.ndarray, np.ndarray]:
    """The first and last cell of the part that holds each cell."""
    whole_parts = np.maximum((cells - offsets) // width, 1)
    number = np.clip((cell - offsets) // width, 0, whole_parts - 1)
    start = offsets + number * width
    return (
        np.where(number == 0, 0, start),
        np.where(number == whole_parts - 1, cells - 1, start + width - 1),
    )
