"""Joining the drafts' versions of a numeric column."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from inpp.storage.errors import Problems
from inpp.tables.coarse_grid import declared_grid
from inpp.tables.columns import NumericColumn
from inpp.tables.grid import merge_grids
from inpp.tables.merge.remarks import Remarks
from inpp.tables.units import advise_conversion, usual_unit
from inpp.tables.wording import missing_options, option, value_options

_KINDS = ("integer", "number", "interval")
_MOST_CODES = 12


def merge_numbers(
    name: str, versions: Mapping[str, NumericColumn], remarks: Remarks, *, is_coarse: bool
) -> dict[str, Any]:
    """The merged column's fields."""
    columns = list(versions.values())
    ranges = [column.range for column in columns if column.range]
    codes = dict.fromkeys(code for column in columns for code in column.missing)
    if unsure := [code for code in codes if any(_is_value(code, column) for column in columns)]:
        remarks.doubt(
            name,
            f"{', '.join(unsure)} means missing in one draft and may be a value in another, so it "
            "is a value here. An owner who means missing can pass "
            f"{missing_options(name, unsure[:1])}.",
        )
    if doubt := _compare_ranges(name, versions, is_coarse):
        remarks.doubt(name, doubt)
    kind = max((column.kind for column in columns), key=_KINDS.index)
    low, high = min(c.starts[0] for c in columns), max(c.ends[-1] for c in columns)
    span = (np.min(ranges), np.max(ranges)) if len(ranges) == len(columns) else None
    if is_coarse:  # a dictionary's range is far wider than a draft's, and the check must know that
        grid = declared_grid(float(low), float(high), integer=kind == "integer", even=not ranges)
        span = span or ((low, high) if ranges else None)
    else:
        grid = merge_grids(columns)
    return {
        "kind": kind,
        "grid": grid,
        "unit": next((column.unit for column in columns if column.unit), ""),
        "decimal": next((column.decimal for column in columns if column.decimal), None),
        "range": span,
        "missing": [code for code in codes if code not in unsure],
    }


def check_units(name: str, versions: Mapping[str, NumericColumn], problems: Problems) -> None:
    units = [(source, column.unit) for source, column in versions.items() if column.unit]
    for source, unit in units[1:]:
        if usual_unit(unit) != usual_unit(units[0][1]):
            problems.add(
                f"{name!r} is in {units[0][1]} in {units[0][0]}, and in {unit} in {source}. "
                f"Convert the second: infer it again with "
                f"{advise_conversion(name, unit, units[0][1])}, and read its table in the same way."
            )


def is_zero_or_one(column: NumericColumn) -> bool:
    """Whether it holds only 0 and 1. With very few ones, its grid's end was rounded up to 3."""
    return column.kind == "integer" and ({*column.grid} <= {0, 1, 2} or column.grid == (0, 3))


def _is_value(code: str, column: NumericColumn) -> bool:
    return code not in column.missing and column.may_hold(code)


def _compare_ranges(name: str, versions: Mapping[str, NumericColumn], is_coarse: bool) -> str:
    bulks = {source: _bulk(column, is_coarse) for source, column in versions.items()}
    lowest = min(bulks, key=lambda source: bulks[source][1])
    highest = max(bulks, key=lambda source: bulks[source])
    spans = " and ".join(
        f"from {bulks[source][0]:g} to {bulks[source][1]:g} in {source}"
        for source in (lowest, highest)
    )
    low, high = versions[lowest], versions[highest]
    if _is_codes(low) and low.cells == high.cells and _is_codes(high) and low.grid != high.grid:
        return (
            f"it looks like codes that start from different numbers: {spans}. If so, infer one "
            f"draft again with {value_options(name)} for each code."
        )
    overlap = bulks[lowest][1] - bulks[highest][0]
    widths = np.ptp([bulks[lowest], bulks[highest]], 1)
    # Coarse ranges often start at 0, so one in a smaller unit lies inside the other.
    if overlap < (widths.max() if is_coarse else widths.min()) / 10:
        return (
            f"the ranges hardly overlap. Most values lie {spans}. If that is another unit, infer "
            f"one draft again with {option('scale', f'{name}=FACTOR')}; if it is a code for "
            "missing, with --missing. If the sites' patients differ so much, the schema can stand."
        )
    return ""


def _bulk(column: NumericColumn, is_coarse: bool) -> tuple[float, float]:
    """Where most values lie. The cells of a fine grid hold about equal shares."""
    spare = 0 if column.range or is_coarse else column.cells // 8
    return column.starts[spare], column.ends[-1 - spare]


def _is_codes(column: NumericColumn) -> bool:
    is_one_each = column.kind == "integer" and column.grid[-1] - column.grid[0] == column.cells
    return is_one_each and 2 <= column.cells <= _MOST_CODES
