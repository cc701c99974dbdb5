"""A converged regression's coefficients and standard errors, in the user's units."""

import math
from collections.abc import Collection, Iterable

import numpy as np

from inpp.federated.regression.design import Design, name_features
from inpp.federated.regression.sums import Derivatives, Moments
from inpp.federated.regression.terms import reference_of, without_estimates
from inpp.models.bundle.regression import Coefficient, OmittedTerm, RegressionReport
from inpp.tables import Schema


def report_fit(
    schema: Schema,
    design: Design,
    moments: Moments,
    coefficients: np.ndarray,
    at_fit: Derivatives,
    aliased: Iterable[OmittedTerm],
    leave_out: Collection[str],
) -> RegressionReport:
    units, features = design.to_own_units(), name_features(schema)
    estimates = (units @ coefficients).reshape(design.shape)
    variances = np.diag(units @ _covariance(design, at_fit) @ units.T).reshape(design.shape)
    references = {
        column.name: column.categories[reference_of(schema, column, design.centre[at])]
        for column, at in schema.categorical()
    }
    terms = [(None, None), *((features[n][0].name, features[n][1]) for n in design.terms)]
    return RegressionReport(
        rows=design.sizes[0],
        people=design.sizes[1],
        clustered=design.is_clustered,
        reference_class=schema.classes[design.classes[0]],
        log_likelihood=at_fit.log_likelihood,
        coefficients=tuple(
            Coefficient.of(
                estimates[row, n],
                math.sqrt(max(variances[row, n], 0)),
                outcome=schema.classes[code],
                column=column,
                category=category,
                reference=references.get(column or ""),
            )
            for row, code in enumerate(design.classes[1:])
            for n, (column, category) in enumerate(terms)
        ),
        gaps=_gaps(schema, moments, leave_out),
        omitted=(*aliased, *without_estimates(schema, moments, design, leave_out)),
    )


def _covariance(design: Design, at_fit: Derivatives) -> np.ndarray:
    """The inverse information; or by person, the sandwich with the usual small-sample factor."""
    bread = np.linalg.inv(at_fit.information)
    if at_fit.scatter is None:
        return bread
    rows, people = design.sizes
    factor = people / (people - 1) * (rows - 1) / max(rows - len(bread), 1)
    return np.asarray(factor * bread @ at_fit.scatter @ bread)


def _gaps(schema: Schema, moments: Moments, leave_out: Collection[str]) -> dict[str, float]:
    given = {c.name: n for (c, _), n in zip(schema.numeric(), moments.given, strict=True)}
    given |= {column.name: moments.by_class[:, at].sum() for column, at in schema.categorical()}
    rows = moments.classes.sum()
    return {
        name: math.ceil(100 * (rows - given[name]) / rows) / 100
        for name in schema.names
        if given[name] < rows and name not in leave_out
    }
