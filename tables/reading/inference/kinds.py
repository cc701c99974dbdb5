"""Guessing from a column's cells that it holds categories, though they may look like numbers."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from inpp.tables.grid import CELLS
from inpp.tables.reading.cells.numbers import Ranges
from inpp.tables.spelling import fold, fold_header, truth

_PADDED = re.compile(r"0\d+(\.\d+)?")
_CODE = re.compile(r"[A-Z]?\d+(?:\.(\d+))?")
_CODE_NAME = re.compile(r"icd|(^|_)(code|dx|diag\w*|cpt|drg|opcs|atc)(_|\d|$)")
_TICKS = frozenset("x✓✔☑☒✅") | {"ticked", "on", "selected"}
_GRADES = (r"neg(ative)?|nil|none|absent|normal|-|0", r"trace|tr|±|\+/?-")
_PLUSES = re.compile(r"(\d) ?\+|\+{1,5}")
_NO_ANSWER = re.compile(
    r"unk(nown)?|missing|miss|ni|nask|naku|asku|navu|msk|inv|oth|nd|n\.?[ad]|nk|dk|refused|declined"
    r"|(not|no|don'?t) \w+|pending|x+|\?+"
)
_FEW_WORDS = 5


def are_codes(name: str, sample: Sequence[str]) -> bool:
    """As 007 or 008.45 are, and not as an instrument's 036.6 and 101.2 are."""
    if not sample or not all(found := [_CODE.fullmatch(text) for text in sample]):
        return False
    decimals = {len(each[1] or "") for each in found if each}
    is_padded, is_few = any(map(_PADDED.fullmatch, sample)), len(set(sample)) <= CELLS
    if decimals == {0}:
        return is_padded
    if is_padded:
        return is_few or len(decimals) > 1
    return bool(_CODE_NAME.search(fold_header(name))) and 4 * len(set(sample)) <= len(sample)


def is_tick(name: str, text: str) -> bool:
    """Whether a form writes this for a ticked box, as it may the box's own name."""
    is_own_name = len(text) > 2 and fold_header(text) in fold_header(name)
    return bool(truth(text)) or fold(text) in _TICKS or is_own_name


def grade_of(text: str) -> int | None:
    """Its place on a scale such as negative, trace, 1+, 2+."""
    if pluses := _PLUSES.fullmatch(text := fold(text)):
        return 1 + (int(pluses[1]) if pluses[1] else len(text))
    return next((at for at, grade in enumerate(_GRADES) if re.fullmatch(grade, text)), None)


def are_grades(texts: Iterable[str]) -> bool:
    """One `3+` is the open end of a count. Two such ends, or a `1+`, are steps of a scale."""
    pluses = {grade_of(text) for text in set(texts) if _PLUSES.fullmatch(fold(text))}
    return len(pluses) > 1 or pluses == {2}


def is_text(parsed: Iterable[Ranges], words: Sequence[str], k: int) -> bool:
    """Whether a column is words or codes, rather than numbers with some `words` among them."""
    parsed = list(parsed)
    unread = sum(int((ranges.bad | (ranges.lo > ranges.hi)).sum()) for ranges in parsed)
    numbers = np.concatenate([r.lo[r.given & (r.lo <= r.hi)] for r in parsed])
    distinct = len(np.unique(numbers))
    is_scale = distinct <= CELLS // 2  # such as 1, 2, 3, "more"
    if is_scale:  # and 1, 2, 3a, 3b, where a letter is no unit
        unread += sum(map(_count_lettered, parsed))
    if not unread:
        return False
    are_few = 0 < len(words) <= _FEW_WORDS
    if are_few and distinct >= 4 and all(_NO_ANSWER.fullmatch(fold(word)) for word in words):
        return False
    if are_few and not is_scale:
        return False
    return unread > len(numbers) or (is_scale and unread >= max(k, len(numbers) / 50))


def _count_lettered(ranges: Ranges) -> int:
    if ranges.units is None or not (len(ranges.unit) == 1 and ranges.unit.isalpha()):
        return 0
    lettered = ranges.given & (ranges.units.to_numpy(zero_copy_only=False) != "")
    return int(lettered.sum()) if (ranges.given & ~lettered).any() else 0
