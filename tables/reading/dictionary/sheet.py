"""Reading a plain data dictionary: a sheet with a row for each column."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from inpp.storage.errors import InputError, Problems
from inpp.tables.reading.dictionary.entries import YES_OR_NO, Entry, parse_range, plain_text
from inpp.tables.reading.dictionary.rows import Rows
from inpp.tables.spelling import fold, is_gap, truth
from inpp.tables.units import unit_in

HEADERS = {
    "name": ("name", "variable", "variable name", "column", "column name", "field", "field name"),
    "type": ("type", "kind", "data type", "variable type", "field type", "format"),
    "description": ("description", "label", "variable label", "field label", "definition"),
    "unit": ("unit", "units"),
    "low": ("min", "minimum", "low", "lower", "min value", "lower limit"),
    "high": ("max", "maximum", "high", "upper", "max value", "upper limit"),
    "range": ("range", "plausible range", "valid range", "allowed range"),
    "choices": (
        *("values", "categories", "choices", "codes", "coding", "levels", "value labels"),
        *("allowed values", "possible values", "options"),
    ),
    "missing": ("missing", "missing codes", "missing code", "missing values", "missing value"),
    "ordered": ("ordered", "ordinal"),
    "identifier": ("identifier", "identifier?"),
}

# The first pattern that a type matches says what it is.
_TYPES = {
    "an identifier": r"id|identifier|key",
    "a date or a time": r"date|datetime|time|timestamp",
    "ordinal": r"ordinal|ordered",
    "yes or no": r"bool|boolean|binary|logical|yes ?no|y n|true ?false|flag|dichotomous",
    "category": r"cat|categor\w+|nominal|factor|enum|coded?|choice|radio|dropdown",
    "interval": r"interval|range",
    "integer": r"int\d*|integer|whole|count|discrete",
    "number": r"num|number|numeric\w*|float\d*|double|decimal|real|continuous|scale",
    "free text": r"text|string|str|char|character|varchar|notes",
}
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|mrn|ssn|uuid)$)|[a-z]I[Dd]$")
_CODED = re.compile(
    r"\s*([^\s=:<>]{1,12})\s*(?:=|:\s)\s*(.+)|\s*(-?\d+)(?:,|:|\s-\s|\)|\.\s)\s*(\D.*)"
)
_FOR_MISSING = ("missing", "missing value", "not recorded")


def read_sheet_entries(rows: Rows, problems: Problems) -> Iterator[Entry]:
    """A row without a name lists further values of the column above it."""
    types = [_type(row["type"]) for row in rows]
    is_numeric = [each in ("", "integer", "number", "interval") for each in types]
    columns: list[tuple[int, dict[str, str], str | None, Any]] = []
    for number, row, kind, ends in zip(
        rows.numbers, rows, types, rows.limits(is_numeric, problems), strict=True
    ):
        if row["name"]:
            columns.append((number, dict(row), kind, ends))
        elif columns and row["choices"]:
            columns[-1][1]["choices"] += f"\n{row['choices']}"
    for number, row, kind, ends in columns:
        try:
            yield _entry(row, kind, *ends)
        except InputError as error:
            problems.add(f"row {number}: {error}")


def _entry(row: dict[str, str], kind: str | None, low: float | None, high: float | None) -> Entry:
    name, description = row["name"], plain_text(row["description"])
    if kind is None:
        raise InputError(
            f"the type of {name!r} is unknown. Write number, integer, interval, category, ordinal, "
            "yes/no, text, date or identifier."
        )
    given = {key: "" if is_gap(row[key]) or row[key] == "-" else row[key] for key in row}
    ends, choices = parse_range(given["range"]), _choices(given["choices"])
    if kind not in ("category", "ordinal") and (listed := parse_range(given["choices"])):
        ends, choices = ends or listed, {}
    if given["range"] and not ends and kind in ("integer", "number", "interval"):
        raise InputError(f"the range of {name!r} is not two numbers. Write it as 0 to 120.")
    low, high = (
        own if own is not None else end
        for own, end in zip((low, high), ends or (None, None), strict=True)
    )
    missing = [*_choices(given["missing"])]
    missing += [
        code for code, label in choices.items() if code != label and fold(label) in _FOR_MISSING
    ]
    choices = {code: label for code, label in choices.items() if code not in missing}
    unit = given["unit"] or unit_in(description)
    entry = Entry(name, "number", description, unit, low, high, missing=tuple(missing))

    has_ends = low is not None and high is not None
    if (
        truth(row["identifier"])
        or kind == "an identifier"
        or (_ID_NAME.search(name) and not choices)
    ):
        entry = replace(entry, unfit="an identifier")
    if kind == "yes or no":
        choices = (
            choices
            if len(choices) > 1 and not all(map(str.isdigit, choices.values()))
            else YES_OR_NO
        )
    elif kind in ("category", "ordinal") and (
        span := parse_range(given["choices"]) or (not choices and (low, high))
    ):
        choices = _whole_numbers(*span) or choices
    is_measured = kind in ("integer", "number", "interval") and (has_ends or len(choices) < 2)
    if kind in ("category", "ordinal") or (
        choices and not is_measured and kind != "a date or a time"
    ):
        is_ordered = kind == "ordinal" or bool(truth(row["ordered"]))
        return replace(entry, kind="category", choices=choices, ordered=is_ordered)
    if kind == "integer":
        return replace(entry, kind="integer")
    if kind == "interval":
        return replace(entry, kind="interval")
    if kind in ("free text", "a date or a time"):
        return replace(entry, unfit=entry.unfit or kind)
    if not kind and low is None and high is None and not unit:
        return replace(entry, unfit=entry.unfit or "without a type, a range or values")
    return entry


def _whole_numbers(low: float | None, high: float | None) -> dict[str, str]:
    """Categories that are given as `1-5`."""
    if low is None or high is None or low % 1 or high % 1 or high - low > 100:
        return {}
    return {str(number): str(number) for number in range(int(low), int(high) + 1)}


def _type(text: str) -> str | None:
    words = re.sub(r"[\W_]+", " ", fold(text)).strip()
    found = (kind for kind, pattern in _TYPES.items() if re.search(rf"\b({pattern})\b", words))
    return next(found, None) if words else ""


def _choices(text: str) -> dict[str, str]:
    """
    >>> _choices("1=Male, 2=Female"), _choices("0, No | 1, Yes"), _choices("east; west")
    ({'1': 'Male', '2': 'Female'}, {'0': 'No', '1': 'Yes'}, {'east': 'east', 'west': 'west'})
    >>> _choices("1 = Yes, often, 2 = No"), _choices("<=5, >5")
    ({'1': 'Yes, often', '2': 'No'}, {'<=5': '<=5', '>5': '>5'})
    """
    if re.search(r"[\n|;]", text):
        parts = re.split(r"[\n|]" if re.search(r"[\n|]", text) else ";", text)
    elif re.match(r"\s*[^\s=:<>,]{1,12}\s*(=|:\s)", text):
        parts = re.split(r",?\s+(?=-?\d+\s*=)|,\s*(?=[^\s=:<>,]{1,12}\s*(?:=|:\s))", text)
    else:
        parts = text.split(",")
    parts = [part.strip().rstrip(";,") for part in parts if part.strip()]
    choices = {}
    for part in parts:
        found = _CODED.fullmatch(part)
        code, label = filter(None, found.groups()) if found else (part, part)
        choices[code.strip("\"'")] = label.strip().strip("\"'")
    return choices
