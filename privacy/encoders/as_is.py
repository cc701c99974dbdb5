"""The `as-is` preset, for data that are ranges already."""

import numpy as np

from inpp.privacy.encoders.batch import Batch
from inpp.privacy.encoders.safeguards import Safeguards
from inpp.privacy.randomness import Randomness
from inpp.storage.errors import InputError, quoted
from inpp.tables import Boxes, Encoding, Groups, Records, Schema


def encode_as_is(
    records: Records,
    schema: Schema,
    encoding: Encoding,
    safeguards: Safeguards,
    randomness: Randomness,
) -> Batch:
    """Every record's own ranges, in random order.

    Only ranges may leave, so the odd range whose ends are equal is given as its grid cell.
    """
    is_exact = records.boxes.lo == records.boxes.hi
    exact_columns = [
        column.name
        for column, at in schema.layout()
        if column.name not in safeguards.never_release
        and (column.kind != "interval" or is_exact[:, at].mean() > 0.5)
    ]
    if exact_columns:
        raise InputError(
            f"The as-is preset would release the exact values in {quoted(exact_columns)}. "
            "Leave those columns out, or use the balanced preset."
        )

    rows = np.flatnonzero(records.labels.codes >= 0)
    rows = rows[randomness.permutation(len(rows))]
    boxes = records.boxes[rows]
    snapped = schema.from_cells(schema.to_cells(boxes))
    boxes = Boxes(
        np.where(is_exact[rows], snapped.lo, boxes.lo),
        np.where(is_exact[rows], snapped.hi, boxes.hi),
    )
    groups = Groups(boxes, records.labels[rows], np.ones(len(rows), np.int64))
    home = np.full(len(records), -1)
    home[rows] = np.arange(len(rows))
    return Batch(groups, groups, np.arange(len(rows)), home, records.labels)
