"""The columns that REDCap adds to an export, which are no fields of the project."""

import re

import numpy as np

from inpp.tables.limits import FEWEST_NAMED
from inpp.tables.reading.table import RawTable
from inpp.tables.spelling import fold, fold_header, is_gap

BOX = re.compile(r"(?P<field>.+?)___(?P<code>\w+)|(?P<question>.*) \(choice=(?P<choice>.*)\)")
INCOMPLETE = ("0", "incomplete")

_MARKS = {
    "event": ("redcap_event_name", "event_name"),
    "instrument": ("redcap_repeat_instrument", "repeat_instrument"),
    "instance": ("redcap_repeat_instance", "repeat_instance"),
}
_LABELLED = ("data_access_group", "survey_identifier", "survey_timestamp")
_OWN = ("redcap_data_access_group", "redcap_survey_identifier")
_STATES = {"0": 0, "incomplete": 0, "1": 1, "unverified": 2, "2": 2, "complete": 2}


def find_marks(table: RawTable) -> dict[str, int]:
    """Find the columns that name a row's event, instrument and instance, in the table's order.

    REDCap puts them after the record's id. Other tables have an `Event Name` too, so that one must
    have a form's status beside it, or stand in its very place.
    """
    names = [fold_header(name) for name in table.names]
    is_labelled = (
        "complete?" in names or "repeat_instance" in names or table.names[1:2] == ["Event Name"]
    )
    return {
        mark: at
        for at, name in enumerate(names)
        for mark, (raw, labelled) in _MARKS.items()
        if name == raw or (is_labelled and name == labelled)
    }


def bookkeeping(table: RawTable) -> list[int]:
    """Give the positions of all that REDCap added, if the table is one of its exports."""
    names, marks = [fold_header(name) for name in table.names], find_marks(table)
    has_boxes = any(map(BOX.fullmatch, table.names))
    if not (marks or has_boxes or {"record_id", *_OWN} & {*names}):
        return []
    return [
        at
        for at, name in enumerate(names)
        if at in marks.values()
        or name in (*_OWN, *_LABELLED)
        or is_status(table, at)
        or (name.endswith("_timestamp") and name.replace("_timestamp", "_complete") in names)
    ]


def is_status(table: RawTable, position: int) -> bool:
    """Whether a column is a form's status, and not a field such as `chemo_complete`.

    A status is 2 for complete, and seldom 1 for unverified. Row by row, only its name may tell.
    """
    name = fold_header(table.names[position])
    if name != "complete?" and not name.endswith("_complete"):
        return False
    if table.row_by_row:
        return True
    spellings, which = table.distinct(position, as_written=True)
    states = np.array([0 if is_gap(text) else _STATES.get(fold(text), 3) for text in spellings])
    _, ones, twos, others = np.bincount(states[which], minlength=4)
    return bool(ones + others < FEWEST_NAMED or (others < FEWEST_NAMED and 2 * ones <= twos))
