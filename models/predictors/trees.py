"""Trained decision trees: a random forest, and gradient boosting."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from inpp.models.predictors.numerics import slices, softmax
from inpp.storage.arrays import Arrays
from inpp.tables.limits import MAX_CLASSES

if TYPE_CHECKING:  # scipy is slow to load, and only a forest needs it
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False, repr=False)
class Trees:
    """The nodes of all trees in one table. A leaf has `children` of -1.

    A row goes to a node's second child if its value of `features` is above `thresholds`.
    """

    roots: np.ndarray
    children: np.ndarray
    features: np.ndarray
    thresholds: np.ndarray

    def leaves(self, x: np.ndarray) -> np.ndarray:
        """Return the leaf that each row reaches in each tree, of shape (rows, trees)."""
        nodes = np.tile(self.roots, len(x))
        moving = np.flatnonzero(self.children[nodes, 0] >= 0)
        while len(moving):
            at = nodes[moving]
            goes_right = x[moving // len(self.roots), self.features[at]] > self.thresholds[at]
            nodes[moving] = self.children[at, goes_right.astype(np.intp)]
            moving = moving[self.children[nodes[moving], 0] >= 0]
        return nodes.reshape(len(x), len(self.roots))

    def check_inputs(self, count: int) -> None:
        """Refuse a split on an input that there is not, which only some rows would reach."""
        if not _within(self.features[self.children[:, 0] >= 0], 0, count - 1):
            raise ValueError("a tree points outside its inputs")

    def to_arrays(self) -> Arrays:
        return {name: getattr(self, name) for name in _NODE_ARRAYS}


@dataclass(frozen=True, eq=False, repr=False)
class Forest(Trees):
    """The mean over the trees of their leaves' rows of `shares`, of shape (nodes, classes)."""

    kind: ClassVar[str] = "forest"
    shares: "csr_array"

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        from scipy.sparse import csr_array

        nodes = _read_nodes(arrays)
        shape = (len(arrays["children"]), arrays["classes"].item())
        starts, indices = arrays["starts"], arrays["indices"]
        # scipy's compiled loops trust every index, and so does its own check of them.
        if not (
            _within(indices, 0, shape[1] - 1)
            and _within(starts, 0, len(indices))
            and (np.diff(starts) >= 0).all()
            and shape[1] <= MAX_CLASSES
        ):
            raise ValueError("a tree points outside its arrays")
        return cls(*nodes, csr_array((arrays["shares"], indices, starts), shape))

    def to_arrays(self) -> Arrays:
        return super().to_arrays() | {
            "shares": self.shares.data,
            "indices": self.shares.indices,
            "starts": self.shares.indptr,
            "classes": np.array([self.shares.shape[1]]),
        }

    def probabilities(self, x: np.ndarray) -> np.ndarray:
        parts = slices(x, 10 * len(self.roots))
        return np.concatenate([self.from_leaves(self.leaves(part)) for part in parts])

    def from_leaves(self, leaves: np.ndarray) -> np.ndarray:
        from scipy.sparse import csr_array

        rows, trees = leaves.shape
        votes = (np.full(leaves.size, 1 / trees), leaves.ravel(), np.arange(rows + 1) * trees)
        return (csr_array(votes, (rows, len(self.children))) @ self.shares).toarray()


@dataclass(frozen=True, eq=False, repr=False)
class BoostedTrees(Trees):
    """The softmax of logits that start at `bias`, of shape (classes,).

    Tree t adds its leaf's entry of `values`, of shape (nodes,), to the logit of class `targets[t]`.
    """

    kind: ClassVar[str] = "boosting"
    values: np.ndarray
    targets: np.ndarray
    bias: np.ndarray

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        if arrays["values"].shape != arrays["features"].shape:
            raise ValueError("a leaf has no value")
        return cls(*_read_nodes(arrays), arrays["values"], arrays["targets"], arrays["bias"])

    def to_arrays(self) -> Arrays:
        return super().to_arrays() | {
            "values": self.values,
            "targets": self.targets,
            "bias": self.bias,
        }

    def probabilities(self, x: np.ndarray) -> np.ndarray:
        parts = slices(x, 10 * len(self.roots) + len(self.bias))
        return np.concatenate([softmax(self.logits(self.leaves(part))) for part in parts])

    def logits(self, leaves: np.ndarray) -> np.ndarray:
        logits = np.tile(self.bias, (len(leaves), 1))
        for target in np.unique(self.targets):
            logits[:, target] += self.values[leaves[:, self.targets == target]].sum(axis=1)
        return logits


_DEEPEST = 2_000
_NODE_ARRAYS = ("roots", "children", "features", "thresholds")


def _read_nodes(arrays: Arrays) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    roots, children, features, thresholds = (arrays[name] for name in _NODE_ARRAYS)
    if ((children >= 0) & (children <= np.arange(len(children))[:, None])).any():
        raise ValueError("a tree has a cycle")
    if not (
        _within(roots, 0, len(children) - 1)
        and _within(children, -1, len(children) - 1)
        and children.shape == (len(children), 2)
        and ((children[:, 0] < 0) == (children[:, 1] < 0)).all()
    ):
        raise ValueError("a tree points outside its arrays")
    if not features.shape == thresholds.shape == (len(children),) or features.dtype.kind != "i":
        raise ValueError("a tree points outside its arrays")
    level = roots
    for _ in range(_DEEPEST):
        level = np.unique(children[level[children[level, 0] >= 0]])
        if not len(level):
            return roots, children, features, thresholds
    raise ValueError("a tree is too deep")


def _within(indices: np.ndarray, least: int, most: int) -> bool:
    return indices.dtype.kind == "i" and bool(((least <= indices) & (indices <= most)).all())
