"""Telling a record that has only its id from a remark, when either fills one cell of a line."""

import re
from collections.abc import Iterable

_IN_NAMES = frozenset("-_.'\u2019")


class IdStyle:
    """How the cells of a column are written: their words, digits and punctuation.

    >>> ids, names = IdStyle(["MRN 0041"]), IdStyle(["Ann Lee"])
    >>> ids.fits("MRN 0042"), ids.fits("Exported by the ward"), ids.fits("Source: 7")
    (True, False, False)
    >>> names.fits("Maria de la Cruz"), names.fits("Exported by the ward")
    (True, False)
    """

    def __init__(self, cells: Iterable[str]) -> None:
        known = set(cells) - {""}
        self._most_words = max((len(cell.split()) for cell in known), default=1)
        self._digits = {_has_digit(cell) for cell in known} or {True, False}
        self._marks = _IN_NAMES.union(*map(_marks, known))

    def fits(self, cell: str) -> bool:
        words = cell.split()
        is_long_name = self._most_words > 1 and cell[:1].isupper() and words[-1].istitle()
        return (
            (len(words) <= self._most_words or is_long_name)
            and _has_digit(cell) in self._digits
            and _marks(cell) <= self._marks
        )


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))


def _marks(cell: str) -> set[str]:
    return set(re.findall(r"[^\w\s]", cell))
