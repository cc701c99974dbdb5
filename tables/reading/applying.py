"""Tying what the user said of a column to the file's column."""

from collections.abc import Sequence
from dataclasses import replace

from inpp.storage.errors import InputError, quoted
from inpp.tables.reading.cells.recoding import Recoding, as_gaps
from inpp.tables.reading.dictionary.headers import by_description
from inpp.tables.reading.options import EVERY_COLUMN, ReadOptions
from inpp.tables.reading.table import RawTable
from inpp.tables.schema import Schema
from inpp.tables.spelling import Vocabulary, spellings_of
from inpp.tables.units import unit_in


def apply_options(
    table: RawTable, options: ReadOptions, expected: Sequence[str], schema: Schema | None = None
) -> RawTable:
    """The table under the schema's names. A file may lack an `expected` column that they name."""
    names = list(table.names)
    for own, agreed in options.column_map.items():
        for old, new in zip(spellings_of(own), spellings_of(agreed), strict=True):
            if (position := table.find(old)) is not None:
                names[position] = new
    names, meant = by_description(replace(table, names=names), schema) if schema else (names, {})
    units = {at: unit for at, name in enumerate(table.names) if (unit := unit_in(name))}
    renamed = replace(table, names=names, units=units | dict(table.units))

    def positions(name: str, flag: str) -> Sequence[int]:
        if found := renamed.find_all(name) or table.find_all(name):
            return found
        if (position := table.find_measure(name)) is not None:
            return [position]
        if not Vocabulary(expected, headers=True).matches(name):
            raise InputError(
                f"{table.source} has no column {name!r} for {flag}. {table.suggest(name, names)}"
                f"Its columns are {quoted(names, 30)}. An owner's home forgets an option with "
                f"`inpp input serve --forget {flag[2:]}:COL`."
            )
        return []

    values = [as_gaps(options.missing.get(EVERY_COLUMN, ())) for _ in names]
    for name, codes in options.missing.items():
        for position in positions(name, "--missing") if name != EVERY_COLUMN else ():
            values[position] = as_gaps(codes) | values[position]
    for name, pairs in options.value_map.items():
        for position in positions(name, "--map-value"):
            values[position] = pairs | values[position] | pairs  # first, and so found first
    for position, labels in table.value_labels.items():  # a code may be named by its label
        said, targets = Vocabulary(values[position]), list(values[position].values())
        found = {code: said.find(label) for code, label in labels.items()}
        values[position] |= {code: targets[at] for code, at in found.items() if at is not None}
    scales = {at: by for name, by in options.scale.items() for at in positions(name, "--scale")}
    recodings = {
        at: Recoding(values[at] | meant.get(at, {}) | values[at], scales.get(at))
        for at in range(len(names))
    }
    return replace(renamed, recodings=recodings, decimal=options.decimal or table.decimal)
