"""The files that a steward reviews: the boxes as CSV, and the risk report as HTML and JSON."""

import json
import textwrap
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from inpp.parties.input.assessment import Assessment, SweepPoint
from inpp.privacy.risk import Risk, Shape
from inpp.reports import plots
from inpp.reports.findings import what_it_reveals, what_leaves
from inpp.reports.pages import write_page
from inpp.storage.files import write_atomically
from inpp.tables import Release, Schema
from inpp.tables.writing import release_columns, to_csv

_BOX_FILES = ("en.csv", "in.csv")
_MOST_COLUMNS = 24


def write_boxes(out: Path, release: Release, schema: Schema) -> list[str]:
    for name, columns in zip(_BOX_FILES, release_columns(release, schema), strict=True):
        write_atomically(out / name, to_csv(columns))
    return [str(out / name) for name in _BOX_FILES]


def write_review(
    out: Path, assessment: Assessment, release: Release, schema: Schema
) -> tuple[dict[str, Any], list[str]]:
    """Returns the report's fields, and its findings as lines for a terminal."""
    risk, shape = assessment.risk, assessment.shape
    findings = [
        what_leaves(assessment),
        *(what_it_reveals(risk, assessment.labels) if risk else ()),
    ]
    fields = assessment.model_dump(mode="json") | {
        "min_group": shape.min_group,
        "findings": [finding._asdict() for finding in findings],
    }
    write_boxes(out, release, schema)
    write_atomically(out / "report.json", json.dumps(fields, indent=2))
    write_page(
        out / "report.html",
        "risk.html",
        assessment=assessment,
        findings=findings,
        most_columns=_MOST_COLUMNS,
        guessing_plot=_guessing_plot(risk) if risk else None,
        widths_plot=_widths_plot(shape),
        sizes_plot=plots.draw(lambda axes: _paint_sizes(axes, shape), height=2.2),
        sweep_plot=assessment.sweep
        and plots.draw(lambda axes: _paint_sweep(axes, assessment.sweep)),
    )

    lines = []
    for finding in findings:
        lines += ["", finding.question]
        lines += textwrap.wrap(
            f"{finding.answer} {finding.detail}", 96, initial_indent="  ", subsequent_indent="  "
        )
    lines += [
        "",
        f"The report is {out / 'report.html'}; the boxes are in en.csv and in.csv beside it.",
    ]
    return fields | {"report": str(out / "report.html")}, lines


def _guessing_plot(risk: Risk) -> str:
    cells = sorted(risk.cells, key=lambda cell: cell.without_release.value - cell.members.value)
    shown = [*filter(None, [risk.label]), *cells[:_MOST_COLUMNS]]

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
        names = [cell.column + " (class)" * (cell is risk.label) for cell in shown]
        plots.label_rows(axes, names, "guessed right")
        plots.legend_above(axes)

    return plots.draw(paint, height=1.25 * plots.rows_height(len(shown)))


def _widths_plot(shape: Shape) -> str:
    shown = sorted(shape.widths, key=lambda width: width.median_cells / width.cells)[:_MOST_COLUMNS]

    def paint(axes: Axes) -> None:
        bars = axes.barh(
            range(len(shown)), [w.median_cells / w.cells for w in shown], 0.6, color=plots.BLUE
        )
        axes.bar_label(bars, [f"{w.median_cells:g} of {w.cells}" for w in shown], padding=4, size=8)
        plots.label_rows(axes, [w.column for w in shown], "share of the column's cells left open")

    return plots.draw(paint, height=plots.rows_height(len(shown)))


def _paint_sizes(axes: Axes, shape: Shape) -> None:
    sizes = list(shape.group_sizes)
    axes.bar(sizes, [size * boxes for size, boxes in shape.group_sizes.items()], color=plots.BLUE)
    axes.set(xlabel="records in the box", ylabel="records", xlim=(0, max(sizes) + 1))
    axes.xaxis.set_major_locator(MaxNLocator(16, integer=True))


def _paint_sweep(axes: Axes, points: tuple[SweepPoint, ...]) -> None:
    risks, risk_errors = plots.values_and_errors([point.linkage for point in points])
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
        xlabel="chance of picking out a known record's row",
        ylabel="expected accuracy",
        xlim=(0, None),
    )
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
