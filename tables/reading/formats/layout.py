"""Finding the table among a file's rows: under titles, between empty lines, above footers."""

import re
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inpp.storage.errors import InputError, Problems, name_rows, plural
from inpp.tables import limits
from inpp.tables.reading.cells.column import TextColumn
from inpp.tables.reading.formats.blocks import Block
from inpp.tables.reading.formats.header import NUMBER, Rows, Wanted, filled, reach, usual
from inpp.tables.reading.table import RawTable
from inpp.tables.spelling import fold_header

_STYLE_ROWS = 10_000
_BATCH_CELLS = 200_000
_SENTENCE = re.compile(r"[^\W\d].* .*\w")
_TOTAL = re.compile(r"(?i)(grand )?(totals?|sum):?")

_KEY = re.compile(r"(?i:(^|[\W_])(id|no|nr|number|name|mrn|patient|subject|record)$)|[a-z]I[Dd]$")

_IN_NAMES = frozenset("-_.'\u2019")


Lines = Iterable[list[str] | Block]
Numbered = Iterator[tuple[int, list[str] | Block]]  # each with the number of its first row


def tabulate(
    source: str, head: list[list[str]], rest: Callable[[int], Lines], wanted: Wanted
) -> RawTable:
    """Find the header in `head`. Then `rest` is told the table's width, and gives what follows."""
    if not any(map(filled, head)):
        raise InputError(f"{source} is empty. Give a file with a header and rows.")
    limits.check_size(source, columns=max(map(len, head)))

    names, header = wanted.locate(source, head)
    start = max(header, wanted.skip_rows + bool(header))
    has_row_names = bool(header) and lacks_first_name(names, head[start:])
    if has_row_names:
        names = ["", *names]
    numbered = _numbered(chain(head[start:], rest(len(names))), start + 1)
    if wanted.keep_lone_ids:
        table, ids = _collect_with_lone_ids(source, names, numbered, wanted)
    else:
        is_bare = wanted.row_by_row and not header
        table, ids = _collect(source, names, numbered, allow_remarks=not is_bare), set()
    if has_row_names:
        table = without_row_names(table, wanted.row_by_row)
    table = _drop_non_records(table)
    if not wanted.row_by_row:  # since which rows come last depends on the others
        table = _drop_footers(table, ids)
    above = [n for n, row in enumerate(head[:start], 1) if filled(row) and n != header]
    if above:
        note = f"skipped {plural(len(above), 'row')} above the table ({name_rows(above)})."
        table = replace(table, notes=(f"{source}: {note}", *table.notes))
    skipped = {number: head[number - 1] for number in above if number > header}
    return replace(table, skipped=skipped, has_header=bool(header))


def _numbered(lines: Lines, number: int) -> Numbered:
    for each in lines:
        yield number, each
        number += 1 if isinstance(each, list) else len(each[0])


class _Columns:
    """Gathers rows and blocks of rows, in their order, as columns."""

    def __init__(self, width: int) -> None:
        self._parts: list[list[TextColumn]] = [[] for _ in range(width)]
        self._numbers = [np.empty(0, np.int32)]
        self._waiting: dict[int, list[str]] = {}

    def add_row(self, number: int, row: list[str]) -> None:
        self._waiting[number] = row
        if len(self._waiting) * len(row) >= _BATCH_CELLS:
            self._flush()

    def add_block(self, first: int, block: Block) -> None:
        self._flush()
        self._add(np.arange(first, first + len(block[0]), dtype=np.int32), block)

    def table(self, source: str, names: list[str]) -> RawTable:
        self._flush()
        columns = []
        while self._parts:
            columns.append(TextColumn.concatenate(self._parts.pop(0)))
            if len(columns[-1]) > _BATCH_CELLS:  # or Arrow would keep the parts' memory
                pa.default_memory_pool().release_unused()
        return RawTable(source, names, columns, np.concatenate(self._numbers))

    def _flush(self) -> None:
        if rows := self._waiting:
            self._waiting = {}
            columns = map(TextColumn.of, zip(*rows.values(), strict=True))
            self._add(np.array(list(rows), np.int32), columns)

    def _add(self, numbers: np.ndarray, columns: Iterable[TextColumn]) -> None:
        self._numbers.append(numbers)
        for parts, column in zip(self._parts, columns, strict=True):
            parts.append(column.respelled(pc.utf8_trim_whitespace))


