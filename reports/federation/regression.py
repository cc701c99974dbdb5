"""A pooled regression's effects, as a table and in words."""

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
    effects_of,
)
from inpp.rendering import plots
from inpp.rendering.blocks import Block, Details, Picture, Quiet
from inpp.rendering.figures import Grid
from inpp.storage.errors import plural
from inpp.storage.notes import Note
from inpp.tables import Schema

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SHARED = {
    "logistic": "one intercept, at which the expected count over all sites is the observed",
    "cox": "one baseline hazard for all sites, which is constant between the schema's times",
    "linear": "one intercept, at which the mean error over all sites is zero",
}
_INTERACTIONS = (
    "A column that interacts has {} at some values of the other. Any third that it interacts "
    "with is at its reference or its mean. A row with × is a {}."
)
_PIECES = (
    "A primed term is a non-linear piece of a spline, in Harrell's form, and a colon marks a "
    "product. Every other number"
)
_MANY_MISSING = 0.2
_FAR = 14  # in log odds, where a plot ends


def not_by_site(schema: Schema) -> str:
    return (
        f"The {effects_of(schema).many} are not adjusted for site. Where sites differ both in "
        "their patients and in their outcomes, that can distort one, or reverse it."
    )


def odds_grid(report: RegressionReport, schema: Schema) -> Grid:
    is_binary = len({each.outcome for each in report.coefficients}) == 1
    headers = [
        "Class",
        "Column",
        "Comparison",
        effects_of(schema).one.capitalize(),
        "95% interval",
        "p",
    ]
    grid = Grid(headers[is_binary:])
    units = {column.name: column.unit for column, _ in schema.numeric()}
    references = {each.column: each.reference for each in report.coefficients if not each.times}

    def change(factor: Factor) -> str:
        if factor.category is None:
            return units[factor.column] or "unit"
        return f"({factor.category} against {references[factor.column]})"

    def add(each: Coefficient, column: str, comparison: str) -> None:
        ratio, low, high = (_ratio(x, each) for x in (each.odds_ratio, each.low, each.high))
        if report.kind == "linear":
            digits = max(1 - math.floor(math.log10(each.standard_error or 1)), 0)
            ratio, low, high = (f"{x:z,.{digits}f}" for x in (each.estimate, *_ends(each)))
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
            add(each, " × ".join(names), " × ".join(map(change, each.factors)))
        elif (each.outcome, each.column) in ratios:
            for ratio in ratios[each.outcome, each.column]:
                add(ratio.with_interval(), each.column, _comparison(ratio))
            ratios[each.outcome, each.column] = []
        elif each.category is None:
            add(each, each.column, f"for each {change(each.factors[0])}")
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
        "coefficients": [_in_own_terms(report, *pair) for pair in terms],
        "tests": [{"term": ":".join(each["columns"]), **each} for each in stored["tests"]],
        "knots": stored["formula"]["knots"],
        "splines": stored["curves"],
        "ratios": stored["ratios"],
    }


def _in_own_terms(report: RegressionReport, each: Coefficient, fields: dict[str, object]) -> object:
    """Name a coefficient's term, and give its figures as its kind of fit has them."""
    fields = {"term": name_term(each), **fields}
    if report.kind == "cox":
        fields["hazard_ratio"] = fields.pop("odds_ratio")
    elif report.kind == "linear":
        del fields["odds_ratio"]
        fields["low"], fields["high"] = _ends(each)
    return fields


def _ends(each: Coefficient) -> tuple[float, float]:
    margin = Z_95 * each.standard_error
    return each.estimate - margin, each.estimate + margin


def name_term(coefficient: Coefficient) -> str:
    return ":".join(map(str, coefficient.factors)) or "(intercept)"


def describe_method(report: RegressionReport, schema: Schema) -> Iterator[str]:
    """Say how the effects were estimated."""
    effects = effects_of(schema)
    opening = {
        "logistic": f"Odds ratios are against the class {report.reference_class!r}.",
        "cox": "Hazard ratios are over all follow-up, with Breslow's method for tied times.",
        "linear": f"Mean differences are in the unit of {schema.label!r}.",
    }
    yield (
        f"{opening[report.kind]} Each is adjusted for all other columns, without a penalty, and "
        "has a Wald 95% interval."
    )
    yield from report.formula.describe()
    if report.formula.interactions:
        product = "difference of differences" if schema.measured else f"ratio of {effects.many}"
        yield _INTERACTIONS.format("differences" if schema.measured else "ratios", product)
    if report.clustered:
        yield f"Standard errors are clustered by person, of whom there are {report.people:,}."
    else:
        yield "Each row is taken for a person of its own."
    if report.site_terms:
        yield (
            f"Each site has {effects.site_term} of its own, so the {effects.many} are adjusted for "
            f"site. Predictions use {_SHARED[report.kind]}."
        )
    else:
        yield not_by_site(schema)
    if report.site_terms and report.one_class_sites:
        lack = "no event" if schema.time else "only one class"
        yield (
            f"Rows at {plural(report.one_class_sites, 'site')} with {lack} count toward that, and "
            f"tell nothing of the {effects.many}."
        )
    yield from _extreme_values(report, schema)


