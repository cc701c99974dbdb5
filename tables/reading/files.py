"""Opening a file by what it holds, whatever its name says, and applying the user's options."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from inpp.storage.errors import InputError, quoted
from inpp.tables.reading.cells.recoding import Recoding, as_gaps
from inpp.tables.reading.formats.arrow import read_parquet
from inpp.tables.reading.formats.header import Wanted
from inpp.tables.reading.formats.layout import tabulate
from inpp.tables.reading.formats.statistics import kind_of, read_statistics
from inpp.tables.reading.formats.text import TextFile
from inpp.tables.reading.formats.workbook import read_workbook
from inpp.tables.reading.options import EVERY_COLUMN, ReadOptions
from inpp.tables.reading.redcap.checkboxes import blank_unanswered
from inpp.tables.reading.redcap.choices import with_labels_as_codes
from inpp.tables.reading.redcap.events import join_events
from inpp.tables.reading.redcap.headers import by_description, descriptions
from inpp.tables.reading.table import RawTable
from inpp.tables.schema import Schema
from inpp.tables.spelling import SET_COLUMN, Vocabulary, spellings_of
from inpp.tables.units import unit_in
from inpp.tables.wording import suggestion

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
    if isinstance(expected, Schema):
        expected = [*expected.names, *expected.outcome_names]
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
    named = [*expected, *(column.name for column in schema.outcomes)] if schema else expected
    table = apply_options(replace(table, row_by_row=row_by_row), options, named, schema)
    table = blank_unanswered(table, expected, schema)
    if schema:
        table = with_labels_as_codes(table, schema, options)
    return join_events(table, schema, options, keep_all=keep_lone_ids)


def check_readable(path: Path) -> bytes:
    """Refuse a file that cannot be read, and give its first bytes, which tell the format."""
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a regular file. Give the path of a saved table.")
        with path.open("rb") as file:
            return file.read(64)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def is_text(path: Path) -> bool:
    """Whether it is plain text. Other formats have an end, so a cut-off file is noticed."""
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
    with TextFile(path, wanted, options.encoding) as text:
        table = tabulate(str(path), text.head(), text.rest, wanted)
    # Semicolons are the custom where the comma is decimal, so there 1.234 could be either.
    likely = None if text.separator == ";" else "."
    return replace(
        table, likely_decimal=likely, encoding=text.legacy_encoding, notes=text.notes + table.notes
    )


def apply_options(
    table: RawTable, options: ReadOptions, expected: Sequence[str], schema: Schema | None = None
) -> RawTable:
    """Rename and recode the columns as told. A file may lack an `expected` one that is named."""
    names = list(table.names)
    for own, agreed in options.column_map.items():
        for old, new in zip(spellings_of(own), spellings_of(agreed), strict=True):
            if (position := table.find(old)) is not None:
                names[position] = new
    names, meant = by_description(replace(table, names=names), schema) if schema else (names, {})
    units = {at: unit for at, name in enumerate(table.names) if (unit := unit_in(name))}
    renamed = replace(table, names=names, units=units | dict(table.units))

    def positions(name: str, flag: str) -> Sequence[int]:
        if found := renamed.find_all(name) or table.find_all(name):
            return found
        if (position := table.find_measure(name)) is not None:
            return [position]
        if not Vocabulary(expected, headers=True).matches(name):
            raise InputError(
                f"{table.source} has no column {name!r} for {flag}. {suggestion(name, names)}"
                f"Its columns are {quoted(names, 30)}. An owner's home forgets an option with "
                f"`inpp input serve --forget {flag[2:]}:COL`."
            )
        return []

    values = [as_gaps(options.missing.get(EVERY_COLUMN, ())) for _ in names]
    for name, codes in options.missing.items():
        if name != EVERY_COLUMN:
            for position in positions(name, "--missing"):
                values[position] = as_gaps(codes) | values[position]
    for name, pairs in options.value_map.items():
        for position in positions(name, "--map-value"):
            values[position] = pairs | values[position] | pairs  # first, and so found first
    for position, labels in table.value_labels.items():  # a code may be named by its label
        said, targets = Vocabulary(values[position]), list(values[position].values())
        found = {code: said.find(label) for code, label in labels.items()}
        values[position] |= {code: targets[at] for code, at in found.items() if at is not None}
    scales = {at: by for name, by in options.scale.items() for at in positions(name, "--scale")}
    recodings = {
        at: Recoding(values[at] | meant.get(at, {}) | values[at], scales.get(at))
        for at in range(len(names))
    }
    return replace(renamed, recodings=recodings, decimal=options.decimal or table.decimal)
