"""REDCap's events and repeated instruments, which spread one person's record over several rows.

What becomes of a person's rows depends on that person's rows alone.
"""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inpp.storage.errors import Problems, plural
from inpp.tables.reading.checking.wording import option
from inpp.tables.reading.options import ReadOptions
from inpp.tables.reading.table import RawTable
from inpp.tables.schema import Schema
from inpp.tables.spelling import SET_COLUMN, fold_header

_RAW = ("redcap_event_name", "redcap_repeat_instrument", "redcap_repeat_instance")
_LABELLED = ("event_name", "repeat_instrument", "repeat_instance")
_STATUS = ("complete?", "redcap_survey_identifier", "survey_identifier", "survey_timestamp")
_OF_A_FORM = ("_complete", "_timestamp")
_EMPTY = pa.array(["", "NA"], pa.large_string())


def bookkeeping(table: RawTable) -> list[int]:
    """The positions of the columns that REDCap adds, in an export with events or instruments."""
    names = map(fold_header, table.names if _marks(table) else ())
    added = (*_RAW, *_LABELLED, *_STATUS)
    return [at for at, name in enumerate(names) if name in added or name.endswith(_OF_A_FORM)]


def join_events(
    table: RawTable, schema: Schema | None, options: ReadOptions, *, keep_all: bool
) -> RawTable:
    """Complete each row with what its person has on only one row, such as sex or the outcome.

    Rows that then add nothing to the person's others, in the columns of the `schema`, are left out.
    They stay if `keep_all`, or if each has an id of its own. Any other table is returned as it is.
    """
    if not (marks := _marks(table)):
        return table
    if (record := _record_column(table, marks, schema, options.person_column)) is None:
        note = (
            f"{table.source} has REDCap's events or instruments, but no record id before them, so "
            "each row is read by itself. To join a person's rows, pass --person-column."
        )
        return replace(table, notes=(*table.notes, note))
    ids, person = table.distinct(record, as_written=True)
    person = np.where(np.array(ids)[person] == "", len(ids) + np.arange(len(table)), person)
    if options.person_column and table.row_by_row:
        _refuse_shared_records(table, person, options.person_column)
    people, rows = int(person.max()) + 1, np.arange(len(table))
    counted = {*range(len(table.names))} - {*bookkeeping(table)}
    if schema:
        counted = {
            at for name in (*schema.names, schema.label, SET_COLUMN) for at in table.find_all(name)
        }
    keep_all |= bool(options.id_column and table.find(options.id_column) != record)

    columns, copied = list(table.columns), 0
    has_own = np.zeros(len(table), bool)
    for position, cells in enumerate(table.columns):
        if position == record or position in marks:
            continue
        is_filled = ~pc.is_in(cells, _EMPTY.cast(cells.type)).to_numpy()
        is_once = (np.bincount(person[is_filled], minlength=people) == 1)[person]
        source = np.zeros(people, np.intp)
        source[person[is_filled]] = rows[is_filled]
        if (is_copied := is_once & ~is_filled).any():
            columns[position] = cells.take(np.where(is_copied, source[person], rows))
        if position in counted:
            has_own |= is_filled & ~is_once
            copied += int(is_copied.any())

    # A person's rows that have nothing of their own are now alike, so the first stands for all.
    order = np.lexsort((~has_own, person))
    is_kept = has_own | keep_all
    is_kept[order[np.diff(person[order], prepend=-1) > 0]] = True
    key, pairs = table.names[record], zip(marks, ("visit", "form", "repeat"), strict=False)
    renamings = " ".join(option("map-column", f"{table.names[at]}={new}") for at, new in pairs)
    note = (
        f"{table.source} is a REDCap export with events or repeated instruments, so rows that "
        f"share {key!r} are one person's. A value that a person has on only one row holds for all "
        f"of them, which filled cells in {plural(copied, 'column')}. "
        + f"That left {plural(int((~is_kept).sum()), 'row')} with nothing to add. "
        * (not is_kept.all())
        + f"To read each row by itself, pass {renamings}."
    )
    table = replace(table, columns=columns, person_column=key, notes=(*table.notes, note))
    return table if is_kept.all() else table.keep(is_kept)


def _record_column(
    table: RawTable, marks: list[int], schema: Schema | None, person_column: str | None
) -> int | None:
    """REDCap puts it first, and the `marks` next. Once columns have moved, only a name tells."""
    listed = (
        {at for n in (*schema.names, schema.label) for at in table.find_all(n)} if schema else ()
    )
    if marks[0] == 1 and 0 not in listed:
        return 0
    named = (table.find(name) for name in ("record_id", person_column) if name)
    return next((at for at in named if at is not None), None)


def _refuse_shared_records(table: RawTable, records: np.ndarray, name: str) -> None:
    """Joining the rows of a record that two people share would let one change the other's."""
    spellings, who = table.distinct(table.require(name, "for --person-column"), as_written=True)
    is_named = ~np.isin(spellings, _EMPTY.to_pylist())[who]
    pairs = np.unique([records[is_named], who[is_named]], axis=1)
    is_shared = np.bincount(pairs[0], minlength=records.max() + 1)[records] > 1
    problems = Problems(table.source)
    problems.add_cells(table.rows[is_shared], name, "one record names several people. Correct it.")
    problems.raise_if_any()


def _marks(table: RawTable) -> list[int]:
    """The positions of the columns that name a row's event, instrument and instance.

    REDCap puts them after the record's id. Other tables have an `Event Name` too, so that one must
    have a form's status beside it, or stand in its very place.
    """
    names = [fold_header(name) for name in table.names]
    is_labelled = (
        "complete?" in names or "repeat_instance" in names or table.names[1:2] == ["Event Name"]
    )
    return [
        at for at, name in enumerate(names) if name in _RAW or (is_labelled and name in _LABELLED)
    ]
