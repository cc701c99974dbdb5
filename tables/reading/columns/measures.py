"""A numeric column's values, in the schema's unit."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from inpp.storage.errors import Problems, name_rows
from inpp.tables.columns import NumericColumn
from inpp.tables.reading.cells.numbers import LARGEST, Ranges
from inpp.tables.reading.cells.recoding import as_gaps
from inpp.tables.reading.cells.units import states, with_one_unit
from inpp.tables.reading.checks.columns import ColumnCheck
from inpp.tables.reading.checks.missing import means_missing
from inpp.tables.reading.columns.labelled import read_labels_of, report_labels
from inpp.tables.reading.table import RawTable
from inpp.tables.units import advise_conversion, find_conversion, is_unit, unit_in, usual_unit
from inpp.tables.wording import missing_options, option, value_options

TWO_READINGS = (
    "a point or comma before three digits can mark decimals or thousands. "
    "Give the decimal mark with --decimal . or --decimal ,"
)

_NARROWEST = 1e-300  # a model divides by a cell's width, and that must not overflow
_MOST_SHARE = 2
_PERCENT = (0.01, 0)  # as a scale
_MOST_WORDS = 200
_DIGITS = 12  # of a converted value, so that 73600 g is 73.6 kg and not a hair more


def read_numeric(
    table: RawTable, column: NumericColumn, problems: Problems, notes: list[str], check: ColumnCheck
) -> Ranges | None:
    """Read a schema's column, not yet clipped, or give None if the file lacks it."""
    if (ranges := read_ranges(table, column.name, column)) is None:
        return None
    if ranges.skipped is not None:
        _report_skipped(table, column, ranges, notes, check)
    else:
        report_unread(table, column.name, ranges, problems)
    if is_too_fine(column.grid):
        problems.add(
            f"the schema's cells for {column.name!r} are too narrow to compute with. Give the "
            "column a larger unit there, and convert it with --scale.",
            column.name,
        )
    notes += remarks_on(table, column.name, ranges)
    report_labels(table, column, ranges, notes, check)
    if ranges.unit == "%" and _is_share(column) and _is_mostly_above(ranges, column.grid[-1]):
        problems.add(
            f"column {column.name!r} is in %, and the schema's grid holds fractions of 1. "
            f"Convert it with {option('scale', f'{column.name}=0.01')}.",
            column.name,
        )
    elif ranges.unit and not column.unit and not unit_in(column.name) and ranges.units is not None:
        notes.append(
            f"{table.source}: ignored the unit {ranges.unit!r} in {column.name!r}, since the "
            "schema names none. Check that the other sites use it too."
        )
    if (wanted := _unit_of(column)) and ranges.unit and (column.unit or is_unit(ranges.unit)):
        problems.add(
            f"column {column.name!r} is in {ranges.unit}, and the schema's unit is {wanted}. "
            f"Convert it with {advise_conversion(column.name, ranges.unit, wanted)}.",
            column.name,
        )
    return ranges


def read_ranges(table: RawTable, name: str, column: NumericColumn | None = None) -> Ranges | None:
    """Read a measure from one column of the file, or from the two that hold its ends.

    The result's `unit` is one that the file states, and that is neither converted nor `column`'s.
    """
    wanted = _unit_of(column) if column else unit_in(name)
    if (position := table.find(name)) is not None:
        return _read(table, position, column, wanted)
    if (ends := table.find_ends(name)) is None:
        position = table.find_measure(name) if _unit_of(column) else None
        return None if position is None else _read(table, position, column, wanted)
    lo, hi = (_read(table, position, column, wanted) for position in ends)
    is_mixed = len({usual_unit(lo.unit), usual_unit(hi.unit)} - {""}) > 1
    joined = Ranges(
        lo.lo,
        hi.hi,
        lo.bad | hi.bad | is_mixed,
        lo.ambiguous | hi.ambiguous,
        tuple(dict.fromkeys(lo.remarks + hi.remarks)),
        hi.units if lo.units is None else lo.units,
        lo.unit or hi.unit,
        (lo.unit, hi.unit) if is_mixed else lo.rival_units or hi.rival_units,
    )
    if lo.skipped is None or hi.skipped is None or is_mixed:
        return joined
    return joined.skipping(lo.skipped | hi.skipped | (joined.lo > joined.hi))


