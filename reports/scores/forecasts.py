"""The figures and curves of a model of a time or a measurement."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from inpp.models.evaluation.files import ForecastEvaluation
from inpp.models.evaluation.forecasts import (
    Forecast,
    ForecastScores,
    by_prediction,
    calibration_points,
)
from inpp.models.evaluation.survival import Risks
from inpp.rendering import plots
from inpp.rendering.blocks import Alert, Beside, Document, Finding, OnPage, Picture, Quiet, Section
from inpp.rendering.figures import FIGURES, Grid, describe_independence, describe_size, titles
from inpp.reports.scores.curves import calibration_plot, forest
from inpp.storage.errors import plural
from inpp.tables import Schema
from inpp.tables.axes import TimeAxis
from inpp.tables.estimates import Estimate
from inpp.tables.statuses import time_in_words

if TYPE_CHECKING:
    from matplotlib.axes import Axes

NOT_MODELLED = (
    "Competing risks and predictors that vary over time are not modelled. Censoring is taken to "
    "say nothing of a person's risk."
)

_THIRDS = {"low risk": "#2a8a62", "middle risk": plots.BLUE, "high risk": plots.ORANGE}
_POINTS = 200
_SIDE = 3.6


class Curve(NamedTuple):
    """The share without the event, and the people at risk, at some `times`."""

    times: Sequence[float] | np.ndarray
    survival: Sequence[float] | np.ndarray
    at_risk: Sequence[float] | np.ndarray


def evaluation_document(found: ForecastEvaluation, forecast: Forecast, schema: Schema) -> Document:
    """Write a model's figures on a table."""
    tested = f"Tested on {describe_size(found)}"
    legend = ["Brackets hold 95% intervals.", *describe_independence(found)]
    if schema.time:
        tested += f", with {plural(found.events or 0, 'event')} by {time_in_words(schema.time)}"
        legend.append(
            "The C-index is Harrell's, over all follow-up. The other figures are up to the "
            "horizon, and allow for censoring."
        )
    legend.append("The figures are honest only for rows that the model did not learn from.")
    grid = Grid(["Figure", "Value (95% interval)", "What it is"], terminal_columns=2)
    for name in found.figures:
        grid.add(FIGURES[name].title, *grid.cells(found, [name]), FIGURES[name].meaning)
    leading = [Finding(str(title), str(value)) for title, value, _ in grid.rows[:3]]
    return Document(
        f"Evaluation of {found.model}",
        [
            f"{tested}.",
            OnPage([Beside(leading)]),
            Quiet(" ".join(legend)),
            Alert([OnPage(found.notes)]),
            Section("Figures", [grid]),
            OnPage([Section("Predicted and observed", [*pictures(forecast, schema)])]),
            Section(f"By {found.by}", [_forests(found), _group_grid(found)]),
        ],
    )


def _forests(found: ForecastEvaluation) -> Beside:
    first, whole = next(iter(found.figures.items()))
    merits = {group.name: group.figures[first] for group in found.groups}
    slopes = {group.name: group.calibration_slope for group in found.groups}
    return Beside(
        [
            forest(merits, FIGURES[first].title, whole.value, "that of all rows together"),
            forest(slopes, "Calibration slope", 1, "the ideal slope"),
        ]
    )


def _group_grid(found: ForecastEvaluation) -> Grid:
    names = [*found.figures]
    grid = Grid([found.by or "", "Rows", *titles(names)], stacked=True)
    for group in found.groups:
        grid.add(group.name, f"{group.rows:,}", *grid.cells(group, names))
    return grid


def describe_rest(scores: ForecastScores) -> str:
    """Give the figure that a table of models leaves out."""
    name = "brier" if scores.c_index else "coverage"
    figure = scores.figures[name]
    if not isinstance(figure, Estimate):
        return ""
    if name == "brier":
        return f"The joint model's Brier score at the horizon is {figure.value:.3f}."
    return f"The joint model's 90% range holds {figure.value:.1%} of the measurements."


