"""What the computation party trains on when labels are sets. It needs no torch."""

from dataclasses import dataclass

import numpy as np

from inpp.tables import Boxes


@dataclass(frozen=True, eq=False)
class SetRows:
    """Released boxes, and what is known about the labels of the records inside them."""

    boxes: Boxes  # one row for each released box, in the user's units
    box_of: np.ndarray  # (n,) the box of each row below; several records share a box
    log_likelihood: np.ndarray  # (n, K) float32, merged evidence; all zeros is unlabelled
    weights: np.ndarray  # (n,) 1 for a record; its count for a box of one exact class
