"""Which class is the positive one."""

from collections.abc import Sequence

import numpy as np

from inpp.models.bundle.archive import Bundle
from inpp.storage.errors import InputError, quoted
from inpp.tables import Schema
from inpp.tables.spelling import Vocabulary

_DRAWS = 2_000
_CLEARLY_RARER = 0.4


def find_positive(name: str, own: Sequence[str], schema: Schema) -> int:
    """The code of a class, in the user's `own` spelling or in the schema's."""
    for names in (own, schema.classes):
        if (code := Vocabulary(names).find(name)) is not None:
            return code
    raise InputError(f"--positive {name!r} is not a class of this model. Use one of {quoted(own)}.")


def check_threshold(value: float) -> None:
    if not 0 <= value <= 1:
        raise InputError("--threshold is a probability. Give one from 0 to 1, such as 0.1.")


def rarer_class(bundle: Bundle, codes: np.ndarray) -> int | None:
    """Of two: the rarer in training if the card says, or else in `codes`. Of more, None."""
    if len(classes := bundle.schema.classes) != 2:
        return None
    if bundle.card.rarer_class in classes:
        return classes.index(bundle.card.rarer_class)
    return int(np.sum(codes == 1) <= np.sum(codes == 0))


def rarer_in_training(bundle: Bundle) -> int | None:
    """The code of the rarer of two classes, or None if the model does not show it.

    It never depends on the rows being predicted: in a file of sick patients, that would turn a
    threshold for illness into one for health.
    """
    card, classes = bundle.card, bundle.schema.classes
    if card.rarer_class in classes:
        return classes.index(card.rarer_class)
    if card.training.balance_classes or card.training.oversample:
        return None
    shares = bundle.predict_proba(bundle.model.space.typical_rows(_DRAWS)).mean(axis=0)
    return int(shares.argmin()) if shares.min() < _CLEARLY_RARER else None
