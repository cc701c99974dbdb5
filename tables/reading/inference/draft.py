"""Drafting a whole schema: whose the rows are, the classes, and which columns are features."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from inpp.storage.errors import InputError, Problems, quoted
from inpp.tables import limits
from inpp.tables.columns import Column, NumericColumn
from inpp.tables.reading.cells.recoding import GAP
from inpp.tables.reading.checks.missing import means_missing
from inpp.tables.reading.columns.labels import has_sets, labelled_rows
from inpp.tables.reading.formats.preamble import describe_extra_headers
from inpp.tables.reading.inference.axes import draft_axis
from inpp.tables.reading.inference.categories import codes_for
from inpp.tables.reading.inference.classes import infer_classes
from inpp.tables.reading.inference.columns import ColumnDrafter
from inpp.tables.reading.inference.doubts import Doubts
from inpp.tables.reading.inference.non_features import LeftOut
from inpp.tables.reading.inference.options import InferOptions
from inpp.tables.reading.inference.texts import shared_labels
from inpp.tables.reading.outcomes import name_outcomes
from inpp.tables.reading.redcap.bookkeeping import bookkeeping
from inpp.tables.reading.table import RawTable, places_of
from inpp.tables.reading.whose.identifiers import find_identifiers, warn_of_people
from inpp.tables.reading.whose.people import read_people, require_k_people, with_people_of
from inpp.tables.reading.whose.repeats import guess_people
from inpp.tables.schema import NO_CLASSES, Schema
from inpp.tables.sets import number_in_order
from inpp.tables.spelling import SET_COLUMN, Vocabulary, fold_header, interval_name
from inpp.tables.wording import option

_SLIPS = 0.05


def infer_schema(tables: Sequence[RawTable], options: InferOptions) -> tuple[Schema, list[str]]:
    """Draft a schema in which no name or number is one person's, and give notes on it."""
    if fold_header(options.label) == SET_COLUMN:
        raise InputError(
            f"A column {SET_COLUMN!r} is read by itself. Give --label the name of what is to be "
            "predicted, such as diagnosis; the table need not have that column."
        )
    reading = with_people_of(tables, options.reading)
    options = replace(options, reading=reading, keep=[*options.keep, *options.outcomes])
    extra = {table.source: text for table in tables if (text := describe_extra_headers(table))}
    tables = [
        t if has_sets(t) else labelled_rows(t, options.label, options.reading) for t in tables
    ]
    notes = [note for table in tables for note in table.notes]
    found = {table: find_identifiers(table, options.label, options.reading) for table in tables}
    people = _number_people(tables, options, notes) or _guess_people(found, options, notes)
    doubts = Doubts()
    classes, class_codes = [NO_CLASSES], dict[str, str]()
    if not options.axis.measured:
        classes, class_codes = infer_classes(people, options, notes, doubts)
    names = _feature_names(tables, options, notes)
    limits.check_count("The table", len(names), "columns")

    problems = {table: Problems(table.source) for table in tables}
    if not options.reading.person_column:
        notes += [note for table in tables for note in warn_of_people(table, found[table])]
    identifiers = Vocabulary((name for names in found.values() for name in names), headers=True)
    drafter, columns = ColumnDrafter(people, problems, identifiers, options, notes, doubts), []
    for name in names:
        said = len(notes)
        try:
            columns.append(_with_missing(drafter.draft(name), tables))
        except LeftOut as reason:
            way = f" {reason.way}" if reason.way and drafter.can_keep(name) else ""
            notes[said:] = [f"Left out column {name!r}: {reason}{way}"]
    for table, each in problems.items():
        each.raise_if_any(extra.get(table.source, ""))
    notes += [f"{source}: {found}" for source, found in extra.items()]
    if not columns:
        raise InputError(" ".join(["No column can serve as a feature.", *notes, *doubts.notes()]))
    position = tables[0].find(options.label)
    label = options.label if position is None else tables[0].names[position]
    class_codes = class_codes or codes_for(classes, shared_labels(places_of(label, tables)))
    fields = {"label": label, "classes": classes, "class_codes": class_codes, "columns": columns}
    fields["label_missing"] = _missing_names(label, tables, [*classes, *class_codes])
    fields["drafted"] = "fine" if options.fine else "coarse"
    schema = name_outcomes(Schema.parse(fields, "The schema"), options.outcomes, notes)
    schema = draft_axis(schema, people, options, notes)
    numeric = [column.name for column, _ in schema.with_outcomes().numeric()]
    doubts.maybe_codes = [name for name in doubts.maybe_codes if name in numeric]
    return schema, notes + doubts.notes()


