"""A model's ONNX graph as JSON, which the calculator's own interpreter runs."""

import base64
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from inpp.models.bundle.archive import Bundle
from inpp.models.bundle.onnx_export import export_onnx, predict_input, random_rows
from inpp.models.bundle.onnx_input import as_read
from inpp.models.bundle.onnx_outcomes import table_output

_EXAMPLES = 8


def graph_as_json(bundle: Bundle) -> dict[str, Any]:
    """Give the nodes from `X`, (rows, features, 2), to its `output`, and their constants.

    The `examples` are made-up rows with the model's own `answers`, by which a browser checks
    itself.
    """
    graph = onnx.load_from_string(export_onnx(bundle, double=True, ranges=True).content).graph
    output = table_output(bundle.schema)
    last = [node.output[0] for node in graph.node].index(output)
    nodes = graph.node[: last + 1]
    used = {name for node in nodes for name in node.input}
    examples = as_read(random_rows(bundle.schema)[:_EXAMPLES], bundle.schema)
    return {
        "nodes": [_node(node) for node in nodes],
        "output": output,
        "constants": {
            each.name: _tensor(numpy_helper.to_array(each))
            for each in graph.initializer
            if each.name in used
        },
        "examples": _tensor(examples),
        "answers": _tensor(predict_input(bundle, examples)),
    }


def _node(node: onnx.NodeProto) -> dict[str, Any]:
    attributes = {each.name: _attribute(each) for each in node.attribute}
    return {
        "operator": node.op_type,
        "inputs": list(node.input),
        "output": node.output[0],
        "attributes": attributes,
    }


def _attribute(attribute: onnx.AttributeProto) -> Any:
    """Give a number as it is, and a list as a tensor. The modes of trees become marks of leaves."""
    value = helper.get_attribute_value(attribute)
    if attribute.strings:
        return _tensor(np.array(value) == b"LEAF")
    if attribute.floats:
        return _tensor(np.array(value, np.float32))
    return _tensor(np.array(value)) if attribute.ints else value


def _tensor(array: np.ndarray) -> dict[str, Any]:
    """Pack an array in base64, with whole numbers in the fewest bytes that hold them."""
    if array.dtype.kind != "f":
        largest = int(np.abs(array.astype(np.int64)).max(initial=0))
        array = array.astype(np.min_scalar_type(-largest - 1))
    content = array.astype(array.dtype.newbyteorder("<")).tobytes()
    return {
        "type": array.dtype.name,
        "shape": array.shape,
        "base64": base64.b64encode(content).decode(),
    }
