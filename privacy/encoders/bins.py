"""The `bins` encoder, and the `paper` preset that pairs it with `window`."""

from collections.abc import Iterator

import numpy as np

from inpp.privacy.encoders.batch import Batch
from inpp.privacy.encoders.safeguards import Safeguards
from inpp.privacy.encoders.window import encode_windows
from inpp.privacy.randomness import Randomness
from inpp.tables import Boxes, Encoding, Groups, LabelSets, NumericColumn, Records, Schema
from inpp.tables.sets import count_distinct, number_in_order

COLUMNS = 6  # the paper's L
BINS = 15  # the paper's T


def encode_paper(
    records: Records,
    schema: Schema,
    encoding: Encoding,
    safeguards: Safeguards,
    randomness: Randomness,
) -> Batch:
    """Put a window around each record of a share q of the people (D_IN), and bin the others."""
    codes, people = records.labels.codes, records.person_numbers()
    sizes = count_distinct(codes + 1, people)[codes + 1]
    eligible = np.flatnonzero((codes >= 0) & (sizes >= encoding.k))
    person = number_in_order(people[eligible])
    place = np.argsort(randomness.permutation(person.max(initial=-1) + 1))[person]
    in_window = round(encoding.q * (person.max(initial=-1) + 1))
    windowed, binned = np.split(
        eligible[np.argsort(place, kind="stable")], [int((place < in_window).sum())]
    )
    if records.people is not None:  # or one person's windows would lie side by side
        windowed = windowed[randomness.permutation(len(windowed))]
    windows = encode_windows(records.boxes[windowed], schema, randomness, safeguards)
    fine = Groups(windows, records.labels[windowed], np.ones(len(windowed), np.int64))
    coarse, box_of = encode_bins(records[binned], schema, encoding.k, safeguards, randomness)

    home = np.full(len(records), -1)
    home[windowed] = np.arange(len(windowed))
    home[binned] = np.where(box_of < 0, -1, len(windowed) + box_of)
    return Batch(coarse, fine, np.full(len(fine), -1), home, records.labels)


def encode_bins(
    records: Records, schema: Schema, k: int, safeguards: Safeguards, randomness: Randomness
) -> tuple[Groups, np.ndarray]:
    """For each of the first L columns, the bounding box of each bin and class of k or more people.

    Also returns each record's smallest box, or -1. The boxes overlap, so their differences can
    single a record out: this encoder gives no anonymity.
    """
    cells, codes = schema.to_cells(records.boxes), records.labels.codes
    classes, people = len(schema.classes), records.person_numbers()
    boxes, labels, counts = [cells[:0]], [codes[:0]], [codes[:0]]
    box_of, smallest = np.full(len(records), -1), np.full(len(records), np.inf)
    for bins in _bin_columns(records.boxes, schema):
        keys, key_of, sizes = np.unique(
            bins * classes + codes, return_inverse=True, return_counts=True
        )
        kept = (count_distinct(key_of, people) >= k) & (keys >= 0)
        members = kept[key_of]
        better = members & (sizes[key_of] < smallest)
        box_of[better] = sum(map(len, boxes)) + (np.cumsum(kept) - 1)[key_of[better]]
        smallest[better] = sizes[key_of[better]]
        boxes.append(cells[members].hulls(key_of[members]))
        labels.append(keys[kept] % classes)
        counts.append(sizes[kept])

    widened = schema.from_cells(safeguards.widen(Boxes.concatenate(boxes), schema, randomness))
    groups = Groups(
        widened, LabelSets.exact(np.concatenate(labels), classes), np.concatenate(counts)
    )
    order = randomness.permutation(len(groups))
    box_of[box_of >= 0] = np.argsort(order)[box_of[box_of >= 0]]
    return groups[order], box_of


def _bin_columns(boxes: Boxes, schema: Schema) -> Iterator[np.ndarray]:
    """Each record's bin in each of the first L columns, or -1 if missing."""
    for column, at in list(schema.layout())[:COLUMNS]:
        lo, hi = boxes.lo[:, at], boxes.hi[:, at]
        if isinstance(column, NumericColumn):
            low, span = column.starts[0], column.ends[-1] - column.starts[0] or 1
            bins = np.minimum(((lo + hi) / 2 - low) / span * BINS, BINS - 1).astype(np.int64)
            yield np.where(hi - lo >= span, -1, bins)[:, 0]
        else:
            yield np.where(lo.any(axis=1), lo.argmax(axis=1), -1)
