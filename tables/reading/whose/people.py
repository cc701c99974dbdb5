"""Reading the column that says whose each row is."""

import re
from collections.abc import Callable, Sequence
from decimal import Decimal

import numpy as np

from inpp.storage.errors import InputError, Problems, name_rows, plural
from inpp.tables.reading.cells.marks import matches
from inpp.tables.reading.options import ReadOptions
from inpp.tables.reading.table import RawTable
from inpp.tables.sets import number_in_order
from inpp.tables.spelling import fold, is_gap, unmarked

_BLANK = "the person's id is blank. Fill it in on every row, or leave those rows out."
_ROUNDED = (
    "the person's id was saved as a rounded number, so different people may share it. "
    "Export the column again, as text."
)
_TWO_READINGS = (
    "a point or comma in the id can mark decimals or thousands. "
    "Give the decimal mark with --decimal . or --decimal ,"
)
_TO_LOWER = np.uint8(ord("a") - ord("A"))
_NOBODY = frozenset({"none", "unknown", "missing"})
# Words of ASCII with a digit, as nearly all ids are, which need only their case and zeros settled.
_SIMPLE = r"^([A-Za-z]+[-_]?)*[0-9][A-Za-z0-9]*([-_][A-Za-z0-9]+)*$"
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
    column = table.columns[position]
    is_simple = matches(column.spellings, _SIMPLE) & ~matches(column.spellings, "^0[eE]-")
    is_odd = column.where(~is_simple)
    odd = column[is_odd].distinct

    def refuse(is_bad: Sequence[bool], problem: str) -> None:
        problems.add_cells(table.rows[is_odd][odd.where(np.array(is_bad, bool))], name, problem)

    settled = _read_odd(odd.spellings.to_pylist(), table, refuse)
    odd_ids = np.array([text.encode() for text in settled], bytes)[odd.which]
    written = column.as_bytes()
    ids = written.astype(np.result_type(written, odd_ids))
    letters = ids.view(np.uint8)
    np.add(letters, _TO_LOWER, out=letters, where=letters - np.uint8(ord("A")) < 26)
    ids[is_odd] = odd_ids
    ids = np.strings.lstrip(ids, b"0")
    ids[ids == b""] = b"0"
    if (is_varied := _has_variants(ids, written)).any():
        notes.append(
            f"{table.source}: in {name!r}, ids that differ only in case, spaces, leading zeros or "
            f"the way a number is written are taken as one person's "
            f"({name_rows(table.rows[is_varied])})."
        )
    return ids


def _has_variants(ids: np.ndarray, written: np.ndarray) -> np.ndarray:
    """Say which rows' person has their id written in several ways."""
    person = number_in_order(ids)
    some = np.zeros(person.max(initial=0) + 1, written.dtype)
    some[person] = written
    is_varied = np.zeros(len(some), bool)
    is_varied[person[some[person] != written]] = True
    return is_varied[person]


def _read_odd(
    spellings: list[str], table: RawTable, refuse: Callable[[Sequence[bool], str], None]
) -> list[str]:
    """Settle the ids that have marks, spaces or no digit, and `refuse` those that name nobody."""
    # In a column where no other id has a mark, 42.000 is 42 with three decimals.
    is_grouped = any(_GROUPED.fullmatch(text) and text[-3:] != "000" for text in spellings)
    texts = [_plain(text, is_grouped) for text in spellings]
    if table.row_by_row:
        alone = _each_alone(table, spellings, texts)
        if not table.decimal:
            refuse([own != text for own, text in zip(alone, texts, strict=True)], _TWO_READINGS)
        texts = alone
    refuse([_names_nobody(text) for text in texts], _BLANK)

    is_rounded = [False] * len(texts)
    for number, text in enumerate(texts):
        if SCIENTIFIC.fullmatch(text):
            is_rounded[number] = lost_digits(Decimal(text))
            texts[number] = f"{Decimal(text).normalize():f}"
    refuse(is_rounded, _ROUNDED)
    return texts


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


def _each_alone(table: RawTable, spellings: list[str], texts: list[str]) -> list[str]:
    """Settle `42.000` by the file's decimal mark, whatever the other ids suggest."""
    mark, alone = table.decimal or table.likely_decimal or ",", list(texts)
    for number, written in enumerate(spellings):
        text = "" if written.isalnum() else unmarked(written)
        if _GROUPED.fullmatch(text):
            is_fraction = text[-4:] == f"{mark}000" and text[:-4].isdigit()
            alone[number] = _plain(text, is_grouped=not is_fraction)
    return alone


def _plain(text: str, is_grouped: bool) -> str:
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
