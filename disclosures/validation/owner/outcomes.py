"""What a site works out to validate a model of a time to an event, or of a measurement."""

from typing import NamedTuple

import numpy as np

from inpp.disclosures.validation.moments import moments_of
from inpp.disclosures.validation.owner.performance import measurement, score_rows
from inpp.models.ensemble import Ensemble
from inpp.models.evaluation.forecasts import forecast_of
from inpp.models.evaluation.survival import Risks
from inpp.models.links import LEAST_CHANCE, REACH
from inpp.privacy.policy import Refusal
from inpp.tables import Records
from inpp.tables.answers import Performance

_TYPICAL_ROWS = 2_000
_WIDER = 1.25  # real people's columns go together, so their predictions spread more
_POINTS, _ROWS_IN_TIME = 17, 200  # for the typical curve of risk


class FollowUp(NamedTuple):
    """Each row's risk by the horizon, and whether it had the event by then.

    As in a life table, a row that was censored earlier `counts` only in part: by how much of its
    risk it had outlived. The `timings` of events run from −½ to ½, evenly among typical people.
    """

    risks: np.ndarray
    is_case: np.ndarray
    counts: np.ndarray
    timings: np.ndarray


def follow_up(model: Ensemble, records: Records) -> FollowUp:
    """Work it out for each labelled row, from that row and the model alone."""
    found = forecast_of(model, records)
    assert isinstance(found, Risks)
    risks, so_far = found.predicted, model.risk(records.boxes, found.times)
    remaining = (risks - so_far) / np.maximum(risks * (1 - so_far), LEAST_CHANCE)
    typical, times = model.space.typical_rows(_ROWS_IN_TIME), np.linspace(0, found.horizon, _POINTS)
    passed = np.array([model.risk(typical, time).mean() for time in times])
    shares = np.interp(found.times, times, passed / max(passed[-1], LEAST_CHANCE))
    counts = np.where(found.is_case, 1, np.nan_to_num(1 - remaining).clip(0, 1))
    timings = found.is_case * (np.nan_to_num(shares).clip(0, 1) - 0.5)
    return FollowUp(risks, found.is_case, counts, timings)


def typical_scales(model: Ensemble) -> np.ndarray:
    """Give the mean and the deviation of a model's predictions, and that of its errors.

    They come from made-up rows, so no real row decides them.
    """
    predicted, low, high = model.values(model.space.typical_rows(_TYPICAL_ROWS))
    error = max(float(np.mean(high - low)) / (2 * REACH), 1e-9)
    return np.array([predicted.mean(), max(_WIDER * predicted.std(), error / 100), error])


def moments_by_row(model: Ensemble, records: Records, scales: np.ndarray) -> np.ndarray:
    """Give what each labelled row adds to the sums of a measurement."""
    assert records.observed
    centre, spread, error = scales
    predicted = model.values(records.boxes).prediction
    return moments_of((predicted - centre) / spread, (records.observed.values - predicted) / error)


def exact_figures(model: Ensemble, records: Records, k: int) -> Performance:
    """Give a model's figures without noise, under the rules for a class. Raises `Refusal`."""
    found, person = forecast_of(model, records), records.person_numbers()
    names: tuple[str, ...] = ("r2", "rmse", "calibration_slope")
    if isinstance(found, Risks):
        seen = found.predicted * follow_up(model, records).counts
        given = found.is_case.astype(int), np.column_stack([1 - seen, seen]), person
        counted, scored = score_rows(*given, [1], k)
        if not scored:
            return counted
        counted = counted.model_copy(update={"auroc": None, "firth_slope": None})
        names, found = ("c_index", "brier", "calibration_slope"), found.until_horizon()
    elif records.count_people() > 2 * k:
        counted = Performance(rows=len(records), people=records.count_people())
    else:
        raise Refusal(f"It gives no figure: the owner has {2 * k} people or fewer to score.")
    measures = found.measures()
    return counted.model_copy(update={name: measurement(measures[name], person) for name in names})