def pictures(forecast: Forecast, schema: Schema) -> list[Picture]:
    """Plot the calibration, and for a time also the survival of each third by predicted risk."""
    drawn, points = [], calibration_points(forecast)
    caption = "Rows with similar predictions, with 95% intervals. The dashed line is ideal."
    if isinstance(forecast, Risks) and schema.time:
        thirds = [*by_prediction(forecast, 3)]
        groups = dict(zip(_THIRDS, thirds, strict=True)) if len(thirds) == 3 else {}
        curves = {name: _curve(rows) for name, rows in {"all": forecast, **groups}.items()}
        said = "Kaplan-Meier curves of these rows, and of each third by predicted risk."
        drawn.append(survival_picture(curves, schema.time, said))
        caption += " Observed risks are Kaplan-Meier's, at the horizon."
    if points:
        stated, observed = zip(*points, strict=True)
        plot = partial(calibration_plot, [(stated, observed)])
        if schema.measured:
            plot = partial(plots.draw, partial(_paint_values, stated, observed), _SIDE, _SIDE)
        drawn.append(Picture(plot, "Calibration curve", caption))
    return drawn


def _curve(rows: Risks) -> Curve:
    curve = rows.curve
    times = np.linspace(0, rows.horizon, _POINTS + 1)
    survival = np.append(1, curve.survival)[np.searchsorted(curve.times, times, "right")]
    at_risk = np.append(curve.at_risk, 0)[np.searchsorted(curve.times, times)]
    return Curve(times, np.where(at_risk > 0, survival, np.nan), at_risk)


def survival_picture(curves: Mapping[str, Curve], time: TimeAxis, caption: str) -> Picture:
    """Plot survival curves, above the numbers at risk at the public cuts."""
    height = 3.4 + 0.2 * len(curves)
    plot = partial(plots.draw, partial(_paint_survival, curves, time), height=height)
    return Picture(plot, "Survival curves", caption)


def _paint_survival(curves: Mapping[str, Curve], time: TimeAxis, axes: Axes) -> None:
    column, ticks = time.column, [0.0]
    for cut in time.edges[1:]:  # those that stand far enough apart to be read
        if cut - ticks[-1] >= time.horizon / 12:
            ticks.append(cut)

    def write(line: int, x: float, text: str, **style: str) -> None:
        place, below = ("data", "axes fraction"), (-26 if style.get("ha") else 0, -44 - 13 * line)
        given: dict[str, Any] = {"ha": "center", "size": "small"} | style
        axes.annotate(text, (x, 0), below, place, "offset points", annotation_clip=False, **given)

    write(0, 0, "At risk", ha="right", weight="bold")
    for line, (name, curve) in enumerate(curves.items(), 1):
        colour, dashes = _THIRDS.get(name, "#333333"), "-" if name in _THIRDS else "--"
        marker = "o" if len(curve.times) < _POINTS else ""
        axes.plot(curve.times, curve.survival, marker + dashes, color=colour, ms=3, label=name)
        write(line, 0, name, ha="right", color=colour)
        for tick, people in zip(ticks, np.interp(ticks, curve.times, curve.at_risk), strict=True):
            write(line, tick, f"{max(people, 0):,.0f}", color=colour)
    axes.set(xlim=(0, 1.01 * time.horizon), ylim=(0, 1.02), ylabel="without the event")
    axes.set_xticks(ticks, [f"{tick:,.10g}" for tick in ticks])
    axes.set_xlabel(plots.shortened(column.name) + (f" ({column.unit})" if column.unit else ""))
    axes.yaxis.set_major_formatter(plots.in_percent)
    axes.grid(axis="y", color="#e6e9ec")
    axes.legend(loc="lower left")


def _paint_values(stated: Sequence[float], observed: Sequence[Estimate], axes: Axes) -> None:
    means, errors = plots.values_and_errors(observed)
    axes.axline((stated[0], stated[0]), slope=1, ls="--", color=plots.GREY, lw=1)
    axes.errorbar(stated, means, errors, None, "o-", color=plots.BLUE, ms=4, lw=1, elinewidth=0.7)
    ends = [*axes.get_xlim(), *axes.get_ylim()]
    reach = min(ends), max(ends)
    axes.set(xlabel="predicted", ylabel="mean measurement", xlim=reach, ylim=reach, aspect=1)
