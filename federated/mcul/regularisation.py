"""Finding the weight decay that a table needs, in one run and without a row at the server.

A noisy table wants a hundred times the decay of a clean one. So for most of a run each client keeps
some rows aside, and adds two losses on them to its update: the model's, and that of guessing by
class shares alone. Their ratio is how much the model leaves unexplained, and the decay follows it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from inpp.models.evaluation.label_sets import set_log_losses
from inpp.tables import Records
from inpp.tables.sets import row_bytes

_ASIDE = 0.1
_MOST_ASIDE = 2_000
_LARGE_PART = 0.25
_DECAY = (0.03, 5.0)
_DECAY_FOR_NOISE = 500
_FREE_ROUNDS = 5
_CHECKED_SHARE = 0.6  # of the rounds; after them the decay is settled


class Regularisation(NamedTuple):
    """A round's weight decay, and whether it keeps rows aside."""

    decay: float
    checking: bool


def count_aside(boxes: int) -> int:
    return min(int(_ASIDE * boxes), _MOST_ASIDE)


def set_aside(records: Records) -> np.ndarray:
    """Choose the labelled rows to keep aside, as a mask that is the same in every round.

    A person's rows stay on one side, and so do people whose first rows share a box. Someone who
    has a large part of the rows always trains.
    """
    person = records.person_numbers()
    _, first, sizes = np.unique(person, return_index=True, return_counts=True)
    firsts = records.boxes[first]
    boxes, box = np.unique(row_bytes(firsts.lo, firsts.hi), return_inverse=True)
    places = np.random.default_rng(0).permutation(len(boxes))
    is_chosen = (places < count_aside(len(boxes)))[box] & (sizes <= _LARGE_PART * len(records))
    return np.asarray(is_chosen[person] & (records.labels.sizes > 0))


def losses_aside(probabilities: np.ndarray, log_likelihood: np.ndarray) -> np.ndarray:
    """Return the log loss of the `probabilities`, and that of giving every row their mean."""
    if not len(probabilities):
        return np.zeros(2)
    likelihood = np.exp(log_likelihood - log_likelihood.max(axis=1, keepdims=True))
    answers = probabilities, probabilities.mean(axis=0)
    return np.array([set_log_losses(likelihood, each).mean() for each in answers])


def unexplained(summed: np.ndarray) -> float | None:
    """Return the ratio of the summed `losses_aside`, or None if no row was kept aside."""
    model, guessing = summed
    return float(np.clip(model / guessing, 0, 1)) if guessing > 0 else None


def regularisation_after(earlier: Sequence[float | None], rows: int, rounds: int) -> Regularisation:
    """Choose the next round's, from what each earlier one left unexplained.

    The first rounds are free, or an intricate table would be held back and then look noisy. The
    lowest share can only fall, so once it asks for the least decay there is no more to learn.
    """
    shares = [share for share in earlier if share is not None]
    decay = _decay(earlier, rows)
    last_checked = max(_CHECKED_SHARE * rounds, _FREE_ROUNDS) if rounds > _FREE_ROUNDS else 0
    return Regularisation(
        decay if len(shares) >= _FREE_ROUNDS else _DECAY[0],
        checking=not is_clean(earlier, rows) and len(earlier) + 1 <= last_checked,
    )


def is_clean(earlier: Sequence[float | None], rows: int) -> bool:
    """Tell whether the model explains so much that the least decay will do."""
    return _decay(earlier, rows) == _DECAY[0]


def _decay(earlier: Sequence[float | None], rows: int) -> float:
    least = min((share for share in earlier if share is not None), default=1)
    return float(np.clip(_DECAY_FOR_NOISE * least**4 / rows**0.5, *_DECAY))
