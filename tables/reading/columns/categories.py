"""A category column's cells, as the sets of the schema's categories that they may be."""

import re
from dataclasses import dataclass

import numpy as np

from inpp.storage.errors import name_rows, plural
from inpp.tables.columns import CategoryColumn
from inpp.tables.reading.cells.names import Names
from inpp.tables.reading.checks.columns import ColumnCheck
from inpp.tables.reading.table import RawTable
from inpp.tables.sets import Boxes, ColumnValues
from inpp.tables.wording import value_options

_COUNTRY = re.compile("[A-Z]{2}")  # among such codes, NA may be Namibia's


@dataclass(frozen=True, eq=False, repr=False)
class Categories:
    """The `values`, and of each whether it is a gap, or one that the schema does not list."""

    values: ColumnValues
    blank: np.ndarray
    unlisted: np.ndarray


def read_categories(
    table: RawTable, column: CategoryColumn, notes: list[str], check: ColumnCheck
) -> Categories | None:
    if (position := table.find(column.name)) is None:
        return None
    if table.recoding(position).scale:
        notes.append(f"{table.source}: ignored --scale for {column.name!r}, which has categories.")
    spellings, which = table.distinct(position)
    names = Names(column.categories, column.codes, column.missing, table.value_labels.get(position))
    possible = np.zeros((len(spellings), column.features), bool)
    is_blank = np.zeros(len(spellings), bool)
    for row, text in enumerate(spellings):
        if (found := names.matches(text)) is None:
            possible[row] = is_blank[row] = True
        elif found:
            possible[row, found] = True
        elif "|" in text:
            parts = [names.matches(part) or [] for part in text.split("|")]
            if all(parts):
                possible[row, np.concatenate(parts)] = True

    if any(map(names.is_known_only_by_code, spellings)):
        notes.append(
            f"{table.source}: matched {column.name!r} by its codes, since its labels are not the "
            "schema's. If the codes mean something else here, translate them with --map-value."
        )
    are_countries = all(map(_COUNTRY.fullmatch, {*column.categories} - {column.other}))
    if are_countries and "NA" in spellings and is_blank[spellings.index("NA")]:
        cells = plural(int((which == spellings.index("NA")).sum()), "cell")
        notes.append(
            f"{table.source}: read {cells} of 'NA' in {column.name!r} as missing. If it is a "
            "category, ask the operator to list it."
        )
    check.categories(column, spellings, which, possible, is_blank, table.encoding)
    unlisted = possible.sum(axis=1) == 0
    if unlisted.any():
        fate = "missing" if column.other is None else repr(column.other)
        possible[unlisted] = [column.other in (None, name) for name in column.categories]
        rows = table.rows[unlisted[which]]
        notes.append(
            f"{table.source}: read {plural(len(rows), 'cell')} in {column.name!r} as {fate}, "
            f"since the schema does not list the category ({name_rows(rows)}). If it has another "
            f"name for it, use {value_options(column.name)}."
        )
    boxes = Boxes.of_categories(possible)
    return Categories(ColumnValues(boxes.lo, boxes.hi, which), is_blank, unlisted)
