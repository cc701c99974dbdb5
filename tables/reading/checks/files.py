"""Checking a file against a schema, with what stops it from being read among the findings."""

from dataclasses import dataclass
from pathlib import Path

from inpp.storage.errors import InputError, ManyProblems
from inpp.tables.reading.checks.columns import ColumnCheck
from inpp.tables.reading.columns.labels import has_sets
from inpp.tables.reading.files import check_readable, read_table
from inpp.tables.reading.options import ReadOptions
from inpp.tables.reading.reader import bind
from inpp.tables.records import Misfit
from inpp.tables.schema import Schema
from inpp.tables.wording import renaming


@dataclass(frozen=True)
class Checked:
    """The file fits if there are no `misfits`. `rows` are those that a release would draw on."""

    misfits: list[Misfit]
    rows: int = 0
    notes: tuple[str, ...] = ()


def check_file(path: Path, schema: Schema, options: ReadOptions | None = None) -> Checked:
    check_readable(path)
    further, schema = [column.name for column in schema.outcomes], schema.with_outcomes()
    check = ColumnCheck(schema)
    try:
        table = read_table(path, schema, options)
        if table.find(schema.label) is None and not has_sets(table):
            way = renaming(schema.label, table.names)
            lack = f"The table lacks the label. If it has another name, pass {way}."
            check.misfits.append(Misfit(schema.label, lack))
        records = bind(table, schema, options, labelled=not check.misfits, check=check)
    except ManyProblems as error:
        unread = [Misfit(column, text[:1].upper() + text[1:]) for column, text in error.found]
        named = {misfit.column for misfit in unread}
        return Checked(unread + [each for each in check.misfits if each.column not in named])
    except InputError as error:
        return Checked([*check.misfits, Misfit(None, str(error))])
    misfits = [m for m in records.misfits if not (m.is_lacking and m.column in further)]
    return Checked(misfits, len(records), records.notes)
