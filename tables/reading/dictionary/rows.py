"""A dictionary's rows, under whichever spelling of each header it has."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pyarrow.compute as pc

from inpp.storage.errors import Problems
from inpp.tables.reading.columns.measures import TWO_READINGS
from inpp.tables.reading.dictionary.entries import Ends
from inpp.tables.reading.table import RawTable


class Rows:
    """Each row has every key of `headers`. A column that the dictionary lacks is empty."""

    def __init__(self, table: RawTable, headers: Mapping[str, Sequence[str]]) -> None:
        self._table, self.numbers = table, table.rows.tolist()
        self._positions = {key: _find(table, names) for key, names in headers.items()}

    @staticmethod
    def has(table: RawTable, spellings: Sequence[str]) -> bool:
        return _find(table, spellings) is not None

    def __iter__(self) -> Iterator[dict[str, str]]:
        columns = [
            [""] * len(self._table)
            if at is None
            else pc.utf8_normalize(self._table.columns[at], "NFC").to_pylist()
            for at in self._positions.values()
        ]
        return (dict(zip(self._positions, row, strict=True)) for row in zip(*columns, strict=True))

    def limits(self, is_numeric: Sequence[bool], problems: Problems) -> list[Ends]:
        """Each row's least and greatest value. Other rows, which may have dates, have none."""
        rows, ends = np.flatnonzero(is_numeric), np.full((len(self._table), 2), None)
        table = self._table.keep(np.array(is_numeric, bool))
        for end, key in enumerate(("low", "high")):
            if (at := self._positions[key]) is not None and len(rows):
                found = table.numbers.read(at)
                values = found.hi if end else found.lo
                ends[rows[np.isfinite(values)], end] = values[np.isfinite(values)].tolist()
                problems.add_cells(
                    table.rows[found.ambiguous],
                    table.names[at],
                    TWO_READINGS,
                )
        return [(low, high) for low, high in ends]


def _find(table: RawTable, spellings: Sequence[str]) -> int | None:
    return next((at for name in spellings if (at := table.find(name)) is not None), None)
