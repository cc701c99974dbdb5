"""A model's figures from noisy counts of the classes in ranges of its score."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from inpp.models.ensemble import Ensemble
from inpp.models.evaluation.metrics import LEAST_PROBABILITY, Undefined
from inpp.tables.answers import SCORE_RANGES, ClassTally, Measurement, Performance, ScoreTally

_TYPICAL_ROWS = 2_000
_REACH = 2.8  # standard deviations of the score, on each side of its mean
_NARROWEST = 0.01
_FEWEST_PEOPLE, _CLEAR_OF_NOISE = 5, 2.0
_TRUSTED_AT = 50  # times the noise: a site with a class this large half trusts its own spread
_LEAST_COUNT = 0.1
_MOST_STEPS = 50
_NUDGE = 1e-3

# Takes counts of shape (2, ranges), positives first, and the log odds at each range's middle.
Statistic = Callable[[np.ndarray, np.ndarray], float]


def score_spans(model: Ensemble, classes: Sequence[int]) -> np.ndarray:
    """(classes, 2): the log odds between which most rows should lie. No real row decides them."""
    odds = _log_odds(model.predict_any(model.space.typical_rows(_TYPICAL_ROWS))[:, classes])
    reach = _REACH * np.maximum(odds.std(axis=0), _NARROWEST)
    return np.column_stack([odds.mean(axis=0) - reach, odds.mean(axis=0) + reach]).round(4)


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


def performance_of(tally: ScoreTally, everyone: Sequence[ScoreTally] = ()) -> Performance:
    """Raises `Undefined` if no class can be told from the noise. `rows` are people, estimated.

    `everyone` are the tallies of all the sites that were asked the same, this one's too. Over
    several classes the figures are means. Their errors are averaged too, which is exact if the
    classes err alike, and otherwise too large.
    """
    least = max(_FEWEST_PEOPLE, _CLEAR_OF_NOISE * tally.noise * math.sqrt(SCORE_RANGES))
    alike = [each for each in everyone or [tally] if len(each.classes) == len(tally.classes)]
    together = np.sum([list(map(_counts, each.classes)) for each in alike], axis=0)
    clear = [
        (own, usual)
        for own, usual in zip(tally.classes, together, strict=True)
        if _counts(own).sum(axis=1).min() >= least
    ]
    if not clear:
        raise Undefined("a class has too few people to stand out from the noise, or none")

    def mean(statistic: Statistic, low: float = -math.inf) -> Measurement | None:
        found = [each for pair in clear if (each := _measure(statistic, *pair, tally.noise))]
        if not found:
            return None
        value, error = np.mean(found, axis=0)
        return Measurement(value=value, standard_error=error) if value > low else None

    people = round(np.mean([_counts(own).sum() for own, _ in clear]))
    area = mean(_auroc)  # noise may carry it beyond its ends
    return Performance(
        rows=people,
        people=people,
        auroc=area and area.model_copy(update={"value": min(max(area.value, 0.0), 1.0)}),
        calibration_slope=mean(_slope),
        observed_expected=mean(_observed_expected, low=0) if len(tally.classes) == 1 else None,
    )


def _measure(
    statistic: Statistic, tally: ClassTally, usual: np.ndarray, noise: float
) -> tuple[float, float] | None:
    """One Newton step from a table that the noise hardly moves, and the delta method there.

    At the noisy counts themselves, a figure that noise has raised also gets a larger error, and so
    less weight: twenty small sites would pool to a slope a third too low. So a small site starts
    from the `usual` spread of each class over the ranges, and a large one from its own.
    A count varies as Poisson's does, and by its noise besides.
    """
    counts = _counts(tally)
    totals, usual = counts.sum(axis=1, keepdims=True), np.maximum(usual, _LEAST_COUNT)
    own = 1 / (1 + (_TRUSTED_AT * noise / totals.min()) ** 2)
    start = own * counts + (1 - own) * totals * usual / usual.sum(axis=1, keepdims=True)
    start = np.maximum(start, _LEAST_COUNT)

    middles = np.linspace(tally.low, tally.high, 2 * SCORE_RANGES + 1)[1::2]
    nudges = _NUDGE * np.eye(start.size).reshape(-1, *start.shape)
    with np.errstate(all="ignore"):
        value = statistic(start, middles)
        slopes = (np.array([statistic(start + each, middles) for each in nudges]) - value) / _NUDGE
        value += float(slopes @ (counts - start).ravel())
        error = float(np.sqrt(slopes**2 @ (start.ravel() + noise**2)))
    return (value, error) if abs(value) < 1e6 and 1e-9 < error < 1e6 else None


def _counts(tally: ClassTally) -> np.ndarray:
    return np.array([tally.positives, tally.negatives])


def _auroc(counts: np.ndarray, middles: np.ndarray) -> float:
    """Pairs within one range are ordered by the model too, and ties would count them as half.

    If the scores of both classes have smooth densities, that costs a third of what merging the
    ranges in twos costs. So that third is added back (Richardson's extrapolation).
    """

    def with_ties(positives: np.ndarray, negatives: np.ndarray) -> float:
        wins = positives @ (negatives.cumsum() - negatives / 2)
        return float(wins / (positives.sum() * negatives.sum()))

    merged = (np.add.reduceat(counts, np.r_[0, 1 + at : SCORE_RANGES : 2], axis=1) for at in (0, 1))
    fine = with_ties(*counts)
    return fine + (fine - float(np.mean([with_ties(*each) for each in merged]))) / 3


def _slope(counts: np.ndarray, middles: np.ndarray) -> float:
    """Logistic regression on the ranges' middles. NaN where it has no maximum."""
    totals, terms = counts.sum(axis=0), np.vander(middles - middles.mean(), 2)
    fit = np.array([0, np.log(counts[0].sum() / counts[1].sum())])
    for _ in range(_MOST_STEPS):
        chances = 1 / (1 + np.exp(-terms @ fit))
        information = terms.T * (totals * chances * (1 - chances)) @ terms
        if not (np.isfinite(information).all() and np.linalg.eigvalsh(information)[0] > 1e-9):
            break
        step = np.linalg.solve(information, terms.T @ (counts[0] - totals * chances))
        fit += step / max(1, np.abs(terms @ step).max() / 3)
        if np.abs(step).max() < 1e-10:
            return float(fit[0])
    return math.nan


def _observed_expected(counts: np.ndarray, middles: np.ndarray) -> float:
    return float(counts[0].sum() / (counts.sum(axis=0) @ (1 / (1 + np.exp(-middles)))))


def _log_odds(chances: np.ndarray) -> np.ndarray:
    chances = np.clip(chances.astype(float), LEAST_PROBABILITY, 1 - LEAST_PROBABILITY)
    return np.log(chances / (1 - chances))
