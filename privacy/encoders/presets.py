"""The one way from records to boxes."""

from dataclasses import replace

import numpy as np

from inpp.privacy.encoders.as_is import encode_as_is
from inpp.privacy.encoders.batch import Batch
from inpp.privacy.encoders.bins import encode_paper
from inpp.privacy.encoders.groups import encode_groups
from inpp.privacy.encoders.safeguards import Safeguards
from inpp.privacy.randomness import Randomness
from inpp.tables import Encoding, Preset, Records, Schema
from inpp.tables.sets import row_bytes

_ENCODERS = {
    Preset.BALANCED: encode_groups,
    Preset.STRICT: encode_groups,
    Preset.PAPER: encode_paper,
    Preset.AS_IS: encode_as_is,
}


def encode(
    records: Records,
    schema: Schema,
    encoding: Encoding,
    *,
    safeguards: Safeguards | None = None,
    randomness: Randomness | None = None,
) -> Batch:
    """Encode records under a preset. The order of the records has no bearing on the result."""
    safeguards, randomness = safeguards or Safeguards(), randomness or Randomness()
    visible = Records(safeguards.hide(records.boxes, schema), records.labels)
    order = shuffled(visible, randomness)
    batch = _ENCODERS[encoding.preset](visible[order], schema, encoding, safeguards, randomness)
    return replace(batch, home=batch.home[np.argsort(order)])


def shuffled(records: Records, randomness: Randomness) -> np.ndarray:
    """A random order of the rows, which for one seed depends only on what they hold."""
    content = row_bytes(records.boxes.lo, records.boxes.hi, records.labels.codes)
    return np.argsort(content, kind="stable")[randomness.permutation(len(records))]
