"""A data dictionary's rows, and what it says of one column, whatever kind it is."""

import html
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

import numpy as np
import pyarrow.compute as pc

from inpp.storage.errors import InputError, Problems
from inpp.tables.reading.columns.measures import TWO_READINGS
from inpp.tables.reading.table import RawTable

Ends = tuple[float | None, float | None]

YES_OR_NO = {"0": "No", "1": "Yes"}

_NUMBER = r"[-+]?(?:\d+(?:[.,]\d+)?|\.\d+)(?:e[-+]?\d+)?"
_RANGE = re.compile(
    rf"[\[(]?\s*({_NUMBER})?\s*(?::|;|,\s|\.\.+|…|-|\u2013|\u2014|to)\s*({_NUMBER})?\s*[\])]?"
)
_BOUND = re.compile(rf"([<>]=?|[≤≥])\s*({_NUMBER})")
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2},\d{3}(?!\d)")
_ATTRIBUTES = r"""(?:\s+[\w:-]+\s*=\s*(?:"[^"]*"|'[^']*'|[^\s<>]+))*\s*/?"""
_INLINE = "a|b|i|u|s|em|strong|span|font|sub|sup|small|big|mark|code|abbr|strike|label|o:p"
_BLOCK = "p|br|hr|div|h[1-6]|[ou]l|li|table|thead|tbody|t[rdh]|center|blockquote|pre|img"
_TAG = re.compile(rf"(?i)</?(?:({_INLINE})|{_BLOCK}){_ATTRIBUTES}>")
_STARTS_WITH_NUMBER = re.compile(r"\s*(-?\d|$)")
_RAISED = re.compile(r"(?i)<sup>(-?\d+)</sup>")
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


class Unfit(StrEnum):
    """Why a column is no feature, as a note ends `Left out as ...`."""

    IDENTIFIER = "an identifier"
    DATE = "a date or a time"
    FILE = "a file"
    LOOKED_UP = "looked up in a database"
    FREE_TEXT = "free text"
    UNVALIDATED = "text that is not validated as a number"
    UNKNOWN_TYPE = "a type that inpp does not know"
    UNDESCRIBED = "having no type, range or values"


@dataclass(frozen=True)
class Entry:
    """One column. `choices` go from a code to its label, or are the same without codes.

    `unfit` says why the column is no feature. `groups` are its form, and its checkbox. A field that
    `is_calculated` has no type of its own, so as a label it may hold classes.
    """

    name: str
    kind: Literal["integer", "number", "interval", "category"] = "number"
    description: str = ""
    unit: str = ""
    low: float | None = None
    high: float | None = None
    choices: dict[str, str] = field(default_factory=dict)
    ordered: bool = False
    missing: tuple[str, ...] = ()
    unfit: Unfit | None = None
    groups: tuple[str, ...] = ()
    decimal: str | None = None
    is_calculated: bool = False


def plain_text(text: str) -> str:
    """Take out the HTML and the line breaks that a form's designer put into a label.

    >>> plain_text("<b>BMI</b><br>kg/m<sup>2</sup>"), plain_text("<LLN or >ULN")
    ('BMI kg/m²', '<LLN or >ULN')
    """
    text = _RAISED.sub(lambda power: power[1].translate(_SUPERSCRIPTS), text)
    return " ".join(html.unescape(_TAG.sub(lambda tag: "" if tag[1] else " ", text)).split())


def split_at_bars(text: str, code: str) -> list[str]:
    """Part a list of choices at each bar before a `code`. Any other bar belongs to a label.

    >>> split_at_bars("1, Radial | 2, Femoral |or| brachial, left|3, Other", r"[-\\w.]+\\s*,")
    ['1, Radial ', ' 2, Femoral |or| brachial, left', '3, Other']
    """
    first, *rest = text.split("|")
    if not re.match(rf"\s*{code}", first):
        return [first, *rest]
    parts, is_numbered = [first], bool(_STARTS_WITH_NUMBER.match(first))
    for part in rest:
        is_choice = bool(re.match(rf"\s*{code}", part)) or bool(re.fullmatch(r"\s*-?\d*\s*", part))
        # Among numbered choices a word is a code, such as UNK, only where it looks like one.
        if is_choice and is_numbered and not _STARTS_WITH_NUMBER.match(part):
            is_choice = " | " not in text or (parts[-1].endswith(" ") and part.startswith(" "))
        if is_choice:
            parts.append(part)
        else:
            parts[-1] += f"|{part}"
    return parts


def parse_range(text: str) -> Ends | None:
    """Give a range's ends, of which either may be left out, or None if it is no range.

    >>> parse_range("-5:5"), parse_range("0,5 to 12"), parse_range("18-"), parse_range("wide")
    ((-5.0, 5.0), (0.5, 12.0), (18.0, None), None)
    """
    plain = text.strip().lower().replace("\u2212", "-")
    if bound := _BOUND.fullmatch(plain):
        plain = f"{bound[2]}:" if bound[1] in (">=", ">", "≥") else f":{bound[2]}"
    found = _RANGE.fullmatch(plain)
    if not found or not any(found.groups()):
        return None
    if _AMBIGUOUS.search(text):
        raise InputError(
            f"In the range {text!r}, a comma may mark thousands or decimals. Write it without one."
        )
    low, high = (float(end.replace(",", ".")) if end else None for end in found.groups())
    return low, high


class Rows:
    """Each row has every key of `headers`. A column that the dictionary lacks is empty."""

    def __init__(self, table: RawTable, headers: Mapping[str, Sequence[str]]) -> None:
        self._table, self.numbers = table, table.rows.tolist()
        self._positions = {key: _find(table, names) for key, names in headers.items()}

    @staticmethod
    def has(table: RawTable, spellings: Sequence[str]) -> bool:
        return _find(table, spellings) is not None

    def __iter__(self) -> Iterator[dict[str, str]]:
        columns = [
            [""] * len(self._table)
            if at is None
            else pc.utf8_normalize(self._table.columns[at].texts(), "NFC").to_pylist()
            for at in self._positions.values()
        ]
        return (dict(zip(self._positions, row, strict=True)) for row in zip(*columns, strict=True))

    def limits(self, is_numeric: Sequence[bool], problems: Problems) -> list[Ends]:
        """Each row's least and greatest value. Other rows, which may have dates, have none."""
        rows, ends = np.flatnonzero(is_numeric), np.full((len(self._table), 2), None)
        table = self._table.keep(np.array(is_numeric, bool))
        for end, key in enumerate(("low", "high")):
            if (at := self._positions[key]) is not None and len(rows):
                found = table.numbers.read(at)
                values = found.hi if end else found.lo
                ends[rows[np.isfinite(values)], end] = values[np.isfinite(values)].tolist()
                problems.add_cells(table.rows[found.ambiguous], table.names[at], TWO_READINGS)
        return [(low, high) for low, high in ends]


def _find(table: RawTable, spellings: Sequence[str]) -> int | None:
    return next((at for name in spellings if (at := table.find(name)) is not None), None)
