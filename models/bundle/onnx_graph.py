"""A model's arithmetic as ONNX nodes."""

from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from inpp.models.ensemble import SMALLEST_SCORE, Ensemble, Member
from inpp.models.predictors import BoostedTrees, Forest, Linear, Network, Splines
from inpp.models.predictors.trees import Trees
from inpp.models.space import Space
from inpp.storage.errors import InputError

TREE_DOMAIN = "ai.onnx.ml"

_MOST_TREE_NODES = 20_000_000  # each takes up to 70 bytes, and an ONNX file at most 2 GB
_OTHER_WAYS = "Use `inpp predict`, or ask the operator to train without --learner."


class _Votes(NamedTuple):
    """A row that reaches one of `leaves` adds its weight to its class. A leaf may have several."""

    leaves: np.ndarray
    classes: np.ndarray
    weights: np.ndarray


class Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def op(
        self,
        kind: str,
        *inputs: str | np.ndarray | np.generic,
        output: str = "",
        domain: str = "",
        **attributes: Any,
    ) -> str:
        """Add a node, with arrays as constants, and return the name of its output."""
        names = []
        for value in inputs:
            if not isinstance(value, str):
                self.constants.append(
                    numpy_helper.from_array(np.asarray(value), f"c{len(self.constants)}")
                )
            names.append(value if isinstance(value, str) else self.constants[-1].name)
        node = helper.make_node(kind, names, [output or f"n{len(self.nodes)}"], domain=domain)
        node.attribute.extend(helper.make_attribute(*pair) for pair in attributes.items())
        self.nodes.append(node)
        return node.output[0]


def add_model(graph: Graph, model: Ensemble, x: str, *, ranges: bool) -> str:
    """Add the nodes from `x`, in double precision, to scores in proportion to the fused chances.

    With `ranges`, `x` has both ends of each value.
    """
    _check_size(model)
    given = [x, x]
    if ranges:
        given = [graph.op("Gather", x, np.array(end), axis=2) for end in (0, 1)]
    lo, hi = _place(graph, model.space, *given)
    if not model.measured:
        lo = hi = graph.op("Mean", lo, hi)
    joined = graph.op("Concat", *(_member(graph, m, lo, hi) for m in model.members), axis=1)
    scores = graph.op("MatMul", joined, model.fusion.astype(np.float32))
    scores = graph.op("Max", scores, np.float32(SMALLEST_SCORE))
    if line := model.recalibration:
        logits = graph.op("Mul", graph.op("Log", scores), np.float32(line.slope))
        scores = graph.op(
            "Softmax", graph.op("Add", logits, line.intercepts.astype(np.float32)), axis=1
        )
    return scores


def _check_size(model: Ensemble) -> None:
    predictors = (member.predictor for member in model.members)
    nodes = sum(len(each.children) for each in predictors if isinstance(each, Trees))
    if nodes > _MOST_TREE_NODES:
        raise InputError(f"The model's {nodes:,} tree nodes do not fit an ONNX file. {_OTHER_WAYS}")


def _place(graph: Graph, space: Space, lo: str, hi: str) -> tuple[str, str]:
    """Add `Space.place`. A piecewise linear map is a sum of ramps, one for each cell."""
    schema, domain = space.schema, space.schema.domain()
    cells = max((column.cells for column, _ in schema.numeric()), default=1)
    starts, lengths, slopes = (np.zeros((schema.features, cells)) for _ in range(3))
    first = np.zeros(schema.features)
    for at, values, positions in space.axes():
        used = slice(len(values) - 1)
        starts[at, used], lengths[at, used] = values[:-1], np.diff(values)
        slopes[at, used], first[at] = np.diff(positions) / np.diff(values), positions[0]

    def clean(end: str, gap: np.ndarray) -> str:
        end = graph.op("Where", graph.op("IsNaN", end), gap, end)
        return graph.op("Min", graph.op("Max", end, domain.lo), domain.hi)

    lo, hi = clean(lo, domain.lo), clean(hi, domain.hi)
    chances = None
    if schema.categorical():
        member_of = np.zeros((schema.features, len(schema.columns)))
        for position, (_, span) in enumerate(schema.layout()):
            member_of[span, position] = 1
        shares = graph.op(
            "Mul", graph.op("Add", hi, np.float64(1e-12)), space.prior * ~space.is_numeric
        )
        totals = graph.op("MatMul", graph.op("MatMul", shares, member_of), member_of.T)
        chances = graph.op("Div", shares, graph.op("Add", totals, space.is_numeric * 1.0))

    def place(end: str) -> str:
        ramps = graph.op("Sub", graph.op("Unsqueeze", end, np.array([2])), starts)
        ramps = graph.op("Min", graph.op("Max", ramps, np.float64(0)), lengths)
        total = graph.op("ReduceSum", graph.op("Mul", ramps, slopes), np.array([2]), keepdims=0)
        total = graph.op("Add", total, first)
        if space.gaps is not None:
            ends = graph.op("Equal", lo, domain.lo), graph.op("Equal", hi, domain.hi)
            is_gap = graph.op("And", graph.op("And", *ends), space.is_numeric)
            total = graph.op("Where", is_gap, space.gaps, total)
        return graph.op(
            "Cast", graph.op("Add", total, chances) if chances else total, to=TensorProto.FLOAT
        )

    return place(lo), place(hi)


