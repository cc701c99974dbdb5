"""A trained neural network."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from inpp.models.predictors.numerics import slices, softmax
from inpp.storage.arrays import Arrays


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """Dense layers, `x @ weight + bias`, with ReLU or SiLU between them."""

    kind: ClassVar[str] = "network"
    layers: list[tuple[np.ndarray, np.ndarray]]
    relu: bool

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        layers = [(arrays[f"weight{i}"], arrays[f"bias{i}"]) for i in range(len(arrays) // 2)]
        return cls(layers, bool(arrays["relu"].item()))

    def to_arrays(self) -> Arrays:
        arrays = {"relu": np.array([self.relu])}
        for i, (weight, bias) in enumerate(self.layers):
            arrays |= {f"weight{i}": weight, f"bias{i}": bias}
        return arrays

    def probabilities(self, x: np.ndarray) -> np.ndarray:
        return np.concatenate([self._forward(part) for part in slices(x, 4_000)])

    def _forward(self, x: np.ndarray) -> np.ndarray:
        for weight, bias in self.layers[:-1]:
            x = x @ weight + bias
            x *= x > 0 if self.relu else 0.5 + 0.5 * np.tanh(0.5 * x)  # a sigmoid, but faster
        return softmax(x @ self.layers[-1][0] + self.layers[-1][1])
