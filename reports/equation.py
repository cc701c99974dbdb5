"""A linear model's equation as a table, in which each row also says how it is used.

Its own words are ASCII, since a spreadsheet may take the file for another encoding.
"""

import math
from collections.abc import Iterator

import numpy as np

from inpp.models.bundle.archive import Bundle
from inpp.models.bundle.equation import Part, equation_of
from inpp.models.bundle.equation_terms import Category, Number, Product, Spline, Term
from inpp.models.evaluation.positive import reported_class
from inpp.models.links import REACH, NormalErrors
from inpp.reports.study.phrases import listed
from inpp.tables.columns import Column, NumericColumn
from inpp.tables.scope import Scope
from inpp.tables.writing import EQUATION_HEADER, to_csv

Row = dict[str, str | float | None]


def equation_csv(bundle: Bundle) -> str:
    """Write the whole equation: for each class but the reference, an intercept and the terms."""
    parts, reference = equation_of(bundle.model), _reference_class(bundle)
    if bundle.schema.axis:
        rows = [row | {"part": 1} for row in _linked_rows(bundle, parts[0])]
    else:
        rows = [
            row | {"part": number}
            for number, part in enumerate(parts, 1)
            for row in _rows(bundle, part, reference, is_alone=len(parts) == 1)
        ]
        rows += _recalibration(bundle)
    return to_csv({name: [_cell(row.get(name)) for row in rows] for name in EQUATION_HEADER})


def _linked_rows(bundle: Bundle, part: Part) -> Iterator[Row]:
    """Give the one score of a time or a measurement, and what makes a prediction of it."""
    schema, link, whom = bundle.schema, bundle.model.link, _only_for(bundle)
    name, adds = schema.label, "is the intercept plus each coefficient times its term"
    if isinstance(link, NormalErrors):
        offset, slope, formula = link.intercept, link.slope, f"The predicted {name!r} {adds}."
    else:
        offset, slope = 0, 1
        formula = f"The score {adds}. The risk by a time is 1 - exp(-baseline * exp(score))."
    yield _constant("intercept", name, offset + slope * np.diff(part.intercepts)[0], formula + whom)
    for term, coefficients in part.terms.items():
        yield _describe(term) | {"class": name, "coefficient": slope * np.diff(coefficients)[0]}
    if isinstance(link, NormalErrors):
        meaning = "The 90% range runs from the prediction less this to the prediction plus this."
        yield _constant("margin", name, REACH * link.spread, meaning)
    elif link and schema.time:
        for time, hazard in zip(schema.time.edges[1:], link.baseline, strict=True):
            meaning = (
                f"The baseline cumulative hazard where {schema.time.column.name} is {_cell(time)}. "
                "It starts at 0, and runs straight between these times. The last is the horizon."
            )
            row = _constant("baseline", name, hazard, meaning)
            yield row | {"term": f"baseline at {_cell(time)}", "knot": time}


def _only_for(bundle: Bundle) -> str:
    where = bundle.card.training.scope.where
    return f" It is only for people {Scope(where=where)}." if where else ""


def _recalibration(bundle: Bundle) -> Iterator[Row]:
    if line := bundle.model.recalibration:
        meaning = (
            "Last, raise each class's chance to its power, multiply it by its factor, and scale "
            "the classes to add up to 1 again."
        )
        for name, intercept in zip(bundle.schema.classes, line.intercepts, strict=True):
            yield _constant("power", name, line.slope, meaning)
            yield _constant("factor", name, math.exp(intercept), meaning)


def _reference_class(bundle: Bundle) -> int:
    run, classes = bundle.card.federation, bundle.schema.classes
    if run and run.regression and run.regression.reference_class and len(classes) > 2:
        return classes.index(run.regression.reference_class)
    return int(reported_class(bundle) == 0)


def _rows(bundle: Bundle, part: Part, reference: int, *, is_alone: bool) -> Iterator[Row]:
    for code, name in enumerate(bundle.schema.classes):
        if not is_alone:
            meaning = (
                "Multiply this part's chance of the class by this weight. Add those of all parts, "
                "and scale the classes' totals to add up to 1."
            )
            yield _constant("weight", name, part.weights[code], meaning)
        if code == reference:
            continue
        intercept = part.intercepts[code] - part.intercepts[reference]
        yield _constant("intercept", name, intercept, _formula(bundle, code, reference))
        for term, coefficients in part.terms.items():
            coefficient = coefficients[code] - coefficients[reference]
            yield _describe(term) | {"class": name, "coefficient": coefficient}


