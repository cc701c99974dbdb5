"""Counting the classes in ranges of a model's score, which is what a site adds noise to."""

from collections.abc import Sequence

import numpy as np

from inpp.models.bundle.archive import Bundle
from inpp.models.ensemble import Ensemble
from inpp.models.evaluation.metrics import LEAST_PROBABILITY
from inpp.tables import Records
from inpp.tables.answers import SCORE_RANGES
from inpp.tables.tallies import STEPS

_TYPICAL_ROWS = 2_000
# Standard deviations of made-up rows' scores, on each side of their mean.
_NEAR, _FAR = 2.8, 7.0
_SURE = 3.5  # log odds, beyond which a risk is all but 0 or 1
_NARROWEST = 0.01


def score_spans(model: Ensemble, classes: Sequence[int], *, narrow: bool = False) -> np.ndarray:
    """(classes, 2): the log odds between which most rows should lie. No real row decides them.

    Release 0.2 drew its tallies on `narrow` spans.
    """
    odds = _log_odds(model.predict_any(model.space.typical_rows(_TYPICAL_ROWS))[:, classes])
    return spans_around(odds.mean(axis=0), odds.std(axis=0), _NEAR if narrow else _FAR)


def spans_around(means: np.ndarray, spreads: np.ndarray, far: float = _FAR) -> np.ndarray:
    """Give spans that reach `far`, or to where a risk is all but certain.

    A made-up row's columns are independent. Real people's go together, so the sickest score far
    higher, and they are most of a rare outcome's events. Two ends that would both reach further
    share the distance, or the ranges would be too wide.
    """
    spreads = np.maximum(spreads, _NARROWEST)
    beyond = np.clip(np.array([means + _SURE, _SURE - means]) / spreads - _NEAR, 0, far - _NEAR)
    beyond *= (_FAR - _NEAR) / np.maximum(beyond.sum(axis=0), _FAR - _NEAR)
    below, above = (_NEAR + beyond) * spreads
    return np.column_stack([means - below, means + above]).round(4)


def count_scores(
    is_positive: np.ndarray, chances: np.ndarray, weights: np.ndarray, span: np.ndarray
) -> np.ndarray:
    """(2, ranges): the whole-number weights of the positive rows, and of the others."""
    ranges = np.searchsorted(
        np.linspace(span[0], span[1], SCORE_RANGES + 1)[1:-1], _log_odds(chances)
    )
    counts = np.zeros((2, SCORE_RANGES), np.int64)
    np.add.at(counts, (1 - is_positive, ranges), weights)
    return counts


def _log_odds(chances: np.ndarray) -> np.ndarray:
    chances = np.clip(chances.astype(float), LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
    return np.log(chances / (1 - chances))


def tally_scores(
    records: Records, bundle: Bundle, classes: list[int], spans: np.ndarray
) -> np.ndarray:
    """Count (classes, 2, ranges), in steps. In each class a person's rows weigh at most 1."""
    person, codes = records.person_numbers(), records.labels.codes
    chances = bundle.model.predict_any(records.boxes)
    weights = STEPS // np.bincount(person)[person]
    pairs = zip(classes, spans, strict=True)
    return np.array([count_scores(codes == c, chances[:, c], weights, span) for c, span in pairs])
