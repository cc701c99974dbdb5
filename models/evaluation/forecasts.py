"""Every figure of a model of a time or a measurement on one set of rows, each with its interval."""

from collections.abc import Iterator
from typing import Any, Self, TypeVar, cast

import numpy as np

from inpp.models.ensemble import Ensemble
from inpp.models.evaluation.figures import Figure, Measure, attempt, figure_of
from inpp.models.evaluation.measurements import Values
from inpp.models.evaluation.survival import Risks
from inpp.storage.values import Value
from inpp.tables import Records
from inpp.tables.estimates import Estimate

Forecast = Risks | Values
_F = TypeVar("_F", bound=Forecast)

_MOST_GROUPS, _FEWEST_IN_GROUP = 10, 40


def forecast_of(model: Ensemble, records: Records) -> Forecast:
    """Set a model's predictions beside the outcomes of labelled rows."""
    observed, time = records.observed, model.space.schema.time
    assert observed
    if time:
        return Risks(observed.values, observed.is_event, model.risk(records.boxes), time.horizon)
    predicted, *ends = model.values(records.boxes)
    return Values(observed.values, predicted, np.column_stack(ends))


class ForecastScores(Value):
    """The figures of one kind of outcome are None for the other.

    The C-index is over all follow-up. A time's other figures, and its `events`, are by the horizon.
    """

    rows: int
    people: int | None
    events: int | None = None
    c_index: Figure | None = None
    r2: Figure | None = None
    rmse: Figure | None = None
    calibration_slope: Figure
    observed_expected: Figure | None = None
    brier: Figure | None = None
    mean_error: Figure | None = None
    coverage: Figure | None = None

    @classmethod
    def of(cls, forecast: Forecast, people: np.ndarray | None, /, **more: Any) -> Self:
        """Measure a forecast. `people` (n,) numbers each row's person."""
        figures = {name: figure_of(each, people) for name, each in forecast.measures().items()}
        return cls(
            rows=len(forecast.predicted),
            people=None if people is None else len(np.unique(people)),
            events=int(forecast.is_case.sum()) if isinstance(forecast, Risks) else None,
            **figures | more,
        )

    @property
    def figures(self) -> dict[str, Figure]:
        """Those of its kind of outcome, of which the first says how well it tells people apart."""
        return {name: each for name, each in self if isinstance(each, Figure)}


def by_prediction(forecast: _F, groups: int) -> Iterator[_F]:
    """Part the rows into groups of about one size, from the lowest prediction to the highest."""
    cuts = np.quantile(forecast.predicted, np.arange(1, groups) / groups)
    group = np.searchsorted(cuts, forecast.predicted)
    return (cast(_F, forecast[group == number]) for number in np.unique(group))


def calibration_points(forecast: Forecast) -> list[tuple[float, Estimate]]:
    """Give the mean prediction, and what was observed, in groups of similar predictions."""
    groups = int(np.clip(len(forecast.predicted) // _FEWEST_IN_GROUP, 2, _MOST_GROUPS))
    found = ((part, attempt(part.observed)) for part in by_prediction(forecast, groups))
    return [
        (float(part.predicted.mean()), observed.estimate)
        for part, observed in found
        if isinstance(observed, Measure)
    ]
