"""Finding the table among a file's rows: under titles, between empty lines, above footers."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inpp.storage.errors import InputError, Problems, name_rows, plural, quoted
from inpp.tables import limits
from inpp.tables.reading.ids import IdStyle
from inpp.tables.reading.table import RawTable
from inpp.tables.spelling import fold_header, is_gap

_HEAD = 100
_STYLE_ROWS = 10_000
_BATCH_CELLS = 200_000
_NUMBER = re.compile(r"[+-]?[\d.,]*\d")
_SENTENCE = re.compile(r"[^\W\d].* .*\w")
_TOTAL = re.compile(r"(?i)(grand )?(totals?|sum):?")


def find_header(head: Sequence[Sequence[str]], expected: Iterable[str]) -> int | None:
    """The first row that is as wide as a record and has the most of the expected names."""
    wanted = {fold_header(name) for name in expected}
    head = head[:_HEAD]
    usual = _usual([_filled(row) for row in head])
    scores = [
        len(wanted & {fold_header(cell) for cell in row}) if 2 * _filled(row) > usual else 0
        for row in head
    ]
    return scores.index(max(scores)) if any(scores) else None


def tabulate(
    source: str,
    lines: Iterable[list[str]],
    expected: Sequence[str],
    columns: Sequence[str] | None,
    *,
    keep_lone_ids: bool = False,
) -> RawTable:
    """The table under the header that names `expected`, or under the given `columns`."""
    remaining = iter(lines)
    head = list(islice(remaining, _HEAD))
    if not any(map(_filled, head)):
        raise InputError(f"{source} is empty. Give a file with a header and rows.")
    limits.check_size(source, columns=max(map(len, head)))

    if columns is not None:
        names, start = list(columns), _first_record(source, head, columns)
    elif (header := find_header(head, expected)) is not None:
        names, start = [cell.strip() for cell in head[header]], header + 1
    else:
        raise _no_header(source, head, expected)

    numbered = enumerate(chain(head[start:], remaining), start + 1)
    if keep_lone_ids:
        table = _collect_with_lone_ids(source, names, numbered, expected)
    else:
        table = _drop_non_records(_collect(source, names, numbered))
    above = [number for number, row in enumerate(head[: start - 1], 1) if _filled(row)]
    if above and start:
        note = (
            f"{source}: skipped {plural(len(above), 'row')} above the table ({name_rows(above)})."
        )
        table = RawTable(source, table.names, table.columns, table.rows, notes=(note, *table.notes))
    return table


def _first_record(source: str, head: list[list[str]], columns: Sequence[str]) -> int:
    width = _usual([_reach(row) for row in head])
    if width > len(columns) or _usual([len(row) for row in head if _filled(row)]) < len(columns):
        raise InputError(
            f"{source} has {plural(width, 'column')}, but --columns names {len(columns)}. "
            "Name each column, in order."
        )
    names = [fold_header(name) for name in columns]
    for position, row in enumerate(head):
        if [fold_header(cell) for cell in row[: len(names)]] == names:
            return position + 1
    return 0


def _no_header(source: str, head: list[list[str]], expected: Sequence[str]) -> InputError:
    usual = _usual([_filled(row) for row in head])
    first = [cell.strip() for cell in next(row for row in head if 2 * _filled(row) > usual)]
    # The first row may be a record, so it is quoted only when it plainly is not one.
    is_named = not any(map(_NUMBER.fullmatch, first)) and not any(map(is_gap, filter(None, first)))
    is_header = (
        is_named
        and all(first[1 : _reach(first)])
        and any(_NUMBER.fullmatch(cell.strip()) for cell in head[-1] + head[len(head) // 2])
    )
    fix = (
        f"{RawTable.suggest(expected[0], first)}Its columns are {quoted(first, 30)}. Use one of "
        "these names, or translate them with --map-column."
        if is_header
        else "Check the spelling. If the file has no header, name its columns with --columns a,b,c."
    )
    return InputError(f"{source} has no column {expected[0]!r}. {fix}")


def _collect(source: str, names: list[str], lines: Iterator[tuple[int, list[str]]]) -> RawTable:
    width, needed = len(names), _reach(names)
    chunks: list[list[pa.Array]] = [[] for _ in names]
    numbers: list[np.ndarray] = []
    remarks: list[int] = []
    ragged: list[int] = []
    while batch := list(islice(lines, _BATCH_CELLS // width + 1)):
        records, kept = [], []
        for number, row in batch:
            if len(row) != width:
                if not _filled(row):
                    continue
                if not (len(row) >= needed and _reach(row) <= width):
                    is_remark = _filled(row) == 1 and not _NUMBER.fullmatch(row[0].strip())
                    (remarks if is_remark or row[0].startswith("#") else ragged).append(number)
                    continue
                row = (row + [""] * width)[:width]
            records.append(row)
            kept.append(number)
        numbers.append(np.array(kept, np.int64))
        for chunk, cells in zip(chunks, zip(*records, strict=True), strict=False):
            chunk.append(pc.utf8_trim_whitespace(pa.array(cells, pa.large_string())))

    problems = Problems(source)
    if ragged:
        problems.add(
            f"{name_rows(ragged)}: the number of cells is not the header's {needed}. Put quotation "
            "marks around cells that hold the separator, and leave missing cells empty."
        )
    problems.raise_if_any()
    notes = [
        f"{source}: left out {plural(len(remarks), 'line')} of remarks ({name_rows(remarks)})."
    ] * bool(remarks)
    columns = [pa.chunked_array(chunk, pa.large_string()) for chunk in chunks]
    rows = np.concatenate([np.empty(0, np.int64), *numbers])
    return RawTable(source, names, columns, rows, notes=tuple(notes))


def _collect_with_lone_ids(
    source: str, names: list[str], lines: Iterator[tuple[int, list[str]]], expected: Sequence[str]
) -> RawTable:
    """A line's only cell is an id if its column is not `expected`, and has cells like it."""
    wanted = {fold_header(name) for name in expected}
    spare = {position for position, name in enumerate(names) if fold_header(name) not in wanted}
    lone: dict[int, tuple[int, str]] = {}
    short, empty = [], []

    def padded() -> Iterator[tuple[int, list[str]]]:
        for number, row in lines:
            filled = list(islice((at for at, cell in enumerate(row) if cell.strip()), 2))
            if len(filled) == 1 and filled[0] in spare:
                lone[number] = filled[0], row[filled[0]].strip()
                if len(row) < _reach(names):
                    short.append(number)
                    row = row + [""] * (len(names) - len(row))
            elif not filled and len(row) != len(names):
                empty.append(number)
            yield number, row

    table = _collect(source, names, padded())
    if empty:
        note = f"{source}: skipped {plural(len(empty), 'empty line')} ({name_rows(empty)})."
        table = replace(table, notes=(*table.notes, note))
    others = pa.array(~np.isin(table.rows, list(lone)))
    styles = {
        position: IdStyle(table.columns[position].filter(others)[:_STYLE_ROWS].to_pylist())
        for position in {position for position, _ in lone.values()}
    }
    ids = {number for number, (position, cell) in lone.items() if styles[position].fits(cell)}
    table = table.leave_out(np.isin(table.rows, list(set(short) - ids)), "of remarks")
    return _drop_non_records(table, ids)