def remarks_on(table: RawTable, name: str, ranges: Ranges) -> list[str]:
    return [f"{table.source}: {remark} in {name!r}." for remark in ranges.remarks]


def report_unread(table: RawTable, name: str, ranges: Ranges, problems: Problems) -> None:
    for cells, problem in (
        (ranges.bad, _describe_bad(table, name, ranges) if ranges.bad.any() else ""),
        (ranges.lo > ranges.hi, "lo is above hi. Give the lower end first."),
        (ranges.ambiguous, TWO_READINGS),
    ):
        problems.add_cells(table.rows[cells], name, problem)


def is_too_fine(grid: tuple[float, ...]) -> bool:
    return bool(np.diff(grid).min() < _NARROWEST)


def _report_skipped(
    table: RawTable, column: NumericColumn, ranges: Ranges, notes: list[str], check: ColumnCheck
) -> None:
    """Name the cells that count as missing or are in doubt. Only many of them are a misfit."""
    assert ranges.skipped is not None
    name, skipped = column.name, ranges.skipped
    is_filled = ranges.given | skipped | ranges.ambiguous
    if (is_bad := skipped & ~ranges.ambiguous).any():
        fix = _describe_unit(column, ranges, is_bad)
        fix = fix or _describe_bad(table, name, replace(ranges, bad=is_bad))
        check.unread(name, is_bad, is_filled, fix)
        rows = name_rows(table.rows[is_bad])
        notes.append(f"{table.source}: {rows}, column {name!r}, read as missing: {fix}")
    check.unread(name, ranges.ambiguous, is_filled, TWO_READINGS)
    for cells, fate in ((~ranges.given, "missing"), (ranges.given, "decimals")):
        if (ranges.ambiguous & cells).any():
            rows = name_rows(table.rows[ranges.ambiguous & cells])
            notes.append(f"{table.source}: {rows}, column {name!r}, read as {fate}: {TWO_READINGS}")


def _describe_unit(column: NumericColumn, ranges: Ranges, is_bad: np.ndarray) -> str:
    """Advise a conversion, if most of the bad cells state one known unit."""
    if ranges.units is None:
        return ""
    [(unit, cells)] = Counter(ranges.units.filter(is_bad).to_pylist()).most_common(1)
    if 2 * cells <= is_bad.sum() or not is_unit(unit):
        return ""
    wanted = _unit_of(column) or ("fractions of 1" if _is_share(column) else "")
    return (
        f"the unit is {unit}, and the schema's is {wanted or 'not named'}. Correct it, or convert "
        f"the column with {advise_conversion(column.name, unit, wanted)}."
    )


def _describe_bad(table: RawTable, name: str, ranges: Ranges) -> str:
    """Explain bad cells. It quotes only known units, and the usual words for a missing value."""
    if ranges.rival_units:
        return (
            f"the column is in several units: {' and '.join(ranges.rival_units)}. Convert them to "
            "one in the file. Or name one in the schema, or in brackets after the header, and "
            "convert the rest with --scale."
        )
    cells = (table.cells[at][ranges.bad].distinct.spellings for at in table.find_all(name))
    words = {word for each in cells for word in each[:_MOST_WORDS].to_pylist()}
    gaps = sorted(filter(means_missing, words))[:8] or ["WORD"]
    unit = "" if ranges.units is None else ", or not in the other cells' unit"
    return (
        f"not a number or a range{unit}, so words and numbers are mixed. Correct it, or say what "
        f"it means: {missing_options(name, gaps)} for a missing value, "
        f"or {value_options(name, ['WORD=0'])} for a number."
    )


def _unit_of(column: NumericColumn | None) -> str:
    return (column.unit or unit_in(column.name)) if column else ""


def _is_share(column: NumericColumn | None) -> bool:
    return column is not None and not _unit_of(column) and column.grid[-1] <= _MOST_SHARE