def _extreme_values(report: RegressionReport, schema: Schema) -> Iterator[str]:
    fitted = {each.column for each in report.coefficients}
    numbers = [column.name for column, _ in schema.numeric() if column.name in fitted]
    if schema.measured:
        numbers.append(schema.label)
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
    """Give a pooled regression's effects, with what a reader must know of them."""
    outcomes = dict.fromkeys(repr(each.outcome) for each in report.coefficients)
    effects = effects_of(schema)
    model = effects.model[0].upper() + effects.model[1:]
    subject = f"{model} of {' and of '.join(outcomes)}, on {plural(report.rows, 'row')}."
    yield " ".join([subject, *describe_method(report, schema)])
    yield odds_grid(report, schema)
    if len(outcomes) == 1 and not schema.axis:
        yield Quiet(f"For the odds of {report.reference_class!r}, take reciprocals.")
    yield from (_plot(curve, report, schema) for curve in report.curves)
    yield tests_grid(report)
    yield from (Note(term.describe(effects.one), "term-omitted") for term in report.omitted)
    yield describe_missing(report)
    estimate = "Coefficient" if schema.measured else f"Log {effects.one}"
    grid = Grid(["Outcome" if schema.axis else "Class", "Term", estimate, "Standard error"])
    for each in report.coefficients:
        grid.add(
            each.outcome, name_term(each), f"{each.estimate:.6g}", f"{each.standard_error:.6g}"
        )
    numbers = _PIECES if report.formula.knots or report.formula.interactions else "Each number"
    legend = (
        f"{numbers} enters linearly, and a measured range at its middle. A prediction holds every "
        f"number within its grid's ends. Log-likelihood {report.log_likelihood:.2f}."
    )
    if report.site_terms and not schema.time:
        legend += " The intercept and its standard error are for these sites together."
    intercept = "" if schema.time else ", with the intercept"
    yield Details(f"Coefficients and standard errors{intercept}", [grid, Quiet(legend)])


def _plot(curve: SplineCurve, report: RegressionReport, schema: Schema) -> Picture:
    logs, errors = np.array(curve.estimates), Z_95 * np.array(curve.standard_errors)
    lines, effect = np.array([logs, logs - errors, logs + errors]), effects_of(schema).one
    ratios, low, high = lines if schema.measured else np.exp(lines.clip(-_FAR, _FAR))
    is_knot = np.isin(curve.values, report.formula.knots[curve.column])
    unit = next(column.unit for column, _ in schema.numeric() if column.name == curve.column)

    def paint(axes: "Axes") -> None:
        axes.axhline(0 if schema.measured else 1, color=plots.GREY, lw=0.8)
        axes.fill_between(curve.values, low, high, color=plots.BLUE, alpha=0.15, lw=0)
        axes.plot(curve.values, ratios, "o-", color=plots.BLUE, ms=4, markevery=[*is_knot])
        name = plots.shortened(curve.column)
        axes.set(xlabel=f"{name} ({unit})" if unit else name, ylabel=effect)
        axes.margins(x=0)
        if not schema.measured:
            axes.set_yscale("log")
            _label_ratios(axes)

    caption = (
        f"The {effect.split()[0]} of {curve.outcome!r} along {curve.column}, against "
        f"{curve.against:,.12g}, with a pointwise 95% interval. Dots mark the knots."
    )
    if any(curve.column in pair for pair in report.formula.interactions):
        caption += " What it interacts with is at its reference or its mean."
    return Picture(
        partial(plots.draw, paint),
        f"The {effect} along {curve.column}",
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
    return "<0.001" if value < 0.001 else f"{value:.3f}"


def _ratio(value: float | None, of: Coefficient) -> str:
    """Write a ratio with enough digits to tell the ends of the interval apart."""
    digits = min(max(1 - math.floor(math.log10(of.standard_error or 1)), 3), 12)
    return "too large" if value is None else f"{value:#.{digits}g}".removesuffix(".")
