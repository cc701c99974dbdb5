"""The one way from records to boxes."""

import pkgutil
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from inpp.privacy.encoders.batch import Batch
from inpp.privacy.encoders.safeguards import Safeguards
from inpp.privacy.label_sets import LabelTerms
from inpp.privacy.randomness import Randomness
from inpp.storage.errors import InputError
from inpp.tables import Encoding, Groups, LabelSets, Records, Schema
from inpp.tables.sets import row_bytes

Encoder = Callable[[Records, Schema, Encoding, Safeguards, Randomness], Batch]


def encode(
    records: Records,
    schema: Schema,
    encoding: Encoding,
    *,
    safeguards: Safeguards | None = None,
    terms: LabelTerms | None = None,
    randomness: Randomness | None = None,
) -> Batch:
    """Encode records under a preset. The order of the records has no bearing on the result.

    Records whose class is hidden or not known are grouped as if they had one more class, and
    their boxes carry none. So under hidden `terms` no encoder ever sees a label.
    """
    if encoding.mechanism.payload == "tallies":
        raise InputError(f"The preset {encoding.preset} makes no boxes. Use `study.preview`.")
    safeguards, terms = safeguards or Safeguards(), terms or LabelTerms()
    randomness, classes = randomness or Randomness(), len(schema.classes)
    codes = np.full(len(records), -1) if terms.hidden else records.labels.codes
    labels = LabelSets.exact(np.where(codes < 0, classes, codes), classes + 1)
    visible = Records(safeguards.hide(records.boxes, schema), labels, people=records.people)
    order = shuffled(visible, randomness)
    wider = schema.model_copy(update={"classes": (*schema.classes, "")})
    visible = visible[order]
    encoder: Encoder = pkgutil.resolve_name(encoding.mechanism.encoder)
    batch = encoder(visible, wider, encoding, safeguards, randomness)

    def narrowed(groups: Groups) -> Groups:
        ruled_out = groups.labels.ruled_out
        return replace(groups, labels=LabelSets(ruled_out[:, :-1] & ruled_out[:, -1:]))

    back = np.argsort(order)
    drawn = terms.draw(records.labels[order], randomness, visible.people)[back]
    return Batch(
        narrowed(batch.coarse), narrowed(batch.fine), batch.parents, batch.home[back], drawn
    )


def shuffled(records: Records, randomness: Randomness) -> np.ndarray:
    """A random order of the rows, which for one seed depends only on what they hold."""
    if not randomness.is_seeded:
        return randomness.permutation(len(records))
    boxes = records.boxes
    ends = [boxes.lo] if boxes.lo is boxes.hi else [boxes.lo, boxes.hi]
    content = row_bytes(*ends, records.labels.codes)
    order = np.arange(len(records))
    if records.people is not None:
        order = np.argsort(records.people, kind="stable")
    return order[np.argsort(content[order], kind="stable")][randomness.permutation(len(records))]
