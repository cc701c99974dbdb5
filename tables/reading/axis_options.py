"""What a user says of an outcome that is a time or a measurement, and the axis that follows."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from inpp.storage.errors import InputError, quoted
from inpp.tables.axes import MeasuredAxis, TimeAxis
from inpp.tables.coarse_grid import time_grid
from inpp.tables.columns import NumericColumn
from inpp.tables.schema import Schema
from inpp.tables.spelling import Vocabulary, truth

_CENSORED = "censored", "alive", "living"
_OF_CENSORING = "cens", "cnsr", "alive", "surviv", "free"  # in such a column, a yes is no event


@dataclass(frozen=True)
class AxisOptions:
    """The options --time, --since, --horizon and --measured. `positive` is the event of a time."""

    time: str | None = None
    since: str | None = None
    horizon: float | None = None
    measured: bool = False
    positive: str | None = None

    def __post_init__(self) -> None:
        if self.time and self.measured:
            raise InputError("Give --time or --measured, but not both.", code="unused-option")
        if not self.time and (self.since or self.horizon is not None):
            raise InputError(
                "--horizon and --since are for a time to an event. Name its column with --time.",
                code="unused-option",
            )
        if self.horizon is not None and not 0 < self.horizon < math.inf:
            raise InputError("--horizon must be a time above 0.", code="bad-horizon")

    def __bool__(self) -> bool:
        return bool(self.time or self.measured)

    @property
    def columns(self) -> list[str]:
        """The columns that are read for the time, and so are no predictors."""
        return [name for name in (self.time, self.since) if name]

    def check_agrees(self, schema: Schema) -> None:
        """Refuse options that say otherwise than a schema that is already made."""
        time = schema.time
        named = Vocabulary(schema.outcome_names, headers=True)
        if (
            (self.measured and not schema.measured)
            or (self.time and not (time and all(map(named.matches, self.columns))))
            or (time and self.horizon not in (None, time.horizon))
        ):
            raise InputError(
                "With --schema, the schema alone decides the outcome. Leave out --time, --horizon "
                "and --measured, or make the schema with them.",
                code="unused-option",
            )

    def with_time(
        self,
        schema: Schema,
        column: Mapping[str, Any],
        horizon: float,
        follow_up: float | None = None,
        own: Sequence[str] = (),
    ) -> Schema:
        """Turn a schema whose classes are an event's statuses into one of the time to it."""
        numbers = {**column, "kind": "number", "grid": time_grid(horizon)}
        axis = TimeAxis(
            column=NumericColumn.parse(numbers, "The time"),
            statuses=statuses_of(schema.with_event(self.positive, own)),
            since=self.since,
            follow_up=follow_up,
        )
        return schema.on_axis(axis)


def with_measurement(
    schema: Schema, column: Mapping[str, Any], usual: tuple[float, float] | None = None
) -> Schema:
    numbers = NumericColumn.parse({**column, "kind": "number"}, "The label")
    return schema.on_axis(MeasuredAxis(column=numbers, usual=usual))


def statuses_of(schema: Schema) -> tuple[str, str]:
    """Give the class that means censored and then the event, or say why they cannot be told."""
    label, statuses = schema.label, schema.classes
    if len(statuses) < 2:
        raise InputError(
            f"Column {label!r} has only {quoted(statuses)} in ten people or more. A time to an "
            "event needs both events and censored people, and here there are no events, or too "
            "few of one kind. Check the column, or add rows.",
            code="no-events",
        )
    if len(statuses) > 2:
        raise InputError(
            f"With --time, {label!r} must say only whether the event was seen, and it has "
            f"{quoted(statuses)}. If sites code it differently, give all the same codes. Competing "
            "risks are not modelled, but --map-class YOURS=THEIRS joins values.",
            code="many-statuses",
        )
    if (event := _event_of(schema)) is not None:
        return statuses[1 - event], statuses[event]
    raise InputError(
        f"Column {label!r} holds {quoted(statuses)}, and either could be the event or mean "
        "censored. Name the event with --positive.",
        code="unknown-event",
    )


def _event_of(schema: Schema) -> int | None:
    """Tell the event from two statuses. Beside a 2, a 1 may be either."""
    if schema.positive is not None:
        return schema.event
    censored = [code for code, name in enumerate(schema.classes) if name.lower() in _CENSORED]
    if len(censored) == 1:
        return 1 - censored[0]
    is_yes_or_no = {*map(truth, schema.classes)} == {False, True}
    is_reversed = any(word in schema.label.lower() for word in _OF_CENSORING)
    is_clear = (is_yes_or_no or schema.class_codes.keys() == {"0", "1"}) and not is_reversed
    return schema.event if is_clear else None
