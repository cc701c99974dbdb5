"""Reading what a table says of its records' classes: labels, and sets that are ruled out."""

from collections.abc import Mapping, Sequence

import numpy as np

from inpp.storage.errors import InputError, Problems, quoted
from inpp.tables.reading.cells.names import Names
from inpp.tables.reading.options import ReadOptions
from inpp.tables.reading.table import RawTable
from inpp.tables.schema import Schema
from inpp.tables.sets import LabelSets
from inpp.tables.spelling import SET_COLUMN, Vocabulary, fold, is_gap


def has_sets(table: RawTable) -> bool:
    return table.find(SET_COLUMN) is not None


def labelled_rows(
    table: RawTable, label: str, options: ReadOptions, schema: Schema | None = None
) -> RawTable:
    """Leave out the rows whose label is a gap, unless that spelling is known as a class."""
    table = table.leave_out(lacks_label(table, label, options, schema), "without a label")
    if not len(table):
        raise InputError(
            f"{table.source}: column {label!r} is empty. Fill it in, or name the label's column."
        )
    return table


def lacks_label(
    table: RawTable, label: str, options: ReadOptions, schema: Schema | None = None
) -> np.ndarray:
    spellings, which = class_spellings(table, label, options, schema)
    return np.array([not text for text in spellings], bool)[which]


def allows_unlisted(table: RawTable, schema: Schema) -> bool:
    """Whether a class that the schema lacks counts as no label, and not as an error.

    A draft names no rare class. Under differential privacy, no one row may stop a table.
    """
    return table.row_by_row or bool(schema.drafted)


def unlisted_classes(table: RawTable, schema: Schema, options: ReadOptions) -> np.ndarray:
    """For each row whose class the schema lacks, a number for that class. Other rows have -1."""
    spellings, which = class_spellings(table, schema.label, options, schema)
    classes = Vocabulary(schema.classes)
    is_unlisted = np.array([bool(text) and classes.find(text) is None for text in spellings])
    numbers = np.unique([fold(text) for text in spellings], return_inverse=True)[1]
    return np.asarray(np.where(is_unlisted, numbers, -1)[which])


def unlisted_in_sets(table: RawTable, schema: Schema, options: ReadOptions) -> np.ndarray:
    """Which rows rule out a class that the schema lacks."""
    cells, which = set_spellings(table, options, schema.classes, schema)
    classes = Vocabulary(schema.classes)
    return np.array([any(classes.find(n) is None for n in names) for names in cells])[which]


def absent_classes(table: RawTable, schema: Schema, options: ReadOptions) -> list[str]:
    present = Vocabulary(class_spellings(table, schema.label, options, schema)[0])
    return [name for name in schema.classes if not present.matches(name)]


def class_spellings(
    table: RawTable, label: str, options: ReadOptions, schema: Schema | None = None
) -> tuple[list[str], np.ndarray]:
    """As `RawTable.distinct` for the label, after the owner's own map of classes.

    A gap is "", and whatever means one of the schema's classes is spelled as it is there.
    """
    position = table.require(label, "for the label")
    spellings, which = table.distinct(position)
    return _as_classes(spellings, options, schema, table.value_labels.get(position, {})), which


def set_spellings(
    table: RawTable, options: ReadOptions, classes: Sequence[str] = (), schema: Schema | None = None
) -> tuple[list[list[str]], np.ndarray]:
    """The classes in each distinct cell of `not_label`, and which of the cells each row has."""
    cells, which = table.distinct(table.require(SET_COLUMN, "for the classes that are ruled out"))
    known = Vocabulary([*classes, *options.class_map])
    parted = [[cell] if known.matches(cell) else _split(cell, known) for cell in cells]
    names = list({name for parts in parted for name in parts})
    agreed = dict(zip(names, _as_classes(names, options, schema, {}), strict=True))
    return [[agreed[name] or name for name in parts] for parts in parted], which


