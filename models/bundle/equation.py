"""A linear model as an equation in the user's own units."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from inpp.models.ensemble import Ensemble, Member
from inpp.models.predictors import Linear
from inpp.models.space import Space
from inpp.storage.errors import InputError
from inpp.tables import CategoryColumn, NumericColumn

_STRAIGHT = 1e-9  # a smaller change of slope, as a share of the slope, is rounding


@dataclass(frozen=True)
class Number:
    """A number x, held to its column's ends, or with a `knot` max(x − knot, 0).

    Of a range it is the mean of that at both ends, or for a "width" their difference.
    """

    column: NumericColumn
    knot: float | None
    if_missing: float
    kind: Literal["number", "width"] = "number"


@dataclass(frozen=True)
class Category:
    """1 for the category `name`, and 0 for another."""

    column: CategoryColumn
    name: str
    if_missing: float


Term = Number | Category


class Part(NamedTuple):
    """Each class's logit is its `intercepts` entry, plus the sum of coefficient × term.

    A class's chance is in proportion to the sum, over the parts, of `weights` × softmax(logits).
    Every array has one number for each class.
    """

    weights: np.ndarray
    intercepts: np.ndarray
    terms: list[tuple[Term, np.ndarray]]


def equation_of(model: Ensemble) -> list[Part]:
    """Give the parts of a linear model. A single part has weights of 1."""
    blocks = np.split(model.fusion, len(model.members))
    is_linear = all(isinstance(member.predictor, Linear) for member in model.members)
    if not is_linear or any((block != np.diag(np.diag(block))).any() for block in blocks):
        kinds = " and ".join(dict.fromkeys(member.predictor.kind for member in model.members))
        raise InputError(
            f"The model is of the kind {kinds}, which has no equation to write as CSV. Export it "
            "as a calculator (.html) or as .onnx. For an equation, ask the operator to train with "
            "--learner linear or --mode regression.",
            code="no-equation",
        )
    parts = [
        _part(model, member, np.diag(block))
        for member, block in zip(model.members, blocks, strict=True)
    ]
    if len(parts) > 1:
        return parts
    weights, intercepts, terms = parts[0]
    return [Part(np.ones_like(weights), intercepts + np.log(weights), terms)]


def _part(model: Ensemble, member: Member, weights: np.ndarray) -> Part:
    space, linear = model.space, member.predictor
    assert isinstance(linear, Linear)
    slopes = linear.weight.astype(float) / np.reshape(member.scale, (-1, 1))
    intercepts = linear.bias - (np.reshape(member.mean, (-1, 1)) * slopes).sum(axis=0)
    intercepts, slopes = (member.inverse_temperature * each for each in (intercepts, slopes))
    # A view's block takes a · lo + b · hi, which is (a + b) · middle + (b − a) / 2 · width.
    a, b = np.transpose(member.view.weights)
    blocks = slopes.reshape(len(a), space.schema.features, -1)
    of_middles, of_widths = np.tensordot(a + b, blocks, 1), np.tensordot((b - a) / 2, blocks, 1)

    terms: list[tuple[Term, np.ndarray]] = []
    axes = {at: (values, positions) for at, values, positions in space.axes()}
    for column, at in space.schema.layout():
        if isinstance(column, CategoryColumn):
            reference = _reference(of_middles[at], space.prior[at])
            intercepts = intercepts + reference
            shares = (space.prior[at] / space.prior[at].sum()).tolist()
            for name, share, own in zip(column.categories, shares, of_middles[at], strict=True):
                terms.append((Category(column, name, share), own - reference))
            continue
        values, positions = axes[at.start]
        pieces = [*_pieces(space, column, at.start, values, positions)]
        intercepts = intercepts + (positions[0] - pieces[0][1] * values[0]) * of_middles[at.start]
        terms += [(term, slope * of_middles[at.start]) for term, slope in pieces]
        if model.measured and of_widths[at.start].any():
            terms += [(_width(space, term), slope * of_widths[at.start]) for term, slope in pieces]
    return Part(weights, intercepts, terms)


def _reference(coefficients: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Give the coefficients of the category to count from: the fit's own, or else the commonest."""
    is_zero = ~coefficients.any(axis=1)
    return coefficients[is_zero.argmax() if is_zero.any() else shares.argmax()]


def _pieces(
    space: Space, column: NumericColumn, at: int, values: np.ndarray, positions: np.ndarray
) -> Iterator[tuple[Number, float]]:
    """Write a column's map into the model's space as a slope, and its change at each knot."""
    slopes = np.diff(positions) / np.diff(values)
    if space.gaps is not None and slopes.all():
        cell = np.searchsorted(positions[1:-1], space.gaps[at])
        stand_ins = np.array([values[cell] + (space.gaps[at] - positions[cell]) / slopes[cell]])
    else:
        stand_ins = np.array([column.starts[0], column.ends[-1]])
    yield Number(column, None, _ramp(stand_ins, None).mean()), slopes[0]
    for knot, before, after in zip(values[1:-1], slopes[:-1], slopes[1:], strict=True):
        if abs(after - before) > _STRAIGHT * abs(before):
            yield Number(column, knot, _ramp(stand_ins, knot).mean()), after - before


def _width(space: Space, term: Number) -> Number:
    """Give the term for a range's width. Without a stand-in, a missing value spans its column."""
    low, high = _ramp(np.array([term.column.starts[0], term.column.ends[-1]]), term.knot)
    return replace(term, kind="width", if_missing=high - low if space.gaps is None else 0)


def _ramp(x: np.ndarray, knot: float | None) -> np.ndarray:
    return x if knot is None else np.maximum(x - knot, 0)
