"""REDCap's events and repeated instruments, which spread one person's record over several rows.

What becomes of a person's rows depends on that person's rows alone.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from inpp.storage.errors import Problems, plural
from inpp.tables.columns import CategoryColumn, Column
from inpp.tables.reading.options import ReadOptions
from inpp.tables.reading.redcap.bookkeeping import bookkeeping, find_marks
from inpp.tables.reading.table import RawTable
from inpp.tables.schema import Schema
from inpp.tables.sets import number_in_order, rank_among_equals
from inpp.tables.spelling import SET_COLUMN, Vocabulary, fold, is_gap
from inpp.tables.wording import option

_EMPTY = ("", "NA")
_RENAMED = {"event": "visit", "instrument": "form", "instance": "repeat"}


def join_events(
    table: RawTable, schema: Schema | None, options: ReadOptions, *, keep_all: bool
) -> RawTable:
    """Complete each row with what its person has on only one row, such as sex or the outcome.

    The repeats of different instruments are then paired. Rows that add nothing to the person's
    others, in the columns of the `schema`, are left out. They stay if `keep_all`, or if each has an
    id of its own. Any other table is returned as it is.
    """
    if not (marks := find_marks(table)):
        return table
    if (record := _record_column(table, marks, schema, options.person_column)) is None:
        return table.with_notes(
            f"{table.source} has REDCap's events or instruments, but no record id before them, so "
            "each row is read by itself. To join a person's rows, pass --person-column."
        )
    ids, person = table.distinct(record, as_written=True)
    person = np.where(np.array(ids)[person] == "", len(ids) + np.arange(len(table)), person)
    if options.person_column and table.row_by_row:
        _refuse_shared_records(table, person, options.person_column)
    known = {
        at: column
        for column in ((*schema.columns, schema.label_column) if schema else ())
        for at in table.find_all(column.name)
    }
    counted = {*known, *table.find_all(SET_COLUMN)}
    if not schema:
        counted = {*range(len(table.names))} - {*bookkeeping(table)}
    keep_all |= bool(options.id_column and table.find(options.id_column) != record)

    fields = [at for at in range(len(table.names)) if at != record and at not in marks.values()]
    filled = {at: _is_filled(table, at, known.get(at)) for at in fields}
    once = {at: _is_once(person, filled[at]) for at in fields}
    has_own = np.zeros(len(table), bool)
    for at in counted.intersection(fields):
        has_own |= filled[at] & ~once[at]
    instruments = Instruments.of(table, marks, person, has_own)

    columns, copied, rows = list(table.columns), 0, np.arange(len(table))
    for at in fields:
        only = np.zeros(person.max() + 1, np.intp)
        only[person[filled[at]]] = rows[filled[at]]
        source = np.where(once[at], only[person], instruments.partners(filled[at]))
        if (is_copied := ~filled[at] & filled[at][source]).any():
            columns[at] = columns[at][np.where(is_copied, source, rows)]
            copied += at in counted

    # A person's rows that have nothing of their own are now alike, so the first stands for all.
    is_kept = instruments.is_leading | keep_all
    order = np.lexsort((~is_kept, person))
    is_kept[order[np.diff(person[order], prepend=-1) > 0]] = True
    note = _describe(table, record, marks, copied, int((~is_kept).sum()))
    table = replace(table, columns=columns, person_column=table.names[record]).with_notes(note)
    return table if is_kept.all() else table.keep(is_kept)


def _is_filled(table: RawTable, position: int, column: Column | None) -> np.ndarray:
    """Say which rows have a value. A code for missing is none, in the options or the schema."""
    missing = Vocabulary(column.missing if column else (), codes=True)
    listed = column.categories if isinstance(column, CategoryColumn) else ()
    is_value = table.where(position, lambda t: t in listed or not (is_gap(t) or missing.matches(t)))
    return np.asarray(is_value & ~table.where(position, _EMPTY.__contains__, as_written=True))


def _is_once(person: np.ndarray, is_filled: np.ndarray) -> np.ndarray:
    """For each row, whether its person has just one row that is filled."""
    return np.asarray((np.bincount(person[is_filled], minlength=person.max() + 1) == 1)[person])


def _describe(
    table: RawTable, record: int, marks: Mapping[str, int], copied: int, spare: int
) -> str:
    said = [
        f"{table.source} is a REDCap export with events or repeated instruments, so rows that "
        f"share {table.names[record]!r} are one person's. A value that a person has on only one "
        "row holds for all of them."
    ]
    if "instrument" in marks:
        said.append("Repeats of different instruments are paired in their order.")
    said.append(f"That filled cells in {plural(copied, 'column')}.")
    if spare:
        said.append(f"It left {plural(spare, 'row')} with nothing to add.")
    renamings = (
        option("map-column", f"{table.names[at]}={_RENAMED[m]}") for m, at in marks.items()
    )
    return " ".join([*said, f"To read each row by itself, pass {' '.join(renamings)}."])


def _record_column(
    table: RawTable, marks: Mapping[str, int], schema: Schema | None, person_column: str | None
) -> int | None:
    """Find the record's id: first, before the `marks`, or by its name once columns have moved."""
    listed = (
        {at for n in (*schema.names, *schema.outcome_names) for at in table.find_all(n)}
        if schema
        else ()
    )
    if min(marks.values()) == 1 and 0 not in listed:
        return 0
    named = (table.find(name) for name in ("record_id", person_column) if name)
    return next((at for at in named if at is not None), None)


