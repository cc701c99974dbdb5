"""A file's cells as text, under their column names."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from inpp.storage.errors import InputError, name_rows, plural, quoted
from inpp.tables.reading.cells.column import TextColumn
from inpp.tables.reading.cells.numbers import NumberReader
from inpp.tables.reading.cells.recoding import Recoding, recode, with_true_zeros
from inpp.tables.sets import number_in_order
from inpp.tables.spelling import END_SUFFIXES, Vocabulary
from inpp.tables.units import unit_in
from inpp.tables.wording import suggestion


@dataclass(frozen=True, eq=False)
class RawTable:
    """A table's cells as text. `rows` has each record's row number as the user's editor shows it.

    `decimal` is the decimal mark if that is certain, and `likely_decimal` the one to assume when
    no cell settles the matter. `typed` columns were stored as numbers, so have only one reading,
    except in their `text_rows`.

    `columns` are as written, and `cells` as the `recodings` have them. These go by position, as do
    the `units` of headers, a statistics file's `value_labels` and `ordinal` columns, and what a
    file `stored`, where that is spelled otherwise here. `dates` are a statistics file's, and as
    numbers are what it stored. A short type holds whole numbers `exact_below` a limit only.
    `encoding` is that of text which is not Unicode. `skipped` has the rows
    under the header that --skip-rows left out.

    If it was read `row_by_row`, then of two files that differ by some rows, either one is refused
    or all other rows read the same. Differential privacy rests on that. A cell that cannot be read
    is then a gap.
    """

    source: str
    names: list[str]
    columns: list[TextColumn] = field(repr=False)
    rows: np.ndarray = field(repr=False)
    decimal: str | None = None
    likely_decimal: str | None = None
    typed: frozenset[int] = frozenset()
    notes: tuple[str, ...] = ()
    row_by_row: bool = False
    person_column: str | None = None  # if the file itself says whose each row is
    recodings: Mapping[int, Recoding] = field(default_factory=dict)
    value_labels: Mapping[int, Mapping[str, str]] = field(default_factory=dict, repr=False)
    units: Mapping[int, str] = field(default_factory=dict)
    text_rows: Mapping[int, np.ndarray] = field(default_factory=dict, repr=False)
    ordinal: frozenset[int] = frozenset()
    dates: frozenset[int] = frozenset()
    exact_below: Mapping[int, float] = field(default_factory=dict)
    has_header: bool = False
    encoding: str | None = None
    stored: Mapping[int, pa.ChunkedArray] = field(default_factory=dict, repr=False)
    skipped: Mapping[int, Sequence[str]] = field(default_factory=dict, repr=False)

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def cells(self) -> list[TextColumn]:
        return [self._recoded(at, column) for at, column in enumerate(self.columns)]

    def _recoded(self, position: int, column: TextColumn) -> TextColumn:
        return recode(column.respelled(with_true_zeros), self.recoding(position).values)

    @cached_property
    def numbers(self) -> NumberReader:
        typed = {at: ~self.is_stored(at) if at in self.text_rows else None for at in self.typed}
        cells = list(self.cells)
        for at in self.dates:
            cells[at] = self._recoded(at, TextColumn.of(self.stored[at].take(self.rows - 1)))
        return NumberReader(cells, self.decimal, self.likely_decimal, typed, self.row_by_row)

    def is_stored(self, position: int) -> np.ndarray:
        """Which cells of a column were stored as numbers."""
        return ~np.isin(self.rows, self.text_rows.get(position, [])) & (position in self.typed)

    def recoding(self, position: int) -> Recoding:
        return self.recodings.get(position, Recoding())

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self.names, headers=True)

    def find(self, name: str) -> int | None:
        """The position of a column, in any spelling of its name."""
        found = self._vocabulary.matches(name)
        if len(found) > 1:
            raise InputError(
                f"{self.source}: columns {' and '.join(str(i + 1) for i in found)} are both "
                f"named {name!r}. Rename or remove one, or leave both out of a draft with --drop."
            )
        return found[0] if found else None

    def require(self, name: str, purpose: str) -> int:
        if (position := self.find(name)) is None:
            raise InputError(
                f"{self.source} has no column {name!r} {purpose}. {suggestion(name, self.names)}"
                f"Its columns are {quoted(self.names, 30)}."
            )
        return position

    def find_ends(self, name: str) -> tuple[int, int] | None:
        """The positions of `NAME_lo` and `NAME_hi`, or of `NAME_min` and `NAME_max`."""
        for low, high in END_SUFFIXES:
            lo, hi = self.find(name + low), self.find(name + high)
            if lo is not None and hi is not None:
                return lo, hi
        return None

    def find_all(self, name: str) -> Sequence[int]:
        """Every column of this name, or else its two ends."""
        return self._vocabulary.matches(name) or self.find_ends(name) or ()

    def find_measure(self, name: str) -> int | None:
        """The one column that has this name but for a unit, as `Weight (lb)` has `weight`."""
        return Vocabulary(map(_without_unit, self.names), headers=True).find(_without_unit(name))

    def distinct(
        self, position: int, *, as_written: bool = False, first: int | None = None
    ) -> tuple[list[str], np.ndarray]:
        """A column's distinct spellings, and which of them each row has. A code has its label."""
        column = (self.columns if as_written else self.cells)[position]
        column = (column if first is None else column[:first]).distinct
        spellings = column.spellings.to_pylist()
        if not as_written and (labels := self.value_labels.get(position)):
            spellings = [labels.get(text, text) for text in spellings]
        return spellings, column.which

    def where(
        self, position: int, is_such: Callable[[str], object], *, as_written: bool = False
    ) -> np.ndarray:
        """Say which rows have such a cell in a column. Each spelling is asked about once."""
        spellings, which = self.distinct(position, as_written=as_written)
        return np.array([bool(is_such(text)) for text in spellings], bool)[which]

    def with_notes(self, *notes: str) -> "RawTable":
        return replace(self, notes=(*self.notes, *notes))

    def number_rows(self, position: int) -> np.ndarray:
        """Number the rows from 0, so that those with one spelling in a column share a number."""
        return number_in_order(self.columns[position].as_bytes()).astype(np.int32)

    def leave_out(self, unwanted: np.ndarray, reason: str) -> "RawTable":
        """Drop rows, with a note that counts and names them."""
        if not unwanted.any():
            return self
        rows = self.rows[unwanted]
        note = f"{self.source}: left out {plural(len(rows), 'row')} {reason} ({name_rows(rows)})."
        return self.keep(~unwanted).with_notes(note)

    def first(self, rows: int) -> "RawTable":
        return replace(self, columns=[c[:rows] for c in self.columns], rows=self.rows[:rows])

    def with_rows(self, numbers: np.ndarray | None) -> "RawTable":
        """Keep the rows that some records were read from, given their `row_numbers`."""
        assert numbers is not None
        return self if len(numbers) == len(self) else self.keep(np.isin(self.rows, numbers))

    def keep(self, wanted: np.ndarray) -> "RawTable":
        if wanted.all():
            return self
        return replace(self, columns=[c[wanted] for c in self.columns], rows=self.rows[wanted])


def places_of(name: str, tables: Iterable[RawTable]) -> list[tuple[RawTable, int]]:
    """List each table that has a column, with the column's position there."""
    return [(table, at) for table in tables if (at := table.find(name)) is not None]


def _without_unit(header: str) -> str:
    return re.sub(r"[ _]*[(\[][^(\[]*$", "", header) if unit_in(header) else header
