"""Which terms a regression can estimate, and why it cannot estimate the others."""

from collections.abc import Collection, Iterator

import numpy as np

from inpp.federated.regression.design import Design
from inpp.federated.regression.expansion import Expansion, name_features
from inpp.federated.regression.moments import Moments
from inpp.models.bundle.federation import Federation
from inpp.models.bundle.regression import OmittedTerm
from inpp.storage.errors import InppError, InputError, quoted
from inpp.tables import CategoryColumn, NumericColumn, Schema
from inpp.tables.columns import Column

_OTHER_WAYS = "or train a model that needs no finite ratios, with --mode federated."


def design_for(expansion: Expansion, moments: Moments, leave_out: Collection[str]) -> Design:
    """Choose the terms."""
    schema = expansion.schema
    classes = _classes_in_order(schema, moments)
    centre, scale, terms = np.zeros(schema.features), np.ones(schema.features), list[int]()
    numeric = [at for _, at in schema.numeric()]
    centre[numeric], scale[numeric] = moments.means, moments.spreads
    cells = moments.by_class[classes]
    is_used = np.array([column.name not in leave_out for column, _ in name_features(schema)])
    is_separated = is_used & cells.any(axis=0) & ~cells.all(axis=0)
    if schema.axis:  # only a category without events has no bound
        is_separated &= cells[1] == 0
    for column, at in schema.layout():
        used = [at.start]
        if isinstance(column, CategoryColumn):
            counts = cells[:, at].sum(axis=0) * ~is_separated[at]
            if is_separated[at].any() and (len(classes) > 2 or not counts.any()):
                raise _empty_cell(schema, column, classes, cells[:, at])
            centre[at] = shares = counts / max(counts.sum(), 1)
            scale[at] = np.sqrt(shares * (1 - shares)) + (shares * (1 - shares) == 0)
            reference = reference_of(expansion, column, shares, moments.vary[at])
            used = [at.start + n for n in np.flatnonzero(counts) if n != reference]
        if column.name not in leave_out:
            # Filling in would make a constant vary, and give it the odds ratio of being missing.
            terms += [feature for feature in used if moments.vary[feature]]
    # The crude ratio with half a row in each cell (Haldane's), unless that points the wrong way.
    overall = np.divide(*moments.classes[classes[1::-1]].clip(0.5))
    crude = np.log((cells[1] + 0.5) / (cells[0] + 0.5) / overall)
    stand_ins = np.where(is_separated & ((crude > 0) == (cells[1] > 0)), crude, 0)
    sizes = np.array([moments.classes.sum(), moments.people])
    kept = expansion.completed([*terms, *range(schema.features, len(expansion.terms))])
    return Design(centre, scale, kept, classes, sizes, is_separated, stand_ins, expansion)


def _classes_in_order(schema: Schema, moments: Moments) -> np.ndarray:
    """Give those that have rows. The first is the reference: the commonest but the event."""
    if schema.axis and moments.classes[1]:
        return np.arange(2)
    if len(classes := np.flatnonzero(moments.classes)) < 2:
        lack = "are all of one class" if not schema.axis else "have no event"
        raise InppError(
            f"The clients' rows {lack}, so there is nothing to fit. Add an owner whose rows differ."
        )
    others = classes[classes != schema.event]
    reference = int(others[moments.classes[others].argmax()])
    return np.append(reference, classes[classes != reference])


def reference_of(
    expansion: Expansion, column: CategoryColumn, shares: np.ndarray, vary: np.ndarray
) -> int:
    """Take the analyst's choice, or the first in an order that someone chose, or the commonest.

    One that no site has beside another can be compared with none, so it comes last.
    """
    if (shares * vary).any():
        shares = shares * vary
    chosen = expansion.formula.references.get(column.name)
    if chosen is None:
        return int((shares > 0 if expansion.schema.declared or column.ordered else shares).argmax())
    if shares.any() and not shares[column.categories.index(chosen)]:
        raise InppError(
            f"Nothing can be compared with {chosen!r} in {column.name!r}: it has no rows, or rows "
            "of only one class, or no site has it beside another. Choose another --reference.",
            code="empty-reference",
        )
    return column.categories.index(chosen)


def check_site_terms(settings: Federation, schema: Schema) -> None:
    if schema.time and not settings.site_terms:
        raise InputError(
            "Cox's regression is always stratified by site, since one baseline for all would need "
            "the sites' exact event times. Leave out --no-site-terms.",
            code="unused-option",
        )


