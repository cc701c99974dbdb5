"""A study's public schema: its columns, their grids and the classes."""

import hashlib
from collections.abc import Collection, Iterator, Sequence
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from inpp.storage.errors import InputError, quoted
from inpp.storage.formats import Format, unchanged
from inpp.storage.toml_files import TomlFile
from inpp.storage.values import Stable, canonical_json
from inpp.tables import limits
from inpp.tables.axes import Axis, MeasuredAxis, TimeAxis
from inpp.tables.columns import (
    CategoryColumn,
    Codes,
    Column,
    Description,
    Missing,
    Name,
    NumericColumn,
    check_codes,
    refuse_repeats,
)
from inpp.tables.guarantee import GROUPS
from inpp.tables.sets import Boxes
from inpp.tables.spelling import SET_COLUMN, Vocabulary, fold_header, truth

NO_CLASSES = "measured"  # the one class of a measurement that is yet to be cut into ranges

_PREAMBLE = """\
# An inpp schema. Every party of a study sees it: treat it as public.
# A grid lists cut points. A cell runs from one cut point up to, but not including, the next.
# The last cell includes its end, except in an integer column: [0, 10, 20] is 0-9 and 10-19.
"""


class Schema(TomlFile, Stable):
    """What all parties of a study agree on. It lays columns out as the features of `Boxes`.

    It is `declared` if no record was read to make it. One that was `drafted` from records is
    coarse, with only what a dictionary would hold, or fine, with their quantiles.
    `label_description`, `label_missing` and `class_codes` are to the label what `description`,
    `missing` and `codes` are to a column. `positive` is the class that was chosen as the event.
    `outcomes` are further outcomes and existing scores, which are never predictors.
    With a `time` or a `measured` outcome, the classes are the ranges of that `axis`.
    """

    WHAT = "schema"
    FORMAT = Format(unchanged, unchanged)  # 2 has a dictionary's fields, 3 the rest
    FIRST_FIELDS = ("label", "classes", "columns")

    declared: bool = False
    drafted: Literal["coarse", "fine"] | None = None
    label: Name
    label_description: Description = ""
    label_missing: Missing = ()
    classes: Annotated[tuple[Name, ...], Field(min_length=1, max_length=limits.MAX_CLASSES)]
    class_codes: Codes = Field(default_factory=dict)
    positive: Name | None = None
    time: TimeAxis | None = None
    measured: MeasuredAxis | None = None
    columns: Annotated[
        tuple[Annotated[Column, Field(discriminator="kind")], ...],
        Field(min_length=1, max_length=limits.MAX_COLUMNS),
    ]
    outcomes: Annotated[
        tuple[Annotated[Column, Field(discriminator="kind")], ...],
        Field(max_length=limits.MAX_COLUMNS),
    ] = ()

    def __hash__(self) -> int:
        return hash((self.label, self.classes, self.columns))

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        refuse_repeats(self.classes, "the classes")
        check_codes(self.class_codes, self.label_missing, self._label_values, "the classes")
        further = [column.name for column in self.outcomes]
        refuse_repeats([*self.outcome_names, *self.names, *further], "the label and the columns")
        if self.axis and (self.classes != self.axis.classes or self.positive):
            raise ValueError(
                f"the classes must be the outcome's ranges, {quoted(self.axis.classes, 30)}, "
                "and none is `positive`"
            )
        if self.measured and (self.time or self.measured.column.name != self.label):
            raise ValueError("`measured` must describe the label, which then has no `time`")
        if self.positive not in (None, *self.classes):
            raise ValueError(f"`positive` must be one of the classes, {quoted(self.classes)}")
        if SET_COLUMN in map(fold_header, [self.label, *self.names]):
            raise ValueError(f"the name {SET_COLUMN!r} is kept for label sets; choose another")
        return self

    def to_toml(self) -> str:
        return _PREAMBLE + super().to_toml()

    @property
    def hash(self) -> str:
        """SHA-256 of the content, whatever the file's comments and spacing."""
        fields = self.model_dump(mode="json", exclude_none=True)
        return hashlib.sha256(canonical_json(fields)).hexdigest()

    @property
    def axis(self) -> Axis | None:
        """The ordered axis of a time or a measurement. An outcome of classes has none."""
        return self.time or self.measured

    @property
    def outcome_names(self) -> list[str]:
        """The columns that the outcome is read from: the label, and those of its time."""
        of_time = (self.time.column.name, self.time.since) if self.time else ()
        return [self.label, *filter(None, of_time)]

    def on_axis(self, axis: Axis) -> Self:
        """Make the outcome a time or a measurement."""
        kind = "time" if isinstance(axis, TimeAxis) else "measured"
        fields = dict(self) | {kind: axis, "classes": axis.classes, "positive": None}
        return self.parse(fields, "The schema")

    def of_status(self) -> Self:
        """Give the schema whose two classes say whether a time was censored or is an event's."""
        assert self.time
        statuses = self.time.statuses
        return self.model_copy(update={"time": None, "classes": statuses, "positive": statuses[1]})

    def without_axis(self) -> Self:
        """Give the schema that `on_axis` starts from. A measurement has one class there."""
        if self.measured:
            return self.model_copy(update={"measured": None, "classes": (NO_CLASSES,)})
        return self.of_status() if self.time else self

    def refuse_axis(self, what: str, instead: str) -> None:
        """Stop `what` needs an outcome of classes, and say what to do `instead`."""
        if self.axis:
            kind = "a time to an event" if self.time else "a measurement"
            raise InputError(
                f"{what} is for an outcome of classes, and {self.label!r} is {kind}. {instead}",
                code="needs-classes",
            )

    @property
    def _label_values(self) -> tuple[str, ...]:
        return self.time.statuses if self.time else self.classes

    @property
    def is_coarse(self) -> bool:
        """Whether its grids follow from ranges alone, as a study under a budget needs."""
        return self.declared or self.drafted == "coarse"

    def check_for_budget(self) -> None:
        """Refuse a schema that may show one person, which no noise could make up for."""
        if not self.is_coarse:
            raise InputError(
                "A study under a privacy budget needs a schema that tells nothing of one person, "
                "and this one may hold the quantiles of real rows. Draft it again with `inpp "
                "schema infer`, without --fine, or use `inpp schema import`. If it was written "
                f"without looking at any row, add the line `declared = true`. Or else: {GROUPS}"
            )

    @property
    def event(self) -> int | None:
        """The code of the class that figures are for: `positive`, or else a yes, true or 1 of two.

        A class also counts as that by its code, where the codes are 0 and 1.
        """
        if self.positive is not None:
            return self.classes.index(self.positive)
        if len(self.classes) != 2:
            return None
        yes = [name for name in self.classes if truth(name)]
        if not yes and self.class_codes.keys() == {"0", "1"}:
            yes = [self.class_codes["1"]]
        return self.classes.index(yes[0]) if len(yes) == 1 else None

    def find_class(self, name: str, own: Sequence[str] = ()) -> int:
        """Give the code of the class that --positive names, in the user's `own` spelling or not."""
        for names in (own, self.classes):
            if (code := Vocabulary(names).find(name)) is not None:
                return code
        if name in self.class_codes:
            return self.classes.index(self.class_codes[name])
        raise InputError(
            f"--positive {name!r} is not a class of {self.label!r}. "
            f"Use one of {quoted(own or self.classes)}."
        )

    def with_event(self, name: str | None, own: Sequence[str] = ()) -> Self:
        """Choose the event, if a class is named."""
        if name is None or (self.time and self.of_status().find_class(name, own) == 1):
            return self
        self.refuse_axis(f"--positive {name!r}", "Leave it out.")
        return self.model_copy(update={"positive": self.classes[self.find_class(name, own)]})

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def label_column(self) -> CategoryColumn:
        """The label, as a column whose categories are the classes, or the statuses of a time."""
        return CategoryColumn(
            name=self.label,
            description=self.label_description,
            missing=self.label_missing,
            categories=self._label_values,
            codes=self.class_codes,
        )

    @property
    def features(self) -> int:
        return sum(column.features for column in self.columns)

    def layout(self) -> Iterator[tuple[Column, slice]]:
        """Each column with the features that it takes."""
        start = 0
        for column in self.columns:
            yield column, slice(start, start + column.features)
            start += column.features

    def numeric(self) -> list[tuple[NumericColumn, int]]:
        return [(c, at.start) for c, at in self.layout() if isinstance(c, NumericColumn)]

    def categorical(self) -> list[tuple[CategoryColumn, slice]]:
        return [(c, at) for c, at in self.layout() if isinstance(c, CategoryColumn)]

    def domain(self) -> Boxes:
        """One row that spans every column: a record of which nothing is known."""
        lo, hi = np.zeros((1, self.features)), np.ones((1, self.features))
        for column, at in self.numeric():
            lo[0, at], hi[0, at] = column.starts[0], column.ends[-1]
        for category, span in self.categorical():
            lo[0, span] = category.features == 1
        return Boxes(lo, hi)

    def to_cells(self, boxes: Boxes) -> Boxes:
        """Snap outward to the grid, and give numeric features as cell numbers."""
        lo, hi = np.empty(boxes.lo.shape, np.int16), np.empty(boxes.lo.shape, np.int16)
        for column, at in self.numeric():
            values = boxes.column(slice(at, at + 1))
            lo[:, at], hi[:, at] = map(values.of_rows, column.cells_of(*values.lo.T, *values.hi.T))
        for _, span in self.categorical():
            values = boxes.column(span)
            lo[:, span], hi[:, span] = values.of_rows(values.lo), values.of_rows(values.hi)
        return Boxes(lo, hi)

    def from_cells(self, cells: Boxes) -> Boxes:
        """Closed ranges in the user's units, from cell numbers."""
        lo, hi = cells.lo.astype(np.float64), cells.hi.astype(np.float64)
        for column, at in self.numeric():
            lo[:, at], hi[:, at] = column.starts[cells.lo[:, at]], column.ends[cells.hi[:, at]]
        return Boxes(lo, hi)

    def middle_cells(self, cells: Boxes) -> np.ndarray:
        """(rows, columns): the cell or category at the middle of each value, or -1 if missing."""
        middles = np.empty((len(cells), len(self.columns)), np.int64)
        for position, (column, at) in enumerate(self.layout()):
            lo, hi = cells.lo[:, at], cells.hi[:, at]
            if isinstance(column, NumericColumn):
                is_gap = (hi - lo + 1 == column.cells) & (column.cells > 1)
                middles[:, position] = np.where(is_gap, -1, (lo + hi) // 2)[:, 0]
            else:
                middles[:, position] = np.where(lo.any(axis=1), lo.argmax(axis=1), -1)
        return middles

    def column(self, name: str) -> Column:
        return self.columns[self.names.index(name)]

    def with_outcomes(self, names: Collection[str] | None = None) -> Self:
        """Give the schema that reads the further outcomes, or those of `names`, as last columns."""
        read = [each for each in self.outcomes if names is None or each.name in names]
        rest = tuple(each for each in self.outcomes if each not in read)
        return self.model_copy(update={"columns": (*self.columns, *read), "outcomes": rest})

    def setting_aside(self, names: Collection[str]) -> Self:
        """Make some columns further outcomes, so that no model is given them."""
        moved = tuple(each for each in self.columns if each.name in names)
        return self.without(names).model_copy(update={"outcomes": (*self.outcomes, *moved)})

    def without(self, names: Collection[str]) -> Self:
        """Give the schema of a model that leaves some columns out."""
        if unknown := [name for name in names if name not in self.names]:
            raise InputError(
                f"--leave-out names {quoted(unknown)}, which is no column of the schema. "
                f"Use any of {quoted(self.names)}.",
                code="unknown-column",
            )
        columns = tuple(column for column in self.columns if column.name not in names)
        if not columns:
            raise InputError("--leave-out names every column. Keep one.", code="no-columns")
        return self.model_copy(update={"columns": columns})

    def covers(self, other: "Schema") -> bool:
        """Tell whether `other` is this schema, but for columns that it leaves out."""
        kept = tuple(column for column in self.columns if column.name in other.names)
        return self.model_copy(update={"columns": kept}).hash == other.hash

    def select(self, boxes: Boxes, other: "Schema") -> Boxes:
        """Our boxes as `other` lays them out. It must have only columns that we have."""
        if other.names == self.names:
            return boxes
        features = self._features_of(other)
        return Boxes(boxes.lo[:, features], boxes.hi[:, features])

    def widen(self, boxes: Boxes, other: "Schema") -> Boxes:
        """Lay out as ours the boxes of `other`, whose left-out columns count as missing."""
        ours, features = self.domain()[np.zeros(len(boxes), int)], self._features_of(other)
        ours.lo[:, features], ours.hi[:, features] = boxes.lo, boxes.hi
        return ours

    def _features_of(self, other: "Schema") -> np.ndarray:
        spans = {column.name: at for column, at in self.layout()}
        return np.r_[tuple(spans[name] for name in other.names)]
