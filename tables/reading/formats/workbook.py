"""One sheet of an Excel or OpenDocument workbook, with its cells as its user sees them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from itertools import islice
from pathlib import Path

import numpy as np
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from inpp.storage.errors import InputError, Problems, name_rows, plural, quoted
from inpp.tables import limits
from inpp.tables.reading.cells.column import TextColumn
from inpp.tables.reading.formats.header import Wanted
from inpp.tables.reading.formats.layout import tabulate
from inpp.tables.reading.formats.markup import DAMAGED, Markup, read_markup
from inpp.tables.reading.formats.stored import spell
from inpp.tables.reading.options import ReadOptions
from inpp.tables.reading.table import RawTable
from inpp.tables.spelling import Vocabulary

Cells = list[list[object]]

Corner = tuple[int, int]

_RECALCULATE = "Open the workbook in a spreadsheet program, have it calculate, and save it."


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
    rows = map(_texts, cells)
    table = tabulate(str(path), list(islice(rows, wanted.head)), lambda _: rows, wanted)
    table = replace(table, likely_decimal=".")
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


@dataclass(frozen=True, eq=False, repr=False)
class Sheet:
    """A sheet's `cells` as stored. `merged` has each range's first and last row and column."""

    cells: Sequence[Sequence[object]]
    merged: Sequence[tuple[Corner, Corner]]
    markup: Markup

    def as_shown(self, table: RawTable, row_by_row: bool) -> RawTable:
        """Respell a `table` of this sheet. Only its own rows and named columns get notes."""
        rows, said = table.rows - 1, _Said(table, row_by_row, [], Problems(table.source))
        columns, typed, text_rows = list(table.columns), set(), dict[int, np.ndarray]()
        records = [self.cells[row] for row in rows]
        for position, stored in enumerate(zip(*records, strict=True)):
            if position >= len(columns):
                break
            cells = self._as_percent(position, list(stored), rows)
            self._blank_uncalculated(position, cells, said)
            self._fill_merged(position, cells, said)
            if any(new is not old for new, old in zip(cells, stored, strict=True)):
                texts = [spell(cell).strip() for cell in cells]
                columns[position] = TextColumn.of(texts)
            # A stored number is never parsed as text, whatever stands above or below it.
            if any(not isinstance(cell, str) for cell in cells):
                typed.add(position)
                is_text = np.array([isinstance(cell, str) for cell in cells])
                text_rows |= {position: table.rows[is_text]} if is_text.any() else {}
        said.problems.raise_if_any()
        hidden = table.rows[np.isin(rows, list(self.markup.hidden))]
        if len(hidden):
            said.notes.append(
                f"{table.source}: read {plural(len(hidden), 'hidden row')} too, as a filter only "
                f"hides them ({name_rows(hidden)}). To leave them out, delete them."
            )
        shown = replace(table, columns=columns, typed=frozenset(typed), text_rows=text_rows)
        return shown.with_notes(*said.notes)

    def _as_percent(self, position: int, cells: list[object], rows: np.ndarray) -> list[object]:
        for at in _among(rows, self.markup.percent.get(position)):
            if type(cells[at]) in (int, float):
                cells[at] = _Percent(Decimal(f"{cells[at]:.15g}").scaleb(2))
        return cells

    def _blank_uncalculated(self, position: int, cells: list[object], said: "_Said") -> None:
        """Note or blank formulas that a library saved with no value, or all with a 0."""
        formulas = _among(said.table.rows - 1, self.markup.formulas.get(position))
        values = {spell(cells[at]).removesuffix("%") for at in formulas}
        if values == {""}:
            found = "formulas without a saved value are missing values."
            said.note(position, formulas, found, _RECALCULATE)
        elif values == {"0"} and self.markup.uncalculated:
            found = "formulas that were never calculated are missing values, and not 0."
            said.note(position, formulas, found, _RECALCULATE, by_others=True)
            for at in formulas:
                cells[at] = ""
        elif values == {"0"} and len(formulas) > 1:
            found = "every formula gives 0, so they may never have been calculated."
            said.note(position, formulas, found, _RECALCULATE)

    def _fill_merged(self, position: int, cells: list[object], said: "_Said") -> None:
        """Give a cell that is merged over several rows to each of them."""
        rows, filled, covered = said.table.rows - 1, list[int](), list[int]()
        for (top, left), (bottom, right) in self.merged:
            if not left <= position <= right:
                continue
            first, stop = np.searchsorted(rows, [top, bottom + 1]).tolist()
            if first < stop and rows[first] == top and left == position:
                filled += range(first + 1, stop)
                cells[first + 1 : stop] = [cells[first]] * (stop - first - 1)
            elif left < position:
                covered += range(first, stop)
        if filled:
            found = "merged with the cell above, and read as its value."
            fix = "To say otherwise, unmerge the cells and fill in each."
            said.note(position, sorted(filled), found, fix, by_others=True)
        if covered:
            found = "merged with the cell to the left, and read as missing."
            said.note(position, sorted(covered), found, "Unmerge the cells and fill in each.")


@dataclass(frozen=True)
class _Percent:
    number: Decimal

    def __str__(self) -> str:
        return f"{spell(self.number)}%"


@dataclass(frozen=True, eq=False, repr=False)
class _Said:
    table: RawTable
    row_by_row: bool
    notes: list[str]
    problems: Problems

    def note(
        self, position: int, cells: list[int], found: str, fix: str, *, by_others: bool = False
    ) -> None:
        """Add a note, or a problem if `by_others` rows decided it and each must stand alone."""
        rows, name = self.table.rows[cells], self.table.names[position]
        if by_others and self.row_by_row:
            refusal = "Under differential privacy no row may depend on another."
            self.problems.add_cells(rows, name, f"{found} {refusal} {fix}")
        elif name:
            self.notes.append(
                f"{self.table.source}: {name_rows(rows)}, column {name!r}: {found} {fix}"
            )


def _among(rows: np.ndarray, marked: set[int] | None) -> list[int]:
    return np.flatnonzero(np.isin(rows, list(marked))).tolist() if marked else []
