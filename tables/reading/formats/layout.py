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
from inpp.tables.reading.formats.header import NUMBER, Rows, Wanted, filled, reach, usual
from inpp.tables.reading.table import RawTable
from inpp.tables.spelling import fold_header

_STYLE_ROWS = 10_000
_BATCH_CELLS = 200_000
_SENTENCE = re.compile(r"[^\W\d].* .*\w")
_TOTAL = re.compile(r"(?i)(grand )?(totals?|sum):?")

_KEY = re.compile(r"(?i:(^|[\W_])(id|no|nr|number|name|mrn|patient|subject|record)$)|[a-z]I[Dd]$")

_IN_NAMES = frozenset("-_.'\u2019")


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
    columns = [pa.chunked_array(chunk, pa.large_string()) for chunk in chunks]
    table = RawTable(source, names, columns, np.concatenate([np.empty(0, np.int64), *numbers]))
    if not remarks:
        return table
    left_out = f"{plural(len(remarks), 'line')} of remarks ({name_rows(remarks)})"
    return table.with_notes(f"{source}: left out {left_out}.")


def _collect_with_lone_ids(
    source: str, names: list[str], lines: Iterator[tuple[int, list[str]]], wanted: Wanted
) -> tuple[RawTable, set[int]]:
    """Collect rows, with a lone cell as an id if its column is not `wanted` and has its like."""
    spare = {at for at, name in enumerate(names) if fold_header(name) not in wanted.folded}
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
        table = table.with_notes(note)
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
    """Drop remarks and totals at the end. `ids` number the lone cells that are records."""
    is_footer = np.zeros(len(table), bool)
    for row in range(len(table) - 1, 0, -1):
        first, *rest = (column[row].as_py() for column in table.columns)
        if not rest or any(rest) or not _SENTENCE.search(first) or table.rows[row] in ids:
            break
        is_footer[row] = True
    table = table.leave_out(is_footer, "of remarks under the table")

    firsts = table.columns[0]
    if len(table) > 1 and _TOTAL.fullmatch(firsts[-1].as_py()):
        is_total = pc.equal(firsts, firsts[-1]).to_numpy()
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
    first, second, last = table.columns[0], table.columns[1], table.columns[-1]
    are_names = not pc.any(pc.match_substring_regex(first, r"^$|^-?\d+\.\d+$")).as_py()
    are_names &= pc.count_distinct(first).as_py() == len(table)
    # If the header starts with an id, the first cells are that, unless the second ones can be.
    if _KEY.search(table.names[1]):
        lengths = pc.min_max(pc.utf8_length(second)).as_py()
        is_long_key = lengths["min"] >= 4 and not pc.any(pc.match_substring(second, ".")).as_py()
        are_names &= is_long_key or pc.count_distinct(second).as_py() == len(table)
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