def _collect(
    source: str, names: list[str], lines: Numbered, *, allow_remarks: bool = True
) -> RawTable:
    width, needed = len(names), reach(names)
    columns = _Columns(width)
    remarks: list[int] = []
    ragged: list[int] = []
    for number, row in lines:
        if not isinstance(row, list):
            columns.add_block(number, row)
        elif len(row) == width:
            columns.add_row(number, row)
        elif not filled(row):
            continue
        elif len(row) >= needed and reach(row) <= width:
            columns.add_row(number, (row + [""] * width)[:width])
        else:
            is_remark = filled(row) == 1 and not NUMBER.fullmatch(row[0].strip())
            is_remark = allow_remarks and (is_remark or row[0].startswith("#"))
            (remarks if is_remark or row[0] == "sep=" else ragged).append(number)

    problems = Problems(source)
    if ragged:
        problems.add(
            f"{name_rows(ragged)}: the number of cells is not the header's {needed}. Put quotation "
            "marks around cells that hold the separator, and leave missing cells empty."
        )
    problems.raise_if_any()
    table = columns.table(source, names)
    if not remarks:
        return table
    left_out = f"{plural(len(remarks), 'line')} of remarks ({name_rows(remarks)})"
    return table.with_notes(f"{source}: left out {left_out}.")


def _collect_with_lone_ids(
    source: str, names: list[str], lines: Numbered, wanted: Wanted
) -> tuple[RawTable, set[int]]:
    """Collect rows, with a lone cell as an id if its column is not `wanted` and has its like."""
    spare = {at for at, name in enumerate(names) if fold_header(name) not in wanted.folded}
    short, empty = [], []

    def padded() -> Numbered:
        for number, row in lines:
            if isinstance(row, list) and len(row) != len(names):
                used = [at for at, cell in enumerate(row) if cell.strip()]
                if not used:
                    empty.append(number)
                elif len(used) == 1 and used[0] in spare and len(row) < reach(names):
                    short.append(number)
                    row = row + [""] * (len(names) - len(row))
            yield number, row

    table = _collect(source, names, padded())
    if empty:
        note = f"{source}: skipped {plural(len(empty), 'empty line')} ({name_rows(empty)})."
        table = table.with_notes(note)
    lone = _lone_cells(table, spare)
    ids = set[int]()
    if lone:
        others = np.ones(len(table), bool)
        others[np.concatenate([*lone.values()])] = False
        for position, rows in lone.items():
            column = table.columns[position]
            style = IdStyle(column[others][:_STYLE_ROWS].to_pylist())
            is_id = [style.fits(cell) for cell in column[rows].to_pylist()]
            ids.update(table.rows[rows][is_id].tolist())
    table = table.leave_out(np.isin(table.rows, list(set(short) - ids)), "of remarks")
    return table, ids


def _lone_cells(table: RawTable, positions: Iterable[int]) -> dict[int, np.ndarray]:
    """For each of some columns that has any, find the rows in which only its cell is filled."""
    if sum(not _holds(column, "").any() for column in table.columns) > 1:
        return {}
    blanks = np.zeros(len(table), np.int16)
    for column in table.columns:
        blanks += _holds(column, "")
    rows = np.flatnonzero(blanks == len(table.columns) - 1)
    found = {at: rows[~_holds(table.columns[at][rows], "")] for at in positions}
    return {at: own for at, own in found.items() if len(own)}


def _holds(column: TextColumn, text: str) -> np.ndarray:
    return column.where(pc.equal(column.spellings, text))


