"""Figures as `data:` addresses. Inside an `<img>`, an SVG cannot run scripts."""

import base64
import io
import warnings
from collections.abc import Callable, Sequence

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from inpp.tables.estimates import Estimate

BLUE, ORANGE, GREY = "#1f5fa8", "#c8571b", "#8a929b"

_LONGEST_LABEL = 28


def draw(paint: Callable[[Axes], object], width: float = 7.4, height: float = 3.0) -> str:
    with matplotlib.rc_context(), warnings.catch_warnings(action="ignore", category=UserWarning):
        matplotlib.rc("text", parse_math=False)  # a dollar sign in a name is a dollar sign
        matplotlib.rc("font", size=9.5)
        matplotlib.rc("svg", fonttype="none")  # the browser has fonts for every script
        matplotlib.rc("svg", hashsalt="inpp")  # so that the same figures give the same bytes
        matplotlib.rc("legend", frameon=False)
        matplotlib.rc("axes", edgecolor=GREY, axisbelow=True)
        matplotlib.rc("axes.spines", top=False, right=False)
        figure = Figure((width, height), layout="constrained")
        paint(figure.subplots())
        svg = io.BytesIO()
        figure.savefig(
            svg, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
        )
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def rows_height(rows: int) -> float:
    return 1.0 + 0.24 * rows


def shortened(name: str) -> str:
    name = "".join(filter(str.isprintable, name))
    return name if len(name) <= _LONGEST_LABEL else name[: _LONGEST_LABEL - 1] + "…"


def label_rows(axes: Axes, names: Sequence[str], x_label: str) -> None:
    """One row for each name, top to bottom, against shares from 0 to 100%."""
    labels = list(map(shortened, names))
    axes.set_yticks(range(len(labels)), labels)
    axes.set(ylim=(len(labels) - 0.4, -0.6), xlim=(0, 1.01), xlabel=x_label)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="x", color="#e6e9ec")
    axes.tick_params(axis="y", length=0)
    for row in range(0, len(labels), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="#f4f6f8", zorder=0, lw=0)


def legend_above(axes: Axes) -> None:
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, borderaxespad=0.2)


def values_and_errors(estimates: Sequence[Estimate]) -> tuple[np.ndarray, np.ndarray]:
    low, value, high = np.array([(e.low, e.value, e.high) for e in estimates]).T
    return value, np.array([value - low, high - value])
