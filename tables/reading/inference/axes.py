"""Drafting the axis of a time or a measurement: round numbers that many people stand behind."""

from dataclasses import replace

import numpy as np

from inpp.storage.errors import InputError, Problems
from inpp.tables.axes import STILL_FOLLOWED
from inpp.tables.coarse_grid import measured_grid, round_time
from inpp.tables.grid import reach
from inpp.tables.reading.axis_options import with_measurement
from inpp.tables.reading.checks.columns import ColumnCheck
from inpp.tables.reading.checks.missing import likely_missing
from inpp.tables.reading.columns.labels import read_labels
from inpp.tables.reading.columns.measures import read_ranges, report_unread
from inpp.tables.reading.columns.observed import read_times
from inpp.tables.reading.inference.non_features import are_dates
from inpp.tables.reading.inference.numbers import People
from inpp.tables.reading.inference.options import InferOptions
from inpp.tables.schema import Schema
from inpp.tables.spelling import is_gap

_MOSTLY = 0.95
_BEYOND = 0.005  # the share of the measurements that may lie beyond each end


def draft_axis(schema: Schema, people: People, options: InferOptions, notes: list[str]) -> Schema:
    """Give a drafted schema the outcome that --time or --measured asks for."""
    options = replace(options, fine=False)
    if options.axis.measured:
        return _measurement(schema, people, options)
    return _time(schema, people, options, notes) if options.axis.time else schema


def _measurement(schema: Schema, people: People, options: InferOptions) -> Schema:
    name, parts, units = schema.label, [], []
    for table in people:
        table.require(name, "for the label")
        ranges, problems = read_ranges(table, name), Problems(table.source)
        assert ranges is not None
        report_unread(table, name, ranges, problems)
        problems.raise_if_any()
        parts.append(np.where(np.isfinite(ranges.lo), ranges.lo, np.nan))
        units.append(ranges.unit if ranges.stating(ranges.unit).all() else "")
    values = np.concatenate(parts)
    codes = likely_missing(values[~np.isnan(values)], (-np.inf, np.inf))
    values[np.isin(values, codes)] = np.nan  # the check against the schema names them

    def ends(share: float) -> tuple[float, float]:
        low, high = (
            sign * _reached(sign * values, people, share, options.threshold(name, f"{sign} end"))
            for sign in (-1, 1)
        )
        return low, high

    (low, high), whole = ends(_BEYOND), np.mean(values[~np.isnan(values)] % 1 == 0) > _MOSTLY
    if not low + whole < high:
        raise InputError(
            f"Column {name!r} has too few different values in enough people to be a measurement. "
            "Leave out --measured, or add rows.",
            code="not-measured",
        )
    grid = measured_grid(low, high, whole=bool(whole))
    column = {"name": name, "unit": units[0], "grid": grid, "missing": schema.label_missing}
    return with_measurement(schema, column, _on_grid(ends(0.25), grid))


def _on_grid(quartiles: tuple[float, float], grid: tuple[float, ...]) -> tuple[float, float]:
    """Round each to the nearest cut, and keep them a range apart."""
    first, last = np.abs(np.subtract.outer(quartiles, grid)).argmin(axis=1)
    if first >= last:
        first = min(max(np.searchsorted(grid, np.mean(quartiles)) - 1, 0), len(grid) - 2)
        last = first + 1
    return grid[first], grid[last]


def _time(schema: Schema, people: People, options: InferOptions, notes: list[str]) -> Schema:
    wanted, first = options.axis, next(iter(people))
    assert wanted.time
    position = first.require(wanted.time, "for --time")
    name, own = first.names[position], options.reading.own_spellings(schema.classes)
    if not wanted.since and are_dates([t for t in first.distinct(position)[0] if not is_gap(t)]):
        raise InputError(
            f"Column {name!r} holds dates. Name the date from which the time runs with --since.",
            code="time-is-date",
        )
    ranges = None if wanted.since else read_ranges(first, name)
    unit = ranges.unit if ranges and ranges.stating(ranges.unit).all() else ""
    column = {"name": name, "unit": "days" if wanted.since else unit}
    rough = wanted.with_time(schema, column, 1, own=own)
    assert rough.time
    times, events = [], []
    for table in people:
        for each in wanted.columns:
            table.require(each, "for the time")
        problems, check = Problems(table.source), ColumnCheck(rough)
        check.start(table, options.reading.person_column)
        statuses = read_labels(table, rough.of_status(), options.reading, problems).codes
        observed = read_times(table, rough.time, statuses, problems, [], check)
        problems.raise_if_any()
        times.append(observed.values)
        events.append(np.where(observed.is_event, observed.values, np.nan))

    everyone, fewest = np.concatenate(times), options.threshold(name, "follow-up")
    usual = _reached(everyone, people, STILL_FOLLOWED, fewest)
    if not usual > 0:
        raise InputError(
            f"Fewer than {options.threshold_in_words} have a time above 0 in {name!r}. Give "
            "everyone the time to their event, or to their last contact.",
            code="no-times",
        )
    is_common_end = (everyone == usual).mean() >= STILL_FOLLOWED / 2 and usual == round(usual, 2)
    is_shared = _reached(np.where(everyone == usual, usual, np.nan), people, 0, fewest) == usual
    follow_up = usual if is_common_end and is_shared else round_time(usual)
    horizon = wanted.horizon or follow_up
    if _reached(everyone, people, 0, fewest) < horizon:
        raise InputError(
            f"The horizon, {horizon:g}, is beyond the follow-up: fewer than "
            f"{options.threshold_in_words} were followed that long. Give --horizon in the unit of "
            f"{name!r}, such as {follow_up:g}.",
            code="beyond-follow-up",
        )
    if not -_reached(-np.concatenate(events), people, 0, fewest) <= horizon:
        raise InputError(
            f"There are no events by the horizon, {horizon:g}, or in fewer than "
            f"{options.threshold_in_words}. Give a later --horizon, in the unit of {name!r}.",
            code="no-events",
        )
    if wanted.horizon is None:
        notes.append(
            f"The horizon is {horizon:g}, which a fifth of the people or more reach in {name!r}. "
            "Choose another with --horizon."
        )
    return wanted.with_time(schema, column, horizon, follow_up, own)


def _reached(values: np.ndarray, people: People, share: float, fewest: int) -> float:
    """Give the greatest value that a share of the people reach, and `fewest` at least; or NaN."""
    known = [own for own in people.values() if own is not None]
    person = np.concatenate(known) if known else np.arange(len(values))
    order = np.argsort(-values, kind="stable")[: np.count_nonzero(~np.isnan(values))]
    everyone = len(np.unique(person[order]))
    if everyone < fewest:
        return np.nan
    return float(values[order[reach(person[order], max(fewest, int(share * everyone))) - 1]])
