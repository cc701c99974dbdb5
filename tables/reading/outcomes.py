"""Further outcomes and existing scores: naming them in a schema, and reading them from a table."""

from collections.abc import Sequence
from dataclasses import replace

from inpp.storage.errors import InputError, quoted
from inpp.tables.columns import CategoryColumn, Column, NumericColumn
from inpp.tables.reading.options import ReadOptions
from inpp.tables.reading.reader import bind
from inpp.tables.reading.table import RawTable
from inpp.tables.records import Records
from inpp.tables.schema import Schema
from inpp.tables.sets import Boxes
from inpp.tables.spelling import Vocabulary

_MOST_CODES = 3  # more whole numbers than this are as likely the points of a score


def name_outcomes(schema: Schema, names: Sequence[str], notes: Sequence[str] = ()) -> Schema:
    """Set aside the columns that --outcome names. The `notes` may say why one was left out."""
    wide = schema.with_outcomes()
    known, found = Vocabulary(wide.names, headers=True), []
    for name in names:
        if Vocabulary([schema.label], headers=True).matches(name):
            raise InputError(
                f"--outcome names {name!r}, which is the label. Name only further outcomes.",
                code="outcome-is-label",
            )
        if not known.matches(name):
            why = "".join(f"{note} " for note in notes if repr(name) in note)
            raise InputError(
                f"--outcome names {name!r}, which is no column of the schema. {why}"
                f"Use any of {quoted(wide.names, 30)}, and do not also --drop it.",
                code="unknown-column",
            )
        found.append(wide.names[known.matches(name)[0]])
    if {*schema.names} <= {*found}:
        raise InputError("--outcome names every column. Keep a predictor.", code="no-columns")
    columns = tuple(_as_codes(each) if each.name in found else each for each in schema.columns)
    return schema.model_copy(update={"columns": columns}).setting_aside(found)


def _as_codes(column: Column) -> Column:
    """Turn a column of very few whole numbers, such as 0 and 1, into categories."""
    if not isinstance(column, NumericColumn) or column.kind != "integer":
        return column
    codes = range(int(column.starts[0]), int(column.ends[-1]) + 1)
    if len(codes) > _MOST_CODES:
        return column
    described = column.model_dump(include={"name", "description", "missing", "form"})
    categories = [str(code) for code in codes if str(code) not in column.missing]
    return CategoryColumn(**described, categories=tuple(categories))


def read_outcomes(
    table: RawTable, records: Records, schema: Schema, options: ReadOptions
) -> Records:
    """Add the `outcomes` to records that were read from a table, and what is amiss with them.

    The table was opened with `schema.with_outcomes()`. A column that it lacks is all missing.
    Numbers are not clipped, so that a score keeps its order.
    """
    if not schema.outcomes:
        return records
    rows = table.with_rows(records.row_numbers)
    read = bind(rows, schema.with_outcomes(), options, labelled=False, clip=False)
    names = [column.name for column in schema.outcomes]
    return replace(
        records,
        outcomes=Boxes(read.boxes.lo[:, schema.features :], read.boxes.hi[:, schema.features :]),
        misfits=(*records.misfits, *(each for each in read.misfits if each.column in names)),
    )
