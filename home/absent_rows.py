"""Rows of the table that are not read: those of erased people, and those without a label."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from inpp.privacy.ledger.chain import Ledger
from inpp.privacy.ledger.entries import ErasureEntry, PeopleEntry
from inpp.privacy.noise.lookup import is_among
from inpp.privacy.noise.people import KEY_PURPOSE, PeopleKeys, keys_of_names
from inpp.storage.errors import InputError, Problems
from inpp.tables import LabelSets, Records, Schema
from inpp.tables.reading import RawTable, ReadOptions, bind
from inpp.tables.reading.whose.ids import read_ids
from inpp.tables.reading.whose.people import read_people, with_people_of

ERASED = "of people who were erased"


def without_erased(
    table: RawTable, reading: ReadOptions, ledger: Ledger, schemas: Callable[[], Iterable[Schema]]
) -> RawTable:
    """Leave out everyone who was counted and then erased, however they were known at the time.

    They are sought by person, else by id, and else by their row as its batch's schema reads it.
    """
    erased = [row for entry in ledger.entries(ErasureEntry) for row in entry.counted_rows]
    if not erased:
        return table
    secret, start = ledger.derive(KEY_PURPOSE), 0
    ids, people = _names_in(table, reading)
    names = {"id": ids if ids is not None else people, "person": people}
    found = np.zeros(len(table), bool)
    for batch in ledger.entries(PeopleEntry):
        is_erased, start = np.isin(start + np.arange(batch.rows), erased), start + batch.rows
        if not is_erased.any():
            continue
        keys = PeopleKeys.from_bytes(ledger.attachment(batch))
        if (own := names.get(batch.known_by)) is not None:
            found |= is_among(keys_of_names(own, secret), keys.people[is_erased])
        if own is None or (batch.known_by == "id" and ids is None):
            for schema in (each for each in schemas() if each.hash == batch.schema_hash):
                rows = _read_content(table, schema, reading)
                if rows is not None:
                    is_named = ids is not None or people is not None
                    found |= _same_rows(
                        PeopleKeys.of(rows, schema, secret), keys, is_erased, is_named
                    )
                break
    if people is not None:
        found = np.isin(people, people[found])
    return table.leave_out(found, ERASED)


def read_unlabelled(
    table: RawTable, labelled: Records, schema: Schema, reading: ReadOptions
) -> Records:
    """Read the rows that `labelled` lacks. Their people are still in the table."""
    assert labelled.row_numbers is not None, "they were read from a file"
    nobody = labelled[np.arange(0)]
    if len(labelled) == len(table):
        return nobody
    rest = table.keep(~np.isin(table.rows, labelled.row_numbers))
    if (
        rows := _read_content(rest, schema, reading, labelled=False)
    ) is None:  # their names are enough
        rows = Records(schema.domain(), LabelSets.unlabelled(1, len(schema.classes)))
        rows = rows[np.zeros(len(rest), int)]
    ids, people = _names_in(rest, reading)
    return replace(rows, ids=ids, people=people)


def with_each_class(records: Records, schema: Schema) -> Records:
    """Repeat the rows for each class and censored time, to know them whatever their label was."""
    classes = records.labels.classes
    sets = ~np.eye(classes, dtype=bool)
    if schema.time:
        sets = np.vstack([sets, np.tri(classes - 1, classes, -1, dtype=bool)])
    repeated = records[np.tile(np.arange(len(records)), len(sets))]
    return replace(repeated, labels=LabelSets(sets.repeat(len(records), axis=0)))


def _names_in(table: RawTable, reading: ReadOptions) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Read the ids and the people. Whatever is wrong with them is reported when rows are bound."""
    reading, ignored = with_people_of([table], reading), Problems(table.source)
    ids = read_ids(table, reading.id_column, ignored) if reading.id_column else None
    person = reading.person_column
    return ids, read_people(table, person, "", ignored, []) if person else None


def _read_content(
    table: RawTable, schema: Schema, reading: ReadOptions, *, labelled: bool = True
) -> Records | None:
    """Read every row's values alone, or give None if the table cannot be read in these terms."""
    nameless = reading.model_copy(update={"id_column": None, "person_column": None})
    with suppress(InputError):
        table = replace(table, person_column=None, row_by_row=True)
        return bind(
            table, schema, nameless, labelled=labelled, keep_unlabelled=True, to_release=False
        )
    return None


def _same_rows(
    table: PeopleKeys, batch: PeopleKeys, is_erased: np.ndarray, is_named: bool
) -> np.ndarray:
    """Find the erased rows by their content. One that others in the batch had too proves nothing.

    Nameless equal rows stand for each other, so as many of those stay out as were erased.
    """
    own = np.setdiff1d(batch.contents[is_erased], batch.contents[~is_erased])
    found = np.isin(table.contents, own)
    return found if is_named else found | np.isin(table.people, batch.people[is_erased])
