"""From the user's files to one table for each owner."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from inpp.models.evaluation.files import bind_test_rows, rows_by_value
from inpp.storage.errors import InputError, plural
from inpp.storage.files import write_atomically
from inpp.study.trial.people import count_shared, hold_out_together, renumbered, strangers
from inpp.tables import NumericColumn, Records, Schema
from inpp.tables.axes import Observed, TimeAxis
from inpp.tables.reading import InferOptions, RawTable, bind, infer_schema, read_table
from inpp.tables.reading.outcomes import name_outcomes, read_outcomes
from inpp.tables.reading.whose.people import require_k_people, with_people_of
from inpp.tables.reading.whose.repeats import (
    as_originals,
    check_one_answer,
    count_copies,
    refuse_repeats,
)
from inpp.tables.records import require_fit
from inpp.tables.spelling import SET_COLUMN, Vocabulary, fold
from inpp.tables.writing import name_sets

ID_COLUMN = "inpp record id"
PERSON_COLUMN = "inpp person"

_MOST_OWNERS = 100


@dataclass(frozen=True, eq=False)
class TrialInputs:
    """The tables to simulate with. `test_rows` says which rows of `test` are each owner's."""

    schema: Schema
    owners: dict[str, Records]
    test: Records | None
    notes: Sequence[str] = ()
    test_rows: dict[str, np.ndarray] = field(default_factory=dict)


