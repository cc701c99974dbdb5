"""A trained logistic regression with splines or interactions."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from inpp.models.predictors.numerics import softmax
from inpp.storage.arrays import Arrays


@dataclass(frozen=True, eq=False, repr=False)
class Basis:
    """Further terms from inputs x, each the product of two cubic splines or simpler factors.

    With z = [1, x, max(x @ picks − knots, 0)³], they are (z @ left) · (z @ right).
    """

    picks: np.ndarray
    knots: np.ndarray
    left: np.ndarray
    right: np.ndarray

    def terms(self, x: np.ndarray) -> np.ndarray:
        cubes = np.maximum(x @ self.picks - self.knots, 0) ** 3
        z = np.hstack([np.ones((len(x), 1)), x, cubes])
        return np.asarray((z @ self.left) * (z @ self.right))


@dataclass(frozen=True, eq=False, repr=False)
class Splines:
    """The softmax of `[x, basis.terms(x)] @ weight + bias`."""

    kind: ClassVar[str] = "splines"
    basis: Basis
    weight: np.ndarray
    bias: np.ndarray

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        basis = Basis(*(arrays[name] for name in ("picks", "knots", "left", "right")))
        if basis.knots.shape != basis.picks.shape[1:]:
            raise ValueError("the knots do not fit the inputs")
        return cls(basis, arrays["weight"], arrays["bias"])

    def to_arrays(self) -> Arrays:
        return vars(self.basis) | {"weight": self.weight, "bias": self.bias}

    def probabilities(self, x: np.ndarray) -> np.ndarray:
        x = x.astype(np.float64)
        return softmax(np.hstack([x, self.basis.terms(x)]) @ self.weight + self.bias)
