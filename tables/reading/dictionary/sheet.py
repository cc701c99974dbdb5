"""Reading a plain data dictionary: a sheet with a row for each column."""

import re
from collections.abc import Iterator
from dataclasses import replace

from inpp.storage.errors import InputError, Problems
from inpp.tables.reading.checks.missing import means_missing
from inpp.tables.reading.dictionary.entries import (
    YES_OR_NO,
    Ends,
    Entry,
    Rows,
    Unfit,
    parse_range,
    plain_text,
    split_at_bars,
)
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
        *("values", "categories", "choices", "codes", "coding", "levels", "code", "value"),
        *("allowed values", "possible values", "options"),
    ),
    "meaning": ("value labels", "value label", "code label", "meaning"),
    "missing": ("missing", "missing codes", "missing code", "missing values", "missing value"),
    "ordered": ("ordered", "ordinal"),
    "identifier": ("identifier", "identifier?"),
}

# The first pattern that a type matches says what it is.
_TYPES = {
    Unfit.IDENTIFIER: r"id|identifier|key",
    Unfit.DATE: r"date|datetime|time|timestamp",
    "ordinal": r"ordinal|ordered",
    "yes or no": r"bool|boolean|binary|logical|yes ?no|y n|true ?false|flag|dichotomous",
    "category": r"cat|categor\w+|nominal|factor|enum|coded?|choice|radio|dropdown",
    "interval": r"interval|range",
    "integer": r"int\d*|integer|whole|count|discrete",
    "number": r"num|number|numeric\w*|float\d*|double|decimal|real|continuous|scale",
    Unfit.FREE_TEXT: r"text|string|str|char|character|varchar|notes",
}
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|mrn|ssn|uuid)$)|[a-z]I[Dd]$")
_CODED = re.compile(
    r"\s*([^\s=:<>]{1,12})\s*(?:=|:\s)\s*(.+)|\s*(-?\d+)(?:,|:|\s-\s|\)|\.\s)\s*(\D.*)"
)
_CODE = r"(?:[^\s=:<>|]{1,12}\s*(?:=|:\s)|-?\d+(?:,|:|\s-\s|\)|\.\s))"
_NUMERIC = ("integer", "number", "interval")
_NAMED = ("category", "ordinal")


def read_sheet_entries(rows: Rows, problems: Problems) -> Iterator[Entry]:
    """Read the columns. A row without a name, or with the name above it, lists further values."""
    types = [_type(row["type"]) for row in rows]
    limits = rows.limits([each in ("", *_NUMERIC, *_NAMED) for each in types], problems)
    columns: list[tuple[int, dict[str, str], str | None, Ends]] = []
    for number, cells, kind, ends in zip(rows.numbers, rows, types, limits, strict=True):
        row = {key: "" if is_gap(text) or text == "-" else text for key, text in cells.items()}
        row["name"] = cells["name"]
        if row["choices"] and cells["meaning"]:
            row["choices"] += f" = {cells['meaning']}\n"
        row["choices"] = row["choices"] or row["meaning"]
        if columns and row["choices"] and row["name"] in ("", columns[-1][1]["name"]):
            columns[-1][1]["choices"] += f"\n{row['choices']}"
        elif row["name"]:
            columns.append((number, row, kind, ends))
    for number, row, kind, ends in columns:
        try:
            yield _entry(row, kind, ends)
        except InputError as error:
            problems.add(f"row {number}: {error}")


