"""A pooled regression's odds ratios, as a table and in words."""

import math

from inpp.models.bundle.regression import Coefficient, RegressionReport
from inpp.rendering.figures import Grid
from inpp.rendering.text import Part
from inpp.storage.errors import plural
from inpp.tables import Schema

NOT_BY_SITE = (
    "The odds ratios are not adjusted for site. Where sites differ both in their patients and in "
    "their outcomes, that can distort a ratio, or reverse it."
)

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


def describe_fit(report: RegressionReport) -> str:
    outcomes = dict.fromkeys(repr(each.outcome) for each in report.coefficients)
    said = [
        f"Logistic regression of {' and of '.join(outcomes)} against {report.reference_class!r}, "
        f"on {plural(report.rows, 'row')}, without a penalty. Each odds ratio is adjusted for all "
        "other columns, and has a Wald interval.",
        describe_sites(report),
    ]
    if report.clustered:
        said.append(
            f"Standard errors are clustered by person, of whom there are {report.people:,}."
        )
    else:
        said.append("Each row is taken for a person of its own.")
    if len(outcomes) == 1:
        said.append(f"For the odds of {report.reference_class!r}, take reciprocals.")
    return " ".join(said)


def describe_sites(report: RegressionReport) -> str:
    if not report.site_terms:
        return NOT_BY_SITE
    said = (
        "Each site has an intercept of its own, so the odds ratios are adjusted for site. "
        "Predictions use one intercept, at which the expected count over all sites is the observed."
    )
    if report.one_class_sites:
        said += (
            f" Rows at {plural(report.one_class_sites, 'site')} with only one class count toward "
            "that, and tell nothing of the odds ratios."
        )
    return said


def describe_ranges(report: RegressionReport, schema: Schema) -> str:
    """Say what became of extreme values. It is empty if the fit has no number."""
    fitted = {each.column for each in report.coefficients}
    numbers = [column.name for column, _ in schema.numeric() if column.name in fitted]
    ranges = [
        f"{name} ({low:g} to {high:g})"
        for name, (low, high) in report.clipped_to.items()
        if name in numbers
    ]
    said = []
    if ranges:
        said.append(f"Any value beyond its declared range was clipped to it: {', '.join(ranges)}.")
    if len(ranges) < len(numbers):
        which = "Other numbers" if ranges else "Numbers"
        said.append(f"{which} were fitted as they are, also beyond the ends of the schema's grid.")
    return " ".join(said)


def describe_gaps(report: RegressionReport) -> str:
    if not report.gaps:
        return "No row had a gap."
    shares = ", ".join(f"{name} ({share:.0%})" for name, share in report.gaps.items())
    many = [name for name, share in report.gaps.items() if share > _MANY_GAPS]
    said = (
        "No row was dropped for a gap. A missing number was filled with the pooled mean, and a "
        f"missing category with the pooled shares, in at most this share of rows: {shares}. "
        "The intervals take the filled values as measured."
    )
    if many:
        said += f" With so many gaps, compare a run with `--leave-out` for {', '.join(many)}."
    return said


def describe_regression(report: RegressionReport, schema: Schema) -> list[Part]:
    values = f"{describe_gaps(report)} {describe_ranges(report, schema)}".strip()
    return [describe_fit(report), odds_grid(report, schema), values, *map(str, report.omitted)]


def _ratio(value: float | None, of: Coefficient) -> str:
    """With enough digits to tell the ends of the interval apart."""
    digits = min(max(1 - math.floor(math.log10(of.standard_error or 1)), 3), 12)
    return "too large" if value is None else f"{value:#.{digits}g}".removesuffix(".")
