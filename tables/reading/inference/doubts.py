"""What a draft cannot tell from the cells, gathered into one note for each kind of doubt."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from inpp.storage.errors import plural, quoted
from inpp.tables.reading.checking.missing import likely_missing

_FEW_NUMBERS = range(3, 11)


@dataclass(eq=False)
class Doubts:
    maybe_codes: list[str] = field(default_factory=list)
    maybe_missing: dict[str, list[float]] = field(default_factory=dict)
    maybe_names: dict[str, tuple[str, int]] = field(default_factory=dict)

    def of_numbers(self, name: str, values: np.ndarray, *, integer: bool) -> None:
        if integer and len(np.unique(values)) in _FEW_NUMBERS:
            self.maybe_codes.append(name)
        if codes := likely_missing(values):
            self.maybe_missing[name] = codes

    def of_gaps(self, name: str, words: Counter[str]) -> None:
        """`words` were read as gaps in a column of categories."""
        if words:
            self.maybe_names[name] = words.most_common(1)[0]

    def notes(self) -> list[str]:
        notes = []
        for name, codes in self.maybe_missing.items():
            written = [f"{code:.10g}" for code in codes]
            flags = " ".join(f"--missing {f'{name}={code}'!r}" for code in written)
            notes.append(
                f"In {name!r}, {' and '.join(written)} may stand for a missing value, but was read "
                f"as a measurement. For a gap, pass {flags}."
            )
        if names := self.maybe_names:
            found = ", ".join(
                f"{plural(n, 'cell')} of {word!r} in {name!r}" for name, (word, n) in names.items()
            )
            name, (word, _) = next(iter(names.items()))
            notes.append(
                f"Read as gaps: {found}. If one is a category, such as a country, keep it with "
                f"--map-value {f'{name}:{word}={word}'!r}."
            )
        if codes_in := self.maybe_codes:
            notes.append(
                f"Read the few whole numbers in {quoted(codes_in, 30)} as amounts. If they are "
                f"codes for categories, pass --category {codes_in[0]!r}."
            )
        return notes
