"""Reading a REDCap data dictionary, as it is downloaded or as the API gives it."""

import re
from collections.abc import Iterator
from dataclasses import replace

from inpp.storage.errors import Problems
from inpp.tables.reading.dictionary.entries import (
    YES_OR_NO,
    Entry,
    Rows,
    Unfit,
    plain_text,
    split_at_bars,
)
from inpp.tables.spelling import truth
from inpp.tables.units import is_unit, unit_in

HEADERS = {
    "name": ("Variable / Field Name", "field_name"),
    "form": ("Form Name",),
    "type": ("Field Type",),
    "label": ("Field Label",),
    "choices": ("Choices, Calculations, OR Slider Labels", "select_choices_or_calculations"),
    "note": ("Field Note",),
    "validation": ("Text Validation Type OR Show Slider Number",),
    "low": ("Text Validation Min",),
    "high": ("Text Validation Max",),
    "identifier": ("Identifier?", "identifier"),
}
CHECKED, UNCHECKED = "Checked", "Unchecked"

_FIXED_CHOICES = {"yesno": YES_OR_NO, "truefalse": {"0": "False", "1": "True"}}
_UNFIT = {"notes": Unfit.FREE_TEXT, "file": Unfit.FILE, "sql": Unfit.LOOKED_UP}

_TOKEN = re.compile(r""""[^"]*"|'[^']*'|\[[^]]*\]|.""", re.DOTALL)
_DEEPEST = 100


def read_redcap(rows: Rows, problems: Problems) -> Iterator[Entry]:
    """Read the fields. The first is the record's id, and a checkbox is one column per choice."""
    kinds = [_numeric_kind(row) for row in rows]
    limits = rows.limits([kind is not None for kind in kinds], problems)
    for position, (row, kind, (low, high)) in enumerate(zip(rows, kinds, limits, strict=True)):
        name, label, shape = row["name"], plain_text(row["label"]), row["type"].lower()
        if not name or shape == "descriptive":
            continue
        is_identifier = position == 0 or truth(row["identifier"])
        unfit = Unfit.IDENTIFIER if is_identifier else None
        entry = Entry(name, description=label, unfit=unfit, groups=(row["form"],))
        if shape in ("radio", "dropdown", "checkbox", *_FIXED_CHOICES):
            choices = _FIXED_CHOICES.get(shape) or _choices(row["choices"])
            entry = replace(entry, kind="category", choices=choices)
            yield from _boxes(entry) if shape == "checkbox" and choices else [entry]
            continue
        if shape == "slider":
            low, high = low or 0, 100 if high is None else high
        note = plain_text(row["note"])
        unit = unit_in(label) or unit_in(note) or (note if is_unit(note) else "")
        unfit = unfit or (None if kind else _why_unfit(shape, row["validation"]))
        entry = replace(entry, unit=unit, low=low, high=high, unfit=unfit)
        if "comma_decimal" in row["validation"].lower():
            entry = replace(entry, decimal=",")
        if shape == "calc":
            entry = _calculated(entry, row["choices"])
        yield replace(entry, kind="integer") if kind == "integer" else entry


def _calculated(entry: Entry, formula: str) -> Entry:
    """Take the range, and a label's classes, from a formula that picks among whole numbers."""
    entry = replace(entry, is_calculated=True)
    results = sorted(whole_results(formula) or ())
    if len(results) < 2:
        return entry
    choices = {str(number): str(number) for number in results}
    return replace(entry, kind="integer", low=results[0], high=results[-1], choices=choices)


def _numeric_kind(row: dict[str, str]) -> str | None:
    shape, validation = row["type"].lower(), row["validation"].lower()
    if shape == "slider" or (shape == "text" and validation in ("integer", "int")):
        return "integer"
    if shape == "calc" or (shape == "text" and validation.startswith(("number", "float"))):
        return "number"
    return None


def _why_unfit(shape: str, validation: str) -> Unfit:
    if shape != "text":
        return _UNFIT.get(shape, Unfit.UNKNOWN_TYPE)
    return Unfit.DATE if validation.lower().startswith(("date", "time")) else Unfit.UNVALIDATED


def _choices(text: str) -> dict[str, str]:
    """Parse a field's choices into labels by code.

    >>> _choices("0, No | 1, Yes, <b>twice</b>")
    {'0': 'No', '1': 'Yes, twice'}
    """
    lines = re.split(r"\\n|\n", text)
    choices = [part for line in lines for part in split_at_bars(line, r"[-\w.]+\s*,")]
    parts = (choice.partition(",") for choice in choices if choice.strip())
    return {code.strip(): plain_text(label) or code.strip() for code, _, label in parts}


def _boxes(checkbox: Entry) -> Iterator[Entry]:
    for code, label in checkbox.choices.items():
        yield replace(
            checkbox,
            name=f"{checkbox.name}___{re.sub(r'[^a-z0-9]', '_', code.lower())}",
            description=f"{checkbox.description} (choice={label})",
            choices=YES_OR_NO | {UNCHECKED: "No", CHECKED: "Yes"},
            groups=(*checkbox.groups, checkbox.name),
        )


def whole_results(formula: str, depth: int = 0) -> set[int] | None:
    """Give the whole numbers that nested `if`s pick among, or None if it may give any other.

    >>> whole_results('if([mrs] = "", "", if([mrs] > 2 or [dead(1)] = "1", 1, 0))')
    {0, 1}
    >>> whole_results("if([a] > 0, [a], 0)"), whole_results("if([a], 1, 0) + if([b], 1, 0)")
    (None, None)
    """
    text = formula.strip()
    if literal := re.fullmatch(r"""(["']?)(-?\d{1,9}|NaN|)\1""", text):
        return {int(literal[2])} if literal[2] not in ("", "NaN") else set()
    call = re.fullmatch(r"(?is)(if)?\s*\((.*)\)", text)
    arguments = _arguments(call[2]) if call and depth < _DEEPEST else []
    if not call or len(arguments) != (3 if call[1] else 1):
        return None
    results: set[int] = set()
    for branch in arguments[-2:]:
        if (found := whole_results(branch, depth + 1)) is None:
            return None
        results |= found
    return results


def _arguments(text: str) -> list[str]:
    """Split at the outermost commas, or give nothing if a bracket closes the call early."""
    arguments, depth = [""], 0
    for token in _TOKEN.findall(text):
        depth += (token == "(") - (token == ")")
        if depth < 0:
            return []
        if token == "," and not depth:
            arguments.append("")
        else:
            arguments[-1] += token
    return arguments
