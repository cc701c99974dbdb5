"""Reading the column that says whose each row is."""

import numpy as np

from inpp.storage.errors import Problems, name_rows
from inpp.tables.reading.table import RawTable
from inpp.tables.spelling import fold, is_gap


def read_people(table: RawTable, name: str, problems: Problems, notes: list[str]) -> np.ndarray:
    """Each row's person, as bytes. Ledgers hold their keyed hashes, so the spelling is fixed.

    Ids that differ only in case, spaces or leading zeros are one person's: to take one for two
    would break the promise of k, and to take two for one does not.
    """
    spellings, which = table.distinct(table.require(name, "for --person-column"))
    is_blank = np.array([is_gap(text) for text in spellings], bool)
    problems.add_cells(
        table.rows[is_blank[which]],
        name,
        "the person's id is blank. Fill it in on every row, or leave those rows out.",
    )
    ids = np.array(
        [("".join(fold(text).split()).lstrip("0") or "0").encode() for text in spellings], bytes
    )
    _, person, variants = np.unique(ids, return_inverse=True, return_counts=True)
    if (is_varied := variants[person] > 1).any():
        notes.append(
            f"{table.source}: in {name!r}, ids that differ only in case, spaces or leading zeros "
            f"are taken as one person's ({name_rows(table.rows[is_varied[which]])})."
        )
    return ids[which]