def _drop_non_records(table: RawTable) -> RawTable:
    empty, repeats = np.ones(len(table), bool), np.ones(len(table), bool)
    for name, column in zip(table.names, table.columns, strict=True):
        if empty.any():
            empty &= _holds(column, "")
        if repeats.any():
            repeats &= _holds(column, name)
    table = table.leave_out(empty, "with no cell filled")
    return table.leave_out(repeats[~empty], "that repeat the header")


def _drop_footers(table: RawTable, ids: Container[int]) -> RawTable:
    """Drop remarks and totals at the end. `ids` number the lone cells that are records."""
    is_footer = np.zeros(len(table), bool)
    for row in range(len(table) - 1, 0, -1):
        first, *rest = (column.cell(row) for column in table.columns)
        if not rest or any(rest) or not _SENTENCE.search(first) or table.rows[row] in ids:
            break
        is_footer[row] = True
    table = table.leave_out(is_footer, "of remarks under the table")

    firsts = table.columns[0]
    if len(table) > 1 and _TOTAL.fullmatch(firsts.cell(-1)):
        is_total = _holds(firsts, firsts.cell(-1))
        if is_total.sum() == 1:
            table = table.leave_out(is_total, "of totals")
    return table


def lacks_first_name(names: list[str], records: Rows) -> bool:
    """Whether the first records have one cell more than the header, which is no trailing one."""
    width = len(names) + 1
    is_wider = usual([len(row) for row in records if reach(row) > 1]) == width
    return is_wider and all(names) and any(reach(row) == width for row in records)


def without_row_names(table: RawTable, row_by_row: bool) -> RawTable:
    """Drop the first column, unless the extra cell may as well be a stray separator's."""
    first, second, last = (table.columns[at].distinct.spellings for at in (0, 1, -1))
    are_names = not pc.any(pc.match_substring_regex(first, r"^$|^-?\d+\.\d+$")).as_py()
    are_names &= len(first) == len(table)
    # If the header starts with an id, the first cells are that, unless the second ones can be.
    if _KEY.search(table.names[1]):
        lengths = pc.min_max(pc.utf8_length(second)).as_py()
        is_long_key = lengths["min"] >= 4 and not pc.any(pc.match_substring(second, ".")).as_py()
        are_names &= is_long_key or len(second) == len(table)
    # By itself, a row whose last cell is empty only ends in a separator.
    if not are_names or (row_by_row and pc.any(pc.equal(last, "")).as_py()):
        raise InputError(
            f"{table.source}: the rows have one cell more than the header. If the first is a row "
            "name, as R writes them, save the table with row.names = FALSE. Otherwise add the name "
            "that is lacking, or put quotation marks around cells that hold the separator."
        )
    note = (
        f"{table.source}: the header is one cell short, as R writes it, so the first cell of each "
        "row was left out as its name."
    )
    return replace(table, names=table.names[1:], columns=table.columns[1:]).with_notes(note)


class IdStyle:
    """How the cells of a column are written: their words, digits and punctuation.

    >>> ids, names = IdStyle(["MRN 0041"]), IdStyle(["Ann Lee"])
    >>> ids.fits("MRN 0042"), ids.fits("Exported by the ward"), ids.fits("Source: 7")
    (True, False, False)
    >>> names.fits("Maria de la Cruz"), names.fits("Exported by the ward")
    (True, False)
    """

    def __init__(self, cells: Iterable[str]) -> None:
        known = set(cells) - {""}
        self._most_words = max((len(cell.split()) for cell in known), default=1)
        self._digits = {_has_digit(cell) for cell in known} or {True, False}
        self._marks = _IN_NAMES.union(*map(_marks, known))

    def fits(self, cell: str) -> bool:
        words = cell.split()
        is_long_name = self._most_words > 1 and cell[:1].isupper() and words[-1].istitle()
        return (
            (len(words) <= self._most_words or is_long_name)
            and _has_digit(cell) in self._digits
            and _marks(cell) <= self._marks
        )


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))


def _marks(cell: str) -> set[str]:
    return set(re.findall(r"[^\w\s]", cell))
