"""What a data dictionary says of one column, whatever kind of dictionary it is."""

import html
import re
from dataclasses import dataclass, field
from typing import Literal

from inpp.storage.errors import InputError

Ends = tuple[float | None, float | None]

YES_OR_NO = {"0": "No", "1": "Yes"}

_NUMBER = r"[-+]?(?:\d+(?:[.,]\d+)?|\.\d+)(?:e[-+]?\d+)?"
_RANGE = re.compile(
    rf"[\[(]?\s*({_NUMBER})?\s*(?::|;|,\s|\.\.+|…|-|\u2013|\u2014|to)\s*({_NUMBER})?\s*[\])]?"
)
_BOUND = re.compile(rf"([<>]=?|[≤≥])\s*({_NUMBER})")
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2},\d{3}(?!\d)")
_TAG = re.compile(r"</?[a-zA-Z][^<>]*>")


@dataclass(frozen=True)
class Entry:
    """`choices` go from a code to its label, and are the same where there are no codes.

    `unfit` says why the column is no feature. `groups` are its form, and its checkbox.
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
    unfit: str = ""
    groups: tuple[str, ...] = ()


def plain_text(text: str) -> str:
    """A label without the HTML and the line breaks that a form's designer put in."""
    return " ".join(html.unescape(_TAG.sub(" ", text)).split())


def parse_range(text: str) -> Ends | None:
    """Its ends, of which either may be left out, or None if it is no range.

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