def _member(graph: Graph, member: Member, lo: str, hi: str) -> str:
    blocks = (
        graph.op("Add", graph.op("Mul", lo, np.float32(a)), graph.op("Mul", hi, np.float32(b)))
        for a, b in member.view.weights
    )
    x = graph.op(
        "Div", graph.op("Sub", graph.op("Concat", *blocks, axis=1), member.mean), member.scale
    )
    match member.predictor:
        case Network(layers=layers, relu=relu):
            for weight, bias in layers[:-1]:
                x = graph.op("Gemm", x, weight, bias)
                x = graph.op("Relu", x) if relu else graph.op("Mul", x, graph.op("Sigmoid", x))
            logits = graph.op("Gemm", x, *layers[-1])
        case Linear(weight=weight, bias=bias):
            logits = graph.op("Gemm", x, weight.astype(np.float32), bias.astype(np.float32))
        case Splines() as splines:
            logits = _splines(graph, splines, x)
        case BoostedTrees() as trees:
            logits = _boosted_trees(graph, trees, x)
        case Forest() as forest:
            logits = graph.op("Log", _forest(graph, forest, x))
        case _:
            raise InputError(
                "A model with an SVM does not export, since the file would hold owners' boxes as "
                f"its support vectors. {_OTHER_WAYS}"
            )
    return graph.op(
        "Softmax", graph.op("Mul", logits, np.float32(member.inverse_temperature)), axis=1
    )


def _splines(graph: Graph, splines: Splines, x: str) -> str:
    """Add the logits. The cubes all but cancel, so they are taken in double precision."""
    basis, inputs = splines.basis, len(splines.basis.picks)
    z = x = graph.op("Cast", x, to=TensorProto.DOUBLE)
    if len(basis.knots):
        ramps = graph.op("Sub", graph.op("MatMul", x, basis.picks), basis.knots)
        ramps = graph.op("Max", ramps, np.float64(0))
        z = graph.op("Concat", x, graph.op("Mul", ramps, graph.op("Mul", ramps, ramps)), axis=1)

    def affine(of: str, weight: np.ndarray, bias: np.ndarray | str) -> str:
        return graph.op("Add", graph.op("MatMul", of, weight), bias)

    terms = graph.op("Mul", *(affine(z, side[1:], side[0]) for side in (basis.left, basis.right)))
    linear = affine(x, splines.weight[:inputs], splines.bias)
    return graph.op("Cast", affine(terms, splines.weight[inputs:], linear), to=TensorProto.FLOAT)


def _boosted_trees(graph: Graph, trees: BoostedTrees, x: str) -> str:
    leaves = np.flatnonzero(trees.children[:, 0] < 0)
    classes = trees.targets[_tree_of(trees, leaves)]
    sums = _leaf_sums(
        graph, trees, x, _Votes(leaves, classes, trees.values[leaves]), len(trees.bias)
    )
    # Not the operator's `base_values`: onnxruntime leaves those out for a class that no tree
    # votes for, and of two classes the first is such a one.
    return graph.op("Add", sums, trees.bias.astype(np.float32))


def _forest(graph: Graph, forest: Forest, x: str) -> str:
    shares = forest.shares.tocoo()
    votes = _Votes(shares.row, shares.col, shares.data / len(forest.roots))
    return _leaf_sums(graph, forest, x, votes, shares.shape[1])


def _leaf_sums(graph: Graph, trees: Trees, x: str, votes: _Votes, classes: int) -> str:
    """Add up, for each class, the votes of the leaves that a row reaches."""
    nodes, is_leaf = np.arange(len(trees.children)), trees.children[:, 0] < 0
    tree_of = _tree_of(trees, nodes)
    ids = nodes - trees.roots[tree_of]  # ONNX numbers each tree's nodes from zero
    # Rounded down, a threshold parts the numbers of single precision just as it did.
    nearest = trees.thresholds.astype(np.float32)
    thresholds = np.where(nearest > trees.thresholds, np.nextafter(nearest, -np.inf), nearest)
    attributes = {
        "nodes_treeids": tree_of,
        "nodes_nodeids": ids,
        "nodes_modes": np.where(is_leaf, "LEAF", "BRANCH_LEQ"),
        "nodes_featureids": np.where(is_leaf, 0, trees.features),
        "nodes_values": thresholds,
        "nodes_truenodeids": np.where(is_leaf, 0, ids[trees.children[:, 0]]),
        "nodes_falsenodeids": np.where(is_leaf, 0, ids[trees.children[:, 1]]),
        "target_treeids": tree_of[votes.leaves],
        "target_nodeids": ids[votes.leaves],
        "target_ids": votes.classes,
        "target_weights": votes.weights,
        "n_targets": np.array(classes),
    }
    lists = {name: array.tolist() for name, array in attributes.items()}
    return graph.op("TreeEnsembleRegressor", x, domain=TREE_DOMAIN, **lists)


def _tree_of(trees: Trees, nodes: np.ndarray) -> np.ndarray:
    return np.searchsorted(trees.roots, nodes, side="right") - 1
