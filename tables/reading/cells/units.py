"""Settling the unit of a column whose cells state their own."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow as pa

from inpp.tables.reading.cells.numbers import Ranges
from inpp.tables.units import is_unit, usual_unit

_SMALL_PERCENTAGE = 10  # among larger ones, a bare 0.4 more likely means 40%


def states(units: pa.Array, is_such: Callable[[str], bool]) -> np.ndarray:
    """Which cells state such a unit. Those that state none have ""."""
    encoded = units.dictionary_encode()
    verdicts = np.array([is_such(text) for text in encoded.dictionary.to_pylist()], bool)
    return np.asarray(verdicts[encoded.indices.to_numpy()])


def with_one_unit(ranges: Ranges, units: pa.Array, wanted: str) -> tuple[Ranges, np.ndarray]:
    """The column, and which cells state the `wanted` unit.

    The column's `unit` is that of most other cells, if they agree. A cell in any third is bad.
    """
    encoded = units.dictionary_encode()
    spellings, which = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
    names, first, of_spelling = np.unique(
        [usual_unit(text) for text in spellings], return_index=True, return_inverse=True
    )
    unit, given = of_spelling[which], ranges.given
    is_bare = given & (names == "")[unit]
    is_wanted = given & ~is_bare & (names == usual_unit(wanted))[unit]
    is_stray, usual = given & ~is_bare & ~is_wanted, ""
    if is_stray.any():
        is_usual = is_stray & (unit == np.bincount(unit[is_stray]).argmax())
        spelling = spellings[np.bincount(which[is_usual]).argmax()]
        if 2 * is_usual.sum() > (given & ~is_wanted if is_unit(spelling) else given).sum():
            is_stray, usual = is_stray & ~is_usual, spelling

    rivals = [spellings[at] for at in first if is_unit(spellings[at])] if is_stray.any() else []

    percentages = ranges.hi[given & (names == "%")[unit]]
    is_fraction = is_bare & (ranges.lo > 0) & (ranges.hi < 1)
    if is_fraction.any() and 2 * (percentages > _SMALL_PERCENTAGE).sum() > len(percentages):
        is_stray, rivals = is_stray | is_fraction, ["%", "fractions of 1"]
    remarks, rival_units = ranges.remarks, tuple(rivals) if len(rivals) > 1 else ()
    if usual and is_bare.any():
        remarks += (f"took cells that state no unit to be in {usual},",)
    settled = replace(ranges.unread(is_stray), unit=usual, remarks=remarks, rival_units=rival_units)
    return settled, is_wanted
