"""Finding a study's classes, and refusing a label that has none."""

import re
from collections import Counter

import numpy as np

from inpp.storage.errors import InputError, plural
from inpp.tables import limits
from inpp.tables.reading.columns.labels import class_spellings, has_sets, lacks_label, set_spellings
from inpp.tables.reading.inference.doubts import Doubts
from inpp.tables.reading.inference.non_features import are_dates
from inpp.tables.reading.inference.options import InferOptions
from inpp.tables.reading.inference.texts import Part, Texts
from inpp.tables.reading.table import RawTable, places_of
from inpp.tables.spelling import Vocabulary, fold, natural_order
from inpp.tables.units import is_unit
from inpp.tables.wording import option

_FEW, _MOST_MEASURED, _MOST_COUNTED, _MOST_NUMBERED = 4, 12, 20, 50
_NUMBER = re.compile(r"[-+<>$€£]*\d*(?P<fraction>[.,]\d+|\d)(?P<unit> ?[%°€]\S*| \S+)?")
_BAND_IT = "To predict it as a number, pass --measured. Or cut it into a few classes first."


def infer_classes(
    people: dict[RawTable, np.ndarray | None],
    options: InferOptions,
    notes: list[str],
    doubts: Doubts,
) -> tuple[list[str], dict[str, str]]:
    """Find the classes and their codes. `people` has each table, with its rows' people if known."""
    label, reading = options.label, options.reading
    parts: list[Part] = []
    by_table = {}
    for table, _ in places_of(label, people):
        has, persons = ~lacks_label(table, label, reading), people[table]
        if has.any():
            spellings, which = class_spellings(table.keep(has), label, reading)
            parts.append((spellings, which, None if persons is None else persons[has]))
            by_table[table.source] = spellings
    for table in filter(has_sets, people):
        known = [name for part in parts for name in part[0]]
        parts.append(_each_class(*set_spellings(table, reading, known), people[table]))
    texts = Texts.gather(parts).unified(label, options, notes)
    if not (counts := texts.counts()):
        raise InputError(
            f"{next(iter(people)).source}: no row has a label or rules a class out, so the classes "
            "are unknown. Add a table that names them, or write them into the schema yourself."
        )
    _refuse_measurement(counts, sum(count < options.k for count in counts.values()), options)
    doubts.of_classes(label, counts)
    classes = natural_order(
        name for name, count in counts.items() if count >= options.threshold(label, fold(name))
    )
    if not classes:
        raise InputError(
            f"No class of {label!r} has {options.threshold_in_words}, and a schema names none with "
            "fewer. Add rows, join classes with --map-class, or use `inpp schema import`."
        )
    if rare := len(counts) - len(classes):
        notes.append(
            f"The schema does not name {plural(rare, 'class', 'classes')} with fewer than "
            f"{options.threshold_in_words}, since it is public. Those rows are left out; "
            "--map-class can join a class to another."
        )
    doubts.of_spellings(label, classes, texts.answers, by_table)
    return classes, texts.codes_for(classes)


def _each_class(cells: list[list[str]], which: np.ndarray, people: np.ndarray | None) -> Part:
    """Spread cells that each name several classes into one cell for each class of a row."""
    sizes = np.array([len(names) for names in cells])
    rows = np.repeat(np.arange(len(which)), sizes[which])
    within = np.arange(len(rows)) - np.searchsorted(rows, rows)
    return (
        [name for names in cells for name in names],
        (np.cumsum(sizes) - sizes)[which[rows]] + within,
        None if people is None else people[rows],
    )


def _refuse_measurement(counts: Counter[str], rare: int, options: InferOptions) -> None:
    """Refuse a label whose values are people's own, and not classes."""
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
    numbers = [number for name in counts if (number := _NUMBER.fullmatch(fold(name)))]
    is_measured = any(not n["fraction"].isdigit() or is_unit(n["unit"] or "") for n in numbers)
    are_numbers = len(numbers) > 0.9 * classes
    # A score thins out towards its ends, where numbered classes are filled about alike.
    sizes = sorted(counts.values())
    is_spread = classes > _MOST_NUMBERED or sizes[-1] >= 3 * sizes[classes // 10]
    if (are_numbers and is_measured) or are_dates([*counts]):
        is_suspect = classes > _MOST_MEASURED and (rare > 0 or is_spread)
    else:
        is_suspect = are_numbers and classes > _MOST_COUNTED and (rare >= classes / 2 or is_spread)
    if is_suspect and not Vocabulary(options.category, headers=True).matches(label):
        raise InputError(
            f"{found}: it looks like a measurement, and the schema would publish each value as a "
            f"class. {_BAND_IT} If the numbers are codes, pass {option('category', label)}."
        )
