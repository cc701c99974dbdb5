"""Stopping where rows would be taken for people, and look like several of one person."""

import numpy as np

from inpp.storage.errors import InputError, plural, quoted
from inpp.tables.reading.options import ReadOptions
from inpp.tables.reading.table import RawTable
from inpp.tables.reading.whose.identifiers import find_identifiers
from inpp.tables.records import Records
from inpp.tables.schema import Schema
from inpp.tables.sets import row_bytes

WHOSE_ROWS = (
    "Name the column that says whose each row is with --person-column. If nobody has two rows, "
    "say so with --one-row-per-person. Then each row is protected by itself, so someone who does "
    "have several is protected far less."
)

_TOO_MANY_COPIES = 0.2  # of the rows, beyond what chance gives
_FEWEST_COPIES = 10
_SAMPLE = 200_000


def check_one_answer(reading: ReadOptions, one_row_per_person: bool) -> None:
    if one_row_per_person and reading.person_column:
        raise InputError(
            f"The column {reading.person_column!r} says whose each row is. "
            "Leave out --one-row-per-person."
        )


def refuse_repeats(table: RawTable, records: Records, schema: Schema, reading: ReadOptions) -> None:
    """Stop if the `records` of a `table` have no people, and an id repeats or rows are copied."""
    if records.people is not None:
        return
    if found := find_identifiers(table, schema.label, reading):
        sign = f"values repeat in {quoted(found)}, which looks like people's ids or names"
    elif copies := _excess_copies(records[np.arange(min(len(records), _SAMPLE))], schema):
        sign = f"{plural(copies, 'row')} are exact copies of others, far more than chance gives"
    else:
        return
    raise InputError(f"{table.source}: {sign}. {WHOSE_ROWS}")


def _excess_copies(records: Records, schema: Schema) -> int:
    """Count the copies, or give 0 if about as many remain once the most varied column is shuffled.

    The other columns stay together, since those that depend on each other make copies by chance.
    """
    boxes = records.boxes
    cells = [row_bytes(boxes.lo[:, at], boxes.hi[:, at]) for _, at in schema.layout()]
    codes = np.column_stack(
        [records.labels.codes, *(np.unique(each, return_inverse=True)[1] for each in cells)]
    )
    distinct = len(np.unique(row_bytes(codes)))
    np.random.default_rng(0).shuffle(codes[:, 1 + codes[:, 1:].max(axis=0).argmax()])
    excess = len(np.unique(row_bytes(codes))) - distinct
    is_many = excess >= max(_FEWEST_COPIES, _TOO_MANY_COPIES * len(records))
    return len(records) - distinct if is_many else 0
