"""The plots of the risk report."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from inpp.disclosures.boxes.owner.assessment import SweepPoint
from inpp.privacy.risk import Risk, Shape
from inpp.rendering import plots

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_COLUMNS = 24


def guessing_plot(risk: Risk) -> str:
    cells = sorted(risk.cells, key=lambda cell: cell.without_release.value - cell.members.value)
    shown = [*filter(None, [risk.label]), *cells[:MOST_COLUMNS]]

    def paint(axes: Axes) -> None:
        for field, title, colour, marker, shift in (
            ("without_release", "without the release", plots.GREY, "s", 0.22),
            ("controls", "did not take part", plots.BLUE, "^", 0.0),
            ("members", "took part", plots.ORANGE, "o", -0.22),
        ):
            values, errors = plots.values_and_errors([getattr(cell, field) for cell in shown])
            rows = np.arange(len(shown)) + shift
            axes.errorbar(
                values, rows, xerr=errors, fmt=marker, ms=4, lw=1, color=colour, label=title
            )
        names = [f"{cell.column} (class)" if cell is risk.label else cell.column for cell in shown]
        plots.label_rows(axes, names, "guessed right")
        plots.legend_above(axes)

    return plots.draw(paint, height=1.25 * plots.rows_height(len(shown)))


def widths_plot(shape: Shape) -> str:
    shown = sorted(shape.widths, key=lambda width: width.median_cells / width.cells)[:MOST_COLUMNS]

    def paint(axes: Axes) -> None:
        bars = axes.barh(
            range(len(shown)), [w.median_cells / w.cells for w in shown], 0.6, color=plots.BLUE
        )
        axes.bar_label(bars, [f"{w.median_cells:g} of {w.cells}" for w in shown], padding=4, size=8)
        plots.label_rows(axes, [w.column for w in shown], "share of the column's cells left open")

    return plots.draw(paint, height=plots.rows_height(len(shown)))


def sizes_plot(shape: Shape) -> str:
    return plots.draw(lambda axes: _paint_sizes(axes, shape), height=2.2)


def sweep_plot(points: tuple[SweepPoint, ...]) -> str:
    return plots.draw(lambda axes: _paint_sweep(axes, points))


def _paint_sizes(axes: Axes, shape: Shape) -> None:
    sizes = list(shape.group_sizes)
    axes.bar(sizes, [size * boxes for size, boxes in shape.group_sizes.items()], color=plots.BLUE)
    axes.set(xlabel="rows in the box", ylabel="rows", xlim=(0, max(sizes) + 1))
    axes.locator_params("x", nbins=16, integer=True)


def _paint_sweep(axes: Axes, points: tuple[SweepPoint, ...]) -> None:
    risks, risk_errors = plots.values_and_errors([point.membership for point in points])
    accuracies, errors = plots.values_and_errors([point.accuracy for point in points])
    axes.errorbar(
        risks,
        accuracies,
        errors,
        risk_errors,
        "o-",
        color=plots.BLUE,
        ecolor=plots.GREY,
        elinewidth=0.8,
    )
    for point, risk, accuracy in zip(points, risks, accuracies, strict=True):
        axes.annotate(f"k = {point.k}", (risk, accuracy), (6, -12), textcoords="offset points")
    axes.set(
        xlabel="taking part told apart (50% is a coin toss)",
        ylabel="expected accuracy",
        xlim=(0.45, 1.03),
    )
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(plots.in_percent)
