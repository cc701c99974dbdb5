"""Finding a study's classes, and refusing a label that has none."""

import re
from collections import Counter

import numpy as np

from inpp.storage.errors import InputError, plural
from inpp.tables import limits
from inpp.tables.grid import CELLS
from inpp.tables.reading.columns.labels import class_spellings, has_sets, lacks_label, set_spellings
from inpp.tables.reading.inference.options import InferOptions
from inpp.tables.reading.inference.texts import Part, Texts
from inpp.tables.reading.table import RawTable
from inpp.tables.spelling import Vocabulary, fold, natural_order

_FEW = 4
_NUMBER = re.compile(r"[-+]?\d*(\.\d+)?")
_BAND_IT = "Cut it into a few classes first, such as low and high, or name another column."


def infer_classes(
    people: dict[RawTable, np.ndarray | None], options: InferOptions, notes: list[str]
) -> list[str]:
    """`people` has each table, with its rows' people if they are known."""
    label, reading = options.label, options.reading
    parts: list[Part] = []
    for table, persons in people.items():
        if table.find(label) is not None and (has := ~lacks_label(table, label, reading)).any():
            spellings, which = class_spellings(table.keep(has), label, reading)
            parts.append((spellings, which, None if persons is None else persons[has]))
    for table in filter(has_sets, people):
        known = [name for part in parts for name in part[0]]
        parts.append(_each_class(*set_spellings(table, reading, known), people[table]))
    if not (counts := Texts.gather(parts).unified(label, notes).counts()):
        raise InputError(
            f"{next(iter(people)).source}: no row has a label or rules a class out, so the classes "
            "are unknown. Add a table that names them, or write them into the schema yourself."
        )
    rare = sum(count < options.k for count in counts.values())
    _refuse_measurement(counts, rare, options)
    if rare:
        notes.append(
            f"The schema names {plural(rare, 'class', 'classes')} with fewer than "
            f"{options.k_in_words}. Those records will be withheld; --map-class can join a class "
            "to another."
        )
    return natural_order(counts)


def _each_class(cells: list[list[str]], which: np.ndarray, people: np.ndarray | None) -> Part:
    """Cells that each name several classes, as one cell for each class that a row names."""
    sizes = np.array([len(names) for names in cells])
    rows = np.repeat(np.arange(len(which)), sizes[which])
    within = np.arange(len(rows)) - np.searchsorted(rows, rows)
    return (
        [name for names in cells for name in names],
        (np.cumsum(sizes) - sizes)[which[rows]] + within,
        None if people is None else people[rows],
    )


def _refuse_measurement(counts: Counter[str], rare: int, options: InferOptions) -> None:
    """Every class is named in the public schema, so these would publish people's own values."""
    label, classes = options.label, len(counts)
    found = f"Column {label!r} has {classes:,} distinct values"
    if classes > limits.MAX_CLASSES:
        raise InputError(f"{found}, and a study holds {limits.MAX_CLASSES:,} classes. {_BAND_IT}")
    if classes > max(_FEW, counts.total() / 2):
        each = "person" if options.reading.person_column else "row"
        raise InputError(
            f"{found}, nearly one for each {each}: it is a measurement or an identifier, and the "
            f"schema would publish each value as a class. {_BAND_IT}"
        )
    numbers = [_NUMBER.fullmatch(fold(name)) for name in counts]
    is_fractional = any(number and number[1] for number in numbers)
    if (
        sum(map(bool, numbers)) > max(CELLS, 0.9 * classes)
        and rare >= classes / (4 if is_fractional else 2)
        and not Vocabulary(options.category, headers=True).matches(label)
    ):
        raise InputError(
            f"{found}, and {rare:,} of them have fewer than {options.k_in_words}: it looks like a "
            f"measurement, and the schema would publish each value as a class. {_BAND_IT} If the "
            f"numbers are codes, pass --category {label!r}."
        )
