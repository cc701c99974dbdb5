"""Tables that are headed by their columns' descriptions, as REDCap's exports with labels are."""

import re

from inpp.storage.errors import InputError, quoted
from inpp.tables.columns import CategoryColumn
from inpp.tables.reading.dictionary.entries import plain_text
from inpp.tables.reading.redcap.choices import coded_columns
from inpp.tables.reading.table import RawTable
from inpp.tables.schema import Schema
from inpp.tables.spelling import Vocabulary, fold, fold_header

_CHOICE = re.compile(r".* \(choice=(.*)\)")


def descriptions(schema: Schema) -> dict[str, str]:
    """Give each column's description, and last the label's."""
    described = {column.name: column.description for column in schema.columns}
    if schema.time:
        described[schema.time.column.name] = schema.time.column.description
    return described | {schema.label: schema.label_description}


def by_description(table: RawTable, schema: Schema) -> tuple[list[str], dict[int, dict[str, str]]]:
    """The table's headers, with the schema's name in place of each description.

    Also, by position, the cells that would be misread as they stand, and a spelling that is not.
    """
    described = descriptions(schema)
    if not any(described.values()):
        return table.names, {}
    found = _locate(table, described)
    renamed = {position: name for name, position in found.items()}
    names = [renamed.get(position, name) for position, name in enumerate(table.names)]
    meant, agreed = {}, Vocabulary(names, headers=True)
    for column in coded_columns(schema):
        for position in agreed.matches(column.name):
            meant[position] = _ticks(table, position, column)
            if found and _key(table.names[position]) == _key(column.description):
                # Under a label stand labels, so `1` must not be taken for the code 1.
                pairs = zip(column.categories, column.spellings, strict=True)
                meant[position] |= {name: code for name, code in pairs if name in column.codes}
    return names, meant


def _ticks(table: RawTable, position: int, column: CategoryColumn) -> dict[str, str]:
    """Translate a checkbox that an export shows as its choice if ticked, and else as nothing."""
    choice = _CHOICE.fullmatch(column.description)
    if not choice or table.row_by_row or choice[1] in column.codes:
        return {}
    spellings = {*map(fold, table.distinct(position, as_written=True)[0])} - {""}
    return {choice[1]: "1", "": "0"} if spellings == {fold(choice[1])} else {}


def _key(header: str) -> str:
    return re.sub("[\"' _]", "", fold_header(plain_text(header)))


def _locate(table: RawTable, described: dict[str, str]) -> dict[str, int]:
    """Where each column is that the table lacks by name. Several may have one description.

    They are then told apart by their order, among the columns that have a description of their own.
    """
    own, agreed = Vocabulary(table.names, headers=True), Vocabulary(described, headers=True)
    places: dict[str, list[int]] = {}
    for position, header in enumerate(table.names):
        if not agreed.matches(header) or len(own.matches(header)) > 1:
            places.setdefault(_key(header), []).append(position)
    wanted: dict[str, list[str]] = {}
    for name, description in described.items():
        if len(own.matches(name)) != 1 and description and _key(description) in places:
            wanted.setdefault(_key(description), []).append(name)
    found = {n[0]: places[key][0] for key, n in wanted.items() if len(n) == len(places[key]) == 1}

    *order, label = described  # the label's place in the dictionary is not known
    anchors = {name: own.find(name) for name in order} | found
    places_in_order = [at for name in order if (at := anchors[name]) is not None]
    for key, names in wanted.items():
        if names[0] in found:
            continue
        if places_in_order != sorted(places_in_order):  # columns have moved, so order tells nothing
            raise _unclear(table, described, names)
        if label not in names and len(names) == len(places[key]):
            found |= zip(names, places[key], strict=True)
            continue
        between: dict[tuple[int, int], list[str]] = {}
        for name in (name for name in names if name != label):
            at = order.index(name)
            before = [p for other in order[:at] if (p := anchors[other]) is not None]
            after = [p for other in order[at:] if (p := anchors[other]) is not None]
            ends = max(before, default=-1), min(after, default=len(table.names))
            between.setdefault(ends, []).append(name)
        for (start, stop), here in between.items():
            inside = [p for p in places[key] if start < p < stop]
            if len(inside) == len(here):
                found |= zip(here, inside, strict=True)
        rest = {*places[key]} - {*found.values()}
        if label in names and len(rest) == 1:
            found[label] = rest.pop()
        if unsure := [name for name in names if name not in found]:
            raise _unclear(table, described, unsure)
    return found


def _unclear(table: RawTable, described: dict[str, str], names: list[str]) -> InputError:
    return InputError(
        f"{table.source}: the header {described[names[0]]!r} describes several fields, so it is "
        f"unclear where {quoted(names)} is. Export the raw data, whose headers are the fields' "
        "names, or put the name above the right column."
    )
