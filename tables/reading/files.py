"""Opening a file by what it holds, whatever its name says."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from inpp.storage.errors import InputError
from inpp.tables import limits
from inpp.tables.reading.layout import find_header, tabulate
from inpp.tables.reading.options import ReadOptions
from inpp.tables.reading.table import RawTable
from inpp.tables.reading.text import TextFile
from inpp.tables.reading.workbook import read_sheet, typed_columns
from inpp.tables.spelling import SET_COLUMN, spellings_of

_PANDAS_INDEX = "__index_level_"
_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_table(
    path: Path | RawTable,
    expected: Sequence[str],
    options: ReadOptions | None = None,
    *,
    keep_lone_ids: bool = False,
    row_by_row: bool = False,
) -> RawTable:
    """A file's cells as text. `expected` are some column names by which to know the header.

    With `keep_lone_ids`, a line that holds only an id is a record, and empty lines are counted.
    """
    options = options or ReadOptions()
    headers = [s for name in (*expected, *options.column_map) for s in spellings_of(name)]
    headers.append(SET_COLUMN)

    def has_header(rows: list[list[str]]) -> bool:
        return find_header(rows, headers) is not None

    if isinstance(path, RawTable):  # a DataFrame's cells
        table = path
    elif (start := check_readable(path)) in _WORKBOOK_STARTS:
        sheet = read_sheet(path, options.sheet, has_header)
        table = tabulate(str(path), sheet, headers, options.columns, keep_lone_ids=keep_lone_ids)
        table = replace(table, likely_decimal=".", typed=typed_columns(sheet, table.rows))
    elif start == b"PAR1":
        table = _read_parquet(path)
    else:
        text = TextFile(path, has_header)
        table = tabulate(str(path), text, headers, options.columns, keep_lone_ids=keep_lone_ids)
        # Semicolons are the custom where the comma is decimal, so there 1.234 could be either.
        table = replace(table, likely_decimal=None if text.separator == ";" else ".")
    if not len(table):
        raise InputError(f"{path} has a header but no rows. Export it again with its records.")
    return replace(table, names=_renamed(table, options), decimal=options.decimal or table.decimal)


def check_readable(path: Path) -> bytes:
    """Returns the first bytes, which tell the format."""
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a regular file. Give the path of a saved table.")
        with path.open("rb") as file:
            return file.read(4)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def _read_parquet(path: Path) -> RawTable:
    try:
        with pq.ParquetFile(path) as file:
            rows, names = file.metadata.num_rows, file.schema_arrow.names
            limits.check_size(str(path), lines=rows, columns=len(names))
            names = [name for name in names if not name.startswith(_PANDAS_INDEX)]
            whole = file.read()
            stored = [
                c for n, c in zip(whole.column_names, whole.columns, strict=True) if n in names
            ]
    except (pa.ArrowException, OSError):
        raise InputError(f"{path} is a damaged or cut-off Parquet file. Copy it again.") from None
    is_number = (pa.types.is_floating(c.type) or pa.types.is_decimal(c.type) for c in stored)
    return RawTable(
        str(path),
        [name.strip() for name in names],
        [_as_text(column) for column in stored],
        np.arange(1, rows + 1),
        likely_decimal=".",
        typed=frozenset(position for position, found in enumerate(is_number) if found),
    )


def _as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    try:
        text = pc.cast(column, pa.large_string())
    except pa.ArrowException:  # lists, structs and raw bytes
        cells = [None if cell is None else str(cell) for cell in column.to_pylist()]
        text = pa.chunked_array([cells], pa.large_string())
    return pc.utf8_trim_whitespace(pc.fill_null(text, ""))


def _renamed(table: RawTable, options: ReadOptions) -> list[str]:
    names = list(table.names)
    for own, agreed in options.column_map.items():
        for old, new in zip(spellings_of(own), spellings_of(agreed), strict=True):
            if (position := table.find(old)) is not None:
                names[position] = new
    return names
