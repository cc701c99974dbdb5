"""A model's figures on one site's rows, each with its standard error."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from inpp.models.evaluation.calibration import Calibration
from inpp.models.evaluation.figures import Mean, Measure, NoEstimate, attempt, difference
from inpp.models.evaluation.metrics import LEAST_PROBABILITY
from inpp.models.evaluation.ranking import Ranking
from inpp.privacy.policy import Refusal
from inpp.privacy.small_cells import suppress
from inpp.tables.answers import Measurement, Performance
from inpp.tables.estimates import wald
from inpp.tables.sets import count_distinct

# Further digits would tell a paper nothing, and the server more about single rows.
_VALUE_DIGITS, _ERROR_DIGITS = 3, 2


def measure(
    codes: np.ndarray, probabilities: np.ndarray, people: np.ndarray, classes: Sequence[int]
) -> Performance:
    """Measure each of `classes` against the rest. `people` (n,) numbers each row's person.

    Over several classes the figures are means, and there is no ratio of observed to expected:
    one class's excess is another's shortfall.
    """
    auroc, slope, firth_slope = Mean(), Mean(), Mean()
    for code in classes:
        is_positive, chances = codes == code, np.ascontiguousarray(probabilities[:, code], float)
        calibration = Calibration(is_positive, chances)
        auroc.add(attempt(_auroc, is_positive, chances))
        slope.add(attempt(calibration.slope))
        firth_slope.add(attempt(calibration.firth_slope))
    figures = Performance(
        rows=len(codes),
        people=len(np.unique(people)),
        auroc=measurement(auroc.measure(of="class"), people),
        calibration_slope=measurement(slope.measure(of="class"), people),
        firth_slope=measurement(firth_slope.measure(of="class"), people, at_least_stated=True),
    )
    if len(classes) > 1:
        return figures
    ratio = measurement(_observed_expected(is_positive, chances), people)
    return figures.model_copy(update={"observed_expected": ratio, "events": int(is_positive.sum())})


def compare_rows(
    scores: np.ndarray, is_positive: np.ndarray, chances: np.ndarray, people: np.ndarray
) -> dict[str, Any]:
    """Give the AUROCs of a model and a score, and their difference with the score either way up."""
    model, score, turned = (_auroc(is_positive, each) for each in (chances, scores, -scores))
    performance = Performance(
        rows=len(scores),
        people=len(np.unique(people)),
        events=int(is_positive.sum()),
        auroc=measurement(model, people),
    )
    return {
        "performance": performance,
        "score_auroc": measurement(score, people),
        "difference": measurement(difference(model, score), people, at_least_stated=True),
        "reversed_difference": measurement(difference(model, turned), people, at_least_stated=True),
    }


def expected_people(chances: np.ndarray, people: np.ndarray) -> float:
    """Give how many people of the class a model expects. A person's rows weigh one together."""
    expected = max(np.sum(chances / np.bincount(people)[people]), LEAST_PROBABILITY**0.5)
    return min(float(f"{expected:.{_VALUE_DIGITS}g}"), len(np.unique(people)))


def _auroc(is_positive: np.ndarray, chances: np.ndarray) -> Measure:
    """Measure the AUROC. Each class's variance is over one row fewer than it has."""
    area = Ranking.of(is_positive, chances).auroc()
    alike = np.where(is_positive, is_positive.sum(), (~is_positive).sum())
    return replace(area, influence=area.influence * np.sqrt(alike / np.maximum(alike - 1, 1)))


def _observed_expected(is_positive: np.ndarray, chances: np.ndarray) -> Measure:
    expected = max(chances.sum(), len(chances) * LEAST_PROBABILITY**0.5)
    ratio = float(is_positive.sum() / expected)
    influence = (is_positive - ratio * chances) / expected
    return Measure(wald(ratio, influence @ influence), influence, (0, np.inf))


def measurement(
    figure: Measure | NoEstimate, people: np.ndarray, *, at_least_stated: bool = False
) -> Measurement | None:
    """Add the sandwich's error, by person where that is larger. An AUROC's is DeLong's."""
    if isinstance(figure, NoEstimate):
        return None
    influence = figure.influence
    variance = max(influence @ influence, np.square(np.bincount(people, influence)).sum())
    if variance < 1e-20 or at_least_stated:
        # No row shows this part, as with a perfect score, so take a person's rows for copies.
        variance += figure.unseen_variance * np.square(np.bincount(people)).sum() / len(people)
    return Measurement(
        value=float(f"{figure.estimate.value:.{_VALUE_DIGITS}g}"),
        standard_error=float(f"{max(np.sqrt(variance), 1e-9):.{_ERROR_DIGITS}g}"),
    )


def score_rows(
    codes: np.ndarray, probabilities: np.ndarray, person: np.ndarray, classes: list[int], k: int
) -> tuple[Performance, list[int]]:
    """Give a model's figures, and those of `classes` that they are of. Raises `Refusal`.

    A figure tells the size of its class, so a class that a summary would hide gets none. If that
    is the one class that was asked for, the answer is that it is small.
    """
    count, people = probabilities.shape[1], len(np.unique(person))
    shown, _, host = suppress(sizes := count_distinct(codes, person, count), k)
    others = {code: len(np.unique(person[codes != code])) for code in classes}
    # Among more than two classes, a summary may hide one of k people too.
    least = k if count == 2 or len(classes) > 1 else k + 1
    if people <= 2 * least:  # a bound, beside a summary, could then give a small count away
        raise Refusal(f"It gives no figure: the owner has {2 * least} people or fewer to score.")
    large = [code for code in classes if min(sizes[code], others[code]) >= least]
    if len(classes) == 1 and not large:
        bound = Performance(
            rows=len(codes),
            people=people,
            least=least,
            too_few="events" if sizes[classes[0]] < least else "others",
            expected=expected_people(probabilities[:, classes[0]], person),
        )
        return bound, []
    if not (scored := [code for code in large if shown[code] and code != host]):
        raise Refusal(f"It gives no figure, since that would show a class of fewer than {k}.")
    figures = measure(codes, probabilities, person, scored)
    if len(classes) == 1:
        return figures.model_copy(update={"least": least}), scored
    return figures.model_copy(update={"observed_expected": None, "events": None}), scored
