"""One sheet of an Excel or OpenDocument workbook."""

from collections.abc import Callable, Iterable
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from inpp.storage.errors import InputError, quoted
from inpp.tables import limits
from inpp.tables.spelling import Vocabulary

Sheet = list[list[str]]


class _Number(str):
    """The text of a cell that was stored as a number."""


def typed_columns(sheet: Sheet, rows: Iterable[int]) -> frozenset[int]:
    """The columns in which no cell of these row numbers has digits that were typed as text."""
    columns = zip(*(sheet[row - 1] for row in rows), strict=True)
    return frozenset(
        position
        for position, cells in enumerate(columns)
        if all(isinstance(cell, _Number) or not any(map(str.isdigit, cell)) for cell in cells)
    )


def read_sheet(path: Path, sheet: str | None, has_header: Callable[[Sheet], bool]) -> Sheet:
    """The rows of the named sheet, or else of the only one that holds the table."""
    try:
        with path.open("rb") as file:
            workbook = CalamineWorkbook.from_filelike(file)
        names = workbook.sheet_names
        if sheet is not None:
            if (position := Vocabulary(names).find(sheet)) is None:
                raise InputError(f"{path} has no sheet {sheet!r}. Use {quoted(names, 30)}.")
            return _rows(workbook, names[position], path)
        filled = {name: rows for name in names if (rows := _rows(workbook, name, path))}
    except CalamineError:
        raise InputError(
            f"{path} is not a workbook that can be opened. If it has a password, save a copy "
            "without one; if it is an archive, unpack it."
        ) from None

    if len(filled) <= 1:
        return next(iter(filled.values()), [])
    tables = [name for name, rows in filled.items() if has_header(rows)]
    if len(tables) != 1:
        raise InputError(
            f"{path} has several sheets: {quoted(tables or filled, 30)}. Choose one with --sheet."
        )
    return filled[tables[0]]


def _rows(workbook: CalamineWorkbook, name: str, path: Path) -> Sheet:
    sheet = workbook.get_sheet_by_name(name)
    limits.check_size(str(path), lines=sheet.height, columns=sheet.width)
    return [_texts(row) for row in sheet.to_python(skip_empty_area=False)]


def _texts(row: Iterable[object]) -> list[str]:
    return [
        _Number(repr(cell).removesuffix(".0")) if isinstance(cell, float) else str(cell)
        for cell in row
    ]
