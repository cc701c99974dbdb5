"""A network model as one ONNX graph, from the user's units to class probabilities."""

import json
import os

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from inpp.models.bundle.archive import Bundle
from inpp.models.ensemble import SMALLEST_SCORE, Member
from inpp.models.predictors import Network
from inpp.models.space import Space
from inpp.tables import Boxes, InppError, InputError, NumericColumn, Schema

_OPSET = 17
_IR_VERSION = 8
_CHECKED_ROWS = 256
_TOLERANCE = 1e-3


def export_onnx(bundle: Bundle) -> tuple[bytes, float]:
    """The model's bytes, and how far onnxruntime's probabilities are from ours at most.

    The input `X` is float32 with a column for each of `feature_names`: (rows, features), or
    (rows, features, 2) for a model of measured ranges. NaN is a gap.
    """
    model, schema = bundle.model, bundle.schema
    graph = _Graph()
    if model.measured:
        given = [graph.op("Gather", "X", np.array(end), axis=2) for end in (0, 1)]
    else:
        given = ["X", "X"]
    lo, hi = _place(graph, model.space, *given)
    if not model.measured:
        lo = hi = graph.op("Mean", lo, hi)
    joined = graph.op("Concat", *(_member(graph, m, lo, hi) for m in model.members), axis=1)
    scores = graph.op("MatMul", joined, model.fusion.astype(np.float32))
    scores = graph.op("Max", scores, np.float32(SMALLEST_SCORE))
    graph.op("Div", scores, graph.op("ReduceSum", scores, np.array([1])), output="probabilities")
    best = graph.op("ArgMax", "probabilities", axis=1, keepdims=0)
    graph.op("Gather", np.array(schema.classes, object), best, output="prediction")

    shape: list[str | int] = ["rows", schema.features, *[2] * model.measured]
    outputs = [
        helper.make_tensor_value_info(
            "probabilities", TensorProto.FLOAT, ["rows", len(schema.classes)]
        ),
        helper.make_tensor_value_info("prediction", TensorProto.STRING, ["rows"]),
    ]
    inputs = [helper.make_tensor_value_info("X", TensorProto.FLOAT, shape)]
    exported = helper.make_model(
        helper.make_graph(graph.nodes, bundle.card.model, inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name="inpp",
    )
    properties = {"features": feature_names(schema), "classes": schema.classes}
    helper.set_model_props(
        exported, {name: json.dumps(value) for name, value in properties.items()}
    )
    onnx.checker.check_model(exported)
    content = exported.SerializeToString()
    return content, _check(bundle, content)


def feature_names(schema: Schema) -> list[str]:
    """A numeric column's name, and `NAME=CATEGORY` for each 0/1 feature of a category column."""
    return [
        name
        for column in schema.columns
        for name in (
            [column.name]
            if isinstance(column, NumericColumn)
            else [f"{column.name}={category}" for category in column.categories]
        )
    ]


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def op(
        self,
        kind: str,
        *inputs: str | np.ndarray | np.generic,
        output: str = "",
        **attributes: int,
    ) -> str:
        """Add a node, with arrays as constants, and return the name of its output."""
        names = []
        for value in inputs:
            if not isinstance(value, str):
                self.constants.append(
                    numpy_helper.from_array(np.asarray(value), f"c{len(self.constants)}")
                )
            names.append(value if isinstance(value, str) else self.constants[-1].name)
        node = helper.make_node(kind, names, [output or f"n{len(self.nodes)}"])
        node.attribute.extend(helper.make_attribute(*pair) for pair in attributes.items())
        self.nodes.append(node)
        return node.output[0]


def _place(graph: _Graph, space: Space, lo: str, hi: str) -> tuple[str, str]:
    """`Space.place`. A piecewise linear map is a sum of ramps, one for each cell."""
    schema, domain = space.schema, space.schema.domain()
    cells = max((column.cells for column, _ in schema.numeric()), default=1)
    starts, lengths, slopes = (np.zeros((schema.features, cells)) for _ in range(3))
    first = np.zeros(schema.features)
    for at, values, positions in space.axes():
        used = slice(len(values) - 1)
        starts[at, used], lengths[at, used] = values[:-1], np.diff(values)
        slopes[at, used], first[at] = np.diff(positions) / np.diff(values), positions[0]

    def clean(end: str, gap: np.ndarray) -> str:
        end = graph.op("Cast", end, to=TensorProto.DOUBLE)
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
        return graph.op(
            "Cast", graph.op("Add", total, chances) if chances else total, to=TensorProto.FLOAT
        )

    return place(lo), place(hi)


def _member(graph: _Graph, member: Member, lo: str, hi: str) -> str:
    if not isinstance(network := member.predictor, Network):
        raise InputError(
            f"Only networks export to ONNX, and this model has the learner {network.kind}. "
            "Use `inpp predict`, or ask the operator to train with --learner network."
        )
    blocks = (
        graph.op("Add", graph.op("Mul", lo, np.float32(a)), graph.op("Mul", hi, np.float32(b)))
        for a, b in member.view.weights
    )
    x = graph.op(
        "Div", graph.op("Sub", graph.op("Concat", *blocks, axis=1), member.mean), member.scale
    )
    for weight, bias in network.layers[:-1]:
        x = graph.op("Gemm", x, weight, bias)
        x = graph.op("Relu", x) if network.relu else graph.op("Mul", x, graph.op("Sigmoid", x))
    logits = graph.op("Gemm", x, *network.layers[-1])
    return graph.op("Softmax", graph.op("Mul", logits, np.float32(member.sharpness)), axis=1)


def _check(bundle: Bundle, content: bytes) -> float:
    """Run both on random rows from the schema's grid, some with gaps."""
    schema, domain, rng = bundle.schema, bundle.schema.domain(), np.random.default_rng(0)
    ends = np.zeros((_CHECKED_ROWS, schema.features, 2))
    for column, at in schema.layout():
        cells = np.sort(rng.integers(column.cells, size=(_CHECKED_ROWS, 2)))
        if isinstance(column, NumericColumn):
            ends[:, at.start] = (column.starts[cells] + column.ends[cells]) / 2
        else:
            ends[:, at] = np.eye(column.cells)[cells[:, 0], :, None]
        ends[rng.random(_CHECKED_ROWS) < 0.05, at] = np.nan
    x = (ends if bundle.model.measured else ends[:, :, [0, 0]]).astype(np.float32)
    lo, hi = (
        np.where(np.isnan(x[..., side]), gap, np.clip(x[..., side], domain.lo, domain.hi))
        for side, gap in enumerate((domain.lo, domain.hi))
    )

    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it is on by default, and starts with the import
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # for releases that do not know the variable
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    (theirs,) = session.run(["probabilities"], {"X": x if bundle.model.measured else x[..., 0]})
    difference = float(np.abs(theirs - bundle.predict_proba(Boxes(lo, hi))).max())
    if not difference <= _TOLERANCE:
        raise InppError(
            f"onnxruntime's probabilities differ from the model's by {difference:.2g}, so nothing "
            "was written. Use `inpp predict`, and report this as a bug."
        )
    return difference
