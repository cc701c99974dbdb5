"""Reading rows to predict, with all that it takes to join the answers back to the file."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from inpp.storage.errors import name_rows, plural
from inpp.tables.reading.cells.column import TextColumn
from inpp.tables.reading.files import read_table
from inpp.tables.reading.options import ReadOptions
from inpp.tables.reading.reader import Finding, Findings, bind
from inpp.tables.reading.table import RawTable
from inpp.tables.records import Misfit, require_fit
from inpp.tables.schema import Schema
from inpp.tables.sets import Boxes
from inpp.tables.spelling import Vocabulary


@dataclass(frozen=True, eq=False)
class Queries:
    """Rows to predict, with the table that they came from and what was found in its cells."""

    table: RawTable
    options: ReadOptions
    boxes: Boxes
    found: Findings
    notes: tuple[str, ...]

    def column(self, name: str) -> tuple[str, TextColumn]:
        """A column's header and text. It may be named as it was before --map-column."""
        own, agreed = list(self.options.column_map), list(self.options.column_map.values())
        mapped = Vocabulary(own, headers=True).find(name)
        position = self.table.require(name if mapped is None else agreed[mapped], "for --keep")
        cells = self.table.columns[position]
        return self.table.names[position] if mapped is None else own[mapped], cells

    def row_notes(self, part: slice = slice(None)) -> list[str]:
        """Write some rows' findings, such as `blank: weight, pulse; beyond the range: age`."""
        notes = np.full(len(self.table.rows[part]), "", object)
        for finding in Finding:
            names = np.full(len(notes), "", object)
            for column, (values, is_so) in self.found[finding].items():
                names[values.of_rows(is_so, part)] += f", {column}"
            rows = names != ""
            notes[rows] += np.array([f"; {finding}: {each[2:]}" for each in names[rows]], object)
        is_blank = _wholly_blank(self.found, len(notes), part)
        notes[is_blank] = f"; {Finding.BLANK}: every column"
        return [note[2:] for note in notes]


def read_queries(
    path: Path | RawTable, schema: Schema, options: ReadOptions, *, allow_absent: bool = False
) -> Queries:
    """Read rows without labels. One with only its id is kept, and each other line counted."""
    table = read_table(path, schema, options, keep_lone_ids=True)
    found: Findings = defaultdict(dict)

    records = bind(table, schema, options, labelled=False, allow_absent=allow_absent, found=found)
    notes = (*records.notes, *require_fit_to_predict(table.source, records.misfits))
    blank = table.rows[_wholly_blank(found, len(table))]
    if len(blank):
        notes += (
            f"{table.source}: every value is blank in {plural(len(blank), 'row')} "
            f"({name_rows(blank)}). The prediction for such a row says nothing about it.",
        )
    return Queries(table, options, records.boxes, found, notes)


def require_fit_to_predict(source: str, misfits: Sequence[Misfit]) -> list[str]:
    """Stop at values that would be misread, and give a note on each column that is only lacking."""
    require_fit({source: [misfit for misfit in misfits if not misfit.is_lacking]})
    return list(map(str, misfits))


def _wholly_blank(found: Findings, rows: int, part: slice = slice(None)) -> np.ndarray:
    is_blank = np.ones(rows, bool)
    for values, is_gap in found[Finding.BLANK].values():
        if is_blank.any():
            is_blank &= values.of_rows(is_gap, part)
    return is_blank
