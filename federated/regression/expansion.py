"""The terms that a formula adds to a schema's features: pieces of splines, and products."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from statistics import NormalDist
from typing import NamedTuple, TypeAlias

import numpy as np

from inpp.models.bundle.formula import Formula
from inpp.models.bundle.regression import Factor
from inpp.models.predictors.splines import Basis
from inpp.tables import NumericColumn, Schema
from inpp.tables.columns import Column

_TYPICAL = [NormalDist().inv_cdf(share) for share in np.linspace(0.01, 0.99, 40)]
_KNOT_WEIGHT = 5  # typical values


class Piece(NamedTuple):
    """A feature itself, or from `number` 1 on one of its spline's non-linear functions."""

    feature: int
    number: int = 0


# A product of pieces. The empty one is the constant.
Term: TypeAlias = tuple[Piece, ...]


def name_features(schema: Schema) -> list[tuple[Column, str | None]]:
    """Return each feature's column, and its category if it has one."""
    return [
        (column, name)
        for column in schema.columns
        for name in ([None] if isinstance(column, NumericColumn) else column.categories)
    ]


def spline_weights(knots: Sequence[float]) -> np.ndarray:
    """Give Harrell's non-linear functions, as weights (knots, knots − 2) on max(x − knot, 0)³.

    Each is linear beyond the last knot, and is in the unit of x.

    >>> spline_weights([0, 1, 2]).T
    array([[ 0.25, -0.5 ,  0.25]])
    """
    inner, (before, last) = np.array(knots[:-2]), knots[-2:]
    tail = np.array([inner - last, before - inner]) / (last - before)
    return np.asarray(np.vstack([np.eye(len(inner)), tail]) / (last - knots[0]) ** 2)


@dataclass(frozen=True, eq=False)
class Expansion:
    """Numbers every possible term: the features first, and each later one after its parts."""

    schema: Schema
    formula: Formula

    @cached_property
    def features(self) -> list[tuple[Column, str | None]]:
        return name_features(self.schema)

    @cached_property
    def knots(self) -> dict[int, tuple[float, ...]]:
        """The knots of each feature that has a spline."""
        given = self.formula.knots
        return {at: given[each.name] for each, at in self.schema.numeric() if each.name in given}

    @cached_property
    def terms(self) -> list[Term]:
        terms: list[Term] = [(Piece(feature),) for feature in range(self.schema.features)]
        terms += [(piece,) for at in self.knots for piece in self._pieces(at)[1:]]
        return terms + sorted(self._products(), key=lambda term: term[0].number + term[1].number)

    def factors(self, number: int) -> list[Factor]:
        """Name the parts of a term."""
        named = ((*self.features[at], piece) for at, piece in self.terms[number])
        return [Factor(column=c.name, category=name, piece=piece) for c, name, piece in named]

    def columns(self, numbers: Sequence[int] | np.ndarray) -> list[str]:
        """Name the columns of these terms, each once."""
        return list(dict.fromkeys(each.column for n in numbers for each in self.factors(n)))

    def is_numeric(self, feature: int) -> bool:
        return self.features[feature][1] is None

    def completed(self, numbers: Sequence[int] | np.ndarray) -> np.ndarray:
        """Keep those of some terms, which come in order, whose lower-order terms are all kept."""
        kept: dict[Term, int] = {(): -1}
        for number in numbers:
            term = self.terms[number]
            lower = product(*([None, *self._pieces(at)[: n + 1]] for at, n in term))
            if {tuple(filter(None, each)) for each in lower} - {term} <= kept.keys():
                kept[term] = number
        return np.array([*kept.values()][1:], np.int64)

    def _pieces(self, feature: int) -> list[Piece]:
        count = len(self.knots[feature]) - 1 if feature in self.knots else 1
        return [Piece(feature, number) for number in range(count)]

    def _products(self) -> Iterator[Term]:
        """Give each interaction's terms. Of two splines, no two non-linear pieces meet."""
        pieces = {
            column.name: [piece for n in range(at.start, at.stop) for piece in self._pieces(n)]
            for column, at in self.schema.layout()
        }
        for one, other in self.formula.interactions:
            for term in product(pieces[one], pieces[other]):
                if not (term[0].number and term[1].number):
                    yield term


