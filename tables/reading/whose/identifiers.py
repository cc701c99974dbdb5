"""Guessing that a column says whose a row is, where nobody has named the person column."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inpp.storage.errors import quoted
from inpp.tables.reading.cells.column import TextColumn
from inpp.tables.reading.cells.marks import matches
from inpp.tables.reading.options import ReadOptions
from inpp.tables.reading.table import RawTable
from inpp.tables.spelling import GAP_PATTERN, SET_COLUMN, Vocabulary, fold
from inpp.tables.wording import option

# Headers are matched in lower case, without their separators.
_PERSON = (
    "(pat|pt|patient|patienten|paciente|paziente|subj|subject|participant|person|individual|member"
    "|client|customer|user|student|employee|donor|child|mother|respondent|beneficiary|resident)"
)
_KEY = "(id|identifier|no|nr|num|number|nummer|code|key|ref|hash|uuid|guid|pseudonym|name|initials)"
_SURE = re.compile(
    rf"(unique|hashed|anon|pseudo)?({_PERSON}_?{_KEY}|(id|nom|nombre){_PERSON}"
    r"|(mrn|ssn|nhs|nhi|chi|bsn|cpr|medicalrecord|socialsecurity)(no|nr|num|number)"
    r"|mrn|ssn|usubjid|nationalid"
    r"|(first|last|full|given|family|middle|maiden|sur|fore|vor|nach)name)\d?"
    rf"|{_PERSON}(first|last|full|sur)name"
)
_LIKELY = re.compile(
    rf"{_PERSON}|(record|study|case|p|e)?id|name|nom|nombre|naam|initials|pseudonym|email(address)?"
    r"|file(name|path)?"
)
_NO_PERSON = re.compile(
    r"site|hospital|ward|cent(er|re)|clinic|practice|school|region|zip|post|town|city|count[ry]"
    r"|state|district|drug|product|diagnos|icd|date|day|week|month|year|time"
)
_WHOLE = re.compile(r"(\d+)([.,]0+)?")
_QUANTITY = re.compile(r"[-+<>=$€£ ]*\d*[.,/:-]\d[\d.,/: -]*\D*|[-+<>=$€£ ]*\d+\W?\D*")

_SAMPLE, _PAIRS = 30_000, 1_000
_FEWEST = 8  # values; any fewer are categories
_MOST_ROWS_EACH = 100


@dataclass(frozen=True, eq=False, repr=False)
class _Column:
    """The distinct `texts` of a column's first rows, and which each row has, or -1 if missing."""

    texts: pa.Array
    which: np.ndarray

    def some(self) -> list[str]:
        return list(self.texts[:200].to_pylist())


def find_identifiers(table: RawTable, label: str, options: ReadOptions) -> list[str]:
    """The columns that look like people's ids or names, and in which some value repeats.

    Either the header says so and the values fit, or rows that share a value look like one person's.
    """
    named = Vocabulary(
        filter(None, (label, SET_COLUMN, options.id_column, options.person_column)), headers=True
    )
    columns = [_encode(column[:_SAMPLE]) for column in table.columns]
    cells, found = np.column_stack([column.which for column in columns]), []
    for position, (name, column) in enumerate(zip(table.names, columns, strict=True)):
        if not name or named.matches(name) or len(column.texts) < 2:
            continue
        header = re.sub(r"[\W_]", "", fold(name).replace("#", "no"))
        is_many = len(column.texts) >= _FEWEST
        if _SURE.fullmatch(header) or (is_many and _LIKELY.fullmatch(header)):
            whole = _encode(table.columns[position])
            is_found = _are_keys(column.some()) and (whole.which >= 0).sum() > len(whole.texts)
        else:
            is_found = is_many and not _NO_PERSON.search(header) and _binds_rows(column, cells)
        if is_found:
            found.append(name)
    return found


