"""Figures as `data:` addresses. Inside an `<img>`, an SVG cannot run scripts.

matplotlib is loaded by the first drawing, so that a terminal never waits for it.
"""

from __future__ import annotations

import base64
import io
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from inpp.tables.estimates import Estimate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BLUE, ORANGE, GREY = "#1f5fa8", "#c8571b", "#8a929b"

_LONGEST_LABEL = 28


def draw(paint: Callable[[Axes], object], width: float = 7.4, height: float = 3.0) -> str:
    """Have `paint` fill a pair of axes, and return the address of the picture."""
    import matplotlib
    from matplotlib.figure import Figure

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


def stripe_rows(axes: Axes, names: Sequence[str], x_label: str) -> None:
    """Give each name a row, from top to bottom."""
    axes.set_yticks(range(len(names)), map(shortened, names))
    axes.set(ylim=(len(names) - 0.4, -0.6), xlabel=x_label)
    axes.tick_params(axis="y", length=0)
    for row in range(0, len(names), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="#f4f6f8", zorder=0, lw=0)


def label_rows(axes: Axes, names: Sequence[str], x_label: str, reach: float = 1.01) -> None:
    """Give each name a row, against shares from 0 to `reach`."""
    stripe_rows(axes, names, x_label)
    axes.set_xlim(0, reach)
    axes.xaxis.set_major_formatter(in_percent)
    axes.grid(axis="x", color="#e6e9ec")


def square(axes: Axes, x_label: str, y_label: str, reach: float = 1) -> None:
    """Show shares from 0 to `reach` on both axes."""
    axes.set(xlabel=x_label, ylabel=y_label, xlim=(0, reach), ylim=(0, reach), aspect=1)
    axes.xaxis.set_major_formatter(in_percent)
    axes.yaxis.set_major_formatter(in_percent)


def in_percent(share: float, _position: object) -> str:
    """Label a tick."""
    return f"{100 * share:zg}%"


def legend_above(axes: Axes) -> None:
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, borderaxespad=0.2)


def values_and_errors(estimates: Sequence[Estimate]) -> tuple[np.ndarray, np.ndarray]:
    low, value, high = np.array([(e.low, e.value, e.high) for e in estimates]).T
    return value, np.array([value - low, high - value])
