"""Which class a model's figures are for."""

from inpp.models.bundle.archive import Bundle
from inpp.storage.errors import InputError

_DRAWS = 2_000
_CLEARLY_RARER = 0.4


def check_threshold(value: float) -> None:
    if not 0 <= value <= 1:
        raise InputError("--threshold is a probability. Give one from 0 to 1, such as 0.1.")


def event_of(bundle: Bundle) -> int | None:
    """Give the code of the schema's event, or else of the rarer of two classes in training.

    It never depends on the rows being predicted: in a file of sick patients, that would turn a
    threshold for illness into one for health. It is None if the model does not show it.
    """
    card, schema = bundle.card, bundle.schema
    if schema.event is not None or len(schema.classes) != 2:
        return schema.event
    if card.rarer_class in schema.classes:
        return schema.classes.index(card.rarer_class)
    if card.training.balance_classes or card.training.oversample:
        return None
    shares = bundle.predict_proba(bundle.model.space.typical_rows(_DRAWS)).mean(axis=0)
    return int(shares.argmin()) if shares.min() < _CLEARLY_RARER else None


def reported_class(bundle: Bundle) -> int | None:
    """Give the class that every report is for: the event, or else the second of two."""
    if (event := event_of(bundle)) is None and len(bundle.schema.classes) == 2:
        return 1
    return event
