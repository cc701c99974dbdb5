"""A user's table, as a path or a DataFrame, and the user's own labels for its classes."""

import json
import os
import sys
from collections.abc import Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, TypeGuard, cast

import numpy as np

from inpp.storage.errors import InputError
from inpp.tables.options import as_path
from inpp.tables.reading import RawTable, ReadOptions
from inpp.tables.spelling import Vocabulary, as_name

if TYPE_CHECKING:  # an owner's light install has no pandas, and needs none for a path
    import pandas as pd

Data: TypeAlias = "str | os.PathLike[str] | pd.DataFrame"
Source: TypeAlias = Path | RawTable


def is_frame(data: object) -> "TypeGuard[pd.DataFrame]":
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, pandas.DataFrame)


def source_of(
    data: Data, reading: ReadOptions, wanted: Iterable[str | None], name: str = "data"
) -> Source:
    """Take a path or a DataFrame as a table. The columns `wanted` may be levels of its index."""
    if is_frame(data):
        from inpp.tables.reading.formats.frames import frame_table

        return frame_table(data, name, [*wanted, reading.person_column, *reading.column_map])
    if not isinstance(data, str | os.PathLike):
        raise InputError(
            f"{name} is of type {type(data).__name__}. Give a pandas DataFrame, or a path."
        )
    return as_path(data)


def tables_in(data: "Data | Sequence[Data] | Mapping[str, Data]") -> dict[str, Data]:
    """List each table under the name that messages give it."""
    if isinstance(data, str) or hasattr(data, "shape") or not isinstance(data, Iterable):
        return {"data": cast(Data, data)}  # `source_of` refuses what is no table
    if isinstance(data, Mapping):
        tables = {f"data[{as_name(key)!r}]": each for key, each in data.items()}
    else:
        tables = {f"data[{number}]": each for number, each in enumerate(data)}
    if not tables:
        raise InputError("data holds no table. Give a DataFrame or a path, or several.")
    return tables


def coded_in(
    tables: Iterable[Data], reading: ReadOptions, unused: Iterable[str | None]
) -> list[str]:
    """List the features that DataFrames hold as categoricals of numbers, by the study's names."""
    if not (frames := [table for table in tables if is_frame(table)]):
        return []
    from inpp.tables.reading.formats.frames import coded_columns

    left = Vocabulary(filter(None, (reading.person_column, *unused)), headers=True)
    coded = (name for frame in frames for name in coded_columns(frame))
    return [reading.column_map.get(name, name) for name in coded if not left.matches(name)]


def files_among(*sources: object) -> list[Path]:
    return [each for each in sources if isinstance(each, Path)]


def typed_labels(names: Sequence[str], own: Iterable[Hashable] = ()) -> np.ndarray:
    """Give the classes as values that equal the user's labels. A model holds only their text.

    They are the user's `own` where those spell them, and else what `pandas.read_csv` would make
    of them: numbers or booleans, if all are.
    """
    import pandas as pd

    vocabulary, found = Vocabulary(names), dict[int, Hashable]()
    for label in own:
        if (code := vocabulary.find(as_name(label))) is not None:
            found.setdefault(code, label)
    is_text = any(isinstance(label, str) for label in found.values())
    rest = list(names) if is_text else _literals(names)
    labels = pd.Series([found.get(code, each) for code, each in enumerate(rest)], dtype=object)
    if labels.map(type).nunique() > 1 and labels.infer_objects().dtype == object:
        return np.array(names, object)  # scikit-learn takes no mixed labels
    return labels.infer_objects().to_numpy()


def _literals(names: Sequence[str]) -> list[Hashable]:
    """JSON's numbers have no leading zeros, so a code such as 007 stays text."""
    with suppress(ValueError):
        values = [json.loads(name.lower()) for name in names]
        kinds = set(map(type, values))
        if (kinds == {bool} or kinds <= {int, float}) and len(set(values)) == len(names):
            return values
    return list(names)
