"""Which of two classes is the positive one, where there are no labels to count."""

import numpy as np

from inpp.models.bundle.archive import Bundle
from inpp.models.space import Space
from inpp.tables import Boxes

_DRAWS = 2_000
_CLEARLY_RARER = 0.4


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
    shares = bundle.predict_proba(_typical_rows(bundle.model.space)).mean(axis=0)
    return int(shares.argmin()) if shares.min() < _CLEARLY_RARER else None


def _typical_rows(space: Space) -> Boxes:
    """Made-up rows, in which each column is spread about as it was in training."""
    rng, rows = np.random.default_rng(0), np.zeros((_DRAWS, space.schema.features))
    for at, values, positions in space.axes():
        rows[:, at] = np.interp(rng.normal(size=_DRAWS), positions, values)
    for _, span in space.schema.categorical():
        rows[:, span] = rng.multinomial(1, space.prior[span] / space.prior[span].sum(), _DRAWS)
    return Boxes.exact(rows)
