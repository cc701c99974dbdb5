"""Reading a table against a schema: columns and classes match by name, never by position."""

from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path

import numpy as np

from inpp.storage.errors import Problems, name_rows, plural, quoted
from inpp.tables.axes import Observed
from inpp.tables.coded_boxes import CodedBoxes, missing_column
from inpp.tables.columns import Column, NumericColumn
from inpp.tables.reading.checks.columns import ColumnCheck
from inpp.tables.reading.columns.categories import read_categories
from inpp.tables.reading.columns.labels import (
    absent_classes,
    allows_unlisted,
    has_sets,
    labelled_rows,
    read_labels,
    unknown_class,
    unlisted_classes,
    unlisted_in_sets,
)
from inpp.tables.reading.columns.measures import read_numeric
from inpp.tables.reading.columns.observed import read_exact, read_times
from inpp.tables.reading.files import read_table
from inpp.tables.reading.formats.preamble import describe_extra_headers, refuse_skipped_records
from inpp.tables.reading.options import ReadOptions
from inpp.tables.reading.table import RawTable
from inpp.tables.reading.whose.identifiers import find_identifiers, warn_of_people
from inpp.tables.reading.whose.ids import as_first_read, former_ids, read_ids
from inpp.tables.reading.whose.people import read_people, with_people_of
from inpp.tables.records import Records
from inpp.tables.schema import Schema
from inpp.tables.sets import ColumnValues, LabelSets
from inpp.tables.spelling import SET_COLUMN, Vocabulary
from inpp.tables.wording import suggestion


class Finding(StrEnum):
    """Why a cell was not taken as it stands."""

    BLANK = "blank"
    HALF_BLANK = "one end blank"
    UNKNOWN = "unknown category"
    BEYOND = "beyond the range"


# For each finding and column, the column's values and which of them it concerns.
Findings = dict[Finding, dict[str, tuple[ColumnValues, np.ndarray]]]


def read_records(path: Path, schema: Schema, options: ReadOptions | None = None) -> Records:
    """Read a file's labelled rows in the schema's terms. See `bind`."""
    return bind(read_table(path, schema, options), schema, options)


def bind(
    table: RawTable,
    schema: Schema,
    options: ReadOptions | None = None,
    *,
    labelled: bool = True,
    keep_unlabelled: bool = False,
    allow_absent: bool = True,
    to_release: bool = True,
    clip: bool = True,
    found: Findings | None = None,
    check: ColumnCheck | None = None,
) -> Records:
    """Parse every cell, and raise one error that lists all problems.

    Without `labelled`, labels are not read at all. Rows that have none are left out, unless
    `keep_unlabelled` is set or the table has a column `not_label`.
    With `allow_absent`, a column that the file lacks is a gap in every row. Labelled rows that are
    `to_release` get a warning if several of them seem to be one person's. What `check` finds of
    each column becomes the records' `misfits`. Without `clip`, numbers beyond the schema's ends
    stay as they are. `found` is filled in.
    """
    options, check = with_people_of([table], options or ReadOptions()), check or ColumnCheck(schema)
    problems = Problems(table.source)
    if table.row_by_row:
        named = [name for column, _ in schema.categorical() for name in column.categories]
        named += [*schema.label_column.categories, *schema.class_codes, *options.class_map]
        refuse_skipped_records(table, named, problems)
    whole = table
    labels = LabelSets.unlabelled(len(table), len(schema.classes))
    observed = None
    if labelled and schema.axis:
        table, observed = _read_observed(table, schema, options, problems, check, keep_unlabelled)
        labels = schema.axis.label_sets(observed)
    elif labelled:
        table = _rows_to_read(table, schema, options, check, keep_unlabelled)
        labels = read_labels(table, schema, options, problems)
    notes = list(table.notes)
    if labelled and len(schema.classes) > 1:
        is_bare = labels.sizes == 0 if observed is None else ~observed.is_known
        if is_bare.any():
            bare = plural(int(is_bare.sum()), "row")
            notes.append(f"{table.source}: kept {bare} without a label, as unlabelled.")

    check.start(table, options.person_column)
    check.codings(table, options)
    if labelled and has_sets(table) and allows_unlisted(table, schema):
        notes += _check_sets(table, schema, options, check)
    reader, absent, columns = _ColumnReader(table, problems, notes, check, found, clip), [], []
    for column, at in schema.layout():
        if (values := reader.read(column)) is None:
            values = missing_column(schema.domain(), at, len(table))
            absent.append(column.name)
            check.absent(column.name, table.names)
            reader.mark(Finding.BLANK, column, values, np.ones(1, bool))
        columns.append(values)
    if absent:
        lack = _describe_absent(table, schema, absent)
        if allow_absent and len(absent) < len(schema.columns):
            notes.append(f"{table.source}: {lack} Until then its values are all missing.")
        else:
            way_out = "" if labelled else " To predict without it, pass --allow-missing-columns."
            problems.add(lack + way_out)

    ids = read_ids(table, options.id_column, problems) if options.id_column else None
    person = options.person_column
    people = read_people(table, person, schema.label, problems, notes) if person else None
    problems.raise_if_any(describe_extra_headers(whole) if problems else "")
    if labelled and to_release and not person:
        notes += warn_of_people(table, find_identifiers(table, schema.label, options), schema.names)
    boxes = CodedBoxes(columns)
    former, misfits = _former(table, schema, options), check.without(options.accept_misfits)
    records = Records(boxes, labels, ids, tuple(notes), people, misfits, *former, table.rows)
    return replace(records, observed=observed)


