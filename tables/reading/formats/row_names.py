"""Tables as R writes them, with a name before each row and none above those."""

import re
from dataclasses import replace

import pyarrow.compute as pc

from inpp.storage.errors import InputError
from inpp.tables.reading.formats.header import Rows, reach, usual
from inpp.tables.reading.table import RawTable

_KEY = re.compile(r"(?i:(^|[\W_])(id|no|nr|number|name|mrn|patient|subject|record)$)|[a-z]I[Dd]$")


def lacks_first_name(names: list[str], records: Rows) -> bool:
    """Whether the first records have one cell more than the header, which is no trailing one."""
    width = len(names) + 1
    is_wider = usual([len(row) for row in records if reach(row) > 1]) == width
    return is_wider and all(names) and any(reach(row) == width for row in records)


def without_row_names(table: RawTable, row_by_row: bool) -> RawTable:
    """Drop the first column, unless the extra cell may as well be a stray separator's."""
    first, second, last = table.columns[0], table.columns[1], table.columns[-1]
    are_names = not pc.any(pc.match_substring_regex(first, r"^$|^-?\d+\.\d+$")).as_py()
    are_names &= pc.count_distinct(first).as_py() == len(table)
    # If the header starts with an id, the first cells are that, unless the second ones can be.
    if _KEY.search(table.names[1]):
        lengths = pc.min_max(pc.utf8_length(second)).as_py()
        is_long_key = lengths["min"] >= 4 and not pc.any(pc.match_substring(second, ".")).as_py()
        are_names &= is_long_key or pc.count_distinct(second).as_py() == len(table)
    # By itself, a row whose last cell is empty only ends in a separator.
    if not are_names or (row_by_row and pc.any(pc.equal(last, "")).as_py()):
        raise InputError(
            f"{table.source}: the rows have one cell more than the header. If the first is a row "
            "name, as R writes them, save the table with row.names = FALSE. Otherwise add the name "
            "that is lacking, or put quotation marks around cells that hold the separator."
        )
    note = (
        f"{table.source}: the header is one cell short, as R writes it, so the first cell of each "
        "row was left out as its name."
    )
    return replace(
        table, names=table.names[1:], columns=table.columns[1:], notes=(*table.notes, note)
    )
