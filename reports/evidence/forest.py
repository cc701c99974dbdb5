"""A forest plot: each site's figure, their pooled mean, and the range for a new site."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from inpp.disclosures.validation import wording as words
from inpp.disclosures.validation.server.meta_analysis import Pooled
from inpp.disclosures.validation.server.validation import Validation
from inpp.rendering import plots
from inpp.rendering.figures import written

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RATIOS = (0.01, 0.1, 0.2, 0.3, 0.5, 0.67, 0.8, 1, 1.25, 1.5, 2, 3, 5, 10, 100)


def forest_plot(validation: Validation, figure: str) -> str:
    """Draw one of `figures_in`. A square's size follows its site's people."""
    rows = len(validation.sites) + 2
    height = plots.rows_height(rows) - 0.4
    return plots.draw(lambda axes: paint_forest(axes, validation, figure), height=height)


def paint_forest(axes: Axes, validation: Validation, figure: str) -> None:
    wording, sites = words.FIGURES[figure], words.labelled_sites(validation)
    pooled: Pooled | None = getattr(validation, figure)
    rows: list[tuple[str, str]] = []
    ends, most = [], max(site.people for site in sites.values())
    for label, site in sites.items():
        if own := getattr(site, figure):
            axes.plot([own.low, own.high], [len(rows)] * 2, color=plots.BLUE, lw=1)
            axes.scatter(own.value, len(rows), 4 + 36 * site.people / most, plots.BLUE, marker="s")
            ends.append((own.low, own.value, own.high))
        rows.append((label, str(written(own, wording.spec)) if own else words.why_none(site)))
    shown = _paint_pooled(axes, pooled, wording, rows) if pooled and len(sites) > 1 else []
    if wording.ideal:
        axes.axvline(wording.ideal, color=plots.GREY, lw=1, ls="--")
        shown.append(wording.ideal)
    if ends:  # one tiny site's interval must not squeeze all the others into a dot
        low, values, high = np.transpose(ends)
        reach = 2 * np.median(high - low)
        shown += [*np.maximum(low, values - reach), *np.minimum(high, values + reach)]
    is_ratio = figure == "observed_expected" and min(shown, default=0) > 0
    if is_ratio:
        axes.set_xscale("log")
    if len({*shown}) > 1:
        onto, back = (np.log, np.exp) if is_ratio else (np.asarray, np.asarray)
        start, stop = onto([min(shown), max(shown)])
        axes.set_xlim(*back([start - (stop - start) / 20, stop + (stop - start) / 20]))
    _label(axes, rows, wording.title, is_ratio=is_ratio)


def _paint_pooled(
    axes: Axes, pooled: Pooled, wording: words.Wording, rows: list[tuple[str, str]]
) -> list[float]:
    """Add its rows, and give the values that the axis must reach."""
    place, shown = len(rows), [pooled.value]
    rows.append(("Pooled", str(words.pooled_cell(pooled, wording.spec))))
    axes.axvline(pooled.value, color=plots.ORANGE, lw=0.8, ls=":")
    if pooled.low is None or pooled.high is None:
        axes.scatter(pooled.value, place, 30, plots.ORANGE, marker="D")
        return shown
    corners = pooled.low, pooled.value, pooled.high, pooled.value
    axes.fill(corners, place + np.array([0, -0.35, 0, 0.35]), color=plots.ORANGE, lw=0)
    shown += [pooled.low, pooled.high]
    rows.append(("A new site", words.new_site_range(pooled, wording)))
    if ends := words.new_site_ends(pooled, wording):
        axes.plot(ends, [place + 1] * 2, color=plots.ORANGE, lw=3, solid_capstyle="butt")
        shown += ends
    return shown


def _label(axes: Axes, rows: list[tuple[str, str]], title: str, *, is_ratio: bool) -> None:
    plots.stripe_rows(axes, [name for name, _ in rows], title)
    right = axes.secondary_yaxis("right")
    right.set_ticks(range(len(rows)), [text for _, text in rows])
    right.tick_params(length=0)
    right.spines["right"].set_visible(False)
    if is_ratio:
        low, high = axes.get_xlim()
        ticks = [ratio for ratio in _RATIOS if low <= ratio <= high]
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.minorticks_off()
