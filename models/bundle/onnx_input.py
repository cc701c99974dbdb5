"""ONNX nodes that read the input `X` as `inpp predict` reads a table's cells."""

from contextlib import suppress

import numpy as np
from onnx import TensorProto

from inpp.models.bundle.onnx_graph import Graph
from inpp.tables import NumericColumn, Schema

# float32 tells all decimals of six digits apart, and most of seven. The later, shorter one wins.
_DIGITS = (7, 6)
_MOST_PLACES = np.float32(60)  # beyond float32's range, so it bounds only zero and infinity


def add_input(graph: Graph, schema: Schema, *, double: bool, ranges: bool) -> str:
    """Give `X` in double precision, with NaN for each of the schema's codes for a missing value."""
    x = "X" if double else _add_decimals(graph)
    for codes in _missing_codes(schema, ranges):
        x = graph.op("Where", graph.op("Equal", x, codes), np.float64(np.nan), x)
    return x


def as_read(x: np.ndarray, schema: Schema) -> np.ndarray:
    """Give what the nodes should make of `x`, by way of text and not by their arithmetic."""
    read = x.astype(np.float64)
    if x.dtype == np.float32:
        for digits in _DIGITS:
            decimals = np.char.mod(f"%.{digits}g", x).astype(np.float64)
            read = np.where(decimals.astype(np.float32) == x, decimals, read)
    for codes in _missing_codes(schema, ranges=x.ndim == 3):
        read = np.where(read == codes, np.nan, read)
    return read


def _add_decimals(graph: Graph) -> str:
    """Read each float32 as the short decimal that rounds to it, if there is one.

    36.6 arrives as 36.599998. A tree may split at 36.6 itself, and would send it the other way.
    """
    read = given = graph.op("Cast", "X", to=TensorProto.DOUBLE)
    logarithm = graph.op("Div", graph.op("Log", graph.op("Abs", "X")), np.float32(np.log(10)))
    exponent = graph.op("Clip", graph.op("Floor", logarithm), -_MOST_PLACES, _MOST_PLACES)
    for digits in _DIGITS:
        places = graph.op("Sub", np.float32(digits - 1), exponent)
        # One of the two is 1. A power of ten is exact in binary, and its reciprocal is not.
        up, down = (
            graph.op("Pow", np.float64(10), graph.op("Cast", power, to=TensorProto.DOUBLE))
            for power in (graph.op("Relu", places), graph.op("Relu", graph.op("Neg", places)))
        )
        whole = graph.op("Round", graph.op("Div", graph.op("Mul", given, up), down))
        decimal = graph.op("Div", graph.op("Mul", whole, down), up)
        is_same = graph.op("Equal", graph.op("Cast", decimal, to=TensorProto.FLOAT), "X")
        read = graph.op("Where", is_same, decimal, read)
    return read


def numeric_codes(column: NumericColumn) -> list[float]:
    """Give those of a column's codes for a missing value that are numbers."""
    codes = []
    for code in column.missing:
        with suppress(ValueError):  # a word cannot be in `X`
            codes.append(float(code.replace(",", ".")))
    return [code for code in codes if np.isfinite(code)]


def _missing_codes(schema: Schema, ranges: bool) -> np.ndarray:
    """Give each feature's first code, then its second, and so on. NaN stands for none."""
    own = {at: numeric_codes(column) for column, at in schema.numeric()}
    codes = np.full((max(map(len, own.values()), default=0), schema.features), np.nan)
    for at, numbers in own.items():
        codes[: len(numbers), at] = numbers
    return codes[:, :, None] if ranges else codes
