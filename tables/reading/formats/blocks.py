"""Parsing many lines of delimited text at once, where that gives what the `csv` module would."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from inpp.tables.reading.cells.column import TEXT, TextColumn, narrow_indices

Block = tuple[TextColumn, ...]  # some rows' cells, by column

_CODED = pa.dictionary(pa.int32(), TEXT)


def parse_block(text: str, separator: str, width: int) -> Block | None:
    """Parse whole lines. Give None unless each is one row of `width` cells, in plain quoting."""
    has_quotes = '"' in text
    # Arrow would skip a byte order mark, and would keep a space before a cell or its quotes.
    if separator == " " or not separator.isascii() or text.startswith("\ufeff"):
        return None
    if has_quotes and ' "' in text:
        return None
    content, names = text.encode(), [str(position) for position in range(width)]
    try:
        table = csv.read_csv(
            pa.BufferReader(content),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(content) + 1),
            csv.ParseOptions(delimiter=separator, newlines_in_values=True),
            csv.ConvertOptions(column_types=dict.fromkeys(names, _CODED), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    if len(table) != _count_lines(content):
        return None
    columns = [column.combine_chunks() for column in table.columns]
    if has_quotes and _has_line_break(columns[-1].dictionary):
        return None  # the last line's quotation mark is still open
    return tuple(TextColumn(column.dictionary, narrow_indices(column)) for column in columns)


def count_bytes(content: bytes, wanted: bytes) -> int:
    """Do as `content.count(wanted)` for one byte, several times faster."""
    if wanted not in content:
        return 0
    return int(np.count_nonzero(np.frombuffer(content, np.uint8) == ord(wanted)))


def _count_lines(content: bytes) -> int:
    ends = count_bytes(content, b"\n")
    if returns := count_bytes(content, b"\r"):
        ends += returns - content.count(b"\r\n")
    return ends + (not content.endswith((b"\n", b"\r")))


def _has_line_break(cells: pa.Array) -> bool:
    return bool(pc.any(pc.match_substring_regex(cells, "[\r\n]")).as_py())
