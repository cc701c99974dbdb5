"""A file's cells as text, under their column names."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inpp.storage.errors import InputError, name_rows, plural, quoted
from inpp.tables.reading.numbers import NumberReader
from inpp.tables.spelling import END_SUFFIXES, Vocabulary, fold_header


@dataclass(frozen=True, eq=False)
class RawTable:
    """`rows` holds each record's row number as the user's editor shows it.

    `decimal` is the decimal mark if that is certain, and `likely_decimal` the one to assume when
    no cell settles the matter. `typed` columns were stored as numbers, so have only one reading.
    """

    source: str
    names: list[str]
    columns: list[pa.ChunkedArray] = field(repr=False)
    rows: np.ndarray = field(repr=False)
    decimal: str | None = None
    likely_decimal: str | None = None
    typed: frozenset[int] = frozenset()
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def numbers(self) -> NumberReader:
        return NumberReader(self.columns, self.decimal, self.likely_decimal, self.typed)

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self.names, headers=True)

    def find(self, name: str) -> int | None:
        """The position of a column, in any spelling of its name."""
        found = self._vocabulary.matches(name)
        if len(found) > 1:
            raise InputError(
                f"{self.source}: columns {' and '.join(str(i + 1) for i in found)} are both "
                f"named {name!r}. Rename or remove one."
            )
        return found[0] if found else None

    def require(self, name: str, purpose: str) -> int:
        if (position := self.find(name)) is None:
            raise InputError(
                f"{self.source} has no column {name!r} {purpose}. {self.suggest(name, self.names)}"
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

    @staticmethod
    def suggest(name: str, among: Iterable[str]) -> str:
        by_spelling = {fold_header(other): other for other in among}
        close = difflib.get_close_matches(fold_header(name), by_spelling, n=1, cutoff=0.75)
        return f"Is it {by_spelling[close[0]]!r}? " if close else ""

    def distinct(self, position: int) -> tuple[list[str], np.ndarray]:
        """A column's distinct spellings, and which of them each row has."""
        spellings = pc.unique(self.columns[position])
        which = pc.index_in(self.columns[position], spellings).to_numpy()
        return spellings.to_pylist(), which

    def leave_out(self, unwanted: np.ndarray, reason: str) -> "RawTable":
        """Drop rows, with a note that counts and names them."""
        if not unwanted.any():
            return self
        rows = self.rows[unwanted]
        note = f"{self.source}: left out {plural(len(rows), 'row')} {reason} ({name_rows(rows)})."
        return replace(self.keep(~unwanted), notes=(*self.notes, note))

    def keep(self, wanted: np.ndarray) -> "RawTable":
        mask = pa.array(wanted)
        return replace(self, columns=[c.filter(mask) for c in self.columns], rows=self.rows[wanted])