def _drop_non_records(table: RawTable, ids: Container[int] = ()) -> RawTable:
    """`ids` are the numbers of rows that are no footers, though only one cell is filled."""
    empty, repeats = np.ones(len(table), bool), np.ones(len(table), bool)
    for name, column in zip(table.names, table.columns, strict=True):
        if empty.any():
            empty &= pc.equal(column, "").to_numpy()
        if repeats.any():
            repeats &= pc.equal(column, name).to_numpy()
    table = table.leave_out(empty, "with no cell filled")
    table = table.leave_out(repeats[~empty], "that repeat the header")

    is_footer = np.zeros(len(table), bool)
    for row in range(len(table) - 1, 0, -1):
        first, *rest = (column[row].as_py() for column in table.columns)
        if not rest or any(rest) or not _SENTENCE.search(first) or table.rows[row] in ids:
            break
        is_footer[row] = True
    table = table.leave_out(is_footer, "of remarks under the table")

    if len(table) > 1 and _TOTAL.fullmatch(last := table.columns[0][-1].as_py()):
        table = table.leave_out(
            (same := pc.equal(table.columns[0], last).to_numpy()) & (same.sum() == 1), "of totals"
        )
    return table


def _filled(row: Sequence[str]) -> int:
    return sum(1 for cell in row if cell.strip())


def _reach(row: Sequence[str]) -> int:
    """How many cells a row has, not counting empty ones at its end."""
    return max((position for position, cell in enumerate(row, 1) if cell.strip()), default=0)


def _usual(widths: list[int]) -> int:
    counts = Counter(width for width in widths if width)
    return max(counts, key=lambda width: (counts[width] * width, width), default=0)
