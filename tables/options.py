"""How an option is defined, and those that say how a table is read. This loads no numpy.

An option is one field of an `Options` model. The field is the keyword in Python, and its
docstring makes it a flag, and is the flag's help. With `kw_only=False` it is an argument.
"""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainValidator

from inpp.storage.errors import InputError
from inpp.tables.spelling import as_name

SUBJECT = "The choice of options"


class Options(BaseModel):
    """Some options. A call's options inherit each group that it takes."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", use_attribute_docstrings=True, defer_build=True
    )

    def given(self, group: type["Options"]) -> dict[str, Any]:
        """Return those of a group's options that were not left to their defaults."""
        names = [name for name in group.model_fields if name in self.model_fields_set]
        return {name: getattr(self, name) for name in names}


@dataclass(frozen=True)
class Flag:
    """How the command line takes an option, where its type does not say."""

    metavar: str | None = None
    choices: tuple[str, ...] = ()
    short: str = ""


def flag_for(keyword: str) -> str:
    return f"--{keyword.replace('_', '-')}"


def as_path(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"it must be a path, and is of type {type(path).__name__}")
    return Path(os.path.expanduser(path))  # noqa: PTH111  # Path's own fails on "~$table.xlsx"


def _as_names(names: Any) -> tuple[str, ...]:
    """Make a tuple of several names, or of one."""
    is_many = isinstance(names, Iterable) and not isinstance(names, str)
    return tuple(map(as_name, names if is_many else [names]))


def _by_name(as_value: Callable[[Any], object]) -> Callable[[Any], object]:
    """Make a validator that takes a mapping, or else its entries as the flag spells them."""

    def validate(given: Any) -> object:
        if isinstance(given, Mapping):
            return {as_name(name): as_value(value) for name, value in given.items()}
        return _as_names(given)

    return validate


AnyPath: TypeAlias = Annotated[str | os.PathLike[str], PlainValidator(as_path), Flag("PATH")]
Folder: TypeAlias = Annotated[AnyPath, Flag("DIR")]
# A DataFrame's name for a column or a class may be a number, a boolean or a tuple.
Column: TypeAlias = Annotated[str, BeforeValidator(as_name), Flag("COL")]
Class: TypeAlias = Annotated[Column, Flag("CLASS")]
Names: TypeAlias = Annotated[Sequence[str], PlainValidator(_as_names), Flag("NAME")]
Columns: TypeAlias = Annotated[Names, Flag("COL")]
_Entries: TypeAlias = Mapping[Any, Any] | Sequence[Any]
_Pairs: TypeAlias = Annotated[_Entries, PlainValidator(_by_name(as_name)), Flag("YOURS=THEIRS")]
_ByColumn: TypeAlias = Annotated[_Entries, PlainValidator(_by_name(_by_name(as_name)))]


class KeptReading(Options):
    """The reading options that a file can keep."""

    sheet: str | None = None
    """The sheet of a workbook."""
    columns: Annotated[str | Sequence[str], Flag("A,B,C")] | None = None
    """Names for a file without a header."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, if it is unclear."""
    map_column: _Pairs = ()
    """Translate a column's name."""
    map_class: _Pairs = ()
    """Translate a class."""
    missing: Annotated[_ByColumn, Flag("[COL=]CODE")] = ()
    """Read a code as a missing value."""
    map_value: Annotated[_ByColumn, Flag("COL:YOURS=THEIRS")] = ()
    """Translate a value."""
    scale: Annotated[_Pairs, Flag("COL=FACTOR")] = ()
    """Convert a column's unit."""
    accept_misfit: Columns = ()
    """Use a column though it does not fit the schema."""
    encoding: Annotated[str, Flag("NAME")] | None = None
    """Of text that is not Unicode, as cp1250."""
    skip_rows: Annotated[int, Field(ge=0), Flag("N")] = 0
    """Leave out the first N rows besides the header."""
