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
    count = 0
    for row in range(min(_MOST, len(table) // 2)):
        below = min(_MOST, len(table) // 2)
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
    """Without the record that is skipped, another would be. `names` are classes and categories."""
    known = Vocabulary(names)
    if rows := [
        number
        for number, row in table.skipped.items()
        if any(NUMBER.fullmatch(cell.strip()) or (cell and known.matches(cell)) for cell in row)
    ]:
        problems.add(
            f"{name_rows(rows)}: --skip-rows leaves out what may be a record, and under "
            "differential privacy a row's place may not decide that. Delete such rows instead."
        )


def _is_unlike(cell: str, below: list[str]) -> bool | None:
    """None if there is no telling: the cell is a gap, or its column is free text."""
    if is_gap(cell) or not (below := [text for text in below if not is_gap(text)]):
        return None
    if sum(bool(NUMBER.fullmatch(text)) for text in below) > 0.8 * len(below):
        return not NUMBER.fullmatch(cell) and cell not in below
    return cell not in below if 2 * len(set(below)) <= len(below) else None
