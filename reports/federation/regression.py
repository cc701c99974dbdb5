"""A pooled regression's odds ratios, as a table and in words."""

import math
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from inpp.models.bundle.regression import (
    Z_95,
    Coefficient,
    Factor,
    Level,
    Ratio,
    RegressionReport,
    SplineCurve,
)
from inpp.rendering import plots
from inpp.rendering.blocks import Block, Details, Picture, Quiet
from inpp.rendering.figures import Grid
from inpp.storage.errors import plural
from inpp.storage.notes import Note
from inpp.tables import Schema

if TYPE_CHECKING:
    from matplotlib.axes import Axes

NOT_BY_SITE = (
    "The odds ratios are not adjusted for site. Where sites differ both in their patients and in "
    "their outcomes, that can distort a ratio, or reverse it."
)

_INTERACTIONS = (
    "A column that interacts has ratios at some values of the other. Any third that it interacts "
    "with is at its reference or its mean. A row with × is a ratio of odds ratios."
)
_PIECES = (
    "A primed term is a non-linear piece of a spline, in Harrell's form, and a colon marks a "
    "product. Every other number"
)
_MANY_MISSING = 0.2
_FAR = 14  # in log odds, where a plot ends


def odds_grid(report: RegressionReport, schema: Schema) -> Grid:
    is_binary = len({each.outcome for each in report.coefficients}) == 1
    headers = ["Class", "Column", "Comparison", "Odds ratio", "95% interval", "p"]
    grid = Grid(headers[is_binary:])
    units = {column.name: column.unit for column, _ in schema.numeric()}
    references = {each.column: each.reference for each in report.coefficients if not each.times}

    def change(factor: Factor) -> str:
        if factor.category is None:
            return f"for each {units[factor.column] or 'unit'}"
        return f"{factor.category} against {references[factor.column]}"

    def add(each: Coefficient, column: str, comparison: str) -> None:
        ratio, low, high = (_ratio(x, each) for x in (each.odds_ratio, each.low, each.high))
        cells = each.outcome, column, comparison, ratio, f"{low} to {high}", _p(each.p_value)
        grid.add(*cells[is_binary:])

    ratios = defaultdict[tuple[str, str], list[Ratio]](list)
    for ratio in report.ratios:
        ratios[ratio.outcome, ratio.column].append(ratio)
    for each in report.coefficients:
        names = [factor.column for factor in each.factors]
        if each.column is None or (each.times and report.formula.knots.keys() & names):
            continue  # the product of a spline's piece means nothing by itself
        if each.times:
            add(each, " × ".join(names), ", by ".join(map(change, each.factors)))
        elif (each.outcome, each.column) in ratios:
            for ratio in ratios[each.outcome, each.column]:
                add(ratio.with_interval(), each.column, _comparison(ratio))
            ratios[each.outcome, each.column] = []
        elif each.category is None:
            add(each, each.column, change(each.factors[0]))
        else:
            add(each, each.column, f"{each.category} against {each.reference}")
    return grid


def _comparison(ratio: Ratio) -> str:
    def written(level: Level) -> str:
        return level if isinstance(level, str) else f"{level:,.12g}"

    conditions = (f", where {name} is {written(level)}" for name, level in ratio.where.items())
    return f"{written(ratio.value)} against {written(ratio.against)}{''.join(conditions)}"


def tests_grid(report: RegressionReport) -> Grid:
    grid = Grid(["Wald test of", "χ²", "df", "p"])
    pairs = [each.columns for each in report.tests if each.part == "interaction"]
    for each in report.tests:
        name = " × ".join(each.columns)
        if each.part == "non-linear":
            name += ", non-linear part"
        elif each.part == "whole" and any(name in pair for pair in pairs):
            name += ", with its interactions"
        grid.add(name, f"{each.chi_square:.2f}", str(each.df), _p(each.p_value))
    return grid


def coefficient_fields(report: RegressionReport) -> dict[str, object]:
    """Give the coefficients, the tests and the splines as the commands' JSON has them."""
    stored = report.model_dump(mode="json")
    terms = zip(report.coefficients, stored["coefficients"], strict=True)
    return {
        "coefficients": [{"term": name_term(each), **fields} for each, fields in terms],
        "tests": [{"term": ":".join(each["columns"]), **each} for each in stored["tests"]],
        "knots": stored["formula"]["knots"],
        "splines": stored["curves"],
        "ratios": stored["ratios"],
    }


def name_term(coefficient: Coefficient) -> str:
    return ":".join(map(str, coefficient.factors)) or "(intercept)"


def describe_method(report: RegressionReport, schema: Schema) -> Iterator[str]:
    """Say how the odds ratios were estimated."""
    yield (
        f"Odds ratios are against the class {report.reference_class!r}. Each is adjusted for all "
        "other columns, without a penalty, and has a Wald 95% interval."
    )
    yield from report.formula.describe()
    if report.formula.interactions:
        yield _INTERACTIONS
    if report.clustered:
        yield f"Standard errors are clustered by person, of whom there are {report.people:,}."
    else:
        yield "Each row is taken for a person of its own."
    if report.site_terms:
        yield (
            "Each site has an intercept of its own, so the odds ratios are adjusted for site. "
            "Predictions use one intercept, at which the expected count over all sites is the "
            "observed."
        )
    else:
        yield NOT_BY_SITE
    if report.site_terms and report.one_class_sites:
        yield (
            f"Rows at {plural(report.one_class_sites, 'site')} with only one class count toward "
            "that, and tell nothing of the odds ratios."
        )
    yield from _extreme_values(report, schema)