@dataclass(frozen=True, eq=False)
class Scaling:
    """The inputs that stand for terms in a fit, which keep its sums in range and well conditioned.

    A feature is standardised by `centre` and `scale`, though in a product a category stays 0 or 1.
    A spline's pieces are made orthonormal over its knots and some typical values.
    """

    expansion: Expansion
    centre: np.ndarray
    scale: np.ndarray

    def in_own_units(self, numbers: np.ndarray) -> np.ndarray:
        """Give the constant and these terms' inputs, in columns, as weights on the plain terms."""
        terms = [(), *(self.expansion.terms[number] for number in numbers)]
        place = {term: n for n, term in enumerate(terms)}
        weights = np.zeros((len(terms), len(terms)))
        for n, term in enumerate(terms):
            factors = (self._own(piece, is_alone=len(term) == 1).items() for piece in term)
            for parts in product(*factors):
                plain = tuple(piece for piece, _ in parts if piece is not None)
                weights[place[plain], n] += np.prod([weight for _, weight in parts])
        return weights

    def basis(self, numbers: np.ndarray) -> Basis:
        """Give the inputs of these further terms as a function of the standardised features."""
        features, knots = len(self.centre), self.expansion.knots
        whose = [at for at, own in knots.items() for _ in own]
        picks = np.zeros((features, len(whose)))
        picks[whose, range(len(whose))] = 1
        places = np.array([place for at in knots for place in self._places(at)])
        sides = np.zeros((2, 1 + features + len(whose), len(numbers)))
        sides[1, 0] = 1
        for n, number in enumerate(numbers):
            for side, (at, piece) in zip(sides, self.expansion.terms[number], strict=False):
                if piece:
                    constant, slope, *curved = self._orthonormal[at][:, 1 + piece]
                    cubes = 1 + features + np.flatnonzero(picks[at])
                    side[cubes, n] = spline_weights(self._places(at)) @ curved
                elif self.expansion.is_numeric(at):
                    constant, slope = 0, 1
                else:
                    constant, slope = self.centre[at], self.scale[at]
                side[0, n], side[1 + at, n] = constant, slope
        return Basis(picks, places, sides[0], sides[1])

    def _own(self, piece: Piece, *, is_alone: bool) -> dict[Piece | None, float]:
        """Give a piece's input as weights on the plain pieces, and under None on the constant."""
        at = piece.feature
        centre, scale = self.centre[at], self.scale[at]
        if piece.number:
            constant, *slopes = self._orthonormal[at][: 2 + piece.number, 1 + piece.number]
            own: dict[Piece | None, float] = {None: constant - slopes[0] * centre / scale}
            own.update((Piece(at, n), slope / scale) for n, slope in enumerate(slopes))
            return own
        if is_alone or self.expansion.is_numeric(at):
            return {None: -centre / scale, piece: 1 / scale}
        return {piece: 1}

    def _places(self, feature: int) -> list[float]:
        knots = np.array(self.expansion.knots[feature])
        return list((knots - self.centre[feature]) / self.scale[feature])

    @cached_property
    def _orthonormal(self) -> dict[int, np.ndarray]:
        """For each spline, triangular weights on 1, the standardised feature, and its pieces."""
        found = {}
        for at in self.expansion.knots:
            places = self._places(at)
            x = np.concatenate([_TYPICAL, np.repeat(places, _KNOT_WEIGHT)])[:, None]
            curved = np.maximum(x - places, 0) ** 3 @ spline_weights(places)
            upper = np.linalg.qr(np.hstack([np.ones_like(x), x, curved]) / len(x) ** 0.5, "r")
            found[at] = np.linalg.inv(upper * np.sign(np.diag(upper))[:, None])
        return found