def prepare(
    files: Sequence[Path | RawTable],
    options: InferOptions,
    *,
    names: Sequence[str] | None = None,
    test: Path | RawTable | None = None,
    owners: int | None = None,
    owner_column: str | None = None,
    schema_file: Path | None = None,
    skew: float | None = None,
    seed: int | None = None,
    clip: bool = True,
    one_row_per_person: bool = False,
) -> TrialInputs:
    """Read everything before any process starts. The schema never sees the test rows.

    Several `files` are the owners `names`, or else are named after the files. Without `clip`, the
    owners keep their numbers that lie beyond the schema's ends.
    """
    if sum((owners not in (None, len(files)), owner_column is not None, len(files) > 1)) > 1:
        raise InputError("Give several files, --owners or --owner-column, but only one of them.")
    if skew is not None and (owner_column or len(files) > 1 or not 0 < skew < np.inf):
        raise InputError("--skew deals one file's rows among --owners. Give it a value above 0.")
    notes: list[str] = []
    schema = Schema.load(schema_file) if schema_file else None
    expected = schema.with_outcomes() if schema else [options.label]
    tables = [read_table(file, expected, options.reading) for file in files]
    reading = with_people_of(tables, options.reading)
    options = replace(options, reading=reading)
    check_one_answer(reading, one_row_per_person)
    if owner_column:
        tables[0].require(owner_column, "for --owner-column")
        options = replace(options, drop=[*options.drop, owner_column])
    if schema:
        listed = Vocabulary(schema.names, headers=True)
        if options.keep or options.category or any(map(listed.matches, options.drop)):
            raise InputError(
                "With --schema, the schema alone decides the columns. Edit it instead."
            )
        if (person := reading.person_column) and listed.matches(person):
            raise InputError(
                f"{schema_file} lists {person!r} as a feature, and the person column is never "
                "sent. Take it out of the schema."
            )
        options.axis.check_agrees(schema)
        schema = name_outcomes(schema, options.outcomes)
    else:
        schema, notes = infer_schema(tables, replace(options, one_row_per_person=True))
    parts = [
        read_outcomes(table, bind(table, schema, reading, clip=clip), schema, reading)
        for table in tables
    ]
    if not one_row_per_person:
        for table, part in zip(tables, parts, strict=True):
            refuse_repeats(table, part, schema, reading)
    everyone = Records.concatenate(parts)
    codes = everyone.labels.codes
    if reading.person_column:
        require_k_people(everyone.count_people(), options.k, reading.person_column)
    if len(schema.classes) < 2 and len(everyone) < sum(map(len, tables)) and not schema_file:
        raise InputError(
            f"Column {schema.label!r} has only one class of {options.threshold_in_words} or more, "
            "and a draft names no rarer one. Add rows, join classes with --map-class, or give "
            "--schema with one that lists the classes."
        )
    if schema.time and everyone.observed:
        _check_follow_up(everyone.observed, schema.time)
    if len(schema.classes) < 2 or (len(np.unique(codes)) < 2 and codes[0] >= 0):
        raise InputError(f"Column {schema.label!r} holds only one class. Give at least two.")
    has_copies = everyone.people is None and bool(count_copies(everyone, schema))
    if has_copies:
        parts = [as_originals(part) for part in parts]
        everyone = Records.concatenate(parts)
        notes.append(
            f"{plural(len(everyone) - everyone.count_people(), 'row')} are exact copies of others. "
            "A row and its copies count as one person, and stay on one side of every split."
        )
    unseen, sites = None, {}
    if test:
        table = read_table(test, schema.with_outcomes(), reading)
        table, unseen = bind_test_rows(table, schema, reading, allow_unknown=True)
        unseen = read_outcomes(table, unseen, schema, reading)
        if has_copies:
            unseen = as_originals(unseen)
        if reading.person_column or has_copies:
            is_new = strangers(table, unseen, everyone, notes)
            table, unseen = table.keep(is_new), unseen[is_new]
        if owner_column and table.find(owner_column) is not None:
            found = rows_by_value(table, owner_column, "for --owner-column")
            sites = {fold(site): rows for site, rows in found.items()}
    notes += [note for part in (*parts, unseen) if part for note in part.notes]

    checked = {table.source: part.misfits for table, part in zip(tables, parts, strict=True)}
    if len(files) > 1:
        names = names or list(map(_stem, files))
    elif owner_column:
        table = tables[0].with_rows(parts[0].row_numbers)
        sites_rows = _split_by(table, owner_column)
        names, parts = list(sites_rows), [parts[0][rows] for rows in sites_rows.values()]
        wide, labelled = schema.with_outcomes(), schema.axis is not None
        whole = [each for each in checked[table.source] if each.column in schema.outcome_names]
        checked = {table.source: tuple(whole if labelled else ())} | {
            name: bind(table.keep(rows), wide, reading, labelled=labelled).misfits
            for name, rows in sites_rows.items()
        }
    else:
        people = everyone.person_numbers()
        first_rows = np.unique(people, return_index=True)[1]
        count = _check_count(
            owners or 3, len(first_rows), "people" if reading.person_column else "rows"
        )
        dealt = deal(codes[first_rows], count, skew, np.random.default_rng(seed))[people]
        names, parts = [""] * count, [parts[0][dealt == owner] for owner in range(count)]
    if unseen:
        checked["The test table"] = unseen.misfits
    # All the tables are at hand, so a column that one site lacks is no slip of its export.
    require_fit(
        {source: [m for m in found if not m.is_lacking] for source, found in checked.items()}
    )
    notes += [f"{source}: {misfit}" for source, found in checked.items() for misfit in found]
    by_name = dict(zip(_party_names(names), parts, strict=True))
    test_rows = {o: sites[name] for o, name in zip(by_name, names, strict=True) if name in sites}
    if shared := count_shared(by_name):
        notes.append(
            f"Several owners have rows of {plural(shared, 'person', 'people')}, going by the ids. "
            "Each owner groups its own rows of such a person, as in a real study."
        )
        if unseen is None:
            by_name, unseen, test_rows = hold_out_together(by_name, options.k, seed)
            notes[-1] += " The simulation holds the same people out at all of them."
    return TrialInputs(schema, renumbered(by_name), unseen, list(dict.fromkeys(notes)), test_rows)


def _check_follow_up(observed: Observed, axis: TimeAxis) -> None:
    """Refuse what a draft would have, for a schema that was made without these rows."""
    if not (observed.is_event & (observed.values <= axis.horizon)).any():
        raise InputError(
            f"There are no events by the horizon, {axis.horizon:g}. Check the label and the unit "
            f"of {axis.column.name!r}.",
            code="no-events",
        )
    if np.nanmax(observed.values) < axis.horizon:
        raise InputError(
            f"The horizon, {axis.horizon:g}, is beyond all follow-up. Make the schema with a "
            f"shorter --horizon, in the unit of {axis.column.name!r}.",
            code="beyond-follow-up",
        )


