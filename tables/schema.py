"""A study's public schema: its columns, their grids and the classes."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, field_serializer, model_validator

from inpp.storage.documents import Document
from inpp.storage.errors import quoted
from inpp.storage.values import Stable, canonical_json
from inpp.tables import limits
from inpp.tables.sets import Boxes
from inpp.tables.spelling import SET_COLUMN, fold_header

Name = Annotated[str, Field(min_length=1, max_length=500, coerce_numbers_to_str=True)]

_PREAMBLE = """\
# An inpp schema. Every party of a study sees it: treat it as public.
# A grid lists cut points. A cell runs from one cut point up to, but not including, the next.
# The last cell includes its end, except in an integer column: [0, 10, 20] is 0-9 and 10-19.
"""


class NumericColumn(Stable):
    """A column of numbers, whole numbers or measured ranges, cut into cells by `grid`."""

    FIRST_FIELDS = ("name", "kind", "grid")

    name: Name
    kind: Literal["number", "integer", "interval"]
    grid: Annotated[tuple[float, ...], Field(min_length=2, max_length=limits.MAX_CELLS + 1)]

    @model_validator(mode="after")
    def _check_grid(self) -> Self:
        if any(a >= b for a, b in pairwise(self.grid)):
            raise ValueError(f"the grid of {self.name!r} must rise from each cut point to the next")
        if self.kind == "integer" and not all(cut.is_integer() for cut in self.grid):
            raise ValueError(f"the grid of integer column {self.name!r} must hold whole numbers")
        return self

    @field_serializer("grid")
    def _write_grid(self, grid: tuple[float, ...]) -> list[Any]:
        return [int(cut) if cut.is_integer() and abs(cut) < 2**53 else cut for cut in grid]

    @property
    def features(self) -> int:
        return 1

    @property
    def cells(self) -> int:
        return len(self.grid) - 1

    @property
    def starts(self) -> np.ndarray:
        """The lower end of each cell's closed range."""
        return np.array(self.grid[:-1])

    @property
    def ends(self) -> np.ndarray:
        """The upper end of each cell's closed range."""
        return np.array(self.grid[1:]) - (self.kind == "integer")

    def cells_of(self, lo: np.ndarray, hi: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first and last cell of the smallest run of cells that holds each range."""
        first = np.clip(np.searchsorted(self.starts, lo, side="right") - 1, 0, self.cells - 1)
        last = np.clip(np.searchsorted(self.ends, hi, side="left"), first, self.cells - 1)
        return first, last


class CategoryColumn(Stable):
    """A column of named categories. `other` names the one that takes all unlisted values."""

    FIRST_FIELDS = ("name", "kind", "categories", "other")

    name: Name
    kind: Literal["category"] = "category"
    categories: Annotated[tuple[Name, ...], Field(min_length=1, max_length=limits.MAX_CATEGORIES)]
    other: Name | None = None

    @model_validator(mode="after")
    def _check_categories(self) -> Self:
        _refuse_repeats(self.categories, f"the categories of {self.name!r}")
        if self.other is not None and self.other not in self.categories:
            raise ValueError(f"`other` must be one of the categories of {self.name!r}")
        return self

    @property
    def features(self) -> int:
        return len(self.categories)

    @property
    def cells(self) -> int:
        return len(self.categories)


Column = NumericColumn | CategoryColumn


class Schema(Document, Stable):
    """What all parties of a study agree on. It lays columns out as the features of `Boxes`."""

    WHAT = "schema"
    FIRST_FIELDS = ("label", "classes", "columns")

    label: Name
    classes: Annotated[tuple[Name, ...], Field(min_length=1, max_length=limits.MAX_CLASSES)]
    columns: Annotated[
        tuple[Annotated[Column, Field(discriminator="kind")], ...],
        Field(min_length=1, max_length=limits.MAX_COLUMNS),
    ]

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        _refuse_repeats(self.classes, "the classes")
        _refuse_repeats([self.label, *self.names], "the label and the columns")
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
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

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
            lo[:, at], hi[:, at] = column.cells_of(boxes.lo[:, at], boxes.hi[:, at])
        for _, span in self.categorical():
            lo[:, span], hi[:, span] = boxes.lo[:, span], boxes.hi[:, span]
        return Boxes(lo, hi)

    def from_cells(self, cells: Boxes) -> Boxes:
        """Closed ranges in the user's units, from cell numbers."""
        lo, hi = cells.lo.astype(np.float64), cells.hi.astype(np.float64)
        for column, at in self.numeric():
            lo[:, at], hi[:, at] = column.starts[cells.lo[:, at]], column.ends[cells.hi[:, at]]
        return Boxes(lo, hi)

    def middle_cells(self, cells: Boxes) -> np.ndarray:
        """(rows, columns): the cell or category at the middle of each value, or -1 for a gap."""
        middles = np.empty((len(cells), len(self.columns)), np.int64)
        for position, (column, at) in enumerate(self.layout()):
            lo, hi = cells.lo[:, at], cells.hi[:, at]
            if isinstance(column, NumericColumn):
                is_gap = (hi - lo + 1 == column.cells) & (column.cells > 1)
                middles[:, position] = np.where(is_gap, -1, (lo + hi) // 2)[:, 0]
            else:
                middles[:, position] = np.where(lo.any(axis=1), lo.argmax(axis=1), -1)
        return middles

    def select(self, boxes: Boxes, other: "Schema") -> Boxes:
        """Our boxes as `other` lays them out. It must have only columns that we have."""
        if other.names == self.names:
            return boxes
        spans = {column.name: at for column, at in self.layout()}
        features = np.r_[tuple(spans[name] for name in other.names)]
        return Boxes(boxes.lo[:, features], boxes.hi[:, features])


def _refuse_repeats(names: Iterable[str], among: str) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"{quoted(repeated)} appears twice among {among}; keep one")