def _entry(row: dict[str, str], kind: str | None, limits: Ends) -> Entry:
    name, description = row["name"], plain_text(row["description"])
    if kind is None:
        raise InputError(
            f"the type of {name!r} is unknown. Write number, integer, interval, category, ordinal, "
            "yes/no, text, date or identifier."
        )
    stated, listed = parse_range(row["range"]), parse_range(row["choices"])
    if row["range"] and not stated and kind in _NUMERIC:
        raise InputError(f"the range of {name!r} is not two numbers. Write it as 0 to 120.")
    pairs = zip(limits, stated or listed or (None, None), strict=True)
    low, high = (end if own is None else own for own, end in pairs)

    choices, missing = {} if listed else _choices(row["choices"]), _missing(row["missing"])
    # Among categories "unknown" is an answer, but among numbers it can only be a gap.
    missing += [
        code
        for code, label in choices.items()
        if code != label
        and (means_missing(label) if kind in _NUMERIC else fold(label) == "missing")
    ]
    choices = {code: label for code, label in choices.items() if code not in missing}
    is_identifier = truth(row["identifier"]) or (_ID_NAME.search(name) and not choices)
    unfit = Unfit.IDENTIFIER if is_identifier or kind == Unfit.IDENTIFIER else None
    unit = row["unit"] or unit_in(description)
    entry = Entry(name, "number", description, unit, low, high, missing=(*missing,), unfit=unfit)

    if kind == "yes or no" and (len(choices) < 2 or all(map(str.isdigit, choices.values()))):
        choices = YES_OR_NO
    elif kind in _NAMED:
        choices = choices or _whole_numbers(low, high)
    elif kind in _NUMERIC:  # a few of a scale's values may have names, such as its two ends
        scale = {*_whole_numbers(low, high)} if None not in (low, high) else {*choices}
        choices = choices if len(choices) > 1 and scale and scale <= {*choices} else {}
    if kind in _NAMED or (choices and kind != Unfit.DATE):
        is_ordered = kind == "ordinal" or bool(truth(row["ordered"]))
        return replace(entry, kind="category", choices=choices, ordered=is_ordered)
    if kind == "integer":
        return replace(entry, kind="integer")
    if kind == "interval":
        return replace(entry, kind="interval")
    if kind == "number" or (not kind and (unit or (low, high) != (None, None))):
        return entry
    return replace(entry, unfit=unfit or Unfit(kind or Unfit.UNDESCRIBED))


def _missing(text: str) -> list[str]:
    """Parse a list of codes for missing values.

    >>> _missing("-9 -8"), _missing("997-999; UNK"), _missing("9 = refused")
    (['-9', '-8'], ['997', '998', '999', 'UNK'], ['9'])
    """
    codes = []
    for code in _choices(text.replace("|", "\n")):
        if re.fullmatch(r"-?[\d.]+( +-?[\d.]+)*", code):
            codes += code.split()
        else:
            codes += _whole_numbers(*parse_range(code) or (None, None)) or [code]
    return codes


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
    """Parse a list of values, however it is punctuated, into labels by code.

    >>> _choices("1=Male, 2=Female"), _choices("0, No | 1, Yes"), _choices("east; west")
    ({'1': 'Male', '2': 'Female'}, {'0': 'No', '1': 'Yes'}, {'east': 'east', 'west': 'west'})
    >>> _choices("1 = Yes, often, 2 = No"), _choices("<=5, >5")
    ({'1': 'Yes, often', '2': 'No'}, {'<=5': '<=5', '>5': '>5'})
    >>> [*_choices("[a, b]")], [*_choices("I < II")], [*_choices("M/F")], _choices("{1: a, 2: b}")
    (['a', 'b'], ['I', 'II'], ['M', 'F'], {'1': 'a', '2': 'b'})
    """
    if listed := re.fullmatch(r"\[([^][]*)\]|\{([^{}]*)\}", text):
        text = listed[1] or listed[2] or ""
    if not re.search(r"[\n|;,=:]", text) and not is_gap(text) and not means_missing(text):
        parts = re.split(r" < |/", text)
    elif re.search(r"[\n|;]", text):
        is_by_semicolons = not re.search(r"[\n|]", text) or (
            re.search(rf";\s*{_CODE}", text) and not re.search(rf"[\n|]\s*{_CODE}", text)
        )
        lines = text.split(";" if is_by_semicolons else "\n")
        parts = [part for line in lines for part in split_at_bars(line, _CODE)]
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
