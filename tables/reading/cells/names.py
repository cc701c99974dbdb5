"""Which of a schema's categories, or classes, a cell means."""

import re
from collections.abc import Mapping, Sequence

from inpp.tables.spelling import Vocabulary, fold, is_gap, truth

_MONTHS = ". jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_BAND = re.compile(r"(\d\d?) ?[-/] ?(\d\d?)")
_ISO_DATE = re.compile(r"\d\d(\d\d)-(\d\d)-(\d\d)")
_SHORT_DATE = re.compile(r"(\d\d?)-([a-z]{3})|([a-z]{3})-(\d\d?)")


class Names:
    """Matches cells to `names`. `codes` stand for those, and `missing` ones for no value.

    `labels` are a statistics file's own, by its codes. A cell is then known by its label, or else
    by its code, unless another label shows that the file's codes are not the schema's.
    With `truths`, any yes or no finds the one among two names that says the same.

    >>> names = Names(["No", "Yes"], {"9": "No"}, ["-1"])
    >>> [names.matches(text) for text in ("TRUE", "09", "-1.0", "maybe")]
    [[1], [0], None, []]
    """

    def __init__(
        self,
        names: Sequence[str],
        codes: Mapping[str, str] | None = None,
        missing: Sequence[str] = (),
        labels: Mapping[str, str] | None = None,
        *,
        truths: bool = True,
    ) -> None:
        codes, place = codes or {}, {name: position for position, name in enumerate(names)}
        meanings: dict[str, int | None] = {**place, **dict.fromkeys(missing)}
        meanings |= {code: place[name] for code, name in codes.items()}
        self._spellings, self._meanings = Vocabulary(meanings, codes=True), [*meanings.values()]
        self._names = Vocabulary(names, codes=True)
        self._bands = {
            (int(band[1]), int(band[2])): at
            for n, at in place.items()
            if (band := _BAND.fullmatch(n))
        }
        answers = {truth(name): position for name, position in place.items() if name != "other"}
        is_yes_or_no = answers.keys() == {True, False} and len(place.keys() - {"other"}) == 2
        self._truths = answers if truths and is_yes_or_no else {}
        self._has_numbered_codes = any(map(str.isdigit, codes))
        self._code_of = {label: code for code, label in (labels or {}).items()}
        self._codes_agree = all(
            len({*(self._by_label(label) or ()), *(self._by_text(code) or ())}) < 2
            for label, code in self._code_of.items()
        )

    def matches(self, text: str) -> list[int] | None:
        """The names that it may be: none if it is unknown, and None if it is a gap."""
        if text not in self._code_of:
            return self._by_text(text)
        found = self._by_label(text)
        return self._by_text(self._code_of[text]) if found == [] and self._codes_agree else found

    def is_known_only_by_code(self, text: str) -> bool:
        return text in self._code_of and self._by_label(text) == [] and bool(self.matches(text))

    def _by_label(self, label: str) -> list[int] | None:
        return self._names.matches(label) or self._by_text(label)

    def _by_text(self, text: str) -> list[int] | None:
        if found := self._spellings.matches(text):
            meant = [self._meanings[position] for position in found]
            return sorted({at for at in meant if at is not None}) or None
        if is_gap(text):
            return None
        # F is a sex more often than it is false, and 1 is no yes beside the schema's own codes.
        is_open = fold(text) in ("f", "t") or (self._has_numbered_codes and fold(text).isdigit())
        if self._truths and not is_open and (said := truth(text)) is not None:
            return [self._truths[said]]
        bands = {self._bands.get(band) for band in _bands_of(text)} if self._bands else set()
        return sorted(at for at in bands if at is not None)


def _bands_of(text: str) -> list[tuple[int, int]]:
    """The bands, such as `5-9` or `10-14`, that a spreadsheet would have saved as this date."""
    if iso := _ISO_DATE.fullmatch(text):
        year, month, day = map(int, iso.groups())
        bands = [(month, day), (day, month)]
        return [*bands, (month, year)] if day == 1 else bands
    if (short := _SHORT_DATE.fullmatch(text.lower())) and (short[2] or short[3]) in _MONTHS:
        month, number = _MONTHS.index(short[2] or short[3]), int(short[1] or short[4])
        return [(month, number), (number, month)]
    return []