def check_sites(schema: Schema, moments: Moments, *, secure: bool) -> None:
    """Stop before site terms give nothing, or give one site's own sums."""
    if schema.time and moments.mixed_sites == 1 and secure:
        raise InppError(
            "Only one site has any event, so the sums would be that site's own, and none is asked "
            "for. Add owners that have events."
        )
    if moments.mixed_sites == 0:
        cause = "No site has more than one class, so an intercept for each leaves nothing to fit."
    elif moments.mixed_sites == 1 and secure:
        cause = (
            "Only one site has more than one class. With an intercept for each site, the sums "
            "would be that site's own, so none is asked for."
        )
    else:
        return
    raise InppError(
        f"{cause} Add owners that have several classes. --no-site-terms gives a fit, but takes "
        "every difference between the sites for an effect of the columns."
    )


def constant_term(
    schema: Schema, moments: Moments, column: Column, category: str | None
) -> OmittedTerm:
    """Explain a term that the intercepts determine."""
    flat = {
        c.name for (c, _), is_so in zip(schema.numeric(), moments.is_flat, strict=True) if is_so
    }
    cause, remedy = "It never varies.", "Check that the owners' tables fill it in."
    if moments.mixed_sites and column.name not in flat:
        cause = (
            "It is constant within every site that tells of the effects, so its effect cannot be "
            "told from the sites'."
        )
        remedy = (
            "The other ratios allow for it, and predictions do not use it. --no-site-terms gives "
            "it a ratio, confounded by all else that differs between the sites."
        )
    return OmittedTerm(column=column.name, category=category, cause=cause, remedy=remedy)


def constant_terms(
    schema: Schema, moments: Moments, design: Design, leave_out: Collection[str]
) -> Iterator[OmittedTerm]:
    """Give the columns, or else their categories, whose known values vary within no site."""
    for column, at in schema.layout():
        if column.name in leave_out or moments.vary[at].all():
            continue
        if isinstance(column, NumericColumn):
            yield constant_term(schema, moments, column, None)
            continue
        has_rows = design.centre[at] > 0
        if moments.vary[at].any():
            for n in np.flatnonzero(has_rows & ~moments.vary[at]):
                yield constant_term(schema, moments, column, column.categories[n])
        elif has_rows.sum() > 1:
            yield constant_term(schema, moments, column, None)


def separation(design: Design, step: np.ndarray) -> InppError:
    """Give the error for a fit whose coefficients keep growing along `step`."""
    growth = np.abs(step.reshape(design.shape)[:, 1:]).max(axis=0)
    order = np.argsort(-growth)
    names = design.expansion.columns(design.terms[order[growth[order] > 0.1 * growth.max()]])
    together = " together" if len(names) > 1 else ""
    simpler = ""
    if design.terms[order[0]] >= len(design.centre):
        simpler = "Try fewer knots, or do without the interaction. "
    return InppError(
        f"The regression has no finite fit, because of separation: {quoted(names)}{together} can "
        f"tell the outcome of some rows without error. {simpler}"
        "If a column was recorded after the outcome, "
        f"or the rows are few, name it with --leave-out; or add owners, {_OTHER_WAYS}"
    )


def incomplete_terms(design: Design) -> Iterator[OmittedTerm]:
    """Give the splines and interactions of which a column itself has no estimate."""
    formula, fitted = design.expansion.formula, design.expansion.columns(design.terms)
    named: dict[str, tuple[str, ...]] = {f"spline of {name}": (name,) for name in formula.knots}
    named |= {":".join(pair): pair for pair in formula.interactions}
    for term, names in named.items():
        if lacking := [name for name in names if name not in fitted]:
            cause = f"It builds on {quoted(lacking)}, which has none."
            yield OmittedTerm(column=term, category=None, cause=cause, remedy="Leave it out.")


def without_estimates(
    schema: Schema, moments: Moments, design: Design, leave_out: Collection[str]
) -> Iterator[OmittedTerm]:
    """Return the categories that have no rows, or rows of only one class."""
    for feature, (column, category) in enumerate(name_features(schema)):
        counts = moments.by_class[:, feature]
        if design.is_separated[feature]:
            only = "censored" if schema.time else schema.classes[counts.argmax()]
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
        f"{schema.label_column.categories[classes[lacked]]!r}. Name that column with "
        f"--leave-out, or merge its rare categories in the schema, {_OTHER_WAYS}"
    )
