"""Trained base classifiers as plain arrays.

They depend on no library's object layout, so a stored model outlives library upgrades, and
loading one runs no code.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from scipy.sparse import csr_array

from inpp.storage.arrays import Arrays
from inpp.tables.geometry import squared_distances
from inpp.tables.limits import MAX_CLASSES

KERNELS = ("linear", "poly", "rbf")

_MARGIN_ODDS = 3.0  # log-odds of a point on an SVM's margin
_WORK = 4_000_000  # array elements for one slice of queries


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
        return np.concatenate([self._forward(part) for part in _slices(x, 4_000)])

    def _forward(self, x: np.ndarray) -> np.ndarray:
        for weight, bias in self.layers[:-1]:
            x = x @ weight + bias
            x *= x > 0 if self.relu else 0.5 + 0.5 * np.tanh(0.5 * x)  # a sigmoid, but faster
        logits = x @ self.layers[-1][0] + self.layers[-1][1]
        odds = np.exp(logits - logits.max(axis=1, keepdims=True))
        return odds / odds.sum(axis=1, keepdims=True)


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
        parts = _slices(x, len(self.vectors) + len(self.counts) ** 2)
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


@dataclass(frozen=True, eq=False, repr=False)
class Forest:
    """The nodes of all trees in one table. A leaf has `children` of -1, and a row of `shares`."""

    kind: ClassVar[str] = "forest"
    roots: np.ndarray
    children: np.ndarray
    features: np.ndarray
    thresholds: np.ndarray
    shares: csr_array

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        children = arrays["children"]
        if ((children >= 0) & (children <= np.arange(len(children))[:, None])).any():
            raise ValueError("a tree has a cycle")
        shape = (len(children), arrays["classes"].item())
        roots, starts, indices = arrays["roots"], arrays["starts"], arrays["indices"]
        # scipy's compiled loops trust every index, and so does its own check of them.
        if not (
            all(array.dtype.kind == "i" for array in (roots, children, starts, indices))
            and _within(roots, 0, shape[0] - 1)
            and _within(children, -1, shape[0] - 1)
            and _within(indices, 0, shape[1] - 1)
            and _within(starts, 0, len(indices))
            and (np.diff(starts) >= 0).all()
            and children.shape == (shape[0], 2)
            and ((children[:, 0] < 0) == (children[:, 1] < 0)).all()
            and shape[1] <= MAX_CLASSES
        ):
            raise ValueError("a tree points outside its arrays")
        shares = csr_array((arrays["shares"], indices, starts), shape)
        return cls(roots, children, arrays["features"], arrays["thresholds"], shares)

    def to_arrays(self) -> Arrays:
        return {
            "roots": self.roots,
            "children": self.children,
            "features": self.features,
            "thresholds": self.thresholds,
            "shares": self.shares.data,
            "indices": self.shares.indices,
            "starts": self.shares.indptr,
            "classes": np.array([self.shares.shape[1]]),
        }

    def probabilities(self, x: np.ndarray) -> np.ndarray:
        parts = _slices(x, 10 * len(self.roots))
        return np.concatenate([self.from_leaves(self.leaves(part)) for part in parts])

    def leaves(self, x: np.ndarray) -> np.ndarray:
        """The leaf that each row reaches in each tree, of shape (rows, trees)."""
        nodes = np.tile(self.roots, len(x))
        moving = np.arange(len(nodes))
        while len(moving := moving[self.children[nodes[moving], 0] >= 0]):
            at = nodes[moving]
            goes_right = x[moving // len(self.roots), self.features[at]] > self.thresholds[at]
            nodes[moving] = self.children[at, goes_right.astype(np.intp)]
        return nodes.reshape(len(x), len(self.roots))

    def from_leaves(self, leaves: np.ndarray) -> np.ndarray:
        rows, trees = leaves.shape
        votes = (np.full(leaves.size, 1 / trees), leaves.ravel(), np.arange(rows + 1) * trees)
        return (csr_array(votes, (rows, len(self.children))) @ self.shares).toarray()


Predictor = Network | SupportVectors | Forest
PREDICTORS: dict[str, type[Predictor]] = {
    "network": Network,
    "svm": SupportVectors,
    "forest": Forest,
}


def kernel_matrix(a: np.ndarray, b: np.ndarray, kernel: str, gamma: float) -> np.ndarray:
    """As scikit-learn defines the kernels, with the polynomial's degree of 3 and no constant."""
    a, b = a.astype(np.float64), b.astype(np.float64)
    if kernel == "rbf":
        return np.exp(-gamma * squared_distances(a, b))
    products = a @ b.T
    return products if kernel == "linear" else gamma**3 * products * products * products


def _within(array: np.ndarray, least: int, most: int) -> bool:
    return bool(((least <= array) & (array <= most)).all())


def _slices(x: np.ndarray, work_per_row: int) -> Iterator[np.ndarray]:
    step = max(_WORK // work_per_row, 1)
    return (x[start : start + step] for start in range(0, max(len(x), 1), step))