def _is_mostly_above(ranges: Ranges, end: float) -> bool:
    return bool(2 * (ranges.lo > end).sum() > ranges.given.sum())


def _read(table: RawTable, position: int, column: NumericColumn | None, wanted: str) -> Ranges:
    """Read one column. Cells that state the `wanted` unit are never scaled; all others are."""
    meant = read_labels_of(table, position, column) | as_gaps(column.missing if column else ())
    ranges = table.numbers.read(position, meant, column.decimal if column else None)
    unit, is_wanted = table.units.get(position, ""), np.zeros(len(table), bool)
    scale = table.recoding(position).scale
    if table.row_by_row:
        return _each_alone(table, position, ranges, column, wanted)
    if ranges.units is not None:
        ranges, is_wanted = with_one_unit(ranges, ranges.units, wanted)
        unit, ranges = ranges.unit or unit, replace(ranges, unit="")
    if _is_share(column) and not scale and unit == "%" and ranges.units:
        # A workbook stores 64% as 0.64, and the first release drafted its schemas from that.
        is_shown = np.asarray(pc.equal(ranges.units, "%")) & table.is_stored(position)
        ranges = _scaled(ranges, is_shown, _PERCENT)
    if scale:
        return _scaled(ranges, ~is_wanted, scale, column)
    is_foreign = unit and usual_unit(unit) != usual_unit(wanted)
    return (
        replace(ranges, unit=unit) if is_foreign and (ranges.given & ~is_wanted).any() else ranges
    )


def _each_alone(
    table: RawTable, position: int, ranges: Ranges, column: NumericColumn | None, wanted: str
) -> Ranges:
    """Bring each cell to the `wanted` unit, or make it a gap, by what it and its header show."""
    unit, scale = table.units.get(position, ""), table.recoding(position).scale
    is_odd, is_wanted = ranges.lo > ranges.hi, np.zeros(len(table), bool)

    def is_foreign(stated: str) -> bool:
        if usual_unit(stated) in ("", usual_unit(wanted), usual_unit(unit)):
            return False
        if not scale:
            return True
        known = find_conversion(table.names[position], stated, wanted)
        return known is not None and not math.isclose(known.factor, scale[0], rel_tol=0.02)

    if ranges.units is not None:
        is_wanted = states(ranges.units, lambda s: bool(s) and usual_unit(s) == usual_unit(wanted))
        is_foreign_cell = states(ranges.units, is_foreign)
        if _is_share(column) and not scale:  # a workbook stores 64% as 0.64
            is_shown = ranges.stating("%") & table.is_stored(position)
            ranges = _scaled(ranges, is_shown, _PERCENT)
            is_foreign_cell &= ~is_shown
        is_odd |= is_foreign_cell
    if scale:
        ranges = _scaled(ranges, ~is_wanted, scale, column)
    elif unit and usual_unit(unit) != usual_unit(wanted):
        ranges = replace(ranges, unit=unit)
    return ranges.skipping(is_odd)


def _scaled(
    ranges: Ranges, cells: np.ndarray, scale: tuple[float, float], to: NumericColumn | None = None
) -> Ranges:
    """Apply a factor and an offset to some cells, and round them if they go `to` whole numbers."""
    factor, offset = scale
    with np.errstate(over="ignore"):
        ends = np.stack([ranges.lo, ranges.hi])[:: 1 if factor > 0 else -1] * factor + offset
    distinct, which = np.unique(ends, return_inverse=True)
    ends = np.array([float(f"{value:.{_DIGITS}g}") for value in distinct.tolist()])[which]
    if to is not None and to.kind == "integer" and (factor, offset) != (1, 0):
        ends = np.round(ends) + 0.0
    lo, hi = np.where(cells, ends, [ranges.lo, ranges.hi])
    is_huge = ranges.given & (np.minimum(np.abs(lo), np.abs(hi)) >= LARGEST)
    return replace(ranges, lo=lo, hi=hi, unscaled=ranges.lo).unread(is_huge)
