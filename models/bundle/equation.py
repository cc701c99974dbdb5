"""A linear model as an equation in the user's own units."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from inpp.models.bundle.equation_terms import Category, Factor, Number, Product, Spline, Term
from inpp.models.ensemble import Ensemble, Member
from inpp.models.predictors import Linear, Splines
from inpp.models.predictors.splines import spline_weights
from inpp.models.space import Space
from inpp.storage.errors import InputError
from inpp.tables import CategoryColumn, NumericColumn

_DIGITS = 11  # of a knot, which comes back from standard units
_STRAIGHT = 1e-9  # a smaller change of slope, as a share of the slope, is rounding


class Part(NamedTuple):
    """Each class's logit is its `intercepts` entry, plus the sum of coefficient × term.

    A class's chance is in proportion to the sum, over the parts, of `weights` × softmax(logits).
    Every array has one number for each class.
    """

    weights: np.ndarray
    intercepts: np.ndarray
    terms: dict[Term, np.ndarray]


def equation_of(model: Ensemble) -> list[Part]:
    """Give the parts of a linear model. A single part has weights of 1."""
    blocks = np.split(model.fusion, len(model.members))
    is_linear = all(isinstance(member.predictor, Linear | Splines) for member in model.members)
    is_mixture = all(np.array_equal(block, np.diag(np.diag(block))) for block in blocks)
    has_one_score = len(model.members) == 1 and model.link
    is_further = model.space.schema.axis and not has_one_score
    if not (is_linear and is_mixture) or is_further:
        kinds = " and ".join(dict.fromkeys(member.predictor.kind for member in model.members))
        if is_linear:
            kinds = "linear parts, joined by a further step"
        raise InputError(
            f"This model ({kinds}) has no equation to write as CSV. Export it "
            "as a calculator (.html) or as .onnx. For an equation, ask the operator to train with "
            f"{'' if model.space.schema.axis else '--learner linear or '}--mode regression.",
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
    assert isinstance(linear, Linear | Splines)
    inputs = len(member.view.weights) * space.schema.features
    slopes = linear.weight[:inputs].astype(float) / np.reshape(member.scale, (-1, 1))
    intercepts = linear.bias - (np.reshape(member.mean, (-1, 1)) * slopes).sum(axis=0)
    intercepts, slopes = (member.inverse_temperature * each for each in (intercepts, slopes))
    # A view's block takes a · lo + b · hi, which is (a + b) · middle + (b − a) / 2 · width.
    a, b = np.transpose(member.view.weights)
    blocks = slopes.reshape(len(a), space.schema.features, -1)
    of_middles, of_widths = np.tensordot(a + b, blocks, 1), np.tensordot((b - a) / 2, blocks, 1)

    terms: dict[Term, np.ndarray] = {}
    axes = {at: (values, positions) for at, values, positions in space.axes()}
    for column, at in space.schema.layout():
        if isinstance(column, CategoryColumn):
            reference = _reference(of_middles[at], space.prior[at])
            intercepts = intercepts + reference
            shares = (space.prior[at] / space.prior[at].sum()).tolist()
            for name, share, own in zip(column.categories, shares, of_middles[at], strict=True):
                terms[Category(column, name, share)] = own - reference
            continue
        values, positions = axes[at.start]
        pieces = [*_pieces(space, column, at.start, values, positions)]
        intercepts = intercepts + (positions[0] - pieces[0][1] * values[0]) * of_middles[at.start]
        terms |= {term: slope * of_middles[at.start] for term, slope in pieces}
        if model.measured and of_widths[at.start].any():
            terms |= {_width(space, term): slope * of_widths[at.start] for term, slope in pieces}
    part = Part(weights, intercepts, terms)
    return _with_splines(part, space, member) if isinstance(linear, Splines) else part


def _with_splines(part: Part, space: Space, member: Member) -> Part:
    """Add a regression's further terms, by multiplying out the two sides of each.

    A regression's space is straight, so that `part` has one term for each feature.
    """
    splines = member.predictor
    assert isinstance(splines, Splines)
    plain = [term for term in part.terms if not isinstance(term, Product)]
    factors, in_own_units = _factors(plain, space, member)
    left, right = (in_own_units.T @ side for side in (splines.basis.left, splines.basis.right))
    weight = member.inverse_temperature * splines.weight[len(plain) :]

    intercepts, terms = part.intercepts, dict(part.terms)
    products: dict[Term, np.ndarray] = {}
    meet = (left != 0) @ (right != 0).T
    for one, other in np.argwhere(meet).tolist():  # 0 is the constant
        coefficients = (left[one] * right[other]) @ weight
        if one and other:
            products[Product(factors[one - 1], factors[other - 1])] = coefficients
        elif one or other:
            factor = factors[max(one, other) - 1]
            terms[factor] = terms.get(factor, 0) + coefficients
        else:
            intercepts = intercepts + coefficients
    return Part(part.weights, intercepts, terms | products)


def _factors(plain: list[Factor], space: Space, member: Member) -> tuple[list[Factor], np.ndarray]:
    """List the features and the splines' pieces, and give `Basis`'s z as weights on 1 and those.

    A spline's last two cubes only keep its tail straight, so they are part of every piece.
    """
    assert isinstance(member.predictor, Splines)
    basis, features = member.predictor.basis, len(plain)
    slopes, offsets = np.ones(features), np.zeros(features)
    for at, values, positions in space.axes():
        slopes[at] = (positions[-1] - positions[0]) / (values[-1] - values[0])
        offsets[at] = positions[0] - slopes[at] * values[0]
    slopes, offsets = slopes / member.scale, (offsets - member.mean) / member.scale

    factors, size = list(plain), 1 + features + len(basis.knots)
    weights = np.zeros((size, size))
    weights[: 1 + features, : 1 + features] = np.diag([1, *slopes])
    weights[1 : 1 + features, 0] = offsets
    for at in np.flatnonzero(basis.picks.any(axis=1)).tolist():
        number, cubes = plain[at], np.flatnonzero(basis.picks[at])
        assert isinstance(number, Number)
        places = (basis.knots[cubes] - offsets[at]) / slopes[at]
        knots = tuple(places.round(_DIGITS - int(np.log10(np.abs(places).max()))).tolist())
        if_missing = np.maximum(number.if_missing - places, 0) ** 3 @ spline_weights(knots)
        for piece, cube in enumerate(cubes[:-2]):
            factors.append(Spline(number.column, knots, piece + 1, if_missing[piece]))
            weights[1 + features + cube, len(factors)] = slopes[at] ** 3 * np.ptp(places) ** 2
    return factors, weights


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