def warn_of_people(table: RawTable, found: list[str], features: Sequence[str] = ()) -> list[str]:
    """What to tell a user who gave no person column, about the columns that were `found`."""
    if not found:
        return []
    which = f"column {found[0]!r} looks" if len(found) == 1 else f"columns {quoted(found)} look"
    notes = [
        f"{table.source}: {which} like people's ids or names, and some values repeat. k counts "
        "rows, so one person with several rows can fill a box or a category alone. To count "
        f"people, pass {option('person-column', found[0])}."
    ]
    if listed := list(filter(Vocabulary(features, headers=True).matches, found)):
        notes.append(
            f"The schema lists {quoted(listed)} as a feature. If it identifies people, take it out "
            "of the schema, or name it under `never_release` in the policy."
        )
    return notes


def _encode(cells: TextColumn) -> _Column:
    texts = cells.distinct.spellings
    is_value = ~matches(texts, f"(?i)^({GAP_PATTERN})$")
    numbers = np.where(is_value, np.cumsum(is_value, dtype=np.int32) - 1, -1)
    return _Column(texts.filter(is_value), numbers[cells.distinct.which])


def _are_keys(texts: list[str]) -> bool:
    """Whether they could be: no measurements, and no answers such as yes and no."""
    fractions = sum(bool(re.fullmatch(r"-?\d*[.,]\d?[1-9]0?", text)) for text in texts)
    return fractions <= len(texts) / 2 and not {*map(fold, texts[:3])} & {"yes", "true"}


def _binds_rows(column: _Column, cells: np.ndarray) -> bool:
    """Whether rows that share a value are like one person's: two facts stay, and another changes.

    `cells` has every column's `which`, as (rows, columns). A fact counts if it is unlikely to stay
    by chance, and is not just the column in other words or in bands.
    """
    rows = np.flatnonzero(column.which >= 0)
    repeated = np.count_nonzero(np.bincount(column.which[rows]) > 1)
    if repeated < _FEWEST or len(rows) > _MOST_ROWS_EACH * len(column.texts):
        return False
    if (ranks := _ranks_as_ids(column)) is None:
        return False
    # Each value's first row against its last, since neighbours in a file are often alike anyway.
    rows = rows[np.argsort(ranks[column.which[rows]], kind="stable")]
    is_new = np.diff(column.which[rows]) != 0
    starts, ends = rows[np.append(True, is_new)], rows[np.append(is_new, True)]
    first, last = starts[starts != ends][:_PAIRS], ends[starts != ends][:_PAIRS]

    stays, facts = (cells[first] == cells[last]).mean(axis=0), 0
    for values in cells[np.ix_(first, stays >= 0.95)].T:
        sizes = np.unique(values, return_counts=True)[1]
        by_chance = ((sizes / len(values)) ** 2).sum()
        runs = 1 + np.count_nonzero(np.diff(values))
        facts += bool(by_chance < 0.7 and runs > len(sizes) + 1)
    return bool(facts >= 2 and (stays < 0.9).any())


def _ranks_as_ids(column: _Column) -> np.ndarray | None:
    """The order of texts that could be ids or names. Numbers must count up, or be of one length."""
    some = column.some()
    if not all(map(_WHOLE.fullmatch, some)):
        is_quantity = sum(bool(_QUANTITY.fullmatch(text)) and len(text) < 9 for text in some)
        return None if is_quantity > len(some) / 2 else np.asarray(pc.rank(column.texts))
    texts = column.texts.to_pylist()
    digits = [whole[1] if (whole := _WHOLE.fullmatch(text)) else "0" for text in texts]
    numbers, lengths = np.array(digits, float), np.array([*map(len, digits)])
    counts_up = np.ptp(numbers) < 1.2 * len(texts)
    is_serial = np.median(lengths) >= 5 and (lengths == lengths.max()).mean() >= 0.85
    return np.argsort(np.argsort(numbers)) if counts_up or is_serial else None
