"""From a data dictionary to a schema. No record is read, so the schema tells nothing of anyone."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from inpp.storage.errors import InputError, Problems, quoted
from inpp.tables import limits
from inpp.tables.axes import OTHER_UNIT
from inpp.tables.coarse_grid import declared_grid, measured_grid
from inpp.tables.columns import CategoryColumn, Column, NumericColumn
from inpp.tables.reading.axis_options import AxisOptions, with_measurement
from inpp.tables.reading.dictionary import redcap, sheet
from inpp.tables.reading.dictionary.entries import Entry, Rows, Unfit, parse_range
from inpp.tables.reading.files import read_table
from inpp.tables.reading.flags import parse_pairs
from inpp.tables.reading.inference.follow_up import describe_follow_up, names_follow_up
from inpp.tables.reading.options import EVERY_COLUMN, ReadOptions
from inpp.tables.reading.outcomes import name_outcomes
from inpp.tables.schema import NO_CLASSES, Schema
from inpp.tables.spelling import Vocabulary, fold
from inpp.tables.wording import option, suggestion

# Is given a question, and returns the answer. An empty one leaves the column out.
Ask = Callable[[str], str]

_MOST_CLASSES = 12
_MAY_HOLD_NUMBERS = (Unfit.FREE_TEXT, Unfit.UNVALIDATED, Unfit.UNKNOWN_TYPE, Unfit.UNDESCRIBED)


@dataclass(frozen=True)
class ImportOptions:
    """Each of `ranges` is `COL=LOW:HIGH`. `drop` may also name a form or a checkbox.

    `keep` overrules the reason to leave a column out. The missing codes of `reading` go into the
    schema.
    """

    label: str
    ranges: Sequence[str] = ()
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()
    reading: ReadOptions = field(default_factory=ReadOptions)
    outcomes: Sequence[str] = ()
    axis: AxisOptions = field(default_factory=AxisOptions)


def import_schema(
    path: Path, options: ImportOptions, ask: Ask | None = None
) -> tuple[Schema, list[str]]:
    """Make a schema, with notes on it. Without `ask`, a range that is lacking is an error."""
    problems = Problems(str(path))
    options = replace(options, keep=[*options.keep, *options.outcomes])
    entries, notes = _read(path, options.reading, problems)
    problems.raise_if_any()
    entries = _amend(entries, options, problems)
    label, features = _choose(entries, options, problems, notes)
    problems.raise_if_any()
    if ask:
        features = [found for entry in features if (found := _ask_for_range(entry, ask, notes))]
    if lacking := [entry.name for entry in features if _lacks_range(entry)]:
        raise InputError(
            f"{path} gives no range for {quoted(lacking, len(lacking))}. A grid needs one that "
            "does not come from patients. For each, pass the plausible ends, as in "
            f"{option('range', f'{lacking[0]}=LOW:HIGH')}, or leave it out with --drop."
        )
    if not features:
        raise InputError(" ".join(["No column can serve as a feature.", *notes]))
    classes = _named(label, "classes")
    if options.axis.measured:
        classes = {"categories": [NO_CLASSES], "codes": {}}
    limits.check_count(str(path), len(features), "columns")
    fields = {
        "declared": True,
        "label": label.name,
        "label_description": label.description[:2_000],
        "label_missing": label.missing,
        "classes": classes["categories"],
        "class_codes": classes["codes"],
        "columns": [_column(entry) for entry in features],
    }
    schema = Schema.parse(fields, f"The schema from {path}")
    schema = _with_axis(name_outcomes(schema, options.outcomes, notes), entries, options.axis)
    return schema, [*notes, *_describe_assumptions(schema)]


def _describe_assumptions(schema: Schema) -> Iterator[str]:
    """Say what is taken for granted of a time or a measurement, which rows would have shown."""
    if schema.time and not schema.time.column.range:
        way = option("range", f"{schema.time.column.name}=0:LONGEST")
        yield (
            f"A site whose follow-up is usually over {OTHER_UNIT} times the horizon will be taken "
            f"to have another unit. If it can be that long, pass {way}."
        )
    elif schema.measured:
        low, high = schema.measured.middle_half
        yield (
            f"About half of the values of {schema.label!r} are taken to lie between {low:g} and "
            f"{high:g}. If they do not, noisy counts will teach little: pass a "
            f"{option('range', f'{schema.label}=LOW:HIGH')} that just holds nearly everyone."
        )


def _with_axis(schema: Schema, entries: list[Entry], wanted: AxisOptions) -> Schema:
    """Give the schema the outcome that --time or --measured asks for."""
    if not wanted:
        return schema
    entry = _entry_named(entries, wanted.time or schema.label)
    column = {"name": entry.name, "description": entry.description[:2_000]}
    column |= {"unit": "days" if wanted.since else entry.unit}
    numbers: dict[str, Any] = {**column, "missing": entry.missing, "decimal": entry.decimal}
    if wanted.time and wanted.horizon is None:
        raise InputError(
            "A dictionary does not say how long people were followed. Give the time by which the "
            f"risk is wanted with --horizon, in the unit of {entry.name!r}.",
            code="no-horizon",
        )
    if wanted.horizon is not None:
        if entry.high:
            numbers["range"] = 0, entry.high
        return wanted.with_time(schema, numbers, wanted.horizon)
    if entry.low is None or entry.high is None or _is_reversed(entry):
        raise InputError(
            f"--measured needs the range of {entry.name!r}. Give one that holds nearly everyone, "
            f"as in {option('range', f'{entry.name}=LOW:HIGH')}.",
            code="no-range",
        )
    ends = entry.low, entry.high
    grid = measured_grid(*ends, whole=entry.kind == "integer")
    return with_measurement(schema, numbers | {"range": ends, "grid": grid})


def _entry_named(entries: list[Entry], name: str) -> Entry:
    return entries[Vocabulary([entry.name for entry in entries], headers=True).matches(name)[0]]


def _read(path: Path, reading: ReadOptions, problems: Problems) -> tuple[list[Entry], list[str]]:
    if reading.scale or reading.value_map or reading.class_map:
        raise InputError(
            "--scale, --map-value and --map-class are for an owner's table. Leave them out here."
        )
    reading = reading.model_copy(update={"missing": {}})
    known = (sheet.HEADERS, redcap.HEADERS)
    table = read_table(path, [h for kind in known for each in kind.values() for h in each], reading)
    has = {key for key, spellings in redcap.HEADERS.items() if Rows.has(table, spellings)}
    if {"name", "type"} <= has and has & {"form", "choices"}:
        entries = redcap.read_redcap(Rows(table, redcap.HEADERS), problems)
    elif Rows.has(table, sheet.HEADERS["name"]) and any(
        Rows.has(table, sheet.HEADERS[key]) for key in ("type", "choices", "meaning")
    ):
        entries = sheet.read_sheet_entries(Rows(table, sheet.HEADERS), problems)
    else:
        raise InputError(
            f"{path} is not a data dictionary. Give REDCap's, or a sheet with a row for each "
            "column under the headers name, type, min, max and values; --map-column translates "
            "others. For a table of records, use `inpp schema infer`."
        )
    return list(entries), list(table.notes)


def _amend(entries: list[Entry], options: ImportOptions, problems: Problems) -> list[Entry]:
    """Apply what the user said beside the dictionary."""
    names = Vocabulary((entry.name for entry in entries), headers=True)
    groups = Vocabulary((group for entry in entries for group in entry.groups), headers=True)
    ranges, missing = parse_pairs(options.ranges, "--range"), options.reading.missing
    for flag, given in (
        ("label", [options.label]),
        ("time", options.axis.columns),
        ("range", ranges),
        ("outcome", options.outcomes),
        ("keep", [name for name in options.keep if name not in options.outcomes]),
        ("missing", [name for name in missing if name != EVERY_COLUMN]),
        ("drop", [name for name in options.drop if not groups.matches(name)]),
    ):
        for name in (name for name in given if not names.matches(name)):
            hint = suggestion(name, [entry.name for entry in entries])
            problems.add(f"there is no column {name!r} for --{flag}. {hint}Correct its spelling.")

    entries = list(entries)
    for name in options.keep:
        for at in names.matches(name):
            entries[at] = replace(entries[at], unfit=None)
    for name, text in ranges.items():
        for at in names.matches(name):
            is_identifier = entries[at].unfit == Unfit.IDENTIFIER
            entry = _with_range(entries[at], text)
            entries[at] = entry if is_identifier else replace(entry, unfit=None)
    for name, codes in missing.items():
        named = range(len(entries)) if name == EVERY_COLUMN else names.matches(name)
        for at in named:
            entries[at] = replace(entries[at], missing=(*entries[at].missing, *codes))
    return list(map(_without_missing, entries))


def _without_missing(entry: Entry) -> Entry:
    """Take out each choice that means missing, by its code or its label."""
    missing = Vocabulary(entry.missing)
    gone = {
        c: name for c, name in entry.choices.items() if missing.matches(c) or missing.matches(name)
    }
    choices = {code: name for code, name in entry.choices.items() if code not in gone}
    labels = [name for name in gone.values() if name not in {*choices, *choices.values()}]
    codes = tuple(dict.fromkeys((*entry.missing, *gone, *labels)))
    limits.check_count(f"Column {entry.name!r}", len(codes), "codes for missing")
    return replace(entry, choices=choices, missing=codes)


def _choose(
    entries: list[Entry], options: ImportOptions, problems: Problems, notes: list[str]
) -> tuple[Entry, list[Entry]]:
    problems.raise_if_any()
    label, left_out, features = _entry_named(entries, options.label), defaultdict(list), []
    dropped = Vocabulary([*options.drop, *options.axis.columns], headers=True)
    kept = Vocabulary(options.keep, headers=True)
    outcomes = Vocabulary(options.outcomes, headers=True)
    for entry in entries:
        groups = () if outcomes.matches(entry.name) else entry.groups  # its form may be dropped
        if entry is label or any(map(dropped.matches, (entry.name, *groups))):
            continue
        if entry.unfit:
            left_out[entry.unfit].append(entry.name)
        elif _is_follow_up(entry, label) and not kept.matches(entry.name):
            notes.append(f"Left out column {entry.name!r}: {describe_follow_up(entry.name)}")
        elif entry.kind == "category" and not entry.choices:
            problems.add(f"{entry.name!r} lists no values. List them, or leave it out with --drop.")
        elif entry.kind != "category" and not _lacks_range(entry) and _is_reversed(entry):
            problems.add(
                f"the least value of {entry.name!r} is not below its greatest. Correct it."
            )
        else:
            features.append(entry)
    for reason, names in left_out.items():
        way = " If one holds numbers, give its --range." if reason in _MAY_HOLD_NUMBERS else ""
        notes.append(f"Left out as {reason}: {quoted(names, 50)}.{way}")
    return label if options.axis.measured else _with_classes(label, problems), features


def _is_follow_up(entry: Entry, label: Entry) -> bool:
    texts = entry.name, entry.description
    return entry.kind != "category" and any(names_follow_up(text, label.name) for text in texts)


def _with_classes(label: Entry, problems: Problems) -> Entry:
    """Give the label its classes, which may be a few whole numbers, or note why it has none."""
    low, high, name = label.low, label.high, label.name
    is_whole = (label.kind == "integer" or label.is_calculated) and not label.choices
    if is_whole and low is not None and high is not None and high - low < _MOST_CLASSES:
        label = replace(label, choices={str(n): str(n) for n in range(int(low), int(high) + 1)})
    if len({*label.choices.values()}) > 1:
        return label
    if label.is_calculated and _lacks_range(label):
        problems.add(
            f"the label {name!r} is calculated, and its formula does not show its classes. Give "
            f"the least and the greatest, as in {option('range', f'{name}=0:1')}."
        )
    elif label.kind != "category" and not _lacks_range(label):
        problems.add(
            f"the label {name!r} is a measurement, and it lists no classes. To predict it as a "
            "number, pass --measured. Or name another column."
        )
    else:
        problems.add(
            f"it lists no classes for the label {name!r}. Name a column that has two or more "
            "choices, or list its values in the dictionary."
        )
    return label


def _lacks_range(entry: Entry) -> bool:
    return entry.kind != "category" and (entry.low is None or entry.high is None)


def _is_reversed(entry: Entry) -> bool:
    return entry.low is not None and entry.high is not None and entry.low >= entry.high


def _with_range(entry: Entry, text: str) -> Entry:
    if entry.kind == "category":
        raise InputError(f"{entry.name!r} holds categories, which have no range. Leave it out.")
    low, high = parse_range(text) or (None, None)
    found = replace(
        entry, low=entry.low if low is None else low, high=entry.high if high is None else high
    )
    if (low, high) == (None, None) or _lacks_range(found) or _is_reversed(found):
        raise InputError(
            f"{text!r} is no range for {entry.name!r}. Give the least and the greatest plausible "
            "value, such as 0:120."
        )
    return found


def _ask_for_range(entry: Entry, ask: Ask, notes: list[str]) -> Entry | None:
    about = f" ({entry.description})" if entry.description else ""
    question, trouble = f"Range of {entry.name!r}{about} as LOW:HIGH, or Enter to leave it out:", ""
    while _lacks_range(entry):
        if not (answer := ask(trouble + question).strip()):
            notes.append(f"Left out {entry.name!r}, which has no range.")
            return None
        try:
            entry = _with_range(entry, answer)
        except InputError as error:
            trouble = f"{error}\n"
    return entry


def _column(entry: Entry) -> Column:
    fields = {
        "name": entry.name,
        "description": entry.description[:2_000],
        "missing": entry.missing,
        "form": entry.groups[0][:500] if entry.groups else "",
    }
    subject = f"Column {entry.name!r}"
    if entry.kind == "category" or entry.low is None or entry.high is None:
        return CategoryColumn.parse(
            fields | _named(entry, "categories") | {"ordered": entry.ordered}, subject
        )
    is_whole = entry.kind == "integer" and not (entry.low % 1 or entry.high % 1)
    numeric = {
        "kind": "number" if entry.kind == "integer" and not is_whole else entry.kind,
        "unit": entry.unit,
        "decimal": entry.decimal,
        "range": (entry.low, entry.high),
        "grid": declared_grid(entry.low, entry.high, integer=is_whole),
    }
    return NumericColumn.parse(fields | numeric, subject)


def _named(entry: Entry, things: str) -> dict[str, Any]:
    """Give the categories and their codes. Choices with one label are one category."""
    usual: dict[str, str] = {}
    codes = {code: usual.setdefault(fold(name), name[:500]) for code, name in entry.choices.items()}
    subject = f"Column {entry.name!r}"
    limits.check_count(subject, len(usual), things)
    limits.check_count(subject, len(codes), "codes")
    has_codes = any(code != name for code, name in codes.items())
    return {"categories": list(usual.values()), "codes": codes if has_codes else {}}
