"""A pooled regression's odds ratios, as a table and in words."""

import math

from inpp.models.bundle.regression import Coefficient, RegressionReport
from inpp.reports.scores.figures import Grid
from inpp.reports.text import Part
from inpp.storage.errors import plural
from inpp.tables import Schema

_MANY_GAPS = 0.2


def odds_grid(report: RegressionReport, schema: Schema) -> Grid:
    is_binary = len({each.outcome for each in report.coefficients}) == 1
    headers = ["Class", "Column", "Comparison", "Odds ratio", "95% interval", "p"]
    grid = Grid(headers[is_binary:])
    units = {column.name: column.unit for column, _ in schema.numeric()}
    for each in report.coefficients:
        if each.column is not None:
            change = f"{each.category} against {each.reference}"
            if each.category is None:
                change = f"for each {units[each.column] or 'unit'}"
            ratio, low, high = (_ratio(x, each) for x in (each.odds_ratio, each.low, each.high))
            p = "< 0.001" if each.p_value < 0.001 else f"{each.p_value:.3f}"
            grid.add(*(each.outcome, each.column, change, ratio, f"{low} to {high}", p)[is_binary:])
    return grid


def describe_fit(report: RegressionReport) -> str:
    outcomes = dict.fromkeys(repr(each.outcome) for each in report.coefficients)
    errors = "Each row is taken for a person of its own."
    if report.clustered:
        errors = f"Standard errors are clustered by person, of whom there are {report.people:,}."
    return (
        f"Logistic regression of {' and of '.join(outcomes)} against {report.reference_class!r}, "
        f"on {plural(report.rows, 'row')}, without a penalty. Each odds ratio is adjusted for all "
        f"other columns, and has a Wald interval. {errors}"
        + f" For the odds of {report.reference_class!r}, take reciprocals."
        * (len(outcomes) == 1)
    )


def describe_gaps(report: RegressionReport) -> str:
    if not report.gaps:
        return "No row had a gap."
    shares = ", ".join(f"{name} ({share:.0%})" for name, share in report.gaps.items())
    many = [name for name, share in report.gaps.items() if share > _MANY_GAPS]
    return (
        "No row was dropped for a gap. A missing number was filled with the pooled mean, and a "
        f"missing category with the pooled shares, in at most this share of rows: {shares}. "
        "The intervals take the filled values as measured."
        + f" With so many gaps, compare a run with `--leave-out` for {', '.join(many)}."
        * bool(many)
    )


def describe_regression(report: RegressionReport, schema: Schema) -> list[Part]:
    grid = odds_grid(report, schema)
    return [describe_fit(report), grid, describe_gaps(report), *map(str, report.omitted)]


def _ratio(value: float | None, of: Coefficient) -> str:
    """With enough digits to tell the ends of the interval apart."""
    digits = min(max(1 - math.floor(math.log10(of.standard_error or 1)), 3), 12)
    return "too large" if value is None else f"{value:#.{digits}g}".removesuffix(".")
