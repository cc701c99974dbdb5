"""Opening a file by what it holds, whatever its name says, and applying the user's options."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from inpp.storage.errors import InputError
from inpp.tables.reading.applying import apply_options
from inpp.tables.reading.dictionary.checkboxes import blank_unanswered
from inpp.tables.reading.dictionary.coding import with_labels_as_codes
from inpp.tables.reading.dictionary.events import join_events
from inpp.tables.reading.dictionary.headers import descriptions
from inpp.tables.reading.formats.arrow import read_parquet
from inpp.tables.reading.formats.header import Wanted
from inpp.tables.reading.formats.layout import tabulate
from inpp.tables.reading.formats.statistics import kind_of, read_statistics
from inpp.tables.reading.formats.text import TextFile
from inpp.tables.reading.formats.workbook import read_workbook
from inpp.tables.reading.options import ReadOptions
from inpp.tables.reading.table import RawTable
from inpp.tables.schema import Schema
from inpp.tables.spelling import SET_COLUMN, spellings_of

_WORKBOOK_STARTS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_table(
    path: Path | RawTable,
    expected: Sequence[str] | Schema,
    options: ReadOptions | None = None,
    *,
    keep_lone_ids: bool = False,
    row_by_row: bool = False,
) -> RawTable:
    """A file's cells as text. `expected` are some column names by which to know the header.

    Given a schema instead, a column may also be headed by its description.
    With `keep_lone_ids`, a line that holds only an id is a record, and empty lines are counted.
    With `row_by_row`, no row has a say in how another is read, here or in `bind`: what only other
    rows could settle is an error that names the option which does.
    """
    options = options or ReadOptions()
    schema = expected if isinstance(expected, Schema) else None
    expected = [*expected.names, expected.label] if isinstance(expected, Schema) else expected
    headers = [s for name in (*expected, *options.column_map) for s in spellings_of(name)]
    headers += filter(None, descriptions(schema).values()) if schema else ()
    wanted = Wanted(
        [*headers, SET_COLUMN], options.columns, options.skip_rows, row_by_row, keep_lone_ids
    )
    table = path if isinstance(path, RawTable) else _open(path, wanted, options)
    if not len(table):
        raise InputError(
            f"{table.source} has a header but no rows. Export it again with its records."
        )
    table = apply_options(replace(table, row_by_row=row_by_row), options, expected, schema)
    table = blank_unanswered(table, expected, schema)
    if schema:
        table = with_labels_as_codes(table, schema, options)
    return join_events(table, schema, options, keep_all=keep_lone_ids)


def check_readable(path: Path) -> bytes:
    """Returns the first bytes, which tell the format."""
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a regular file. Give the path of a saved table.")
        with path.open("rb") as file:
            return file.read(64)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def is_text(path: Path) -> bool:
    """Any other format has an end of its own, so a reader can tell that a file is cut off."""
    start = check_readable(path)
    return not (start.startswith((*_WORKBOOK_STARTS, b"PAR1", b"\x1f\x8b")) or kind_of(start))


def _open(path: Path, wanted: Wanted, options: ReadOptions) -> RawTable:
    start = check_readable(path)
    if start.startswith(_WORKBOOK_STARTS):
        return read_workbook(path, wanted, options)
    if start.startswith(b"PAR1"):
        return read_parquet(path)
    if kind := kind_of(start):
        return read_statistics(path, kind, options.encoding)
    text = TextFile(path, wanted, options.encoding)
    table = tabulate(str(path), text, wanted)
    # Semicolons are the custom where the comma is decimal, so there 1.234 could be either.
    likely = None if text.separator == ";" else "."
    return replace(
        table, likely_decimal=likely, encoding=text.legacy_encoding, notes=text.notes + table.notes
    )
