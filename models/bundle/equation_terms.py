"""The terms of a model's equation. Each has the value that it takes `if_missing`."""

from dataclasses import dataclass
from typing import Literal

from inpp.tables import CategoryColumn, NumericColumn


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


@dataclass(frozen=True)
class Spline:
    """The non-linear `piece` of a restricted cubic spline in Harrell's form, counted from 1.

    Of a range it is taken at the middle.
    """

    column: NumericColumn
    knots: tuple[float, ...]
    piece: int
    if_missing: float


Factor = Number | Category | Spline


@dataclass(frozen=True)
class Product:
    """A term of an interaction."""

    first: Factor
    second: Factor


Term = Factor | Product
