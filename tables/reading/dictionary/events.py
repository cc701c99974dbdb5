"""REDCap's events and repeated instruments, which spread one person's record over several rows.

What becomes of a person's rows depends on that person's rows alone.
"""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inpp.storage.errors import plural
from inpp.tables.reading.checking.wording import option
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
    table: RawTable, schema: Schema | None, id_column: str | None, *, keep_all: bool
) -> RawTable:
    """Complete each row with what its person has on only one row, such as sex or the outcome.

    Rows that then add nothing to the person's others, in the columns of the `schema`, are left out.
    They stay if `keep_all`, or if each has an id of its own. Any other table is returned as it is.
    """
    if not (marks := _marks(table)):
        return table
    ids, person = table.distinct(0, as_written=True)
    person = np.where(np.array(ids)[person] == "", len(ids) + np.arange(len(table)), person)
    people, rows = int(person.max()) + 1, np.arange(len(table))
    counted = {*range(len(table.names))} - {*bookkeeping(table)}
    if schema:
        counted = {
            at for name in (*schema.names, schema.label, SET_COLUMN) for at in table.find_all(name)
        }
    keep_all |= bool(id_column and table.find(id_column) != 0)

    columns, copied = list(table.columns), 0
    has_own = np.zeros(len(table), bool)
    for position, cells in enumerate(table.columns):
        if position == 0 or position in marks:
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
    key, pairs = table.names[0], zip(marks, ("visit", "form", "repeat"), strict=False)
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


def _marks(table: RawTable) -> list[int]:
    """The positions of the columns that name a row's event, instrument and instance.

    REDCap puts them after the record's id. Other tables have an `Event Name` too, so that one must
    have a form's status beside it, or stand in its very place.
    """
    names = [fold_header(name) for name in table.names]
    if not names or names[0] in (*_RAW, *_LABELLED):
        return []
    is_labelled = (
        "complete?" in names or "repeat_instance" in names or table.names[1:2] == ["Event Name"]
    )
    return [
        at for at, name in enumerate(names) if name in _RAW or (is_labelled and name in _LABELLED)
    ]
