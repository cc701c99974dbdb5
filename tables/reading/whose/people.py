"""Reading the column that says whose each row is."""

import re
from collections.abc import Sequence
from decimal import Decimal

import numpy as np

from inpp.storage.errors import InputError, Problems, name_rows, plural
from inpp.tables.reading.options import ReadOptions
from inpp.tables.reading.table import RawTable
from inpp.tables.spelling import fold, is_gap, unmarked

_BLANK = "the person's id is blank. Fill it in on every row, or leave those rows out."
_ROUNDED = (
    "the person's id was saved as a rounded number, so different people may share it. "
    "Export the column again, as text."
)
_NOBODY = frozenset({"none", "unknown", "missing"})
_GROUPED = re.compile(r"\d{1,3}([,.'\u2019]\d{3})+")
SCIENTIFIC = re.compile(r"\d(\.\d+)?e\+\d\d?|0e-\d+")
_SHORTEST_ROUNDED = 5  # R writes 1.2e+07 for that very number; a spreadsheet shows six digits


def read_people(
    table: RawTable, name: str, label: str, problems: Problems, notes: list[str]
) -> np.ndarray:
    """Each row's person, as bytes. Ledgers hold their keyed hashes, so the spelling is fixed.

    Ids that differ only in case, spaces or the way a number is written are one person's: to take
    one for two would break the promise of k, and to take two for one does not.
    """
    position = table.require(name, "for --person-column")
    if position == table.find(label):
        raise InputError(
            f"--person-column {name!r} is the label. Name the column that says whose each row is."
        )
    refuse_rounded(table, position, problems)
    spellings, which = table.distinct(position, as_written=True)
    # In a column where no other id has a mark, 42.000 is 42 with three decimals.
    is_grouped = any(_GROUPED.fullmatch(text) and text[-3:] != "000" for text in spellings)
    texts = [_plain(text, is_grouped) for text in spellings]
    if table.row_by_row:
        texts = _each_alone(table, name, spellings, texts, which, problems)

    is_blank = np.array([_names_nobody(text) for text in texts], bool)
    is_rounded = np.zeros(len(texts), bool)
    for number, text in enumerate(texts):
        if SCIENTIFIC.fullmatch(text):
            is_rounded[number] = lost_digits(Decimal(text))
            texts[number] = f"{Decimal(text).normalize():f}"
    problems.add_cells(table.rows[is_blank[which]], name, _BLANK)
    problems.add_cells(table.rows[is_rounded[which]], name, _ROUNDED)

    ids = np.array([(text.lstrip("0") or "0").encode() for text in texts], bytes)
    _, person, variants = np.unique(ids, return_inverse=True, return_counts=True)
    if (is_varied := variants[person] > 1).any():
        notes.append(
            f"{table.source}: in {name!r}, ids that differ only in case, spaces, leading zeros or "
            f"the way a number is written are taken as one person's "
            f"({name_rows(table.rows[is_varied[which]])})."
        )
    return ids[which]


def refuse_rounded(table: RawTable, position: int, problems: Problems) -> None:
    """Refuse ids that are too long for the type that they were stored in."""
    if limit := table.exact_below.get(position):
        ids = table.numbers.read(position)
        problems.add_cells(
            table.rows[ids.given & (np.abs(ids.lo) >= limit)],
            table.names[position],
            "the id is stored as a single-precision or shortened number, which has lost its last "
            "digits, so different people may share it. Export the column again from its source, as "
            "text, or as long or double numbers.",
        )


def with_people_of(tables: Sequence[RawTable], options: ReadOptions) -> ReadOptions:
    """Add the person column that the tables bring themselves, unless the user names one."""
    own = next((table.person_column for table in tables if table.person_column), None)
    return options.model_copy(update={"person_column": options.person_column or own})


def require_k_people(people: int, k: int, column: str) -> None:
    if people < k:
        raise InputError(
            f"Column {column!r} names {plural(people, 'person', 'people')}, fewer than k = {k}. "
            "Add other people's rows, or check that --person-column names the column of their ids."
        )


def _each_alone(
    table: RawTable,
    name: str,
    spellings: list[str],
    texts: list[str],
    which: np.ndarray,
    problems: Problems,
) -> list[str]:
    """Settle `42.000` by the file's decimal mark. The other ids must not speak against it."""
    mark, alone = table.decimal or table.likely_decimal or ",", list(texts)
    for number, written in enumerate(spellings):
        text = "" if written.isalnum() else unmarked(written)
        if _GROUPED.fullmatch(text):
            is_fraction = text[-4:] == f"{mark}000" and text[:-4].isdigit()
            alone[number] = _plain(text, is_grouped=not is_fraction)
    if not table.decimal and alone != texts:
        problems.add_cells(
            table.rows[(np.array(alone, object) != np.array(texts, object))[which]],
            name,
            "a point or comma in the id can mark decimals or thousands. "
            "Give the decimal mark with --decimal . or --decimal ,",
        )
    return alone


def _plain(text: str, is_grouped: bool) -> str:
    if text.isascii() and text.isalnum():  # as nearly all ids are, and there may be millions
        return text.lower()
    text = unmarked(text)
    if is_grouped and _GROUPED.fullmatch(text):
        return re.sub(r"\D", "", text)
    return fold("".join(fold(text).split()).replace(",", "."))


def _names_nobody(text: str) -> bool:
    could_be_gap = (len(text) <= 4 and not text.isdigit()) or text[0] == "#"
    return text in _NOBODY or (could_be_gap and (is_gap(text) or not any(map(str.isalnum, text))))


def lost_digits(number: Decimal) -> bool:
    """Whether a spreadsheet or a float has rounded a number that is in scientific notation."""
    _, digits, exponent = number.as_tuple()
    is_cut = int(exponent) > 0 and len(digits) >= _SHORTEST_ROUNDED
    return is_cut or number > 2**53
