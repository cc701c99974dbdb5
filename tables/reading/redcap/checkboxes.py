"""REDCap's checkboxes, which are exported as unticked even where nobody was asked.

What becomes of a row depends on that row alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from inpp.storage.errors import plural, quoted
from inpp.tables.columns import Column
from inpp.tables.reading.cells.recoding import GAP
from inpp.tables.reading.checks.missing import means_missing
from inpp.tables.reading.redcap.bookkeeping import (
    BOX,
    INCOMPLETE,
    bookkeeping,
    find_marks,
    is_status,
)
from inpp.tables.reading.table import RawTable
from inpp.tables.schema import Schema
from inpp.tables.spelling import fold, is_gap, truth


def blank_unanswered(table: RawTable, expected: Sequence[str], schema: Schema | None) -> RawTable:
    """Make gaps of a question's unticked boxes, where the row shows that it was not answered."""
    agreed = {at: name for name in expected for at in table.find_all(name) if BOX.fullmatch(name)}
    names = [agreed.get(at, name) for at, name in enumerate(table.names)]
    if not any(map(BOX.fullmatch, names)):
        return table
    export = _Export.of(replace(table, names=names), expected, schema)
    columns, rows = list(table.columns), {}
    for question, boxes in export.questions.items():
        is_unanswered = export.is_unanswered(boxes)
        for at in boxes:
            is_changed = is_unanswered & ~export.is_filled(at)
            columns[at] = columns[at].replacing(is_changed, GAP)
        was_no = np.any([table.where(at, _is_no, as_written=True) for at in boxes], 0)
        if count := int((is_unanswered & was_no).sum()):
            rows[question] = count
    notes = [
        f"{table.source}: read the unticked boxes of {quoted([question])} as missing in "
        f"{plural(count, 'row')}, where the form was never filled in or the answer is unknown."
        for question, count in rows.items()
    ]
    return replace(table, columns=columns).with_notes(*notes)


@dataclass(frozen=True, eq=False, repr=False)
class _Export:
    """An export. `questions` has each checkbox's positions, and `known` the schema's columns."""

    table: RawTable
    questions: dict[str, list[int]]
    known: dict[int, Column]
    statuses: list[int]
    not_fields: set[int]
    _filled: dict[int, np.ndarray] = field(default_factory=dict)

    @classmethod
    def of(cls, table: RawTable, expected: Sequence[str], schema: Schema | None) -> "_Export":
        known = {at: c for c in (schema.columns if schema else ()) for at in table.find_all(c.name)}
        # In an export with labels, a box that the schema lacks is still headed by its question.
        fields = {_question(c.description): _question(c.name) for c in known.values()}
        questions: dict[str, list[int]] = {}
        for at, name in enumerate(table.names):
            if question := _question(name):
                questions.setdefault(fields.get(question) or question, []).append(at)
        listed = {at for name in expected for at in table.find_all(name)}
        statuses = [
            at for at in range(len(table.names)) if at not in listed and is_status(table, at)
        ]
        not_fields = {0, *bookkeeping(table)} - listed
        if schema and any(column.form for column in schema.columns):
            not_fields.update(table.find_all(schema.label))  # its form is not known
        return cls(table, questions, known, statuses, not_fields)

    def is_filled(self, position: int) -> np.ndarray:
        """Which rows have a value in a field, or a tick in a box."""
        if position not in self._filled:
            is_box = bool(BOX.fullmatch(self.table.names[position]))
            self._filled[position] = ~self.table.where(
                position, lambda text: is_gap(text) or (is_box and _is_no(text)), as_written=True
            )
        return self._filled[position]

    def is_unanswered(self, boxes: list[int]) -> np.ndarray:
        codes = [at for at in boxes if self._says_missing(at, boxes)]
        has_tick = self._any_filled([at for at in boxes if at not in codes])
        return np.asarray(~has_tick & (self._any_filled(codes) | self._is_unopened(boxes)))

    def _is_unopened(self, boxes: list[int]) -> np.ndarray:
        """Say where the form's status is blank, or is incomplete with nothing filled in."""
        table, form = self.table, next(filter(None, map(self._form, boxes)), "")
        status = table.find(f"{form}_complete") if form else None
        if status is None:
            later = (at for at in self.statuses if at > boxes[-1])
            status = next((at for at in later if not form or table.names[at][-1] == "?"), None)
        fields = [at for at in self.known if form and self._form(at) == form]
        if status is None:  # a later event may still show it, by the form's other fields
            is_telling = bool(find_marks(table) and {*fields} - {*boxes})
            return ~self._any_filled(fields) & is_telling
        # A form's columns stand together, before its status.
        start = max((at for at in self.statuses if at < status), default=0)
        beside = {*range(start, status)} - self.not_fields - {*self.statuses}
        fields += [at for at in beside if not self._form(at)]
        is_incomplete = table.where(status, lambda text: fold(text) in INCOMPLETE, as_written=True)
        return np.asarray(~self.is_filled(status) | (is_incomplete & ~self._any_filled(fields)))

    def _says_missing(self, position: int, boxes: list[int]) -> bool:
        """Whether it is REDCap's box for a code for missing, as `drugs___unk` or `drugs____99`."""
        box = BOX.fullmatch(self.table.names[position])
        column = self.known.get(position)
        described = BOX.fullmatch(column.description) if column else None
        assert box
        code = (box["code"] or "").replace("_", "-", 1)
        words = [code, box["choice"], described and described["choice"]]
        said = [c for c, to in self.table.recoding(position).values.items() if to == GAP]
        said += [c for at in boxes if at in self.known for c in self.known[at].missing]
        return bool(code and fold(code) in map(fold, said)) or any(
            word and word[0].isalpha() and means_missing(word) for word in words
        )

    def _form(self, position: int) -> str:
        return self.known[position].form if position in self.known else ""

    def _any_filled(self, positions: list[int]) -> np.ndarray:
        nowhere = np.zeros(len(self.table), bool)
        return np.asarray(np.any([nowhere, *map(self.is_filled, positions)], axis=0))


def _is_no(text: str) -> bool:
    return truth(text) is False


def _question(header: str) -> str:
    box = BOX.fullmatch(header)
    return (box["field"] or box["question"]) if box else ""