def deal(
    codes: np.ndarray, owners: int, skew: float | None, rng: np.random.Generator
) -> np.ndarray:
    """Choose each person's owner: evenly, or each class shared out by Dirichlet(`skew`)."""
    turns = rng.permutation(len(codes))
    if skew is None:
        return turns % owners
    dealt = np.empty(len(codes), np.int64)
    for code in np.unique(codes):
        rows = codes == code
        dealt[rows] = rng.choice(owners, rows.sum(), p=rng.dirichlet(np.full(owners, skew)))
    return np.where(turns < owners, turns, dealt)  # so that nobody is left without a row


def write_table(path: Path, records: Records, schema: Schema) -> None:
    """Write records as Parquet, which the owner's daemon reads like any other table."""
    if records.outcomes is not None:
        records, schema = records.with_outcomes(), schema.with_outcomes()
    boxes, columns = records.boxes, {}
    for column, at in schema.layout():
        if not isinstance(column, NumericColumn):
            columns[column.name] = pa.array(name_sets(boxes.hi[:, at], column.spellings))
        elif np.array_equal(boxes.lo[:, at], boxes.hi[:, at]):
            columns[column.name] = pa.array(boxes.lo[:, at.start])
        else:
            columns[f"{column.name}_lo"] = pa.array(boxes.lo[:, at.start])
            columns[f"{column.name}_hi"] = pa.array(boxes.hi[:, at.start])
    columns |= _outcome_columns(records, schema)
    if records.ids is not None:
        columns[ID_COLUMN] = pa.array(records.ids)
    if records.people is not None:
        columns[PERSON_COLUMN] = pa.array(records.people.astype(str))
    buffer = pa.BufferOutputStream()
    pq.write_table(pa.table(columns), buffer)
    write_atomically(path, buffer.getvalue().to_pybytes(), private=True)


def _outcome_columns(records: Records, schema: Schema) -> dict[str, pa.Array]:
    codes, classes = records.labels.codes, schema.label_column.spellings
    if schema.axis and (observed := records.observed):
        # A row whose label a simulation has taken away rules nothing out.
        is_gap = records.labels.sizes < schema.axis.label_sets(observed).sizes
        is_gap |= ~observed.is_known
        columns = {schema.axis.column.name: pa.array(observed.values, mask=is_gap)}
        if schema.time:
            statuses = pa.array(observed.is_event.astype(int), mask=is_gap)
            columns[schema.label] = pa.array(classes).take(statuses)
        return columns
    columns = {schema.label: pa.array(classes).take(pa.array(codes, mask=codes < 0))}
    if (codes < 0).any():
        ruled_out = records.labels.ruled_out & (codes < 0)[:, None]
        columns[SET_COLUMN] = pa.array(name_sets(ruled_out, classes))
    return columns


def _stem(file: Path | RawTable) -> str:
    return file.name.removesuffix(".gz").rpartition(".")[0] if isinstance(file, Path) else ""


def _split_by(table: RawTable, column: str) -> dict[str, np.ndarray]:
    """Mark each owner's own rows."""
    spellings, which = table.distinct(table.require(column, "for --owner-column"))
    names, owner = np.unique([fold(text) for text in spellings], return_inverse=True)
    _check_count(len(names), len(table), "rows")
    return {name: owner[which] == number for number, name in enumerate(names.tolist())}


def _check_count(owners: int, size: int, unit: str) -> int:
    if owners > min(_MOST_OWNERS, size):
        raise InputError(
            f"That would make {owners:,} owners of {size:,} {unit}. A simulation runs at most "
            f"{_MOST_OWNERS}, each with some rows. Ask for fewer."
        )
    return owners


def _party_names(wishes: Sequence[str]) -> list[str]:
    """Make the wished names safe for folders, or number the owners if names would then clash."""
    names = [re.sub(r"[\W_]+", "-", wish).strip("-")[:40].lower() for wish in wishes]
    is_taken = re.compile(r"|operator|analyst|compute|logs|labeller-\d+").fullmatch
    if len(set(names)) == len(names) and not any(map(is_taken, names)):
        return names
    return [f"owner-{number}" for number in range(1, len(names) + 1)]