def _read_observed(
    table: RawTable,
    schema: Schema,
    options: ReadOptions,
    problems: Problems,
    check: ColumnCheck,
    keep_unlabelled: bool,
) -> tuple[RawTable, Observed]:
    """Read a time or a measurement, and leave out the rows without one unless they are wanted."""
    if has_sets(table):
        schema.refuse_axis(f"The column {SET_COLUMN!r} of {table.source}", "Remove it.")
    notes: list[str] = []
    if schema.time:
        table = _rows_to_read(table, schema.of_status(), options, check, keep_unlabelled)
        statuses = read_labels(table, schema.of_status(), options, problems).codes
        check.start(table, options.person_column)
        observed = read_times(table, schema.time, statuses, problems, notes, check)
    else:
        assert schema.measured
        check.start(table, options.person_column)
        values = read_exact(table, schema.measured.column, problems, notes, check)
        observed = Observed(values, np.zeros(len(table), bool))
    table, lack = table.with_notes(*notes), "a time" if schema.time else "a label"
    if keep_unlabelled:
        return table, observed
    if not observed.is_known.any():
        causes = " ".join(map(str, check.misfits)) or "Fill it in, or name its column."
        problems.add(f"no row has {lack} that can be read. {causes}")
        problems.raise_if_any()
    return table.leave_out(~observed.is_known, f"without {lack}"), observed[observed.is_known]


def _rows_to_read(
    table: RawTable, schema: Schema, options: ReadOptions, check: ColumnCheck, keep_unlabelled: bool
) -> RawTable:
    """Leave out the rows without one of the schema's classes, unless unlabelled rows are wanted."""
    if has_sets(table) and table.find(schema.label) is None:
        return table
    if keep_unlabelled:
        # A misspelt header must not pass for a table without labels: records leave only once.
        table.require(schema.label, "for the label (if no row has one, add it empty)")
    keeps_all = keep_unlabelled or has_sets(table)
    if not keeps_all:
        table = labelled_rows(table, schema.label, options, schema)
    if not allows_unlisted(table, schema):
        return table
    which = unlisted_classes(table, schema, options)
    if not (is_unlisted := which >= 0).any():
        return table
    check.start(table, options.person_column)
    check.unlisted_classes(which, absent_classes(table, schema, options))
    if is_unlisted.all():
        problems = Problems(table.source)
        problems.add(
            f"column {schema.label!r}: every row has a class that the schema lacks. It has "
            f"{quoted(schema.classes, 30)}. Translate them with --map-class YOURS=THEIRS.",
            schema.label,
        )
        problems.raise_if_any(describe_extra_headers(table))
    if keeps_all:
        rows = name_rows(table.rows[is_unlisted])
        note = f"{table.source}: a class that the schema lacks counts as no label ({rows})."
        return table.with_notes(note)
    return table.leave_out(is_unlisted, "whose class the schema lacks")


