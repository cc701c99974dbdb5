"""Guessing that a column is no feature: an identifier, a date or free text."""

import re
from collections import Counter

import numpy as np

from inpp.tables.grid import CELLS

MOST_CATEGORIES = 200

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"(?i)(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d{4}|\d\d)|(19|20)\d\d[-/][01]\d"
    rf"|\d\d?[ -]{_MONTH}[ -]\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}}|(19|20)\d\d[01]\d[0-3]\d)([ T].*)?"
    r"|\d\d?:\d\d(:\d\d)?"
)
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|mrn|ssn|nhs|phone|tel|unnamed)($|[\W_]))|[a-z]I[Dd]$"
)
_NUMBERING = re.compile(r"(?i:(^|[\W_])(no|nr|number|index)\W*$)|[a-z](No|Nr|Number)$")
_DATE_NAME = re.compile(r"(?i)(^|[\W_])(date|dob|timestamp|datetime)($|[\W_])")


class LeftOut(Exception):
    """Why a column is no feature."""


def as_identifier(name: str) -> LeftOut:
    return LeftOut(f"it looks like an identifier. To use it, pass --keep {name!r}.")


def refuse_dates(sample: list[str]) -> None:
    if sum(bool(_DATE.fullmatch(text)) for text in sample) > 0.9 * len(sample):
        raise LeftOut("it holds dates or times. Derive a number from it, such as an age.")


def refuse_numeric_key(name: str, values: np.ndarray, notes: list[str]) -> None:
    distinct = np.unique(values[np.isfinite(values)])
    if len(distinct) <= min(CELLS, len(values) / 2) or len(distinct) < 8:
        return
    low, high = distinct[0], distinct[-1]
    # A spreadsheet counts days from 1900: these are some ten years between 2000 and 2040.
    is_day_count = low >= 36_526 and high <= min(low + 3_700, 51_136) and not (distinct % 1).any()
    if is_day_count or (_DATE_NAME.search(name) and low > 10_000):
        raise LeftOut(f"it looks like a date. To use it, pass --keep {name!r}.")
    is_unique = len(distinct) == len(values) and bool((distinct % 1 == 0).all())
    is_counter = high - low < 1.2 * len(distinct)
    is_serial = low >= 1e7 and high < 10 * low
    if _ID_NAME.search(name) or (
        is_unique and (is_counter or is_serial or _NUMBERING.search(name))
    ):
        raise as_identifier(name)
    if is_unique and len(values) >= 50:
        notes.append(f"Every value of {name!r} differs. If it is an identifier, --drop it.")


def refuse_free_text(name: str, counts: Counter[str], k: int) -> None:
    common = sum(count for _, count in counts.most_common(MOST_CATEGORIES) if count >= k)
    if (_ID_NAME.search(name) and len(counts) > CELLS) or 2 * common < counts.total():
        kind = "free text" if sum(" " in t for t in counts) > len(counts) / 2 else "an identifier"
        raise LeftOut(
            f"it looks like {kind}, or its values are too rare to name. "
            f"To use its common values, pass --category {name!r}."
        )
