"""Rows under the header that are no records: a survey's further headers, or a row of units."""

from collections.abc import Iterable

from inpp.storage.errors import Problems, name_rows
from inpp.tables.reading.formats.header import NUMBER
from inpp.tables.reading.table import RawTable
from inpp.tables.spelling import Vocabulary, is_gap

_MOST, _SAMPLE = 5, 200


def describe_extra_headers(table: RawTable) -> str:
    """What to say of first rows in which every cell is unlike those below it, if there are any."""
    columns = [column[: _MOST + _SAMPLE].to_pylist() for column in table.cells]
    count, below = 0, min(_MOST, len(table) // 2)
    for row in range(below):
        verdicts = [_is_unlike(cells[row], cells[below:]) for cells in columns]
        if verdicts.count(True) < 2 or False in verdicts:
            break
        count += 1
    if not count:
        return ""
    return (
        f"{name_rows(table.rows[:count])}: more of the header, it seems, and no record. "
        f"If so, pass --skip-rows {table.rows[count - 1] - table.has_header}."
    )


def refuse_skipped_records(table: RawTable, names: Iterable[str], problems: Problems) -> None:
    """Refuse to skip a record, since without it another would be. `names` are those of values."""
    known = Vocabulary(names)
    rows = [
        number
        for number, row in table.skipped.items()
        if any(NUMBER.fullmatch(cell.strip()) or (cell and known.matches(cell)) for cell in row)
    ]
    if rows:
        problems.add(
            f"{name_rows(rows)}: --skip-rows leaves out what may be a record, and under "
            "differential privacy a row's place may not decide that. Delete such rows instead."
        )


def _is_unlike(cell: str, below: list[str]) -> bool | None:
    """Whether a cell is unlike those below, or None if it is missing or they are free text."""
    below = [text for text in below if not is_gap(text)]
    if is_gap(cell) or not below:
        return None
    if sum(bool(NUMBER.fullmatch(text)) for text in below) > 0.8 * len(below):
        return not NUMBER.fullmatch(cell) and cell not in below
    return cell not in below if 2 * len(set(below)) <= len(below) else None