def _check_sets(
    table: RawTable, schema: Schema, options: ReadOptions, check: ColumnCheck
) -> list[str]:
    """Give a note on sets that name a class which the schema lacks. Many of them are a misfit."""
    if not (is_unlisted := unlisted_in_sets(table, schema, options)).any():
        return []
    fix = f"in {SET_COLUMN!r}, {unknown_class(schema)}"
    check.unread(schema.label, is_unlisted, np.ones(len(table), bool), fix)
    return [f"{table.source}: {name_rows(table.rows[is_unlisted])}, {fix} It rules nothing out."]


def _former(
    table: RawTable, schema: Schema, options: ReadOptions
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """The ids and the people as they may have been read before."""
    ids, people = former_ids(table, options.id_column) if options.id_column else None, None
    if not (person := options.person_column):
        return ids, people
    former = as_first_read(table, table.require(person, "for --person-column"))
    if former is not table:
        people = read_people(former, person, schema.label, Problems(table.source), [])
    return ids, people


@dataclass(frozen=True, eq=False, repr=False)
class _ColumnReader:
    """Reads a table's columns as boxes, and gathers all that is to be said of them."""

    table: RawTable
    problems: Problems
    notes: list[str]
    check: ColumnCheck
    found: Findings | None
    clip: bool

    def read(self, column: Column) -> ColumnValues | None:
        """Give a column's values, or None if the table lacks it."""
        if isinstance(column, NumericColumn):
            ranges = read_numeric(self.table, column, self.problems, self.notes, self.check)
            if ranges is None:
                return None
            self.check.numbers(column, ranges)
            return self._on_grid(column, *ranges.distinct_ends())
        if (categories := read_categories(self.table, column, self.notes, self.check)) is None:
            return None
        self.mark(Finding.BLANK, column, categories.values, categories.blank)
        self.mark(Finding.UNKNOWN, column, categories.values, categories.unlisted)
        return categories.values

    def mark(
        self, finding: Finding, column: Column, values: ColumnValues, is_so: np.ndarray
    ) -> None:
        if self.found is not None:
            self.found[finding][column.name] = values, is_so

    def _on_grid(
        self, column: NumericColumn, ends: np.ndarray, which: np.ndarray | None
    ) -> ColumnValues:
        low, high = column.starts[0], column.ends[-1]
        is_number = np.isfinite(ends)
        is_given = is_number.any(axis=0)
        is_beyond = (is_number & ((ends < low) | (ends > high))).any(axis=0)
        lo, hi = np.clip(ends, low, high)
        if not self.clip:  # an open end is still the schema's, unless the other lies beyond that
            lo, hi = np.where(is_number, ends, [lo, hi])
            lo = np.where(is_number[0], lo, np.minimum(lo, hi))
        values = ColumnValues(lo[:, None], np.maximum(lo, hi)[:, None], which)
        self.mark(Finding.BLANK, column, values, ~is_given)
        if self.table.find(column.name) is None:  # in one cell, an open end is meant, as in `65+`
            self.mark(Finding.HALF_BLANK, column, values, is_given & ~is_number.all(axis=0))
        self.mark(Finding.BEYOND, column, values, is_beyond)
        if self.clip and is_beyond.any():
            outside = plural(int(values.of_rows(is_beyond).sum()), "value")
            self.notes.append(
                f"{self.table.source}: clipped {outside} in {column.name!r} to "
                f"the schema's ends, {low:g} and {high:g}."
            )
        return values


def _describe_absent(table: RawTable, schema: Schema, absent: list[str]) -> str:
    known = Vocabulary([*schema.outcome_names, *schema.names], headers=True)
    hint = suggestion(absent[0], [name for name in table.names if not known.matches(name)])
    return (
        f"there is no column {quoted(absent)}. {hint}"
        "Add it, or if it has another name, use --map-column YOURS=THEIRS."
    )
