"""Finding the table among a file's rows: under titles, between empty lines, above footers."""

import re
from collections.abc import Container, Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inpp.storage.errors import InputError, Problems, name_rows, plural
from inpp.tables import limits
from inpp.tables.reading.formats.header import NUMBER, Wanted, filled, reach
from inpp.tables.reading.formats.lone_ids import IdStyle
from inpp.tables.reading.formats.row_names import lacks_first_name, without_row_names
from inpp.tables.reading.table import RawTable
from inpp.tables.spelling import fold_header

_STYLE_ROWS = 10_000
_BATCH_CELLS = 200_000
_SENTENCE = re.compile(r"[^\W\d].* .*\w")
_TOTAL = re.compile(r"(?i)(grand )?(totals?|sum):?")


def tabulate(source: str, lines: Iterable[list[str]], wanted: Wanted) -> RawTable:
    remaining = iter(lines)
    head = list(islice(remaining, wanted.head))
    if not any(map(filled, head)):
        raise InputError(f"{source} is empty. Give a file with a header and rows.")
    limits.check_size(source, columns=max(map(len, head)))

    names, header = wanted.locate(source, head)
    start = max(header, wanted.skip_rows + bool(header))
    numbered = enumerate(chain(head[start:], remaining), start + 1)
    has_row_names = bool(header) and lacks_first_name(names, head[start:])
    if has_row_names:
        names = ["", *names]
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


def _collect(
    source: str,
    names: list[str],
    lines: Iterator[tuple[int, list[str]]],
    *,
    allow_remarks: bool = True,
) -> RawTable:
    width, needed = len(names), reach(names)
    chunks: list[list[pa.Array]] = [[] for _ in names]
    numbers: list[np.ndarray] = []
    remarks: list[int] = []
    ragged: list[int] = []
    while batch := list(islice(lines, _BATCH_CELLS // width + 1)):
        records, kept = [], []
        for number, row in batch:
            if len(row) != width:
                if not filled(row):
                    continue
                if not (len(row) >= needed and reach(row) <= width):
                    is_remark = filled(row) == 1 and not NUMBER.fullmatch(row[0].strip())
                    is_remark = allow_remarks and (is_remark or row[0].startswith("#"))
                    (remarks if is_remark or row[0] == "sep=" else ragged).append(number)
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
    source: str, names: list[str], lines: Iterator[tuple[int, list[str]]], wanted: Wanted
) -> tuple[RawTable, set[int]]:
    """A line's only cell is an id if its column is not `wanted`, and has cells like it."""
    spare = {
        position for position, name in enumerate(names) if fold_header(name) not in wanted.folded
    }
    lone: dict[int, tuple[int, str]] = {}
    short, empty = [], []

    def padded() -> Iterator[tuple[int, list[str]]]:
        for number, row in lines:
            used = list(islice((at for at, cell in enumerate(row) if cell.strip()), 2))
            if len(used) == 1 and used[0] in spare:
                lone[number] = used[0], row[used[0]].strip()
                if len(row) < reach(names):
                    short.append(number)
                    row = row + [""] * (len(names) - len(row))
            elif not used and len(row) != len(names):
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
    return table, ids


def _drop_non_records(table: RawTable) -> RawTable:
    empty, repeats = np.ones(len(table), bool), np.ones(len(table), bool)
    for name, column in zip(table.names, table.columns, strict=True):
        if empty.any():
            empty &= pc.equal(column, "").to_numpy()
        if repeats.any():
            repeats &= pc.equal(column, name).to_numpy()
    table = table.leave_out(empty, "with no cell filled")
    return table.leave_out(repeats[~empty], "that repeat the header")


def _drop_footers(table: RawTable, ids: Container[int]) -> RawTable:
    """`ids` are the numbers of rows that are no footers, though only one cell is filled."""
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
