"""Reading an outcome that is a number: a time to an event with its status, or a measurement."""

import re
from contextlib import suppress
from datetime import datetime

import numpy as np

from inpp.storage.errors import InputError, Problems
from inpp.tables.axes import Observed, TimeAxis
from inpp.tables.columns import NumericColumn
from inpp.tables.reading.checks.columns import ColumnCheck
from inpp.tables.reading.columns.measures import read_numeric
from inpp.tables.reading.table import RawTable
from inpp.tables.spelling import is_gap

# No cell has a say in how another is read, so a form that has two readings is not among these.
_DATE_FORMS = "%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d-%b-%Y", "%d %b %Y", "%d %B %Y", "%b %d, %Y"
_CLOCK = re.compile(r"[ T]\d\d?:\d\d.*$")
_NO_DATE = (
    "not a date with one reading: 03/04/2020 may be in March or in April. Write it as 2020-04-03."
)


def read_times(
    table: RawTable,
    axis: TimeAxis,
    statuses: np.ndarray,
    problems: Problems,
    notes: list[str],
    check: ColumnCheck,
) -> Observed:
    """Read each row's time, given its place among the axis's statuses, or -1 if it has none."""
    name, has_status = axis.column.name, statuses >= 0
    if axis.since and table.find(axis.since) is not None:
        first, last = (_read_days(table, each, problems, check) for each in (axis.since, name))
        times, negative = last - first, f"it is before {axis.since!r}. Correct the dates."
    else:
        times = read_exact(table, axis.column, problems, notes, check)
        negative = (
            "a time cannot be negative. Correct it, or if it is a code for missing, name it with "
            "--missing."
        )
    _refuse(table, name, times < 0, negative, problems, check)
    check.times(axis, times, has_status)
    times = np.where(has_status & (times >= 0), times, np.nan)
    return Observed(times, (statuses == 0) & ~np.isnan(times))


def read_exact(
    table: RawTable, column: NumericColumn, problems: Problems, notes: list[str], check: ColumnCheck
) -> np.ndarray:
    """Read a column that must hold one number in a cell. A missing value is NaN."""
    if (ranges := read_numeric(table, column, problems, notes, check)) is None:
        table.require(column.name, "for the outcome")
        raise InputError(f"{table.source}: column {column.name!r} cannot be read.")
    is_exact = ranges.given & (ranges.lo == ranges.hi)
    problem = "an outcome must be one number, and not a range or a bound. Correct it."
    _refuse(table, column.name, ranges.given & ~is_exact, problem, problems, check)
    if column.name == check.label:
        check.numbers(column, ranges)
    return np.where(is_exact, ranges.lo, np.nan)


def _read_days(table: RawTable, name: str, problems: Problems, check: ColumnCheck) -> np.ndarray:
    spellings, which = table.distinct(table.require(name, "for the time"))
    days = np.array([_day_of(text) for text in spellings])
    is_bad = np.isnan(days) & ~np.array([is_gap(text) for text in spellings])
    _refuse(table, name, is_bad[which], _NO_DATE, problems, check)
    return np.asarray(days[which])


def _day_of(text: str) -> float:
    for form in _DATE_FORMS:
        with suppress(ValueError):
            return datetime.strptime(_CLOCK.sub("", text.strip()), form).toordinal()
    return np.nan


def _refuse(
    table: RawTable,
    name: str,
    cells: np.ndarray,
    problem: str,
    problems: Problems,
    check: ColumnCheck,
) -> None:
    """Stop at bad cells. Under differential privacy no one row may, so only many of them do."""
    if table.row_by_row:
        check.unread(name, cells, np.ones(len(table), bool), problem)
    else:
        problems.add_cells(table.rows[cells], name, problem)
