"""Choices whose labels are numbers, such as `1, 0 | 2, 1`, so that a cell may be code or label."""

from collections.abc import Iterator
from dataclasses import replace
from enum import Enum, auto

from inpp.tables.columns import CategoryColumn
from inpp.tables.reading.cells.recoding import GAP, Recoding
from inpp.tables.reading.options import ReadOptions
from inpp.tables.reading.table import RawTable
from inpp.tables.schema import Schema
from inpp.tables.spelling import Vocabulary
from inpp.tables.wording import option, value_options

_FEWEST = 5  # cells, to be more than slips


class Coding(Enum):
    CODES = auto()
    LABELS = auto()
    UNCLEAR = auto()


def with_labels_as_codes(table: RawTable, schema: Schema, options: ReadOptions) -> RawTable:
    """Translate each column that plainly holds labels. Row by row, only its owner may say so."""
    if table.row_by_row:
        return table
    recodings, notes = dict(table.recodings), []
    for column, position in clashing_columns(table, schema, options):
        if coding_of(table, schema, column, position) == Coding.LABELS:
            said = dict(table.recoding(position).values)
            recodings[position] = Recoding(_codes_of(column) | said)
            notes.append(
                f"{table.source}: read {column.name!r} as the choices' labels, and not their "
                "codes, since it holds a label that is no code."
            )
    return replace(table, recodings=recodings).with_notes(*notes) if notes else table


def clashing_columns(
    table: RawTable, schema: Schema, options: ReadOptions
) -> Iterator[tuple[CategoryColumn, int]]:
    """Find the columns in which a label is another's code, and nothing has said which is meant."""
    for column, position in _numbered_columns(table, schema):
        clashes = [name for name in column.categories if column.codes.get(name, name) != name]
        said = [old for old, new in table.recoding(position).values.items() if new != GAP]
        said += options.class_map if column.name == schema.label else ()
        if clashes and not any(map(Vocabulary(said, codes=True).matches, clashes)):
            yield column, position


def coding_of(table: RawTable, schema: Schema, column: CategoryColumn, position: int) -> Coding:
    """Judge a column by its cells that can be only the one or the other, and by other columns."""
    labels, codes = _count_proofs(table, column, position)
    others = [
        _count_proofs(table, c, at) for c, at in _numbered_columns(table, schema) if at != position
    ]
    has_labels = any(named > coded for named, coded in others)
    has_codes = any(coded > named for named, coded in others)
    if labels and not codes and (has_labels or labels >= _FEWEST) and (has_labels or not has_codes):
        return Coding.LABELS
    if labels >= max(_FEWEST, codes / 20) or (has_labels and not codes):
        return Coding.UNCLEAR
    return Coding.CODES


def advise_coding(column: CategoryColumn) -> str:
    pairs = (f"{name}={code}" for name, code in _codes_of(column).items())
    return (
        "Its choices' labels are numbers, as their codes are, and it may hold the labels. Export "
        f"the raw data, or pass {value_options(column.name, pairs)}. If it "
        f"holds the codes, pass {option('accept-misfit', column.name)}."
    )


def _codes_of(column: CategoryColumn) -> dict[str, str]:
    return dict(zip(column.categories, column.spellings, strict=True))


def coded_columns(schema: Schema) -> list[CategoryColumn]:
    """List the columns that have codes, with the label last."""
    columns = [*(column for column, _ in schema.categorical()), schema.label_column]
    return [column for column in columns if column.codes]


def _numbered_columns(table: RawTable, schema: Schema) -> Iterator[tuple[CategoryColumn, int]]:
    for column in coded_columns(schema):
        if any(map(str.isdigit, column.codes)):
            positions = table.find_all(column.name)
            yield from ((column, at) for at in positions if at not in table.value_labels)


def _count_proofs(table: RawTable, column: CategoryColumn, position: int) -> tuple[int, int]:
    """Count the cells that can only be labels, and those that can only be codes."""
    numbers = Vocabulary((code for code in column.codes if code.lstrip("-").isdigit()), codes=True)
    names = Vocabulary([*column.categories, *filter(str.isalpha, column.codes)], codes=True)
    is_name, is_code = table.where(position, names.matches), table.where(position, numbers.matches)
    return int((is_name & ~is_code).sum()), int((is_code & ~is_name).sum())
