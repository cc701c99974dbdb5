"""Reading rows to predict, with all that it takes to join the answers back to the file."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from inpp.storage.errors import name_rows, plural
from inpp.tables.reading.files import read_table
from inpp.tables.reading.options import ReadOptions
from inpp.tables.reading.reader import Finding, bind
from inpp.tables.reading.table import RawTable
from inpp.tables.records import Misfit, require_fit
from inpp.tables.schema import Schema
from inpp.tables.sets import Boxes
from inpp.tables.spelling import Vocabulary


@dataclass(frozen=True, eq=False)
class Queries:
    """`found` has, for each finding and column, which rows it concerns."""

    table: RawTable
    options: ReadOptions
    boxes: Boxes
    found: dict[Finding, dict[str, np.ndarray]]
    notes: tuple[str, ...]

    def column(self, name: str) -> tuple[str, list[str]]:
        """A column's header and text. It may be named as it was before --map-column."""
        own, agreed = list(self.options.column_map), list(self.options.column_map.values())
        mapped = Vocabulary(own, headers=True).find(name)
        position = self.table.require(name if mapped is None else agreed[mapped], "for --keep")
        cells = self.table.columns[position].to_pylist()
        return self.table.names[position] if mapped is None else own[mapped], cells

    def row_notes(self) -> list[str]:
        """For each row, such as `blank: weight, pulse; beyond the range: age`."""
        notes = np.full(len(self.table), "", object)
        for finding in Finding:
            names = np.full(len(notes), "", object)
            for column, rows in self.found[finding].items():
                names[rows] += f", {column}"
            rows = names != ""
            notes[rows] += np.array([f"; {finding}: {each[2:]}" for each in names[rows]], object)
        notes[_wholly_blank(self.found)] = f"; {Finding.BLANK}: every column"
        return [note[2:] for note in notes]


def read_queries(
    path: Path | RawTable, schema: Schema, options: ReadOptions, *, allow_absent: bool = False
) -> Queries:
    """Labels are not read. A record that has only its id is kept, and each other line counted."""
    table = read_table(path, schema, options, keep_lone_ids=True)
    found: dict[Finding, dict[str, np.ndarray]] = defaultdict(dict)

    def remember(finding: Finding, column: str, rows: np.ndarray) -> None:
        found[finding][column] = rows

    records = bind(
        table, schema, options, labelled=False, allow_absent=allow_absent, on_finding=remember
    )
    notes = (*records.notes, *require_fit_to_predict(table.source, records.misfits))
    if len(blank := table.rows[_wholly_blank(found)]):
        notes += (
            f"{table.source}: every value is blank in {plural(len(blank), 'row')} "
            f"({name_rows(blank)}). The prediction for such a row says nothing about it.",
        )
    return Queries(table, options, records.boxes, found, notes)


def require_fit_to_predict(source: str, misfits: Sequence[Misfit]) -> list[str]:
    """Stop at values that would be misread, and give a note on each column that is only lacking."""
    require_fit({source: [misfit for misfit in misfits if not misfit.is_lacking]})
    return list(map(str, misfits))


def _wholly_blank(found: dict[Finding, dict[str, np.ndarray]]) -> np.ndarray:
    return np.asarray(np.all(list(found[Finding.BLANK].values()), axis=0))
