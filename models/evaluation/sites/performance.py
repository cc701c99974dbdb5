"""A model's figures on one site's rows, each with its standard error."""

from collections.abc import Sequence

import numpy as np

from inpp.models.evaluation.calibration import Calibration
from inpp.models.evaluation.figures import Mean, Measure, NoEstimate, attempt
from inpp.models.evaluation.metrics import LEAST_PROBABILITY
from inpp.models.evaluation.ranking import Ranking
from inpp.tables.answers import Measurement, Performance
from inpp.tables.estimates import wald

# Further digits would tell a paper nothing, and the server more about single rows.
_VALUE_DIGITS, _ERROR_DIGITS = 3, 2


def measure(
    codes: np.ndarray, probabilities: np.ndarray, people: np.ndarray, classes: Sequence[int]
) -> Performance:
    """Each of `classes` against the rest. `people` (n,) numbers each row's person.

    Over several classes the figures are means, and there is no ratio of observed to expected:
    one class's excess is another's shortfall.
    """
    auroc, slope = Mean(), Mean()
    for code in classes:
        is_positive, chances = codes == code, np.ascontiguousarray(probabilities[:, code], float)
        auroc.add(attempt(Ranking.of(is_positive, chances).auroc))
        slope.add(attempt(Calibration(is_positive, chances).slope))
    ratio = _observed_expected(is_positive, chances) if len(classes) == 1 else None
    return Performance(
        rows=len(codes),
        people=len(np.unique(people)),
        auroc=_measurement(auroc.measure(of="class"), people),
        calibration_slope=_measurement(slope.measure(of="class"), people),
        observed_expected=_measurement(ratio, people) if ratio else None,
    )


def _observed_expected(is_positive: np.ndarray, chances: np.ndarray) -> Measure:
    expected = max(chances.sum(), len(chances) * LEAST_PROBABILITY**0.5)
    ratio = float(is_positive.sum() / expected)
    influence = (is_positive - ratio * chances) / expected
    return Measure(wald(ratio, influence @ influence), influence, (0, np.inf))


def _measurement(figure: Measure | NoEstimate, people: np.ndarray) -> Measurement | None:
    """The sandwich's error, by person where that is larger. For an AUROC it is DeLong's."""
    if isinstance(figure, NoEstimate):
        return None
    influence = figure.influence
    variance = max(influence @ influence, np.square(np.bincount(people, influence)).sum())
    if variance < 1e-20:  # no row moves a perfect score, so take a person's rows for copies
        variance = figure.unseen_variance * np.square(np.bincount(people)).sum() / len(people)
    return Measurement(
        value=float(f"{figure.estimate.value:.{_VALUE_DIGITS}g}"),
        standard_error=float(f"{max(np.sqrt(variance), 1e-9):.{_ERROR_DIGITS}g}"),
    )
