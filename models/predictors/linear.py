"""A trained logistic regression."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from inpp.models.predictors.numerics import softmax
from inpp.storage.arrays import Arrays


@dataclass(frozen=True, eq=False, repr=False)
class Linear:
    """The softmax of `x @ weight + bias`. `weight` has shape (inputs, classes)."""

    kind: ClassVar[str] = "linear"
    weight: np.ndarray
    bias: np.ndarray

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        return cls(arrays["weight"], arrays["bias"])

    def to_arrays(self) -> Arrays:
        return {"weight": self.weight, "bias": self.bias}

    def probabilities(self, x: np.ndarray) -> np.ndarray:
        return softmax(x.astype(np.float64) @ self.weight + self.bias)