def _refuse_shared_records(table: RawTable, records: np.ndarray, name: str) -> None:
    """Refuse a record that two people share, since joining would let one change the other's."""
    spellings, who = table.distinct(table.require(name, "for --person-column"), as_written=True)
    is_named = ~np.isin(spellings, _EMPTY)[who]
    pairs = np.unique([records[is_named], who[is_named]], axis=1)
    is_shared = np.bincount(pairs[0], minlength=records.max() + 1)[records] > 1
    problems = Problems(table.source)
    problems.add_cells(table.rows[is_shared], name, "one record names several people. Correct it.")
    problems.raise_if_any()


@dataclass(frozen=True, eq=False, repr=False)
class Instruments:
    """A `visit` is one person's rows at one event, and a `block` those of one instrument in it.

    A visit's first repeats are paired, then its second ones, and a block that ends early lends its
    last. So the rows of the longest block, which `is_leading`, come to hold all the values.
    `order` lists the rows that count, block by block, and `rank` is each row's place in its block.
    """

    visit: np.ndarray
    block: np.ndarray
    rank: np.ndarray
    order: np.ndarray
    sizes: np.ndarray
    is_leading: np.ndarray

    @classmethod
    def of(
        cls, table: RawTable, marks: Mapping[str, int], person: np.ndarray, counts: np.ndarray
    ) -> Self:
        """Arrange the rows. Only one that `counts` has values to add to its person's others."""

        def within(groups: np.ndarray, mark: str) -> np.ndarray:
            if mark not in marks:
                return groups
            spellings, which = table.distinct(marks[mark], as_written=True)
            own = number_in_order(np.array([fold(text) for text in spellings]))[which]
            return number_in_order(groups.astype(np.int64) * len(table) + own)

        visit = within(person, "event")
        block = within(visit, "instrument")
        rows = np.flatnonzero(counts)
        instance = table.numbers.read(marks["instance"]).lo[rows] if "instance" in marks else rows
        order = rows[np.lexsort((instance, block[rows]))]
        rank = np.zeros(len(table), np.intp)
        rank[order] = rank_among_equals(block[order])
        sizes = np.bincount(block[rows], minlength=block.max() + 1)

        longest = np.full(visit.max() + 1, -1)
        last_wins = np.lexsort((-block, sizes[block]))
        longest[visit[last_wins]] = block[last_wins]
        return cls(visit, block, rank, order, sizes, counts & (longest[visit] == block))

    def partners(self, is_filled: np.ndarray) -> np.ndarray:
        """For each row, the one of its rank in the block that fills a column, or else itself."""
        rows = np.arange(len(is_filled))
        givers = self.order[is_filled[self.order]]
        if not len(givers):
            return rows
        giving = np.full(self.visit.max() + 1, -1)
        giving[self.visit[givers]] = self.block[givers]
        block = giving[self.visit]
        place = (np.cumsum(self.sizes) - self.sizes)[block] + np.minimum(
            self.rank, self.sizes[block] - 1
        )
        is_paired = (block >= 0) & (block != self.block)
        return np.where(is_paired, self.order[np.where(is_paired, place, 0)], rows)
