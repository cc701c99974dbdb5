"""Values that a statistics file labels, in a column of numbers: gaps, bands or a scale's ends."""

import re

import numpy as np

from inpp.storage.errors import quoted
from inpp.tables.columns import NumericColumn
from inpp.tables.reading.cells.numbers import Ranges
from inpp.tables.reading.cells.recoding import GAP
from inpp.tables.reading.checks.columns import ColumnCheck
from inpp.tables.reading.checks.missing import is_written_as_code, means_missing
from inpp.tables.reading.table import RawTable
from inpp.tables.spelling import Vocabulary, fold
from inpp.tables.wording import option

_NUMBER = r"(\d+(?:\.\d+)?)"
_UNIT = r"(?: ?(?P<unit>(?!or |and |to )[a-z%/]+)(?: old)?)?"
# What a band's label may say, and how a cell says the same.
_BANDS = {
    rf"{_NUMBER} ?(?:-|\u2013|to) ?<? ?{_NUMBER}{_UNIT}": "{}-{}",
    rf"(?:<=?|≤|under|below|up to|(?:less|fewer|younger) than) ?{_NUMBER}{_UNIT}": "<{}",
    rf"{_NUMBER}{_UNIT} (?:or|and) (?:less|fewer|under|below|younger)": "<{}",
    rf"(?:>=?|≥|over|above|at least|(?:more|greater|older) than) ?{_NUMBER}{_UNIT}": ">{}",
    rf"{_NUMBER}{_UNIT} (?:or|and) (?:more|over|above|older|up)(?: [a-z]+)?": ">{}",
    rf"{_NUMBER} ?\+{_UNIT}": ">{}",
    _NUMBER: "{}",
}


def read_labels_of(table: RawTable, position: int, column: NumericColumn | None) -> dict[str, str]:
    """Give the cell that each code stands for, where its label alone says: a gap or a range."""
    labels = _unexplained(table, position, column)
    gaps = {code: GAP for code, label in labels.items() if _says_missing(label)}
    found = {code: band for code, label in labels.items() if (band := _band(label))}
    units = {unit for _, unit in found.values()} - {""}
    if len(units) > 1 or _lists_codes(column, [code for code in labels if code not in gaps]):
        return gaps
    return {code: cell for code, (cell, _) in found.items()} | gaps


def report_labels(
    table: RawTable, column: NumericColumn, ranges: Ranges, notes: list[str], check: ColumnCheck
) -> None:
    """Say what became of each labelled value. One that may be no measurement is a misfit."""
    for position in table.find_all(column.name):
        if not (labels := _unexplained(table, position, column)):
            continue
        meant = read_labels_of(table, position, column)
        cells, written = np.asarray(table.cells[position].texts()), ranges.written
        plain = written[np.isfinite(written) & ~np.isin(cells, list(labels))]
        fates: dict[str, list[str]] = {}
        for code in filter({*cells}.__contains__, labels):
            fate = "missing" if meant.get(code) == GAP else "ranges" if code in meant else "numbers"
            fates.setdefault(fate, []).append(labels[code])
            if code not in meant and _stands_out(code, plain):
                check.labelled(column.name, cells == code, _advise(column.name, code, labels[code]))
        notes += [
            f"{table.source}: in {column.name!r}, read those labelled {quoted(found)} as {fate}."
            for fate, found in fates.items()
        ]


def _unexplained(table: RawTable, position: int, column: NumericColumn | None) -> dict[str, str]:
    """The labels of the codes of which neither the options nor the schema speak."""
    if not (labels := table.value_labels.get(position)):
        return {}
    said = [*table.recoding(position).values, *(column.missing if column else ())]
    known = Vocabulary(said, codes=True)
    return {code: label for code, label in labels.items() if not known.matches(code)}


def _says_missing(label: str) -> bool:
    """Whether a code's label says that the value is missing.

    >>> [_says_missing(label) for label in ("98. Don't know", "Refused/DK", "Not detected")]
    [True, True, False]
    """
    words = re.sub(r"^\W*\d*\W*(?=[a-z])|[)\]]$", "", fold(label))
    return words[:1].isalpha() and (
        means_missing(words) or all(map(means_missing, re.split(r"/|,| or ", words)))
    )


def _band(label: str) -> tuple[str, str] | None:
    """Give the cell and the unit that a band's label spells, if it is one.

    >>> _band("Aged 18 to 39 years"), _band("90 or older"), _band("1 - Agree")
    (('18-39', 'year'), ('>90', ''), None)
    """
    text = re.sub(r"^aged? ", "", fold(label))
    for pattern, cell in _BANDS.items():
        if found := re.fullmatch(pattern, text):
            return cell.format(*found.groups()), (found.groupdict().get("unit") or "").rstrip("s")
    return None


def _lists_codes(column: NumericColumn | None, codes: list[str]) -> bool:
    """Whether the schema's column runs just from the first code to the last, and so means them."""
    numbers = [int(code) for code in codes if code.isascii() and code.isdigit()]
    if column is None or not numbers:
        return False
    return (min(numbers), max(numbers)) == (column.starts[0], column.ends[-1])


def _stands_out(code: str, plain: np.ndarray) -> bool:
    """Whether a labelled value is other than a point of the scale that the `plain` ones are on."""
    if not len(plain) or not re.fullmatch(r"-?\d+(\.\d+)?", code):
        return False
    value, low, high = float(code), plain.min(), plain.max()
    gap = max(low - value, value - high)
    is_next_step = gap <= 1 and (0 <= value < 10 or low < 0)
    return bool(gap > max(2, (high - low) / 2) or (is_written_as_code(value) and not is_next_step))


def _advise(name: str, code: str, label: str) -> str:
    return (
        f"The file labels {code} as {label!r}, so it may be no measurement. If it is missing, pass "
        f"{option('missing', f'{name}={code}')}; if not, say what it is with "
        f"{option('map-value', f'{name}:{code}=THEIRS')}."
    )
