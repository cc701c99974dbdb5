"""A column of text that holds each spelling once, so that work on it is done once for each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inpp.tables.sets import Rows, index_type, slices_of

TEXT = pa.large_string()

_SAMPLE, _ROWS_AT_ONCE = 200_000, 100_000


@dataclass(frozen=True, eq=False, repr=False)
class TextColumn:
    """Row r holds `spellings[which[r]]`. Most columns so take a byte a cell.

    Only in the `distinct` form does every spelling differ from the others, and occur in some row.

    >>> column = TextColumn.of(["no", "yes", "no", "?"])[1:].distinct
    >>> column.spellings.to_pylist(), column.which.tolist()
    (['yes', 'no', '?'], [0, 1, 2])
    """

    spellings: pa.Array
    which: np.ndarray

    @classmethod
    def of(cls, texts: Sequence[str] | pa.Array | pa.ChunkedArray) -> Self:
        if isinstance(texts, Sequence):
            texts = pa.array(texts, TEXT)
        spellings, which = encode(texts)
        return cls(spellings.cast(TEXT), which)

    @classmethod
    def concatenate(cls, parts: Sequence["TextColumn"]) -> Self:
        spellings = pa.concat_arrays([pa.array([], TEXT), *(part.spellings for part in parts)])
        # Finding that ten million ids all differ would take more memory than they do.
        if len(spellings) > _SAMPLE and len(spellings[:_SAMPLE].unique()) > 0.9 * _SAMPLE:
            numbers = np.arange(len(spellings), dtype=index_type(len(spellings)))
        else:
            spellings, numbers = encode(spellings)
        starts = np.cumsum([0, *(len(part.spellings) for part in parts)])
        which, row = np.empty(sum(map(len, parts)), numbers.dtype), 0
        for start, part in zip(starts, parts, strict=False):
            which[row : row + len(part)] = numbers[start:].take(part.which)
            row += len(part)
        return cls(spellings, which)

    def __len__(self) -> int:
        return len(self.which)

    def __getitem__(self, rows: Rows) -> "TextColumn":
        return TextColumn(self.spellings, self.which[rows])

    def cell(self, row: int) -> str:
        return str(self.spellings[int(self.which[row])].as_py())

    def texts(self) -> pa.Array:
        return self.spellings.take(self.which)

    def to_pylist(self) -> list[str]:
        return list(self.texts().to_pylist())

    @cached_property
    def distinct(self) -> "TextColumn":
        """The column with just the spellings that it has, in the order of their first rows."""
        used = pa.array(self.which).unique()
        spellings, numbers = encode(self.spellings.take(used))
        if np.array_equal(used, numbers):
            return TextColumn(spellings, self.which)
        renumbered = np.zeros(len(self.spellings), numbers.dtype)
        renumbered[used.to_numpy()] = numbers
        return TextColumn(spellings, renumbered[self.which])

    def as_bytes(self) -> np.ndarray:
        """Give each row's text as bytes of one width. Ids are numbered so, in little memory."""
        width = pc.max(pc.binary_length(self.spellings)).as_py() or 1
        cells = np.zeros(len(self), f"S{width}")
        for rows in slices_of(len(self), _ROWS_AT_ONCE):
            cells[rows] = np.asarray(self[rows].texts().cast(pa.large_binary()))
        return cells

    def respelled(self, respell: Callable[[pa.Array], pa.Array]) -> "TextColumn":
        spellings = respell(self.spellings)
        return self if spellings is self.spellings else TextColumn(spellings, self.which)

    def where(self, is_such: np.ndarray | pa.Array) -> np.ndarray:
        """Say which rows have such a cell, given which of the `spellings` are such."""
        return spread(np.asarray(is_such), self.which)

    def replacing(self, rows: np.ndarray, text: str) -> "TextColumn":
        spellings = pa.concat_arrays([self.spellings, pa.array([text], TEXT)])
        last = index_type(len(spellings)).type(len(spellings) - 1)
        return TextColumn(spellings, np.where(rows, last, self.which))


def encode(cells: pa.Array | pa.ChunkedArray) -> tuple[pa.Array, np.ndarray]:
    """Give the distinct values, of which null may be one, and which of them each cell has."""
    encoded = cells.dictionary_encode("encode")
    if isinstance(encoded, pa.ChunkedArray):
        encoded = encoded.combine_chunks()
    return encoded.dictionary, narrow_indices(encoded)


def narrow_indices(encoded: pa.DictionaryArray) -> np.ndarray:
    narrow = pa.from_numpy_dtype(index_type(len(encoded.dictionary)))
    return np.asarray(encoded.indices.cast(narrow).to_numpy())


def spread(figures: np.ndarray, which: np.ndarray) -> np.ndarray:
    """Give `figures[which]`, only to be read. If all are the same, that takes no time or memory."""
    if len(figures) and (figures == figures[0]).all():
        return np.broadcast_to(figures[0], len(which))
    return np.asarray(figures[which])
