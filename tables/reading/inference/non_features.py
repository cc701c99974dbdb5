"""Guessing that a column is no feature: an identifier, a date or free text."""

import re
from collections import Counter

import numpy as np

from inpp.tables.grid import CELLS
from inpp.tables.wording import option

MOST_CATEGORIES = 200

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"(?i)(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d{4}|\d\d)|(19|20)\d\d[-/][01]\d"
    rf"|\d\d?[ -]{_MONTH}[ -]\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}}|(19|20)\d\d[01]\d[0-3]\d)([ T].*)?"
    r"|[0-2]?\d:[0-5]\d(:\d\d)?"
)
_TITRE = re.compile(r"1:\d+")
_TWO_NUMBERS = re.compile(r"\d+ ?/ ?\d+")
_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|mrn|ssn)[\W\d_]*$|^id[\W_])|[a-z]I[Dd]$")
_ENDS_IN_KEY = re.compile(r"(?i:[\W_](id|no|nr|number|dt))$|[a-z]I[Dd]$|(?i:(?<!to)[\W_]date)$")
_MAYBE_ID_NAME = re.compile(r"(?i)(^|[\W_])(id|uuid|guid|mrn|ssn|nhs|phone|tel|unnamed)($|[\W_])")
_NUMBERING = re.compile(r"(?i:(^|[\W_])(no|nr|number|index)\W*$)|[a-z](No|Nr|Number)$")
_DATE_NAME = re.compile(r"(?i)(^|[\W_])(?<!to[\W_])(date|dob|timestamp|datetime)($|[\W_])")
_EVENT_NAME = re.compile(
    r"(?i)(dat[eu]m?|day|admi\w*|discharged?|visit|seen|born|died|death|onset|when|enrol+ed"
    r"|(^|[\W_])(start|end|dt|on|at))[\W\d_]*$"
)
_AMOUNT_NAME = re.compile(
    r"(?i)salar|income|wage|cost|price|amount|sales|revenue|balance|total|population|score|[$€£]"
    r"|(^|[\W_])(pay|earn|charge|count($|[\W_])|minutes|hours|days|spend|fee|mile|steps|budget)"
)


class LeftOut(Exception):
    """Why a column is no feature, and the `way` to use it all the same, if its values allow."""

    def __init__(self, reason: str, way: str = "") -> None:
        super().__init__(reason)
        self.way = way


def as_identifier(name: str) -> LeftOut:
    return LeftOut("it looks like an identifier.", f"To use it, pass {option('keep', name)}.")


def are_dates(sample: list[str]) -> bool:
    is_dated = sum(bool(_DATE.fullmatch(text)) for text in sample) > 0.9 * len(sample)
    return is_dated and not all(map(_TITRE.fullmatch, sample))


def refuse_dates(name: str, sample: list[str], *, is_stored: bool) -> None:
    """Leave out a column of dates, which `is_stored` as such if its file says so."""
    if is_stored or are_dates(sample):
        raise LeftOut(
            "it holds dates or times. To use them, derive a number in the file, such as an age.",
            f"To use them as they are, pass {option('keep', name)}.",
        )


def refuse_numeric_key(name: str, values: np.ndarray, notes: list[str]) -> None:
    """Name and values must agree: `phone_minutes` and a `salary` near 44,000 are amounts."""
    distinct = np.unique(values[np.isfinite(values)])
    if len(distinct) < 8 or (_AMOUNT_NAME.search(name) and not _ENDS_IN_KEY.search(name)):
        return
    low, high, is_whole = distinct[0], distinct[-1], not (distinct % 1).any()
    # A spreadsheet counts days from 1900: these are some ten years between 2000 and 2040.
    if is_whole and low >= 36_526 and high <= min(low + 3_700, 51_136):
        if low >= 42_005 or _EVENT_NAME.search(name) or _DATE_NAME.search(name):  # from 2015 on
            raise _as_date(name)
        notes.append(f"{name!r} could be dates, as a spreadsheet counts them. If so, --drop it.")
    if len(distinct) <= min(CELLS, len(values) / 2):
        return
    # Days up to 2050, or else of about one length, as 240301 and a clock's seconds are.
    if _DATE_NAME.search(name) and low > 10_000 and (high < 55_000 or 1e5 <= low > high / 32):
        raise _as_date(name)
    is_unique = len(distinct) == len(values) and is_whole
    is_counter = high - low < 1.2 * len(distinct)
    is_serial = low >= 1e7 and high < 10 * low
    is_named = _ID_NAME.search(name) or (_MAYBE_ID_NAME.search(name) and (is_unique or low >= 1e5))
    if (is_whole and is_named) or (
        is_unique and (is_counter or is_serial or _NUMBERING.search(name))
    ):
        raise as_identifier(name)
    if is_unique and len(values) >= 50:
        notes.append(f"Every value of {name!r} differs. If it is an identifier, --drop it.")


def refuse_free_text(name: str, counts: Counter[str], k: int) -> None:
    common = sum(count for _, count in counts.most_common(MOST_CATEGORIES) if count >= k)
    if (_ID_NAME.search(name) and len(counts) > CELLS) or (
        len(counts) > 2 and 2 * common < counts.total()
    ):
        if all(map(_TWO_NUMBERS.fullmatch, counts)):
            raise LeftOut("each cell holds two numbers. Give each a column of its own.")
        kind = "free text" if sum(" " in t for t in counts) > len(counts) / 2 else "an identifier"
        raise LeftOut(
            f"it looks like {kind}, or its values are too rare to name.",
            f"To use its common values, pass {option('category', name)}.",
        )


def _as_date(name: str) -> LeftOut:
    return LeftOut("it looks like a date.", f"To use it, pass {option('keep', name)}.")
