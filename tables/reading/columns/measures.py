"""A numeric column's values, in the schema's unit."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inpp.storage.errors import Problems
from inpp.tables.reading.cells.numbers import LARGEST, Ranges
from inpp.tables.reading.table import RawTable
from inpp.tables.schema import NumericColumn
from inpp.tables.units import advise_conversion, is_unit, unit_in, usual_unit

_NARROWEST = 1e-300  # a model divides by a cell's width, and that must not overflow
_MOST_SHARE = 2
_DIGITS = 12  # of a converted value, so that 73600 g is 73.6 kg and not a hair more


def read_numeric(
    table: RawTable, column: NumericColumn, problems: Problems, notes: list[str]
) -> Ranges | None:
    """A schema's column, not yet clipped, or None if the file lacks it."""
    if (ranges := read_ranges(table, column.name, column)) is None:
        return None
    report_unread(table, column.name, ranges, problems)
    if is_too_fine(column.grid):
        problems.add(
            f"the schema's cells for {column.name!r} are too narrow to compute with. Give the "
            "column a larger unit there, and convert it with --scale.",
            column.name,
        )
    notes += [f"{table.source}: {remark} in {column.name!r}." for remark in ranges.remarks]
    if ranges.unit and not column.unit and not unit_in(column.name) and ranges.units is not None:
        notes.append(
            f"{table.source}: ignored the unit {ranges.unit!r} in {column.name!r}, since the "
            "schema names none. Check that the other sites use it too."
        )
    if (wanted := _unit_of(column)) and ranges.unit and (column.unit or is_unit(ranges.unit)):
        problems.add(
            f"column {column.name!r} is in {ranges.unit}, and the schema's unit is {wanted}. "
            f"Convert it with {advise_conversion(column.name, ranges.unit, wanted)}; "
            "the factor is 1 if they are the same.",
            column.name,
        )
    return ranges


def read_ranges(table: RawTable, name: str, column: NumericColumn | None = None) -> Ranges | None:
    """From one column of the file, or from the two that hold its ends.

    The result's `unit` is one that the file states, and that is neither converted nor `column`'s.
    """
    if (position := table.find(name)) is not None:
        return _read(table, position, column)
    if (ends := table.find_ends(name)) is None:
        position = table.find_measure(name) if _unit_of(column) else None
        return None if position is None else _read(table, position, column)
    lo, hi = (_read(table, position, column) for position in ends)
    is_mixed = len({usual_unit(lo.unit), usual_unit(hi.unit)} - {""}) > 1
    return Ranges(
        lo.lo,
        hi.hi,
        lo.bad | hi.bad | is_mixed,
        lo.ambiguous | hi.ambiguous,
        tuple(dict.fromkeys(lo.remarks + hi.remarks)),
        hi.units if lo.units is None else lo.units,
        lo.unit or hi.unit,
    )


def report_unread(table: RawTable, name: str, ranges: Ranges, problems: Problems) -> None:
    unit = ", or not in the other cells' unit" * (ranges.units is not None)
    for cells, problem in (
        (
            ranges.bad,
            f"not a number or a range{unit}, so words and numbers are mixed. Correct it, or say "
            f"what it means: --missing {f'{name}=WORD'!r} for a gap, or "
            f"--map-value {f'{name}:WORD=0'!r} for a number.",
        ),
        (ranges.lo > ranges.hi, "lo is above hi. Give the lower end first."),
        (
            ranges.ambiguous,
            "a point or comma before three digits can mark decimals or thousands. "
            "Give the decimal mark with --decimal . or --decimal ,",
        ),
    ):
        problems.add_cells(table.rows[cells], name, problem)


def is_too_fine(grid: tuple[float, ...]) -> bool:
    return bool(np.diff(grid).min() < _NARROWEST)


def _unit_of(column: NumericColumn | None) -> str:
    return (column.unit or unit_in(column.name)) if column else ""


def _read(table: RawTable, position: int, column: NumericColumn | None) -> Ranges:
    """A cell that states the schema's unit is never scaled. All others are, by the one factor."""
    ranges, wanted = (
        table.numbers.read(position, column.missing if column else ()),
        _unit_of(column),
    )
    unit, is_wanted = table.units.get(position, ""), np.zeros(len(table), bool)
    if ranges.units is not None:
        stated, is_wanted, is_stray = _sort_units(ranges.units, ranges.given, wanted)
        unit, ranges = stated or unit, _unread(ranges, is_stray)
    scale = table.recoding(position).scale
    is_share = column is not None and not wanted and column.grid[-1] <= _MOST_SHARE
    if is_share and not scale and unit == "%" and ranges.units:
        # A workbook stores 64% as 0.64, and the first release drafted its schemas from that.
        is_shown = np.asarray(pc.equal(ranges.units, "%")) & table.is_stored(position)
        ranges = _scaled(ranges, is_shown, 0.01, 0, whole=False)
    if scale:
        return _scaled(ranges, ~is_wanted, *scale, column is not None and column.kind == "integer")
    is_foreign = (
        unit and usual_unit(unit) != usual_unit(wanted) and (ranges.given & ~is_wanted).any()
    )
    return replace(ranges, unit=unit) if is_foreign else ranges


def _sort_units(
    units: pa.Array, given: np.ndarray, wanted: str
) -> tuple[str, np.ndarray, np.ndarray]:
    """The unit of most cells that are not in the `wanted` one; those that are; and the strays."""
    encoded = units.dictionary_encode()
    spellings, which = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
    names, of_spelling = np.unique([usual_unit(text) for text in spellings], return_inverse=True)
    unit, has_unit = of_spelling[which], (names != "")[of_spelling][which] & given
    is_wanted = has_unit & (names == usual_unit(wanted))[unit]
    if not (is_other := has_unit & ~is_wanted).any():
        return "", is_wanted, is_other
    is_usual = is_other & (unit == np.bincount(unit[is_other]).argmax())
    usual = spellings[np.bincount(which[is_usual]).argmax()]
    if 2 * is_usual.sum() <= (given & ~is_wanted if is_unit(usual) else given).sum():
        return "", is_wanted, is_other
    return usual, is_wanted, is_other & ~is_usual


def _unread(ranges: Ranges, cells: np.ndarray) -> Ranges:
    lo, hi = np.where(cells, -np.inf, ranges.lo), np.where(cells, np.inf, ranges.hi)
    return replace(ranges, lo=lo, hi=hi, bad=ranges.bad | cells)


def _scaled(ranges: Ranges, cells: np.ndarray, factor: float, offset: float, whole: bool) -> Ranges:
    with np.errstate(over="ignore"):
        ends = np.stack([ranges.lo, ranges.hi])[:: 1 if factor > 0 else -1] * factor + offset
    distinct, which = np.unique(ends, return_inverse=True)
    ends = np.array([float(f"{value:.{_DIGITS}g}") for value in distinct.tolist()])[which]
    ends = np.round(ends) + 0.0 if whole and (factor, offset) != (1, 0) else ends
    lo, hi = np.where(cells, ends, [ranges.lo, ranges.hi])
    is_huge = ranges.given & (np.minimum(np.abs(lo), np.abs(hi)) >= LARGEST)
    return _unread(replace(ranges, lo=lo, hi=hi), is_huge)
