"""Parquet files, and any other table of typed columns."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from inpp.storage.errors import InputError
from inpp.tables import limits
from inpp.tables.reading.cells.column import TextColumn, encode
from inpp.tables.reading.formats.stored import spell
from inpp.tables.reading.table import RawTable

_PANDAS_INDEX = "__index_level_"
_EXACT = {pa.float16(): 2**11, pa.float32(): 2**24}
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def read_parquet(path: Path) -> RawTable:
    try:
        with pq.ParquetFile(path) as file:
            columns = len(file.schema_arrow.names)
            limits.check_size(str(path), lines=file.metadata.num_rows, columns=columns)
            stored = file.read()
    except (pa.ArrowException, OSError):
        raise InputError(f"{path} is a damaged or cut-off Parquet file. Copy it again.") from None
    stored = stored.select(
        [n for n, name in enumerate(stored.column_names) if not name.startswith(_PANDAS_INDEX)]
    )
    is_plain = (pa.types.is_integer, pa.types.is_string, pa.types.is_large_string)
    respelled = {
        position: column
        for position, column in enumerate(stored.columns)
        if not any(holds(column.type) for holds in is_plain)
    }
    return replace(from_arrow(stored, str(path)), stored=respelled)


def from_arrow(stored: pa.Table, source: str) -> RawTable:
    """Spell a typed table, with rows from 1. Give it to `read_table`, for the options to apply."""
    columns = [_plain(column) for column in stored.columns]
    exact = {at: _EXACT[each.type] for at, each in enumerate(columns) if each.type in _EXACT}
    return RawTable(
        source,
        [name.strip() for name in stored.column_names],
        [text_column(column) for column in columns],
        np.arange(1, stored.num_rows + 1),
        likely_decimal=".",
        typed=frozenset(at for at, column in enumerate(columns) if _is_number(column.type)),
        exact_below=exact,
    )


def _is_number(kind: pa.DataType) -> bool:
    types = pa.types
    return bool(types.is_floating(kind) or types.is_decimal(kind) or types.is_duration(kind))


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_timestamp(column.type):  # in UTC, since a zone may have any system's name
        column = column.cast(pa.timestamp(column.type.unit))
    return column


def text_column(column: pa.ChunkedArray) -> TextColumn:
    """Spell a column's cells, each distinct value once."""
    kind, types = column.type, pa.types
    is_hashed = (types.is_primitive, types.is_string, types.is_large_string, types.is_decimal)
    if not any(holds(kind) for holds in is_hashed) or types.is_float16(kind):
        return TextColumn.of(as_text(column))
    values, which = encode(column)
    return TextColumn(as_text(pa.chunked_array([values])).combine_chunks(), which)


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    kind, types, text = column.type, pa.types, pa.large_string()
    if types.is_floating(kind):
        cells = _spell_floats(column)
    elif types.is_duration(kind):
        seconds = pc.cast(column.cast(pa.int64()), pa.float64(), safe=False)
        seconds = _spell_floats(pc.divide(seconds, _PER_SECOND[kind.unit]))
        cells = pc.replace_substring_regex(seconds, "$", " seconds", max_replacements=1)
    elif types.is_boolean(kind):
        cells = pc.if_else(column, "True", "False")
    elif types.is_temporal(kind) and not types.is_interval(kind):
        cells = pc.replace_substring_regex(column.cast(text), r"( 00:00:00)?(\.0+)?$", "")
    elif types.is_integer(kind) or types.is_string(kind) or types.is_large_string(kind):
        cells = column
    else:
        cells = pa.chunked_array([[spell(cell) for cell in column.to_pylist()]], text)
    return pc.utf8_trim_whitespace(pc.fill_null(cells.cast(text), ""))


def _spell_floats(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Arrow's shortest spelling, except where that has an exponent or is no number."""
    cells = column.cast(pa.large_string()).combine_chunks()
    odd = pc.fill_null(pc.match_substring_regex(cells, "[en]|^-0$"), False)
    if pc.any(odd).as_py():
        # A float32's own digits stand for its value, unless it is whole.
        values = zip(column.filter(odd).to_pylist(), cells.filter(odd).to_pylist(), strict=True)
        spelled = [spell(v if abs(v) < 2**53 and v % 1 == 0 else float(t)) for v, t in values]
        cells = pc.replace_with_mask(cells, odd, pa.array(spelled, cells.type))
    return pa.chunked_array([cells])
