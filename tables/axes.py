"""Outcomes on an ordered axis: a time to an event, or a measurement.

The axis is cut into public ranges, which are the schema's classes. An event or a value is an
ordinary label, and a censored time is the set of ranges that it rules out.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from inpp.storage.errors import InputError
from inpp.storage.values import Stable
from inpp.tables.columns import Name, NumericColumn
from inpp.tables.sets import LabelSets, Rows

STILL_FOLLOWED = 0.2  # the share of the people who reach the usual follow-up
OTHER_UNIT = 5  # the ratio of two follow-ups that means another unit. A week has seven days.


@dataclass(frozen=True, eq=False, repr=False)
class Observed:
    """Each row's exact time or measurement, which is NaN if it is unknown.

    A time that `is_censored` is the end of a follow-up without the event.
    """

    values: np.ndarray
    is_censored: np.ndarray

    @classmethod
    def concatenate(cls, parts: Sequence["Observed"]) -> Self:
        values = np.concatenate([part.values for part in parts])
        return cls(values, np.concatenate([part.is_censored for part in parts]))

    def __getitem__(self, rows: Rows) -> "Observed":
        return Observed(self.values[rows], self.is_censored[rows])

    @property
    def is_known(self) -> np.ndarray:
        return np.asarray(~np.isnan(self.values))

    @property
    def is_event(self) -> np.ndarray:
        return np.asarray(self.is_known & ~self.is_censored)


class Axis(Stable):
    """What both kinds have. The grid of the `column` that holds the numbers cuts the axis."""

    FIRST_FIELDS: ClassVar[tuple[str, ...]] = ("column",)

    column: NumericColumn

    @model_validator(mode="after")
    def _check_ranges(self) -> Self:
        if self.column.cells < 3 or self.column.kind != "number":
            raise ValueError("an outcome needs the kind 'number' and three ranges or more")
        return self

    @property
    def edges(self) -> np.ndarray:
        return np.array(self.column.grid)

    @property
    def middles(self) -> np.ndarray:
        return np.asarray(self.edges[:-1] + self.edges[1:]) / 2

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(f"{lo:.10g} to {hi:.10g}" for lo, hi in pairwise(self.column.grid))

    def ranges_of(self, values: np.ndarray) -> np.ndarray:
        """Give the class of each value. A range holds its upper end."""
        return np.minimum(np.searchsorted(self.edges[1:], values), len(self.classes) - 1)

    def label_sets(self, observed: Observed) -> LabelSets:
        """Rule out all ranges but a value's own, or those that a censored person outlived.

        A range that they more than half outlived counts as outlived.
        """
        codes = np.where(observed.is_event, self.ranges_of(observed.values), -1)
        ruled_out = LabelSets.exact(codes, len(self.classes)).ruled_out
        is_outlived = observed.is_censored[:, None] & (observed.values[:, None] > self.middles)
        ruled_out[:, : self.column.cells] |= is_outlived
        return LabelSets(ruled_out)


class MeasuredAxis(Axis):
    """The label is a number. One beyond the grid counts in the nearest range.

    About half of the people lie between the `usual` two values, where tallies part the lower from
    the upper. Without them, that is the middle quarter of the grid.
    """

    usual: tuple[float, float] | None = None

    @model_validator(mode="after")
    def _check_usual(self) -> Self:
        if self.usual and not self.edges[0] <= self.usual[0] < self.usual[1] <= self.edges[-1]:
            raise ValueError("`usual` must be two rising values within the grid")
        return self

    @property
    def middle_half(self) -> tuple[float, float]:
        low, high = self.column.grid[0], self.column.grid[-1]
        return self.usual or ((5 * low + 3 * high) / 8, (3 * low + 5 * high) / 8)


class TimeAxis(Axis):
    """The label says whether an event was seen, and `column` when, or how long nothing was.

    The grid runs from 0 to the horizon, and the last class is all later times. `statuses` are the
    label's two values: censored, and then the event. If `since` names a column of dates, then
    `column` holds dates too, and the time is the days between them. `follow_up` is about what a
    fifth of the people reach, by which a site's unit is checked.
    """

    FIRST_FIELDS = ("statuses", "column")

    statuses: tuple[Name, Name]
    since: Name | None = None
    follow_up: Annotated[float, Field(gt=0)] | None = None

    @model_validator(mode="after")
    def _check_time(self) -> Self:
        if self.column.grid[0] != 0 or len({*self.statuses}) < 2:
            raise ValueError("a time needs a grid that starts at 0, and two different statuses")
        return self

    @property
    def horizon(self) -> float:
        return self.column.grid[-1]

    @property
    def classes(self) -> tuple[str, ...]:
        return (*super().classes, "later")

    def check_times(self, times: Sequence[float]) -> None:
        """Refuse a time of --at of which the model knows nothing."""
        for time in times:
            if not 0 <= time <= self.horizon:
                raise InputError(
                    f"--at {time:g} is not between 0 and the model's horizon, {self.horizon:g}, in "
                    f"the unit of {self.column.name!r}. For later times, train with a longer "
                    "--horizon.",
                    code="beyond-horizon",
                )
