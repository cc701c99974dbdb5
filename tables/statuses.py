"""A time to an event as three plain classes, by what is known of a person at the horizon."""

from dataclasses import replace

import numpy as np

from inpp.tables.axes import TimeAxis
from inpp.tables.records import Records
from inpp.tables.schema import Schema
from inpp.tables.sets import LabelSets


def time_in_words(time: TimeAxis, value: float | None = None) -> str:
    """Name a time, by default the horizon, with its unit or else with its column."""
    number, unit = f"{time.horizon if value is None else value:,.10g}", time.column.unit
    return f"{number} {unit}" if unit else f"{time.column.name} {number}"


def event_by_horizon(time: TimeAxis) -> str:
    return f"event by {time_in_words(time)}"


def schema_at_horizon(schema: Schema) -> Schema:
    """Give the schema that Table 1 describes. One that is of no time stays as it is."""
    if not schema.time:
        return schema
    event = event_by_horizon(schema.time)
    classes = event, f"no {event}", "censored earlier"
    return schema.model_copy(
        update={"time": None, "classes": classes, "class_codes": {}, "positive": event}
    )


def records_at_horizon(records: Records, schema: Schema) -> Records:
    """Give rows the classes of `schema_at_horizon`."""
    if not (schema.time and records.observed):
        return records
    times, horizon = records.observed.values, schema.time.horizon
    is_in = [records.observed.is_event & (times <= horizon), times >= horizon, times < horizon]
    labels = LabelSets.exact(np.select(is_in, range(3), -1), 3)
    return replace(records, labels=labels, observed=None)
