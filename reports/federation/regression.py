"""A pooled regression's odds ratios, as a table and in words."""

import math
from collections.abc import Iterator

from inpp.models.bundle.regression import Coefficient, RegressionReport
from inpp.rendering.blocks import Block, Details, Quiet
from inpp.rendering.figures import Grid
from inpp.storage.errors import plural
from inpp.storage.notes import Note
from inpp.tables import Schema

NOT_BY_SITE = (
    "The odds ratios are not adjusted for site. Where sites differ both in their patients and in "
    "their outcomes, that can distort a ratio, or reverse it."
)

_MANY_MISSING = 0.2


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


def coefficient_fields(report: RegressionReport) -> dict[str, list[dict[str, object]]]:
    """Give the coefficients as the commands' JSON has them."""
    listed = [{"term": name_term(each), **each.model_dump()} for each in report.coefficients]
    return {"coefficients": listed}


def name_term(coefficient: Coefficient) -> str:
    if coefficient.column is None:
        return "(intercept)"
    if coefficient.category is None:
        return coefficient.column
    return f"{coefficient.column}={coefficient.category}"


def describe_method(report: RegressionReport, schema: Schema) -> Iterator[str]:
    """Say how the odds ratios were estimated."""
    yield (
        f"Odds ratios are against the class {report.reference_class!r}. Each is adjusted for all "
        "other columns, without a penalty, and has a Wald 95% interval."
    )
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
    yield from (Note(str(term), "term-omitted") for term in report.omitted)
    yield describe_missing(report)
    grid = Grid(["Class", "Term", "Log odds ratio", "Standard error"])
    for each in report.coefficients:
        grid.add(
            each.outcome, name_term(each), f"{each.estimate:.6g}", f"{each.standard_error:.6g}"
        )
    legend = (
        "Each number enters linearly, and a measured range at its middle. A prediction holds every "
        f"number within its grid's ends. Log-likelihood {report.log_likelihood:.2f}."
    )
    if report.site_terms:
        legend += " The intercept and its standard error are for these sites together."
    yield Details("Coefficients and standard errors, with the intercept", [grid, Quiet(legend)])


def _ratio(value: float | None, of: Coefficient) -> str:
    """Write a ratio with enough digits to tell the ends of the interval apart."""
    digits = min(max(1 - math.floor(math.log10(of.standard_error or 1)), 3), 12)
    return "too large" if value is None else f"{value:#.{digits}g}".removesuffix(".")
