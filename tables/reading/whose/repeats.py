"""Finding rows that would be taken for people, and look like several of one person."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from inpp.storage.errors import InputError, plural, quoted
from inpp.tables.reading.options import ReadOptions
from inpp.tables.reading.table import RawTable
from inpp.tables.reading.whose.identifiers import find_identifiers
from inpp.tables.records import Records
from inpp.tables.schema import Schema
from inpp.tables.sets import count_different, number_in_order, slices_of
from inpp.tables.spelling import is_gap

WHOSE_ROWS = (
    "Name the column that says whose each row is with --person-column. If nobody has two rows, "
    "say so with --one-row-per-person. Then each row is protected by itself, so someone who does "
    "have several is protected far less."
)

Hashed = tuple[np.ndarray, np.ndarray | None]  # a column's values' hashes, and which each row has

_ROWS_AT_ONCE = 50_000
_TOO_MANY_COPIES = 0.2  # of the rows, beyond what chance gives
_FEWEST_COPIES = 10
_ODD = np.uint64(0x9E3779B97F4A7C15)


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
    elif copies := count_copies(records, schema):
        sign = f"{plural(copies, 'row')} are exact copies of others, far more than chance gives"
    else:
        return
    raise InputError(f"{table.source}: {sign}. {WHOSE_ROWS}")


def count_copies(records: Records, schema: Schema) -> int:
    """Count the rows that repeat another, or give 0 unless they are far more than chance gives."""
    values = (records.boxes.column(at) for _, at in schema.layout())
    columns = [(_hashes(each.lo, each.hi), each.which) for each in values]
    return _excess_copies([*columns, (_hashes(_outcomes(records)), None)], len(records))


def as_originals(records: Records) -> Records:
    """Name each row's person by its content, so that copies are one person's in any table."""
    hashes = _hashes(records.boxes.lo, records.boxes.hi, _outcomes(records))
    return replace(records, people=hashes.astype(bytes))


def guess_people(table: RawTable, identifiers: Sequence[str]) -> np.ndarray | None:
    """Number each row's likely person, if one of the `identifiers` repeats or rows are copied."""
    if positions := [at for name in identifiers for at in table.find_all(name)]:
        ids, person = max(map(table.distinct, positions), key=lambda found: len(found[0]))
        is_blank = np.array([is_gap(text) for text in ids])[person]
        return np.where(is_blank, len(ids) + np.arange(len(table)), person)
    encoded = (column.distinct for column in table.cells)
    # A row's number differs even between copies.
    columns: list[Hashed] = [
        (_hashes(np.arange(len(column.spellings))), column.which)
        for column in encoded
        if len(column.spellings) < len(table)
    ]
    if len(columns) < len(table.names) - 1 or not _excess_copies(columns, len(table)):
        return None
    return number_in_order(_joined(columns, len(table)))


def _outcomes(records: Records) -> np.ndarray:
    return records.labels.codes if records.observed is None else records.observed.values


def _excess_copies(columns: list[Hashed], rows: int) -> int:
    """Count the copies, or give 0 if about as many remain once the most varied column is shuffled.

    The other columns stay together, since those that depend on each other make copies by chance.
    """
    if not columns:
        return 0
    many = max(_FEWEST_COPIES, _TOO_MANY_COPIES * rows)
    if (copies := rows - count_different(_joined(columns, rows))) < many:
        return 0
    *others, (hashes, which) = sorted(columns, key=lambda column: count_different(column[0]))
    shuffled = np.random.default_rng(0).permutation(hashes if which is None else hashes[which])
    by_chance = rows - count_different(_joined([*others, (shuffled, None)], rows))
    return copies if copies - by_chance >= many else 0


def _joined(columns: list[Hashed], rows: int) -> np.ndarray:
    """Give one hash for each row."""
    joined = np.zeros(rows, np.uint64)
    for part in slices_of(rows, _ROWS_AT_ONCE):
        own = joined[part]
        for hashes, which in columns:
            own *= _ODD
            own += hashes[part] if which is None else hashes.take(which[part])
    return joined


def _hashes(*parts: np.ndarray) -> np.ndarray:
    """Reduce each row of the stacked parts to 64 bits, which is quicker than sorting whole rows."""
    hashes = np.zeros(len(parts[0]), np.uint64)
    for part in parts:
        for values in part.reshape(len(part), -1).T:
            bits = values if values.dtype == np.uint64 else (values + 0.0).astype(float)
            hashes = (hashes ^ bits.view(np.uint64)) * _ODD
            hashes ^= hashes >> np.uint64(32)
    return hashes
