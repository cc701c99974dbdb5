"""Reading the column that names each record, and knowing it again after an upgrade."""

import re
from dataclasses import replace
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inpp.storage.errors import Problems
from inpp.tables.reading.cells.column import TEXT, TextColumn
from inpp.tables.reading.table import RawTable
from inpp.tables.reading.whose.people import SCIENTIFIC, lost_digits, refuse_rounded
from inpp.tables.spelling import unmarked

_WHOLE = re.compile(r"(?!\d{1,3}\.000$)(\d+)\.0+")  # 1.000 may be a thousand


def read_ids(table: RawTable, name: str, problems: Problems) -> np.ndarray:
    position = table.require(name, "for the ids")
    refuse_rounded(table, position, problems)
    spellings, which = table.distinct(position, as_written=True)
    bare = np.array([_bare(text if text.isalnum() else _plain(text)) for text in spellings], object)
    ids, same = bare[which], pa.array(bare).dictionary_encode().indices.to_numpy()[which]
    counts = np.bincount(same)
    problems.add_cells(table.rows[ids == ""], name, "the id is empty. Give every record one.")
    problems.add_cells(
        table.rows[(counts[same] > 1) & (ids != "")],
        name,
        "the id is used more than once. Give every record its own. A patient's id, which "
        "repeats, is for --person-column.",
    )
    return np.asarray(ids)


def former_ids(table: RawTable, name: str) -> np.ndarray | None:
    """The ids as the first release read them, unless they plainly are today's.

    A ledger may know a record by that spelling, and must not take it for a new one.
    """
    position = table.require(name, "for the ids")
    former = as_first_read(table, position)
    spellings = table.columns[position].distinct.spellings
    if former is table and pc.all(pc.utf8_is_alnum(spellings)).as_py():
        return None
    return np.array([_bare(text) for text in former.columns[position].to_pylist()], object)


def as_first_read(table: RawTable, position: int) -> RawTable:
    """Respell a column as it reads without --encoding, and in Arrow's own spelling of its type."""
    column = table.columns[position]
    if position in table.stored:
        stored = table.stored[position].take(table.rows - 1)
        try:
            column = TextColumn.of(pc.utf8_trim_whitespace(pc.fill_null(stored.cast(TEXT), "")))
        except pa.ArrowException:
            column = TextColumn.of([str(cell) for cell in stored.to_pylist()])
    elif table.encoding and not pc.all(pc.string_is_ascii(column.distinct.spellings)).as_py():
        saved = (text.encode(table.encoding, "replace") for text in column.to_pylist())
        column = TextColumn.of([text.decode("cp1252", "replace") for text in saved])
    else:
        return table
    columns = list(table.columns)
    columns[position] = column
    return replace(table, columns=columns)


def _bare(text: str) -> str:
    """Strip leading zeros, which a spreadsheet drops, so that a record does not look new."""
    return text.removesuffix(".0").lstrip("0") or text[:1]


def _plain(text: str) -> str:
    """Strip what a program adds as it saves a whole number."""
    text = unmarked(text)
    if whole := _WHOLE.fullmatch(text):
        return whole[1]
    if SCIENTIFIC.fullmatch(text.lower()) and not lost_digits(Decimal(text)):
        return f"{Decimal(text).normalize():f}"
    return text
