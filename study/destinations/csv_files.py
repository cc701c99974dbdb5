"""Telling the tables that `tables.writing` made from a user's tables that look like them.

A header proves little, so the cells must be spelled as we spell them, too. A file that a
spreadsheet has saved again may have been edited, and fails.
"""

import csv
import math
import re
from collections.abc import Collection
from itertools import islice, pairwise
from pathlib import Path

from inpp.tables.spelling import SET_COLUMN, fold_header
from inpp.tables.writing import KEPT_PREFIX, NOTES_COLUMN, ROW_COLUMN

_CHECKED_ROWS = 10_000
_LONGEST_HEADER = 1 << 22
_RISK = re.compile(r"risk(_at_[\d.e+-]+)?")
_BOX_ENDINGS = (
    ["label", "count"],
    [SET_COLUMN],
    [SET_COLUMN, "epsilon"],
    [SET_COLUMN, "pseudonym"],
    [SET_COLUMN, "epsilon", "pseudonym"],
)


def holds_predictions(path: Path, keepable: Collection[str] | None = None) -> bool:
    """Tell a table of predictions. `keepable` are the columns that --keep could have copied."""
    header, rows = _read(path)
    end = len(header) - (header[-1] == NOTES_COLUMN)
    is_of_time = bool(_RISK.fullmatch(header[end - 1]))
    first = header.index("risk" if is_of_time else "prediction")
    if keepable is not None and not _bare(header[:first]) <= _bare([ROW_COLUMN, *keepable]):
        return False
    if all(map(_RISK.fullmatch, header[first:end])) or header[first + 1 : end] == ["low", "high"]:
        # A user's own figures are seldom this long.
        cells = [cell for row in rows for cell in row[first:end]]
        is_long = any(f"{float(cell):.6g}" != cell for cell in cells)
        return is_long and all(f"{float(cell):.8g}" == cell for cell in cells)
    shares = slice(first + 1, end)
    classes = [name.removeprefix("p_") for name in header[shares]]
    if not rows or not classes or not all(name.startswith("p_") for name in header[shares]):
        return False
    return all(
        (row[first] in classes or row[first].removeprefix("'") in classes)
        and all(f"{float(cell):.6g}" == cell for cell in row[shares])
        and math.isclose(sum(map(float, row[shares])), 1, abs_tol=1e-4)
        for row in rows
    )


def holds_boxes(path: Path, twin: Path | None = None) -> bool:
    """Tell a table of boxes: it has the same columns as `twin`, or else at least one range."""
    header, rows = _read(path)
    if not (features := _features(header)):
        return False
    ranges = [
        position
        for position, (low, high) in enumerate(pairwise(features))
        if low.endswith("_lo") and high == f"{low[:-3]}_hi"
    ]
    for row in rows:
        ends = [cell for position in ranges for cell in row[position : position + 2]]
        if any(repr(float(cell)).removesuffix(".0") != cell for cell in ends):
            return False
        if header[-1] == "count" and not re.fullmatch(r"[1-9]\d*", row[-1]):
            return False
    if twin is None:
        return bool(ranges)
    return twin.is_file() and _features(_header(twin)) == features


def _bare(names: list[str]) -> set[str]:
    return {re.sub(f"^({KEPT_PREFIX})*", "", fold_header(name)) for name in names}


def _features(header: list[str]) -> list[str]:
    return next((header[: -len(end)] for end in _BOX_ENDINGS if header[-len(end) :] == end), [])


def _header(path: Path) -> list[str]:
    with path.open(encoding="utf-8", errors="replace", newline="") as file:
        return next(csv.reader(file), [])


def _read(path: Path) -> tuple[list[str], list[list[str]]]:
    """Read the header and the first rows. Raises `ValueError` unless `to_csv` could make them."""
    with path.open(encoding="utf-8", newline="") as file:
        line = file.readline(_LONGEST_HEADER)
        if line.startswith("\ufeff") or line.endswith("\r\n") or len(line) == _LONGEST_HEADER:
            raise ValueError("another program saved it")
        file.seek(0)
        header, *rows = islice(csv.reader(file), _CHECKED_ROWS)
    if any(len(row) != len(header) for row in rows):
        raise ValueError("its rows differ in length")
    return header, rows
