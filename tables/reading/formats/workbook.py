"""One sheet of an Excel or OpenDocument workbook."""

from dataclasses import replace
from pathlib import Path

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from inpp.storage.errors import InputError, quoted
from inpp.tables import limits
from inpp.tables.reading.formats.header import Wanted
from inpp.tables.reading.formats.layout import tabulate
from inpp.tables.reading.formats.markup import DAMAGED, read_markup
from inpp.tables.reading.formats.sheet import Sheet
from inpp.tables.reading.formats.stored import spell
from inpp.tables.reading.options import ReadOptions
from inpp.tables.reading.table import RawTable
from inpp.tables.spelling import Vocabulary

Cells = list[list[object]]


def read_workbook(path: Path, wanted: Wanted, options: ReadOptions) -> RawTable:
    try:
        with path.open("rb") as file:
            sheet = _choose(CalamineWorkbook.from_filelike(file), path, wanted, options.sheet)
        cells = _cells(sheet, path)
        markup = read_markup(path, sheet.name, len(cells))
    except (CalamineError, *DAMAGED):
        raise InputError(
            f"{path} is not a workbook that can be opened. If it has a password, save a copy "
            "without one; if it is an archive, unpack it."
        ) from None
    table = replace(tabulate(str(path), map(_texts, cells), wanted), likely_decimal=".")
    return Sheet(cells, sheet.merged_cell_ranges or (), markup).as_shown(table, wanted.row_by_row)


def _choose(
    workbook: CalamineWorkbook, path: Path, wanted: Wanted, name: str | None
) -> CalamineSheet:
    """The named sheet, or else the only one that holds the table."""
    names = workbook.sheet_names
    if name is not None:
        if (position := Vocabulary(names).find(name)) is None:
            raise InputError(f"{path} has no sheet {name!r}. Use {quoted(names, 30)}.")
        return workbook.get_sheet_by_index(position)
    filled = [sheet for name in names if (sheet := workbook.get_sheet_by_name(name)).height]
    if len(filled) <= 1:
        return filled[0] if filled else workbook.get_sheet_by_index(0)
    heads = ([_texts(row) for row in _cells(sheet, path, wanted.head)] for sheet in filled)
    tables = [sheet for sheet, head in zip(filled, heads, strict=True) if wanted.is_in(head)]
    if len(tables) != 1:
        among = quoted((sheet.name for sheet in tables or filled), 30)
        raise InputError(f"{path} has several sheets: {among}. Choose one with --sheet.")
    return tables[0]


def _cells(sheet: CalamineSheet, path: Path, rows: int | None = None) -> Cells:
    limits.check_size(str(path), lines=sheet.height, columns=sheet.width)
    return sheet.to_python(skip_empty_area=False, nrows=rows)  # type: ignore[return-value]


def _texts(row: list[object]) -> list[str]:
    return [cell if isinstance(cell, str) else spell(cell) for cell in row]
