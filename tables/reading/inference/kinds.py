"""Guessing from a column's cells that it holds categories, though they may look like numbers."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from inpp.tables.grid import CELLS
from inpp.tables.reading.cells.numbers import Ranges
from inpp.tables.reading.checks.missing import means_missing
from inpp.tables.spelling import fold, fold_header, truth
from inpp.tables.units import is_unit

_PADDED = re.compile(r"0\d+(\.\d+)?")
_CODE = re.compile(r"[A-Z]?\d+(?:\.(\d+))?")
_CODE_NAME = re.compile(r"icd|(^|_)(code|dx|diag\w*|cpt|drg|opcs|atc|zip|postcode)(_|\d|$)")
_INNER_DIGIT = re.compile(r"[1-9]|(?<=.)0(?=.)")
_LIST = re.compile(r"(0|[1-9]\d?)(, ?[1-9]\d?)*")
_MOST_CHOICES = 9
_ICD = re.compile(r"\d{3}(\.\d\d?)?")
_TICKS = {*"x*+✓✔☑☒✅", "-1", "ticked", "on", "selected", "present", "positive", "pos"}
_GRADES = (r"neg(ative)?|nil|none|absent|normal|-|0", r"trace|tr|±|\+/?-")
_PLUSES = re.compile(r"(\d) ?\+|\+{1,5}")
_STEP = re.compile(r"(\d) ?([+-]?)")
_NO_ANSWER = re.compile(r"miss|oth|n\.?[ad]|dk|(not|no|don'?t) \w+|x+|\?+")
_FEW_WORDS, _SOME_WORDS = 5, 12


def are_codes(name: str, sample: Sequence[str]) -> bool:
    """Whether cells are codes, as 007 and 008.45 are, and an instrument's 036.6 is not."""
    found = [_CODE.fullmatch(text) for text in sample]
    if not sample or not all(found):
        return False
    decimals = {len(each[1] or "") for each in found if each}
    is_padded, is_few = any(map(_PADDED.fullmatch, sample)), len(set(sample)) <= CELLS
    repeats = 4 * len(set(sample)) <= len(sample)
    is_named = bool(_CODE_NAME.search(fold_header(name)))
    if decimals == {0}:
        return is_padded or (is_named and repeats and min(map(len, sample)) >= 3)
    if is_padded:
        return is_few or len(decimals) > 1
    is_icd = len(decimals - {0}) > 1 and all(map(_ICD.fullmatch, sample))
    # No instrument writes 250.00 beside 401.9, time after time.
    keeps_zeros = is_few and repeats and any(re.search(r"\.\d0$", text) for text in sample)
    return (is_named and (repeats or is_icd)) or (is_icd and keeps_zeros)


def shape_of(text: str) -> str:
    """Reduce a cell to what tells a code from an amount: its letters, digits and outer zeros.

    >>> shape_of("V45.10"), shape_of("007"), shape_of("102.5")
    ('A99.90', '099', '999.9')
    """
    return re.sub("[A-Z]", "A", _INNER_DIGIT.sub("9", re.sub(r"^0$|(?<!\.\d)0$", "9", text)))


def are_lists(cells: Counter[str], *, beside_points: bool, fewest: int) -> bool:
    """Whether cells such as `1,3` list ticked choices, and are no decimals. `cells` counts people.

    A list names each choice once, and as a rule in order. Decimals such as 2,0 or 3,3 do not.
    """
    lists: dict[tuple[int, ...], int] = {}
    strays = 0
    for text, people in cells.items():
        parts = tuple(map(int, text.split(","))) if _LIST.fullmatch(text) else ()
        if not parts or len({*parts}) < len(parts):
            strays += people
        elif len(parts) > 1:
            lists[parts] = lists.get(parts, 0) + people
    if sum(lists.values()) < fewest or strays >= max(3, sum(lists.values()) / 20):
        return False
    if sum(people for parts, people in lists.items() if len(parts) > 2) >= fewest:
        return True
    if {parts[1] for parts in lists} <= {5, 25, 75}:  # halves and quarters, as in doses
        return False
    unordered = sum(people for parts, people in lists.items() if sorted(parts) != [*parts])
    if unordered >= max(3, sum(lists.values()) / 20):
        return beside_points and len(lists) >= 5 and max(map(max, lists)) <= _MOST_CHOICES
    return beside_points or len(lists) >= 4 or len({parts[0] for parts in lists}) > 1


