"""A trained support vector machine."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from inpp.models.predictors.numerics import slices
from inpp.storage.arrays import Arrays
from inpp.tables.geometry import squared_distances

KERNELS = ("linear", "poly", "rbf")

_MARGIN_ODDS = 3.0  # log-odds of a point on an SVM's margin


@dataclass(frozen=True, eq=False, repr=False)
class SupportVectors:
    """One-against-one SVMs in libsvm's layout. `vectors` are training rows, sorted by class.

    `counts` gives the vectors of each class, which is 0 for one that was absent from training.
    """

    kind: ClassVar[str] = "svm"
    vectors: np.ndarray
    counts: np.ndarray
    coefficients: np.ndarray
    intercepts: np.ndarray
    kernel: str
    gamma: float

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        parts = {n: arrays[n] for n in ("vectors", "counts", "coefficients", "intercepts")}
        return cls(**parts, kernel=KERNELS[arrays["kernel"].item()], gamma=arrays["gamma"].item())

    def to_arrays(self) -> Arrays:
        return {
            "vectors": self.vectors,
            "counts": self.counts,
            "coefficients": self.coefficients,
            "intercepts": self.intercepts,
            "kernel": np.array([KERNELS.index(self.kernel)]),
            "gamma": np.array([self.gamma]),
        }

    def probabilities(self, x: np.ndarray) -> np.ndarray:
        parts = slices(x, len(self.vectors) + len(self.counts) ** 2)
        grams = (kernel_matrix(part, self.vectors, self.kernel, self.gamma) for part in parts)
        return np.concatenate([self.from_kernel(gram) for gram in grams])

    def from_kernel(self, gram: np.ndarray) -> np.ndarray:
        """Couple the pairwise margins d_ij: p_i is proportional to 1 / Σ_j exp(−3 d_ij)."""
        present = np.flatnonzero(self.counts)
        margins = np.zeros((len(gram), len(present), len(present)))
        ends = np.cumsum(self.counts[present])
        for i, (start, end) in enumerate(zip(ends - self.counts[present], ends, strict=True)):
            others = np.arange(len(present)) != i
            margins[:, i, others] = gram[:, start:end] @ self.coefficients[:, start:end].T
        first, second = np.triu_indices(len(present), 1)
        pairs = margins[:, first, second] + margins[:, second, first] + self.intercepts
        margins[:, first, second], margins[:, second, first] = pairs, -pairs
        shares = np.zeros((len(gram), len(self.counts)))
        shares[:, present] = 1 / np.exp(np.clip(-_MARGIN_ODDS * margins, -50, 50)).sum(axis=2)
        return shares / shares.sum(axis=1, keepdims=True)


def kernel_matrix(a: np.ndarray, b: np.ndarray, kernel: str, gamma: float) -> np.ndarray:
    """Apply a kernel as scikit-learn defines it. The polynomial has degree 3 and no constant."""
    a, b = a.astype(np.float64), b.astype(np.float64)
    if kernel == "rbf":
        return np.exp(-gamma * squared_distances(a, b))
    products = a @ b.T
    return products if kernel == "linear" else gamma**3 * products * products * products