def _constant(kind: str, name: str, value: float, meaning: str) -> Row:
    return {"term": kind, "kind": kind, "class": name, "coefficient": value, "meaning": meaning}


def _formula(bundle: Bundle, code: int, reference: int) -> str:
    """Say how the terms make a chance, and what a reader must know before using one."""
    schema, training = bundle.schema, bundle.card.training
    own, other = repr(schema.classes[code]), repr(schema.classes[reference])
    chance = "1 / (1 + exp(-score))"
    if len(schema.classes) > 2:
        chance = f"exp(score) / the sum of exp(score) over all classes, where {other} scores 0"
    said = (
        f"The score of {own}, its log odds against {other}, is the intercept plus each coefficient "
        f"times its term. The chance that {schema.label!r} is {own} is {chance}."
    )
    said += _only_for(bundle)
    if training.balance_classes or training.oversample:
        said += " It is no risk: the model was trained as if all classes were equally common."
    return said


def _describe(term: Term) -> Row:
    match term:
        case Product():
            first, second = (_describe(each)["term"] for each in (term.first, term.second))
            row: Row = {"term": f"{first}:{second}", "kind": "product"}
            meaning = f"The term {first} times the term {second}."
            return row | {"first": first, "second": second, "meaning": meaning}
        case Category():
            row = _category(term)
        case Number():
            row = _number(term)
        case Spline():
            row = _spline(term)
    row["meaning"] = f"{row['meaning']} {_missing(term.column, term.if_missing)}"
    return row | {"column": term.column.name, "if_missing": term.if_missing}


def _category(term: Category) -> Row:
    column = term.column
    unlisted = repr(column.other) if column.other else "missing"
    return {
        "term": f"{column.name}={term.name}",
        "kind": "category",
        "category": term.name,
        "meaning": f"1 if {column.name} is {term.name!r}, and else 0. An unlisted value "
        f"counts as {unlisted}.",
    }


def _number(term: Number) -> Row:
    name = term.column.name if term.knot is None else _hinge(term.column.name, term.knot)
    use = f"Take {name}."
    if term.kind == "width":
        use = f"Take {name} at a range's upper end less that at its lower, or 0 for one value."
        name = f"width of {name}"
    elif term.column.kind == "interval":
        use += " Of a range, take the mean of that at both ends."
    return _held(term.column, use) | {"term": name, "kind": term.kind, "knot": term.knot}


def _spline(term: Spline) -> Row:
    column, knots = term.column, term.knots
    own, before, last = knots[term.piece - 1], *knots[-2:]
    a, b, c = (f"{_hinge(column.name, knot)}^3" for knot in (own, before, last))
    far, near, gap, span = (
        f"{length:.12g}" for length in (last - own, before - own, last - before, last - knots[0])
    )
    use = f"Take ({a} - {b} * {far} / {gap} + {c} * {near} / {gap}) / {span}^2."
    if column.kind == "interval":
        use += " Of a range, take that at its middle."
    name = column.name + "'" * term.piece
    row: Row = {"term": name, "kind": "spline", "knot": own}
    return _held(column, use) | row | {"knots": f"[{', '.join(map(_cell, knots))}]"}


def _held(column: NumericColumn, use: str) -> Row:
    """Give a number's ends, and say how a term is made of it."""
    low, high = column.starts[0], column.ends[-1]
    ends = f"{_cell(low)} to {_cell(high)} {column.unit}".strip()
    meaning = f"{use} A value beyond the range, {ends}, counts as the nearer end."
    return {"low": low, "high": high, "meaning": meaning}


def _hinge(name: str, knot: float) -> str:
    return f"max({name} {'+' if knot < 0 else '-'} {_cell(abs(knot))}, 0)"


def _missing(column: Column, value: float) -> str:
    codes = f" (blank, or {listed(map(repr, column.missing))})" if column.missing else ""
    return f"If the value is missing{codes}, the term is {value:.6g}."


def _cell(value: str | float | None) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else f"{value:z.15g}"