def read_labels(
    table: RawTable, schema: Schema, options: ReadOptions, problems: Problems
) -> LabelSets:
    """Read the label and `not_label` together. A row with neither, or a table, is unlabelled."""
    ruled_out = np.zeros((len(table), len(schema.classes)), bool)
    is_lenient = allows_unlisted(table, schema)
    if table.find(schema.label) is not None:
        spellings, which = class_spellings(table, schema.label, options, schema)
        found = map(Vocabulary(schema.classes).find, spellings)
        codes = np.array([-1 if code is None else code for code in found])[which]
        ruled_out = LabelSets.exact(codes, len(schema.classes)).ruled_out
        if not is_lenient:
            unlisted = table.rows[unlisted_classes(table, schema, options) >= 0]
            problems.add_cells(unlisted, schema.label, unknown_class(schema))
    if has_sets(table):
        sets = read_sets(table, schema, options, problems, is_lenient=is_lenient).ruled_out
        clash = (ruled_out | sets).all(axis=1)
        if not table.row_by_row:
            problem = "it rules out the row's own label. Correct one of them."
            problems.add_cells(table.rows[clash], SET_COLUMN, problem)
        ruled_out = (ruled_out | sets) & ~clash[:, None]
    return LabelSets(ruled_out)


def read_sets(
    table: RawTable,
    schema: Schema,
    options: ReadOptions,
    problems: Problems,
    *,
    is_lenient: bool = False,
) -> LabelSets:
    """Read `not_label`. If it `is_lenient`, a class that the schema lacks rules nothing out."""
    cells, which = set_spellings(table, options, schema.classes, schema)
    classes = Vocabulary(schema.classes)
    codes = {name: classes.find(name) for name in {name for names in cells for name in names}}
    ruled_out = np.zeros((len(cells), len(schema.classes)), bool)
    is_unknown = np.array([any(codes[name] is None for name in names) for names in cells])
    for row, names in enumerate(cells):
        ruled_out[row, [code for name in names if (code := codes[name]) is not None]] = True
    is_void = np.asarray(ruled_out.all(axis=1))
    if not is_lenient:
        problems.add_cells(table.rows[is_unknown[which]], SET_COLUMN, unknown_class(schema))
    if not table.row_by_row:
        problem = "it rules out every class. Leave some open."
        problems.add_cells(table.rows[is_void[which]], SET_COLUMN, problem)
    return LabelSets((ruled_out & ~is_void[:, None])[which])


def _split(cell: str, known: Vocabulary) -> list[str]:
    """Split a cell at each `|`, except those inside the name of a known class."""
    parts, names = [] if is_gap(cell) else cell.split("|"), []
    while parts:
        ends = range(min(len(parts), 4), 1, -1) if known.has_bar else ()
        end = next((n for n in ends if known.matches("|".join(parts[:n]))), 1)
        names.append("|".join(parts[:end]).strip())
        del parts[:end]
    return [name for name in names if name]


def _as_classes(
    spellings: list[str], options: ReadOptions, schema: Schema | None, labels: Mapping[str, str]
) -> list[str]:
    own = Names(list(options.class_map), labels=labels, truths=False)
    agreed = list(options.class_map.values())
    classes = schema.classes if schema else ()
    known = (
        Names(classes, schema.class_codes, schema.label_missing, labels) if schema else Names(())
    )

    def as_class(text: str) -> str:
        mapped = own.matches(text) or []
        is_mapped = len(mapped) == 1
        if is_mapped:
            text = agreed[mapped[0]]
        if (found := known.matches(text)) is None:
            return text if is_mapped and not schema else ""
        return classes[found[0]] if len(found) == 1 else text

    return [as_class(text) for text in spellings]


def unknown_class(schema: Schema) -> str:
    return (
        f"unknown class. The schema has {quoted(schema.classes, 30)}. "
        "Correct it, or translate it with --map-class YOURS=THEIRS."
    )
