"""The plots of an evaluation."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from inpp.models.evaluation.curves import THRESHOLDS, Curves
from inpp.models.evaluation.figures import Figure
from inpp.rendering import plots
from inpp.rendering.blocks import Picture
from inpp.reports.scores.benefit import frame_decision_plot
from inpp.tables.estimates import Estimate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

COLOURS = (plots.BLUE, plots.ORANGE, "#2a8a62", "#8a4fa8", "#b08a00")

_SIDE = 3.6
_MOST_NUMBERED, _MOST_NAMED = 30, 50


def roc_plot(curves: Mapping[str, Curves]) -> str:
    def paint(axes: Axes) -> None:
        axes.plot([0, 1], [0, 1], "--", color=plots.GREY, lw=1)
        for (name, curve), colour in zip(curves.items(), COLOURS, strict=False):
            x, y = curve.false_positive_rate, curve.sensitivity
            axes.plot(x, y, color=colour, label=_legend(name), clip_on=False)
        plots.square(axes, "1 − specificity", "sensitivity")
        if len(curves) > 1:
            axes.legend(loc="lower right")

    return plots.draw(paint, _SIDE, _SIDE)


def calibration_plot(lines: Sequence[tuple[Sequence[float], Sequence[Estimate]]]) -> str:
    """Plot lines, each of some stated probabilities and the shares that were observed."""

    def paint(axes: Axes) -> None:
        axes.plot([0, 1], [0, 1], "--", color=plots.GREY, lw=1)
        reach = 0.0
        for (stated, shares), colour in zip(lines, COLOURS, strict=False):
            observed, errors = plots.values_and_errors(shares)
            axes.errorbar(
                stated, observed, errors, None, "o-", color=colour, ms=4, lw=1, elinewidth=0.7
            )
            reach = max(reach, *stated, *(each.high for each in shares))
        plots.square(axes, "predicted probability", "observed share", min(1.05 * reach, 1.01))

    return plots.draw(paint, _SIDE, _SIDE)


def decision_plot(curves: Mapping[str, Curves]) -> str:
    def paint(axes: Axes) -> None:
        is_single, last = len(curves) == 1, 0.2
        for (name, curve), colour in zip(curves.items(), COLOURS, strict=False):
            label = "act by the model" if is_single else _legend(name)
            axes.plot(THRESHOLDS, 100 * curve.net_benefit, color=colour, label=label)
            axes.plot(
                THRESHOLDS,
                100 * curve.benefit_of_all,
                "--",
                color=plots.GREY if is_single else colour,
                lw=1,
                label="act on everyone" if is_single else None,
            )
            last = max([last, *THRESHOLDS[curve.net_benefit > 0.02 * curve.prevalence] + 0.1])
        frame_decision_plot(axes, last, max(curve.prevalence for curve in curves.values()))

    return plots.draw(paint)


def confusion_plot(confusion: np.ndarray, truths: Sequence[str], names: Sequence[str]) -> str:
    """Shade each cell by the square root of its line's share, so that rare mistakes show."""

    def paint(axes: Axes) -> None:
        from matplotlib.colors import LinearSegmentedColormap

        shares = confusion / np.maximum(confusion.sum(axis=1, keepdims=True), 1)
        shades = LinearSegmentedColormap.from_list("", ["white", plots.BLUE])
        axes.imshow(np.sqrt(shares), shades, vmin=0, vmax=1, aspect="auto", interpolation="none")
        axes.set(xlabel="called", ylabel="true class", xticks=[], yticks=[])
        axes.tick_params(length=0, labelsize=8)
        if len(names) <= _MOST_NAMED:
            upright = 90 if max(map(len, names)) > 3 else 0
            axes.set_xticks(range(len(names)), map(plots.shortened, names), rotation=upright)
            axes.set_yticks(range(len(truths)), map(plots.shortened, truths))
        if len(names) <= _MOST_NUMBERED:
            size = min(9, 700 / len(names) / max(len(str(confusion.max())), 4))
            for row, column in np.argwhere(confusion):
                ink = "white" if shares[row, column] > 0.4 else "black"
                count = str(confusion[row, column])
                axes.text(column, row, count, ha="center", va="center", size=size, color=ink)

    return plots.draw(paint, height=min(2 + 0.2 * len(truths), 7.4))


def forest(
    figures: Mapping[str, Figure], title: str, reference: float | None, meaning: str
) -> Picture | None:
    """Plot each group's figure with its interval, beside a line at `reference`."""
    rows = {
        row: figure for row, figure in enumerate(figures.values()) if isinstance(figure, Estimate)
    }
    if not rows or len(figures) > _MOST_NAMED:
        return None

    def paint(axes: Axes) -> None:
        values, errors = plots.values_and_errors(list(rows.values()))
        axes.errorbar(values, list(rows), None, errors, "o", color=plots.BLUE, ms=4, lw=1)
        if reference is not None:
            axes.axvline(reference, color=plots.GREY, lw=1, ls="--")
        # One tiny group's interval must not squeeze all the others into a dot.
        middle, reach = np.median(values), 4 * np.median(errors) + np.ptp(values) + 1e-3
        low, high = axes.get_xlim()
        plots.stripe_rows(axes, list(figures), title)
        axes.set_xlim(max(low, middle - reach), min(high, middle + reach))

    plot = partial(plots.draw, paint, _SIDE, plots.rows_height(len(figures)))
    return Picture(plot, f"{title} in each group", f"The dashed line marks {meaning}.")


def _legend(name: str) -> str:
    return f" {plots.shortened(name)}"  # matplotlib hides a label that starts with an underscore
