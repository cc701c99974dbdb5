"""What the computation party trains on when labels are sets. It needs no torch."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from inpp.tables import Boxes
from inpp.tables.sets import row_bytes


@dataclass(frozen=True, eq=False)
class SetRows:
    """Released boxes, and what is known about the labels of the records inside them."""

    boxes: Boxes  # one row for each released box, in the user's units
    box_of: np.ndarray  # (n,) the box of each row below; several records share a box
    log_likelihood: np.ndarray  # (n, K) float32, merged evidence; all zeros is unlabelled
    weights: np.ndarray  # (n,) 1 for a record; its count for a box of one exact class

    @classmethod
    def merged(cls, boxes: Boxes, log_likelihood: np.ndarray, weights: np.ndarray) -> Self:
        """Merge equal boxes, given one for each record, so that none is held out from its twin."""
        kept = np.flatnonzero(weights > 0)
        content = row_bytes(boxes.lo[kept], boxes.hi[kept])
        _, firsts, box_of = np.unique(content, return_index=True, return_inverse=True)
        content = row_bytes(box_of, log_likelihood[kept])
        _, rows, same = np.unique(content, return_index=True, return_inverse=True)
        totals = np.bincount(same, weights[kept])
        return cls(boxes[kept[firsts]], box_of[rows], log_likelihood[kept[rows]], totals)

    @property
    def box_weights(self) -> np.ndarray:
        return np.bincount(self.box_of, self.weights, len(self.boxes))
