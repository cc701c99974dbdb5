"""A model as one ONNX file, from the user's units to its predictions, and its check."""

import json
import os
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import TensorProto, helper

from inpp.models.bundle.archive import Bundle
from inpp.models.bundle.onnx_graph import TREE_DOMAIN, Graph, add_model
from inpp.models.bundle.onnx_input import add_input, as_read
from inpp.models.bundle.onnx_outcomes import add_outputs, table_output
from inpp.storage.errors import InppError
from inpp.tables import Boxes, NumericColumn, Schema

TOLERANCE = 1e-3

_OPSETS = {"": 17, TREE_DOMAIN: 3}
_IR_VERSION = 8
_CHECKED_ROWS = 1_024


@dataclass(frozen=True)
class Export:
    """The file, and how far onnxruntime's probabilities were at most from `inpp predict`'s.

    A measurement's `difference` is a share of its grid's length.
    `rounded` names the columns whose values the input's precision rounds too coarsely.
    """

    content: bytes
    difference: float
    rounded: list[str]


def export_onnx(bundle: Bundle, *, double: bool = False, ranges: bool = False) -> Export:
    """Export the model, and check the file's answers.

    The input `X` is float32, or with `double` float64, and has a column for each of
    `feature_names`: (rows, features), or (rows, features, 2) with `ranges` and for a model of
    measured ranges. NaN is a missing value.
    """
    model, schema, graph = bundle.model, bundle.schema, Graph()
    ranges = ranges or model.measured
    x = add_input(graph, schema, double=double, ranges=ranges)
    outputs = add_outputs(graph, model, add_model(graph, model, x, ranges=ranges))
    shape: list[str | int] = ["rows", schema.features]
    if ranges:
        shape.append(2)
    kind = TensorProto.DOUBLE if double else TensorProto.FLOAT
    inputs = [helper.make_tensor_value_info("X", kind, shape)]
    domains = sorted({node.domain for node in graph.nodes})
    exported = helper.make_model(
        helper.make_graph(graph.nodes, bundle.card.model, inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid(domain, _OPSETS[domain]) for domain in domains],
        ir_version=_IR_VERSION,
        producer_name="inpp",
    )
    others = {column.name: column.other for column, _ in schema.categorical() if column.other}
    properties: dict[str, object] = {
        "features": feature_names(schema),
        "other": others,
        "classes": schema.classes,
    }
    if schema.time:
        properties["times"] = schema.time.column.grid[1:]
    helper.set_model_props(
        exported, {name: json.dumps(value) for name, value in properties.items()}
    )
    onnx.checker.check_model(exported)
    precision = np.float64 if double else np.float32
    return _check(bundle, exported.SerializeToString(), precision, ranges)


def feature_names(schema: Schema) -> list[str]:
    """Name each numeric column, and each 0/1 feature of a category column as `NAME=CATEGORY`."""
    return [
        name
        for column in schema.columns
        for name in (
            [column.name]
            if isinstance(column, NumericColumn)
            else [f"{column.name}={category}" for category in column.categories]
        )
    ]


def _check(bundle: Bundle, content: bytes, precision: type, ranges: bool) -> Export:
    """Compare with the model's own answers for the rows before `precision` rounded them."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it is on by default, and starts with the import
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # for releases that do not know the variable
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    ends = random_rows(bundle.schema)
    x = ends if ranges else ends[..., 0]
    with np.errstate(over="ignore"):
        fed: np.ndarray = x.astype(precision)
        x, read = as_read(x, bundle.schema), as_read(fed, bundle.schema)
    parts = np.array_split(fed, 8)  # the graph holds rows × features × cells numbers
    output, measured = table_output(bundle.schema), bundle.schema.measured
    theirs = np.vstack([session.run([output], {"X": part})[0] for part in parts])
    unit = np.ptp(measured.edges) if measured else 1

    def difference(rows: np.ndarray) -> float:
        return float(np.abs(theirs - predict_input(bundle, rows)).max() / unit)

    def matters(feature: int) -> bool:
        unrounded = read.copy()
        unrounded[:, feature] = x[:, feature]
        return difference(unrounded) > TOLERANCE

    alike = difference(read)
    if not alike <= TOLERANCE:
        raise InppError(
            f"onnxruntime's answers differ from the model's by {alike:.2g}, so nothing "
            "was written. Use `inpp predict`, and report this as a bug."
        )
    largest = difference(x)
    suspects = bundle.schema.numeric() if largest > TOLERANCE else []
    return Export(content, largest, [column.name for column, at in suspects if matters(at)])


def predict_input(bundle: Bundle, x: np.ndarray) -> np.ndarray:
    """Give the model's own `table_output` for rows that are laid out as `X`."""
    domain = bundle.schema.domain()
    lo, hi = (x[..., 0], x[..., 1]) if x.ndim == 3 else (x, x)
    lo, hi = np.where(np.isnan(lo), domain.lo, lo), np.where(np.isnan(hi), domain.hi, hi)
    boxes = Boxes(*(end.clip(domain.lo, domain.hi) for end in (lo, hi)))
    if time := bundle.schema.time:
        return np.column_stack([bundle.model.risk(boxes, cut) for cut in time.column.grid[1:]])
    if bundle.schema.measured:
        return np.column_stack(bundle.model.values(boxes))
    return bundle.predict_proba(boxes)


def random_rows(schema: Schema) -> np.ndarray:
    """Draw (rows, features, 2) ends from all over the grid. Some are on its cuts, or missing."""
    rng, ends = np.random.default_rng(0), np.zeros((_CHECKED_ROWS, schema.features, 2))
    for column, at in schema.layout():
        cells = rng.integers(column.cells, size=(_CHECKED_ROWS, 2))
        if isinstance(column, NumericColumn):
            shares = rng.uniform(-0.2, 1, cells.shape).clip(0)
            values = column.starts[cells] + shares * (column.ends - column.starts)[cells]
            ends[:, at.start] = np.sort(values.round() if column.kind == "integer" else values)
        else:
            ends[:, at] = np.eye(column.cells)[cells[:, 0], :, None]
        ends[rng.random(_CHECKED_ROWS) < 0.05, at] = np.nan
    return ends