def _with_missing(column: Column, tables: Sequence[RawTable]) -> Column:
    """Give a column the codes of --missing, so that no owner need repeat them.

    One that may be a true value elsewhere, as a number on the grid may, is left to each owner.
    """
    if isinstance(column, NumericColumn):
        missing = [c for c in _missing_codes(column.name, tables) if not column.may_hold(c)]
    else:
        missing = _missing_names(column.name, tables, [*column.categories, *column.codes])
    return column.model_copy(update={"missing": tuple(missing)}) if missing else column


def _missing_names(name: str, tables: Sequence[RawTable], taken: Sequence[str]) -> list[str]:
    codes = _missing_codes(name, tables)
    return [code for code in codes if means_missing(code) and code not in taken]


def _missing_codes(name: str, tables: Sequence[RawTable]) -> list[str]:
    said = (table.recoding(at).values for table in tables for at in table.find_all(name))
    return [*dict.fromkeys(c for values in said for c, to in values.items() if c and to == GAP)]


def _number_people(
    tables: Sequence[RawTable], options: InferOptions, notes: list[str]
) -> dict[RawTable, np.ndarray | None]:
    """Number the people. One id in several tables is one person, so nobody counts twice."""
    if not (column := options.reading.person_column):
        return {}
    ids = []
    for table in tables:
        problems = Problems(table.source)
        ids.append(read_people(table, column, options.label, problems, notes))
        problems.raise_if_any()
    numbers = number_in_order(np.concatenate(ids))
    require_k_people(int(numbers.max()) + 1, options.k, column)
    return dict(zip(tables, np.split(numbers, np.cumsum([*map(len, tables)])[:-1]), strict=True))


def _guess_people(
    identifiers: dict[RawTable, list[str]], options: InferOptions, notes: list[str]
) -> dict[RawTable, np.ndarray | None]:
    """Guess the people without their column, so that one's many rows do not pass for ten."""
    if options.fine or options.one_row_per_person:
        return dict.fromkeys(identifiers)
    features = Vocabulary([*options.keep, *options.category], headers=True)
    guesses = {
        table: guess_people(table, [name for name in names if not features.matches(name)])
        for table, names in identifiers.items()
    }
    if all(guess is None for guess in guesses.values()):
        return guesses
    people: dict[RawTable, np.ndarray | None] = {}
    start = 0
    for table, guess in guesses.items():
        if guess is not None:
            notes.append(
                f"{table.source}: rows that repeat an id or each other count as one person here."
            )
        numbers = start + (np.arange(len(table)) if guess is None else guess)
        people[table], start = numbers, int(numbers.max()) + 1
    return people


def _feature_names(
    tables: Sequence[RawTable], options: InferOptions, notes: list[str]
) -> list[str]:
    """Every table's columns, with the two ends of an interval as one."""
    named = {"outcome": options.outcomes, "drop": options.drop, "keep": options.keep}
    for flag, given in (named | {"category": options.category}).items():
        for name in given:
            if not any(table.find_all(name) for table in tables):
                tables[0].require(name, f"for --{flag}")

    unwanted = [
        options.label,
        SET_COLUMN,
        *options.drop,
        *options.axis.columns,
        *filter(None, [options.reading.id_column, options.reading.person_column]),
    ]
    names: list[str] = []
    for table in tables:
        earlier = Vocabulary(names, headers=True)
        taken = {position for name in unwanted for position in table.find_all(name)}
        taken.update(*(table.find_ends(name) or () for name in unwanted))
        apart = taken | {table.find(name) for name in (*options.keep, *options.category)}
        if added := [at for at in bookkeeping(table) if at not in apart]:
            taken.update(added)
            own = dict.fromkeys(table.names[at] for at in added)
            notes.append(
                f"Left out REDCap's own {quoted(own, 30)}. If one is a field of yours, name it "
                "with --keep."
            )
        merged = {}
        for name in dict.fromkeys(filter(None, map(interval_name, table.names))):
            ends = table.find_ends(name) if table.find(name) is None else None
            if ends and not apart & {*ends} and _are_one_range(table, name, ends, notes):
                merged[min(ends)] = name
                taken.add(max(ends))
        for position, header in enumerate(table.names):
            if not header and any(table.distinct(position)[0]):
                notes.append(f"{table.source}: left out column {position + 1}, which has no name.")
            name = merged.get(position, header)
            if name and position not in taken and not earlier.matches(name):
                names.append(name)
    return names


def _are_one_range(table: RawTable, name: str, ends: tuple[int, int], notes: list[str]) -> bool:
    """Whether two columns are one range. `_min` and `_max` may be two features, or minutes."""
    low, high = (table.names[position] for position in ends)
    if fold_header(low).endswith("_lo"):
        return True
    lo, hi = map(table.numbers.read, ends)
    if (lo.bad | hi.bad | (lo.lo > hi.hi)).mean() > _SLIPS:
        return False
    notes.append(
        f"Joined {low!r} and {high!r} into one range, {name!r}. If they are two features, pass "
        f"{option('keep', low)}."
    )
    return True
