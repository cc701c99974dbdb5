"""A schema's columns: their cells, and what a data dictionary says of them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, field_serializer, model_validator

from inpp.storage.errors import quoted
from inpp.storage.values import Stable
from inpp.tables import limits
from inpp.tables.units import usual_unit

Name = Annotated[str, Field(min_length=1, max_length=500, coerce_numbers_to_str=True)]
Description = Annotated[str, Field(max_length=2_000)]
Missing = Annotated[tuple[Name, ...], Field(max_length=limits.MAX_CATEGORIES)]
# From a code to the name that it stands for. The code "" is a cell that was left empty.
Codes = Annotated[
    dict[Annotated[str, Field(max_length=500)], Name], Field(max_length=10 * limits.MAX_CATEGORIES)
]


class _Described(Stable):
    """What all columns have. `missing` lists the codes that stand for a missing value.

    `form` is the REDCap instrument that the column is on.
    """

    name: Name
    description: Description = ""
    missing: Missing = ()
    form: Annotated[str, Field(max_length=500)] = ""


class NumericColumn(_Described):
    """A column of numbers, whole numbers or measured ranges, cut into cells by `grid`.

    `range` holds the least and the greatest plausible value. A `decimal` mark never parts
    thousands.
    """

    FIRST_FIELDS = ("name", "kind", "grid")

    kind: Literal["number", "integer", "interval"]
    unit: Annotated[str, Field(max_length=100)] = ""
    decimal: Literal[".", ","] | None = None
    range: tuple[float, float] | None = None
    grid: Annotated[tuple[float, ...], Field(min_length=2, max_length=limits.MAX_CELLS + 1)]

    @model_validator(mode="after")
    def _check_grid(self) -> Self:
        if any(a >= b for a, b in pairwise(self.grid)):
            raise ValueError(f"the grid of {self.name!r} must rise from each cut point to the next")
        if self.kind == "integer" and not all(cut.is_integer() for cut in self.grid):
            raise ValueError(f"the grid of integer column {self.name!r} must hold whole numbers")
        if self.range and self.range[0] > self.range[1]:
            raise ValueError(f"the range of {self.name!r} must give its lower end first")
        return self

    @field_serializer("grid", "range", when_used="unless-none")
    def _write_numbers(self, numbers: tuple[float, ...]) -> list[Any]:
        return [int(each) if each.is_integer() and abs(each) < 2**53 else each for each in numbers]

    def has_cells_of(self, other: "Column") -> bool:
        """Whether a box means the same in both, however else they are described."""
        return (
            isinstance(other, NumericColumn)
            and (self.kind, self.grid) == (other.kind, other.grid)
            and len({usual_unit(self.unit), usual_unit(other.unit)} - {""}) < 2
        )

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

    def may_hold(self, text: str) -> bool:
        """Whether it is a number on the grid."""
        with suppress(ValueError):
            return bool(self.starts[0] <= float(text.replace(",", ".")) <= self.ends[-1])
        return False

    def cells_of(self, lo: np.ndarray, hi: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first and last cell of the smallest run of cells that holds each range."""
        first = np.clip(np.searchsorted(self.starts, lo, side="right") - 1, 0, self.cells - 1)
        last = np.clip(np.searchsorted(self.ends, hi, side="left"), first, self.cells - 1)
        return first, last


class CategoryColumn(_Described):
    """A column of named categories. `other` names the one that takes all unlisted values.

    `ordered` categories run from least to most. A table may hold `codes` in place of their names.
    """

    FIRST_FIELDS = ("name", "kind", "categories", "other")

    kind: Literal["category"] = "category"
    categories: Annotated[tuple[Name, ...], Field(min_length=1, max_length=limits.MAX_CATEGORIES)]
    other: Name | None = None
    ordered: bool = False
    codes: Codes = Field(default_factory=dict)

    def __hash__(self) -> int:
        return hash((self.name, self.categories))

    @model_validator(mode="after")
    def _check_categories(self) -> Self:
        refuse_repeats(self.categories, f"the categories of {self.name!r}")
        if self.other is not None and self.other not in self.categories:
            raise ValueError(f"`other` must be one of the categories of {self.name!r}")
        check_codes(self.codes, self.missing, self.categories, f"the categories of {self.name!r}")
        return self

    def has_cells_of(self, other: "Column") -> bool:
        """Whether a box means the same in both, however else they are described."""
        return (
            isinstance(other, CategoryColumn)
            and self.categories == other.categories
            and self.other == other.other
        )

    @property
    def spellings(self) -> list[str]:
        """For each category, a text that reads as it: its numeric code, or else its name.

        A name that is another's code gives way to any code of its own.
        """
        own = {name: code for code, name in self.codes.items()}
        numbered = {name: code for code, name in self.codes.items() if code.lstrip("-").isdigit()}
        return [
            numbered.get(name, name if self.codes.get(name, name) == name else own.get(name, name))
            for name in self.categories
        ]

    @property
    def features(self) -> int:
        return len(self.categories)

    @property
    def cells(self) -> int:
        return len(self.categories)


Column = NumericColumn | CategoryColumn


def refuse_repeats(names: Iterable[str], among: str) -> None:
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"{quoted(repeated)} appears twice among {among}; keep one")


def check_codes(
    codes: Mapping[str, str], missing: Sequence[str], names: Sequence[str], what: str
) -> None:
    if unknown := [name for name in codes.values() if name not in names]:
        raise ValueError(f"a code stands for {quoted(unknown)}, which is not among {what}")
    if both := [code for code in missing if code in codes or code in names]:
        raise ValueError(f"{quoted(both)} cannot be both missing and one of {what}")
