"""Terms that the intercepts and the terms before them determine, and which so have no estimate."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from inpp.federated.regression.design import Design
from inpp.federated.regression.moments import Moments
from inpp.federated.regression.terms import constant_term
from inpp.models.bundle.regression import Factor, OmittedTerm
from inpp.storage.errors import InppError, quoted
from inpp.tables import Schema

_ALIASED = 1e-6  # the share of a term's variance that the terms before it leave
_INVOLVED = 1e-3


class Aliases(NamedTuple):
    """The terms that are left.

    `design` is without the `omitted` terms, and `is_kept` masks the coefficients that are left.

    `references` has the features that are compared with another category than their column's.
    """

    design: Design
    is_kept: np.ndarray
    omitted: list[OmittedTerm]
    references: dict[int, str]


def find_aliases(
    schema: Schema, design: Design, moments: Moments, information: np.ndarray
) -> Aliases:
    """Drop each term that those before it determine.

    `information` is of a model without slopes, so each class's block is a weighted sum of the
    inputs' products. With site terms, those are taken about each site's own means.
    """
    (others, width), expansion = design.shape, design.expansion
    names = expansion.features
    products = np.einsum("aiaj->ij", information.reshape(others, width, others, width))
    products = products / products[0, 0]
    is_kept, omitted, references = np.ones(width, bool), [], dict[int, str]()
    for n in _dependent(products):
        is_kept[n], before = False, np.flatnonzero(is_kept[:n])
        if design.terms[n - 1] >= schema.features:
            omitted.append(_further_term(expansion.factors(design.terms[n - 1])))
            continue
        weights = np.linalg.solve(products[np.ix_(before, before)], products[before, n])
        features = design.terms[before[1:][np.abs(weights[1:]) > _INVOLVED] - 1]
        sources, (column, category) = expansion.columns(features), names[design.terms[n - 1]]
        if not sources:
            omitted.append(constant_term(schema, moments, column, category))
            continue
        if moments.mixed_sites and category is not None and sources == [column.name]:
            references |= dict.fromkeys(features.tolist(), category)
            compared = quoted(str(names[feature][1]) for feature in features)
            cause = (
                f"Its sites lack the column's reference, so it stands in as that for {compared}."
            )
            remedy = "Categories that share no site cannot be compared."
        else:
            where = " within the sites" if moments.mixed_sites else ""
            cause = (
                f"It is collinear with {quoted(sources)}{where}, whose estimates include its "
                "effect."
            )
            remedy = "To estimate it instead, name one of those with --leave-out."
        omitted.append(
            OmittedTerm(column=column.name, category=category, cause=cause, remedy=remedy)
        )
    kept = replace(design, terms=expansion.completed(design.terms[is_kept[1:]]))
    is_kept[1:] = np.isin(design.terms, kept.terms)
    return Aliases(kept, np.tile(is_kept, others), omitted, references)


def _further_term(factors: list[Factor]) -> OmittedTerm:
    cause, remedy = "Too few values lie between the knots.", "Give fewer knots, or others."
    if len(factors) > 1:
        cause = "Some combination of the two columns has no rows, so other terms determine it."
        remedy = "Merge rare categories in the schema, or do without the interaction."
    name = ":".join(map(str, factors))
    return OmittedTerm(column=name, category=None, cause=cause, remedy=remedy)


def check_classes(schema: Schema, design: Design, information: np.ndarray) -> None:
    """Stop if, among sites that lack some classes, a term has an estimate for only some of them."""
    scale = np.sqrt(np.repeat(np.diag(information)[~design.is_slope], design.shape[1]))
    scale[scale == 0] = 1
    for n in _dependent(information / np.outer(scale, scale)):
        row, term = divmod(n, design.shape[1])
        name, reference = (schema.classes[design.classes[at]] for at in (row + 1, 0))
        cause, way = "no site links the two classes", "Join classes with --map-class, add owners"
        if term:
            column = ":".join(design.expansion.columns([design.terms[term - 1]]))
            cause = f"{column!r} does not vary on its own at the sites that link the two classes"
            way = "Name that column with --leave-out, join classes with --map-class"
        raise InppError(
            f"With an intercept for each site, the odds of {name!r} against {reference!r} cannot "
            f"be fitted: {cause}. {way}, or use --no-site-terms, at the risk of "
            "confounding by site."
        )


def _dependent(products: np.ndarray) -> Iterator[int]:
    """Give each row of a scaled Gram matrix that the rows before it leave nothing of."""
    rest = products.copy()
    for n in range(len(rest)):
        if rest[n, n] > _ALIASED:
            rest -= np.outer(rest[n], rest[n]) / rest[n, n]
        else:
            yield n
