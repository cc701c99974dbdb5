"""Replacing the spellings that an owner or a schema has explained."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inpp.tables.reading.cells.column import TextColumn
from inpp.tables.spelling import TRANSPORT_ZERO, Vocabulary, fold

GAP = "NaN"  # and not an empty cell, to which a schema may give a meaning

_PLAIN_NUMBER = r"^-?\d{1,30}([.,]\d{1,30})?$"


@dataclass(frozen=True)
class Recoding:
    """What the options say of one column. A code for missing is among `values`, as `GAP`."""

    values: Mapping[str, str] = field(default_factory=dict)
    scale: tuple[float, float] | None = None


def as_gaps(codes: Iterable[str]) -> dict[str, str]:
    return dict.fromkeys(codes, GAP)


def recode(column: TextColumn, values: Mapping[str, str]) -> TextColumn:
    """Replace each cell that spells a key of `values`. `-9,0` spells `-9`."""
    if not values:
        return column
    own, agreed = Vocabulary(values, codes=True), list(values.values())
    spellings = column.spellings
    # A column may hold a million numbers, and only those of a key's value can spell it.
    keys = _values(pa.array([fold(key) for key in values], spellings.type))
    numbers = _values(spellings)
    found = {
        text: agreed[matches[0]]
        for text in spellings.filter(np.isnan(numbers) | np.isin(numbers, keys)).to_pylist()
        if (matches := own.matches(text))
    }
    if not found:
        return column
    which = pc.index_in(spellings, pa.array(found, spellings.type))
    meant = pa.array(found.values(), spellings.type).take(which)
    return TextColumn(pc.coalesce(meant, spellings), column.which)


def with_true_zeros(cells: pa.Array) -> pa.Array:
    """Replace the tiny number that some readers of SAS transport files make of zero."""
    if not pc.any(pc.or_(pc.ends_with(cells, "-79"), pc.ends_with(cells, "-079"))).as_py():
        return cells
    is_zero = pc.match_substring_regex(cells, f"(?i)^{TRANSPORT_ZERO}$")
    return pc.if_else(is_zero, "0", cells) if pc.any(is_zero).as_py() else cells


def _values(texts: pa.Array) -> np.ndarray:
    plain = pc.if_else(pc.match_substring_regex(texts, _PLAIN_NUMBER), texts, None)
    numbers = pc.cast(pc.replace_substring(plain, ",", "."), pa.float64())
    return np.asarray(numbers.to_numpy(zero_copy_only=False))
