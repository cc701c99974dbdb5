"""The last nodes of an ONNX file: from class probabilities to what the model predicts."""

import numpy as np
from onnx import TensorProto, ValueInfoProto, helper

from inpp.models import links
from inpp.models.bundle.onnx_graph import Graph
from inpp.models.ensemble import Ensemble
from inpp.tables import Schema
from inpp.tables.axes import Axis


def table_output(schema: Schema) -> str:
    """Name the output that has several numbers for each row, from which the others follow."""
    return "risks" if schema.time else "values" if schema.measured else "probabilities"


def add_outputs(graph: Graph, model: Ensemble, scores: str) -> list[ValueInfoProto]:
    """Add the outputs, from `scores` that are proportional to the members' fused chances."""
    schema, total = model.space.schema, graph.op("ReduceSum", scores, np.array([1]))
    table = table_output(schema)
    if not schema.axis:
        graph.op("Div", scores, total, output=table)
        best = graph.op("ArgMax", table, axis=1, keepdims=0)
        graph.op("Gather", np.array(schema.classes, object), best, output="prediction")
        return [
            helper.make_tensor_value_info(table, TensorProto.FLOAT, ["rows", len(schema.classes)]),
            helper.make_tensor_value_info("prediction", TensorProto.STRING, ["rows"]),
        ]
    chances = graph.op("Cast", graph.op("Div", scores, total), to=TensorProto.DOUBLE)
    if schema.time:
        width = schema.time.column.cells
        places = {"risk": width - 1}
        _add_risks(graph, model, chances, width)
    else:
        width, places = 3, {name: at for at, name in enumerate(links.Values._fields)}
        _add_values(graph, model, chances, schema.axis)
    for name, place in places.items():
        graph.op("Gather", table, np.array(place), axis=1, output=name)
    shapes: dict[str, list[str | int]] = {name: ["rows"] for name in places}
    shapes[table] = ["rows", width]
    return [
        helper.make_tensor_value_info(name, TensorProto.DOUBLE, shape)
        for name, shape in shapes.items()
    ]


def _add_risks(graph: Graph, model: Ensemble, chances: str, cuts: int) -> None:
    """Add the risk by each cut after 0."""
    if isinstance(model.link, links.ProportionalHazards):
        ratios = graph.op("Exp", _score(graph, chances))
        surviving = graph.op("Exp", graph.op("Mul", ratios, -model.link.baseline.astype(float)))
        graph.op("Sub", np.float64(1), surviving, output="risks")
    else:
        graph.op("MatMul", chances, np.triu(np.ones((cuts + 1, cuts))), output="risks")


def _add_values(graph: Graph, model: Ensemble, chances: str, axis: Axis) -> None:
    """Add the prediction and its range, as `Ensemble.values` has them."""
    if isinstance(model.link, links.NormalErrors):
        moved = graph.op("Mul", _score(graph, chances), np.float64(model.link.slope))
        graph.op("Add", moved, np.concatenate(model.link.values(np.zeros(1))), output="values")
        return
    edges = axis.edges
    below = graph.op("MatMul", chances, np.triu(np.ones((len(edges) - 1,) * 2), 1))
    positive = graph.op("Max", chances, np.float64(links.LEAST_CHANCE))
    columns = [graph.op("MatMul", chances, axis.middles[:, None])]
    for share in (links.TAIL, 1 - links.TAIL):
        passed = graph.op("Div", graph.op("Sub", np.float64(share), below), positive)
        passed = graph.op("Min", graph.op("Max", passed, np.float64(0)), np.float64(1))
        length = graph.op("MatMul", passed, np.diff(edges)[:, None])
        columns.append(graph.op("Add", length, edges[0]))
    graph.op("Concat", *columns, axis=1, output="values")


def _score(graph: Graph, chances: str) -> str:
    return graph.op("MatMul", graph.op("Log", chances), np.array([[-1.0], [1.0]]))