def _extreme_values(report: RegressionReport, schema: Schema) -> Iterator[str]:
    fitted = {each.column for each in report.coefficients}
    numbers = [column.name for column, _ in schema.numeric() if column.name in fitted]
    ranges = [
        f"{name} ({low:g} to {high:g})"
        for name, (low, high) in report.clipped_to.items()
        if name in numbers
    ]
    if ranges:
        yield f"Any value beyond its declared range was clipped to it: {', '.join(ranges)}."
    if len(ranges) < len(numbers):
        which = "Other numbers" if ranges else "Numbers"
        yield f"{which} were fitted as they are, also beyond the ends of the schema's grid."


def describe_missing(report: RegressionReport) -> str:
    """Say what became of missing values."""
    if not report.gaps:
        return "No row had a missing value."
    shares = ", ".join(f"{name} ({share:.0%})" for name, share in report.gaps.items())
    many = [name for name, share in report.gaps.items() if share > _MANY_MISSING]
    said = (
        "No row was dropped for a missing value. A number was filled with the pooled mean, and a "
        f"category with the pooled shares, in at most this share of rows: {shares}. "
        "The intervals take the filled values as measured."
    )
    if many:
        said += f" With so many missing, compare a run with `--leave-out` for {', '.join(many)}."
    return said


def describe_regression(report: RegressionReport, schema: Schema) -> Iterator[Block]:
    """Give a pooled regression's odds ratios, with what a reader must know of them."""
    outcomes = dict.fromkeys(repr(each.outcome) for each in report.coefficients)
    subject = (
        f"Logistic regression of {' and of '.join(outcomes)}, on {plural(report.rows, 'row')}."
    )
    yield " ".join([subject, *describe_method(report, schema)])
    yield odds_grid(report, schema)
    if len(outcomes) == 1:
        yield Quiet(f"For the odds of {report.reference_class!r}, take reciprocals.")
    yield from (_plot(curve, report, schema) for curve in report.curves)
    yield tests_grid(report)
    yield from (Note(str(term), "term-omitted") for term in report.omitted)
    yield describe_missing(report)
    grid = Grid(["Class", "Term", "Log odds ratio", "Standard error"])
    for each in report.coefficients:
        grid.add(
            each.outcome, name_term(each), f"{each.estimate:.6g}", f"{each.standard_error:.6g}"
        )
    numbers = _PIECES if report.formula.knots or report.formula.interactions else "Each number"
    legend = (
        f"{numbers} enters linearly, and a measured range at its middle. A prediction holds every "
        f"number within its grid's ends. Log-likelihood {report.log_likelihood:.2f}."
    )
    if report.site_terms:
        legend += " The intercept and its standard error are for these sites together."
    yield Details("Coefficients and standard errors, with the intercept", [grid, Quiet(legend)])


def _plot(curve: SplineCurve, report: RegressionReport, schema: Schema) -> Picture:
    logs, errors = np.array(curve.estimates), Z_95 * np.array(curve.standard_errors)
    ratios, low, high = np.exp(np.clip([logs, logs - errors, logs + errors], -_FAR, _FAR))
    is_knot = np.isin(curve.values, report.formula.knots[curve.column])
    unit = next(column.unit for column, _ in schema.numeric() if column.name == curve.column)

    def paint(axes: "Axes") -> None:
        axes.axhline(1, color=plots.GREY, lw=0.8)
        axes.fill_between(curve.values, low, high, color=plots.BLUE, alpha=0.15, lw=0)
        axes.plot(curve.values, ratios, "o-", color=plots.BLUE, ms=4, markevery=[*is_knot])
        name = plots.shortened(curve.column)
        axes.set(xlabel=f"{name} ({unit})" if unit else name, ylabel="odds ratio", yscale="log")
        axes.margins(x=0)
        _label_ratios(axes)

    caption = (
        f"The odds of {curve.outcome!r} along {curve.column}, against {curve.against:,.12g}, with "
        "a pointwise 95% interval. Dots mark the knots."
    )
    if any(curve.column in pair for pair in report.formula.interactions):
        caption += " What it interacts with is at its reference or its mean."
    return Picture(
        partial(plots.draw, paint),
        f"The odds ratio along {curve.column}",
        caption,
    )


def _label_ratios(axes: "Axes") -> None:
    """Mark a logarithmic axis with plain numbers."""
    from matplotlib.ticker import LogLocator, NullLocator

    low, high = axes.get_ylim()
    multiples = (1.0,) if high > 1_000 * low else (1.0, 2.0, 5.0)
    axes.yaxis.set_major_locator(LogLocator(subs=multiples if high > 5 * low else "all"))
    axes.yaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter("{x:g}")


def _p(value: float) -> str:
    return "< 0.001" if value < 0.001 else f"{value:.3f}"


def _ratio(value: float | None, of: Coefficient) -> str:
    """Write a ratio with enough digits to tell the ends of the interval apart."""
    digits = min(max(1 - math.floor(math.log10(of.standard_error or 1)), 3), 12)
    return "too large" if value is None else f"{value:#.{digits}g}".removesuffix(".")
