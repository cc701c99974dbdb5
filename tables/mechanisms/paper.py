"""The Mv-IIIE paper's way: D_EN bins most records, and D_IN is a window around each other one."""

import numpy as np

from inpp.tables.mechanisms.base import Mechanism

_BIN_WEIGHT = 0.1  # against 1 for a window, since the bins' boxes overlap and are very wide

MECHANISM = Mechanism(
    encoder="inpp.privacy.encoders.bins:encode_paper",
    least_counts=lambda k: (k, 1),
    nests=False,
    overlaps=True,
    weights=lambda counts: np.where(counts > 1, _BIN_WEIGHT, 1.0),
    keeps_widths=True,
    promise="Under this preset some boxes stand for one record, so there is no anonymity.",
)