def is_tick(name: str, text: str) -> bool:
    """Whether a form writes this for a ticked box, as it may the box's own name."""
    is_own_name = len(text) > 2 and fold_header(text) in fold_header(name)
    return bool(truth(text)) or fold(text) in _TICKS or is_own_name


def grade_of(text: str) -> int | None:
    """Give a cell's place on a scale such as negative, trace, 1+, 2+."""
    text = fold(text)
    if pluses := _PLUSES.fullmatch(text):
        return 1 + (int(pluses[1]) if pluses[1] else len(text))
    return next((at for at, grade in enumerate(_GRADES) if re.fullmatch(grade, text)), None)


def in_grade_order(names: Sequence[str]) -> list[str] | None:
    """Sort names from least to most, if they are all on one scale.

    >>> in_grade_order(["1+", "neg", "2+"]), in_grade_order(["4", "4+", "4-", "5"])
    (['neg', '1+', '2+'], ['4-', '4', '4+', '5'])
    """
    if are_grades(names) and None not in map(grade_of, names):
        return sorted(names, key=lambda text: grade_of(text) or 0)
    steps = {text: step for text in names if (step := _STEP.fullmatch(fold(text)))}
    if are_grades(names) and len(steps) == len(names):
        return sorted(
            names, key=lambda text: (steps[text][1], ["-", "", "+"].index(steps[text][2]))
        )
    return None


def are_grades(texts: Iterable[str]) -> bool:
    """Whether they are grades: two ends such as `3+`, a `1+`, or one below a 4. One is a count."""
    texts = {*map(fold, texts)}
    pluses = {grade_of(text) or 0 for text in texts if _PLUSES.fullmatch(text)}
    highest = max((1 + int(text) for text in texts if re.fullmatch(r"\d", text)), default=0)
    return len(pluses) > 1 or pluses == {2} or min(pluses, default=highest) < highest


def is_graded(sample: Sequence[str], common: Sequence[str]) -> bool:
    """Whether a column's cells are grades, but for a few slips. Only `common` ones are proof."""
    odd = {text for text in {*sample} if grade_of(text) is None and not _STEP.fullmatch(fold(text))}
    return are_grades(common) and 10 * sum(text in odd for text in sample) < len(sample)


def is_text(parsed: Iterable[Ranges], words: Sequence[str], k: int) -> bool:
    """Whether a column is words or codes, rather than numbers with some `words` among them."""
    parsed = list(parsed)
    unread = sum(int(ranges.unreadable.sum()) for ranges in parsed)
    numbers = np.concatenate([r.lo[r.given & (r.lo <= r.hi)] for r in parsed])
    distinct = len(np.unique(numbers))
    is_scale = distinct <= CELLS // 2  # such as 1, 2, 3, "more"
    if is_scale:  # and 1, 2, 3a, 3b, where a letter is no unit
        unread += sum(map(_count_lettered, parsed))
    if not unread:
        return False
    if any(ranges.rival_units for ranges in parsed) and distinct + len(words) > CELLS // 2:
        return False
    words = list({*map(fold, words)})
    are_gaps = all(means_missing(word) or _NO_ANSWER.fullmatch(word) for word in words)
    if 0 < len(words) <= _FEW_WORDS and distinct >= 4 and are_gaps:
        return False
    if 0 < len(words) <= _SOME_WORDS and not is_scale:
        return False
    return unread > len(numbers) or (is_scale and unread >= max(k, len(numbers) / 50))


def has_bare_numbers(ranges: Ranges) -> bool:
    """Whether it has numbers, other than `11th`, or the 0 and 1 that may be a no and a yes."""
    is_number = ranges.given & (ranges.lo == ranges.hi) & ~np.isin(ranges.lo, (0, 1))
    if ranges.units is not None and not is_unit(ranges.unit):
        is_number &= ranges.units.to_numpy(zero_copy_only=False) == ""
    return bool(is_number.any())


def _count_lettered(ranges: Ranges) -> int:
    if ranges.units is None or not (len(ranges.unit) == 1 and ranges.unit.isalpha()):
        return 0
    lettered = ranges.given & (ranges.units.to_numpy(zero_copy_only=False) != "")
    return int(lettered.sum()) if (ranges.given & ~lettered).any() else 0
