"""A converged regression's coefficients and standard errors, in the user's units."""

import math
from collections.abc import Collection

import numpy as np

from inpp.federated.regression.aliases import Aliases
from inpp.federated.regression.design import Design
from inpp.federated.regression.inference import Comparisons, outcome_names, wald_tests
from inpp.federated.regression.likelihood import Derivatives
from inpp.federated.regression.moments import Moments
from inpp.federated.regression.outcomes import middle_and_half
from inpp.federated.regression.plausible import plausible_ranges
from inpp.federated.regression.terms import (
    constant_terms,
    incomplete_terms,
    reference_of,
    without_estimates,
)
from inpp.models.bundle.federation import FEWEST_SECURE
from inpp.models.bundle.regression import Coefficient, RegressionReport, effects_of
from inpp.tables import Schema

_ROUNDING = 1e-12


def report_fit(
    schema: Schema,
    moments: Moments,
    aliases: Aliases,
    coefficients: np.ndarray,
    at_fit: Derivatives,
    *,
    sites: int,
    leave_out: Collection[str],
) -> RegressionReport:
    design = aliases.design
    units, covariance = design.to_own_units(), _covariance(design, at_fit, sites)
    log_likelihood = at_fit.log_likelihood
    if schema.measured:
        (middle, half), rows = middle_and_half(schema.measured), design.sizes[0]
        coefficients, covariance = (
            half * coefficients + middle * ~design.is_slope,
            half**2 * covariance,
        )
        variance = max(-2 * log_likelihood / rows, _ROUNDING) * half**2
        log_likelihood = -rows / 2 * (1 + math.log(2 * math.pi * variance))
    estimates = (units @ coefficients).reshape(design.shape)
    variances = np.diag(units @ covariance @ units.T).reshape(design.shape)
    references = {
        column.name: column.categories[
            reference_of(design.expansion, column, design.centre[at], moments.vary[at])
        ]
        for column, at in schema.categorical()
    }
    terms: list[dict[str, object]] = [{"column": None, "category": None, "reference": None}]
    for number in design.terms:
        first, *others = design.expansion.factors(number)
        feature = design.expansion.terms[number][0].feature
        reference = aliases.references.get(feature, references.get(first.column))
        terms.append({**dict(first), "reference": reference, "times": next(iter(others), None)})
    comparisons = Comparisons(design, coefficients, covariance, references)
    outcomes = outcome_names(design)
    return RegressionReport(
        kind=effects_of(schema).kind,
        rows=design.sizes[0],
        people=design.sizes[1],
        clustered=design.is_clustered,
        reference_class="" if schema.axis else schema.classes[design.classes[0]],
        log_likelihood=log_likelihood,
        coefficients=tuple(
            Coefficient.of(
                estimates[row, n],
                math.sqrt(max(variances[row, n], 0)),
                outcome=outcome,
                **names,
            )
            for row, outcome in enumerate(outcomes)
            for n, names in enumerate(terms)
            if n or not schema.time
        ),
        gaps=_gaps(schema, moments, leave_out),
        omitted=(
            *constant_terms(schema, moments, design, leave_out),
            *aliases.omitted,
            *without_estimates(schema, moments, design, leave_out),
            *incomplete_terms(design),
        ),
        site_terms=moments.mixed_sites is not None,
        one_class_sites=0 if moments.mixed_sites is None else sites - moments.mixed_sites,
        clipped_to={
            name: ends for name, ends in plausible_ranges(schema).items() if name not in leave_out
        },
        # With two, each could subtract its own Hessian from the sum.
        refits_at_home=(moments.mixed_sites or sites) >= FEWEST_SECURE,
        formula=design.expansion.formula,
        tests=(*wald_tests(design, coefficients, covariance),),
        curves=(*comparisons.curves(),),
        ratios=(*comparisons.ratios(),),
    )


def _covariance(design: Design, at_fit: Derivatives, sites: int) -> np.ndarray:
    """Give A⁻¹ B A⁻ᵀ, for equations whose derivative is −A and whose variance is B.

    Both are the information, but for two things. With site terms, the intercepts in A are those
    that predictions use. By person, B is the scatter, with the usual small-sample factor.
    Otherwise least squares scales B by the variance of its errors.
    """
    derivative, variance = at_fit.information.copy(), at_fit.information
    fitted = len(variance)
    if at_fit.overall is not None:
        derivative[~design.is_slope] = at_fit.overall[:, 1:]
        fitted += (sites - 1) * design.shape[0]
    (rows, people), schema = design.sizes, design.expansion.schema
    freedom = max(rows - fitted, 1)
    if at_fit.scatter is not None:
        factor = 1 if schema.time else (rows - 1) / freedom
        variance = people / (people - 1) * factor * at_fit.scatter
    elif schema.measured:
        variance = -2 * at_fit.log_likelihood / freedom * variance
    bread = np.linalg.inv(derivative)
    return np.asarray(bread @ variance @ bread.T)


def _gaps(schema: Schema, moments: Moments, leave_out: Collection[str]) -> dict[str, float]:
    given = {c.name: n for (c, _), n in zip(schema.numeric(), moments.given, strict=True)}
    given |= {column.name: moments.by_class[:, at].sum() for column, at in schema.categorical()}
    rows = moments.classes.sum()
    return {
        name: math.ceil(100 * (rows - given[name]) / rows) / 100
        for name in schema.names
        if given[name] < rows and name not in leave_out
    }
