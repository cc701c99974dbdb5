"""Which terms a regression can estimate, and why it cannot estimate the others."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

import numpy as np

from inpp.federated.regression.design import Design, name_features
from inpp.federated.regression.sums import Moments
from inpp.models.bundle.regression import OmittedTerm
from inpp.storage.errors import InppError, quoted
from inpp.tables import CategoryColumn, Schema

_ALIASED = 1e-6  # the share of a term's variance that the terms before it leave
_OTHER_WAYS = "or train a model that needs no finite odds ratios, with --learner network."


def design_for(schema: Schema, moments: Moments, leave_out: Collection[str]) -> Design:
    """The commonest class is the reference. Raises if categories leave no fit to be found."""
    classes = np.flatnonzero(moments.classes)
    if len(classes) < 2:
        raise InppError(
            "The clients' rows are all of one class, so there is nothing to fit. "
            "Add an owner that has another."
        )
    reference = int(moments.classes.argmax())
    classes = np.append(reference, classes[classes != reference])
    centre, scale, terms = np.zeros(schema.features), np.ones(schema.features), list[int]()
    numeric = [at for _, at in schema.numeric()]
    centre[numeric], scale[numeric] = moments.means, moments.spreads
    cells = moments.by_class[classes]
    is_used = np.array([column.name not in leave_out for column, _ in name_features(schema)])
    is_separated = is_used & cells.any(axis=0) & ~cells.all(axis=0)
    for column, at in schema.layout():
        used = [at.start]
        if isinstance(column, CategoryColumn):
            counts = cells[:, at].sum(axis=0) * ~is_separated[at]
            if is_separated[at].any() and (len(classes) > 2 or not counts.any()):
                raise _empty_cell(schema, column, classes, cells[:, at])
            centre[at] = shares = counts / max(counts.sum(), 1)
            scale[at] = np.sqrt(shares * (1 - shares)) + (shares * (1 - shares) == 0)
            reference = reference_of(schema, column, shares)
            used = [at.start + n for n in np.flatnonzero(counts) if n != reference]
        terms += used * (column.name not in leave_out)
    # The crude ratio with half a row in each cell (Haldane's), unless that points the wrong way.
    crude = np.log(
        (cells[1] + 0.5) / (cells[0] + 0.5) / np.divide(*moments.classes[classes[1::-1]])
    )
    stand_ins = np.where(is_separated & ((crude > 0) == (cells[1] > 0)), crude, 0)
    sizes = np.array([moments.classes.sum(), moments.people])
    return Design(centre, scale, np.array(terms, np.int64), classes, sizes, is_separated, stand_ins)


def reference_of(schema: Schema, column: CategoryColumn, shares: np.ndarray) -> int:
    """The first category that has rows, where someone chose their order; or else the commonest."""
    return int((shares > 0 if schema.declared or column.ordered else shares).argmax())


def without_aliases(
    schema: Schema, design: Design, information: np.ndarray
) -> tuple[Design, np.ndarray, list[OmittedTerm]]:
    """Drop each term that those before it determine. Also gives a mask of the coefficients left.

    `information` is of a model without slopes, so its first block is the inputs' mean products.
    """
    (others, width), names = design.shape, name_features(schema)
    products = information[:width, :width] / information[0, 0]
    rest, is_kept, omitted = products.copy(), np.ones(width, bool), []
    for n in range(width):
        if rest[n, n] > _ALIASED:
            rest -= np.outer(rest[n], rest[n]) / rest[n, n]
            continue
        is_kept[n], before = False, np.flatnonzero(is_kept[:n])
        weights = np.linalg.solve(products[np.ix_(before, before)], products[before, n])
        sources = _columns(schema, design.terms[before[1:][np.abs(weights[1:]) > 1e-3] - 1])
        column, category = names[design.terms[n - 1]]
        cause, remedy = "It never varies.", "Check that the owners' tables fill it in."
        if sources:
            cause = f"It is collinear with {quoted(sources)}, whose odds ratios include its effect."
            remedy = "To estimate it instead, name one of those with --leave-out."
        omitted.append(
            OmittedTerm(column=column.name, category=category, cause=cause, remedy=remedy)
        )
    return replace(design, terms=design.terms[is_kept[1:]]), np.tile(is_kept, others), omitted


def separation(schema: Schema, design: Design, step: np.ndarray) -> InppError:
    """For a fit whose coefficients keep growing along `step`."""
    growth = np.abs(step.reshape(design.shape)[:, 1:]).max(axis=0)
    order = np.argsort(-growth)
    names = _columns(schema, design.terms[order[growth[order] > 0.1 * growth.max()]])
    together = " together" * (len(names) > 1)
    return InppError(
        f"The regression has no finite fit, because of separation: {quoted(names)}{together} can "
        "tell the class of some rows without error. If a column was recorded after the outcome, "
        f"or the rows are few, name it with --leave-out; or add owners, {_OTHER_WAYS}"
    )


def without_estimates(
    schema: Schema, moments: Moments, design: Design, leave_out: Collection[str]
) -> Iterator[OmittedTerm]:
    """The categories that have no rows, or rows of only one class."""
    for feature, (column, category) in enumerate(name_features(schema)):
        counts = moments.by_class[:, feature]
        if design.is_separated[feature]:
            only = schema.classes[counts.argmax()]
            cause = f"It shows separation: all its rows are {only!r}, so the ratio has no bound."
            remedy = (
                "The other ratios hold, and predictions use its crude ratio with half a row added "
                "to each cell. To estimate it, merge it with another category in the schema."
            )
        elif category is not None and not counts.any() and column.name not in leave_out:
            cause = "No row has it."
            remedy = "The model answers as for the reference. Add an owner that has such rows."
        else:
            continue
        yield OmittedTerm(column=column.name, category=category, cause=cause, remedy=remedy)


def _empty_cell(
    schema: Schema, column: CategoryColumn, classes: np.ndarray, cells: np.ndarray
) -> InppError:
    lacked, category = np.argwhere((cells == 0) & cells.any(axis=0))[0]
    return InppError(
        "The regression has no finite fit, because of separation: no row with "
        f"{column.categories[category]!r} in {column.name!r} is of the class "
        f"{schema.classes[classes[lacked]]!r}. Name that column with --leave-out, or merge its "
        f"rare categories in the schema, {_OTHER_WAYS}"
    )


def _columns(schema: Schema, features: Iterable[int]) -> list[str]:
    names = name_features(schema)
    return list(dict.fromkeys(names[feature][0].name for feature in features))
