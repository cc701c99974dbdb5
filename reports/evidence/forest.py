"""A forest plot: each site's figure, their pooled mean, and the range for a new site."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FixedLocator, FormatStrFormatter, NullLocator, ScalarFormatter

from inpp.models.evaluation.sites.meta_analysis import BY_NAME, Pooled
from inpp.models.evaluation.sites.validation import Validation
from inpp.reports import plots
from inpp.reports.evidence.validation import FIGURES, labelled_sites, new_site_range, pooled_cell
from inpp.reports.scores.figures import written

_RATIOS = (0.01, 0.1, 0.2, 0.3, 0.5, 0.67, 0.8, 1, 1.25, 1.5, 2, 3, 5, 10, 100)


def forest_plot(validation: Validation, figure: str) -> str | None:
    """`figure` is a key of `FIGURES`. None if no site has it. A square's size is its weight."""
    pooled: Pooled | None = getattr(validation, figure)
    if pooled is None:
        return None
    wording = FIGURES[figure]
    labelled = labelled_sites(validation).items()
    sites = {label: own for label, site in labelled if (own := getattr(site, figure))}
    spreads = [
        BY_NAME[pooled.scale].onto(own.value, own.standard_error)[1] for own in sites.values()
    ]
    weights = 1 / (np.square(spreads) + (pooled.tau_squared or 0))
    rows = [(name, str(written(own, wording.spec))) for name, own in sites.items()]
    rows += [("Pooled", str(pooled_cell(pooled, wording.spec)))] * (len(sites) > 1)
    rows += [("A new site", new_site_range(pooled, wording.spec))] * (pooled.low is not None)

    def paint(axes: Axes) -> None:
        values, errors = plots.values_and_errors([*sites.values()])
        places, last = np.arange(len(sites)), len(sites)
        axes.errorbar(values, places, None, errors, "none", color=plots.BLUE, lw=1)
        axes.scatter(values, places, 4 + 36 * weights / weights.max(), plots.BLUE, marker="s")
        axes.axvline(pooled.value, color=plots.ORANGE, lw=0.8, ls=":")
        if pooled.low and pooled.high and pooled.new_site_low and pooled.new_site_high:
            corners = pooled.low, pooled.value, pooled.high, pooled.value
            axes.fill(corners, last + np.array([0, -0.35, 0, 0.35]), color=plots.ORANGE, lw=0)
            ends = pooled.new_site_low, pooled.new_site_high
            axes.plot(ends, [last + 1] * 2, color=plots.ORANGE, lw=3, solid_capstyle="butt")
        elif len(sites) > 1:
            axes.scatter([pooled.value], [last], 30, plots.ORANGE, marker="D")
        if wording.ideal:
            axes.axvline(wording.ideal, color=plots.GREY, lw=1, ls="--")
        if pooled.scale == "log":
            axes.set_xscale("log")
        # One tiny site's interval must not squeeze all the others into a dot.
        low, high = axes.get_xlim()
        reach = 4 * np.median(errors) + np.ptp([*values, wording.ideal or pooled.value]) + 1e-3
        least = values.min() / 4 if pooled.scale == "log" else -np.inf
        _label(axes, rows, wording.title, is_ratio=pooled.scale == "log")
        axes.set_xlim(max(low, pooled.value - reach, least), min(high, pooled.value + reach))

    return plots.draw(paint, height=plots.rows_height(len(rows)) - 0.4)


def _label(axes: Axes, rows: list[tuple[str, str]], title: str, *, is_ratio: bool) -> None:
    places = range(len(rows))
    axes.set_yticks(places, [plots.shortened(name) for name, _ in rows])
    axes.set(ylim=(len(rows) - 0.4, -0.6), xlabel=title)
    axes.tick_params(axis="y", length=0)
    for row in places[::2]:
        axes.axhspan(row - 0.5, row + 0.5, color="#f4f6f8", zorder=0, lw=0)
    right = axes.secondary_yaxis("right")
    right.set_ticks(places, [text for _, text in rows])
    right.tick_params(length=0)
    right.spines["right"].set_visible(False)
    axes.xaxis.set_major_formatter(FormatStrFormatter("%g") if is_ratio else ScalarFormatter())
    if is_ratio:
        axes.xaxis.set_major_locator(FixedLocator(_RATIOS))
        axes.xaxis.set_minor_locator(NullLocator())
