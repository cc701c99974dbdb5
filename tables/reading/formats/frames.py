"""A DataFrame's cells, as the reader would find them in the file that it saves to."""

from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd
import pyarrow as pa

from inpp.storage.errors import InputError
from inpp.tables import limits
from inpp.tables.reading.cells.column import TextColumn
from inpp.tables.reading.formats.arrow import text_column
from inpp.tables.reading.table import RawTable
from inpp.tables.spelling import Vocabulary, as_name

_EXACT = {"float16": 2**11, "float32": 2**24, "float": 2**24}


def frame_table(frame: pd.DataFrame, source: str, wanted: Iterable[str | None] = ()) -> RawTable:
    """Spell a DataFrame, with rows numbered as by `iloc`: an index may hold ids, never quoted.

    A level of the index is read only if it is among the `wanted` columns, and no column is.
    """
    if frame.empty:
        raise InputError(f"{source} is an empty DataFrame. Give one with rows and columns.")
    limits.check_size(source, lines=len(frame), columns=frame.shape[1])
    columns = [(as_name(name), cells) for name, cells in frame.items()]
    present = Vocabulary((name for name, _ in columns), headers=True)
    lacking = Vocabulary((n for n in wanted if n and not present.matches(n)), headers=True)
    columns += [(name, cells) for name, cells in _levels(frame) if lacking.matches(name)]
    text_rows, floats, exact = {}, [], {}
    for at, (_, cells) in enumerate(columns):
        if cells.dtype == object:  # as read_excel gives, and then numbers may stand beside text
            is_text = [isinstance(cell, str) for cell in cells]
            if not all(is_text):
                text_rows[at] = np.flatnonzero(is_text)
        if cells.dtype.kind == "f":
            floats.append(at)
        if limit := _EXACT.get(str(cells.dtype).lower().removesuffix("[pyarrow]")):
            exact[at] = limit
    return RawTable(
        source,
        [name for name, _ in columns],
        [_as_text(cells, name, source) for name, cells in columns],
        np.arange(len(frame)),
        likely_decimal=".",
        typed=frozenset((*floats, *text_rows)),
        text_rows=text_rows,
        exact_below=exact,
    )


def coded_columns(frame: pd.DataFrame) -> list[str]:
    """Unordered categoricals of numbers, whose cells alone would pass for measurements."""
    return [
        as_name(name)
        for name, kind in frame.dtypes.items()
        if isinstance(kind, pd.CategoricalDtype)
        and not kind.ordered
        and kind.categories.dtype.kind in "iuf"
    ]


def values_of(frame: pd.DataFrame, column: str) -> list[Hashable]:
    """The distinct values of a column or a level of the index, the commonest first."""
    held = [*frame.items(), *_levels(frame)]
    found = Vocabulary((as_name(name) for name, _ in held), headers=True).matches(column)
    return held[found[0]][1].value_counts().index.tolist() if found else []


def _levels(frame: pd.DataFrame) -> list[tuple[str, pd.Series]]:
    """The named levels of the index."""
    return [
        (as_name(name), pd.Series(frame.index.get_level_values(level)))
        for level, name in enumerate(frame.index.names)
        if name is not None
    ]


def _as_text(cells: pd.Series, name: str, source: str) -> TextColumn:
    if isinstance(cells.dtype, pd.SparseDtype):
        cells = pd.Series(np.asarray(cells))
    try:
        is_number = cells.dtype.kind in "iuf" and cells.dtype != np.float16
        stored = pa.array(cells if is_number else cells.astype("string"), from_pandas=True)
    except (ValueError, TypeError, pa.ArrowException):  # its message would quote a cell
        raise InputError(
            f"{source}: column {name!r} holds values that are neither numbers nor text. "
            "Convert it, or drop it from the DataFrame."
        ) from None
    return text_column(pa.table([stored], ["cells"])["cells"])
