"""What a draft cannot tell from the cells, gathered into one note for each kind of doubt."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from inpp.storage.errors import plural, quoted
from inpp.tables.reading.checks.missing import are_quotable, likely_missing, means_missing
from inpp.tables.spelling import Vocabulary, fold, likely_meant
from inpp.tables.units import is_unit, usual_unit
from inpp.tables.wording import missing_options, option, value_options

_FEW_NUMBERS = range(3, 11)
_ENOUGH = 20  # values, to speak of where a table's lie
_MOST_CLIPPED = 0.1
_LEAST_FACTOR = 1.6  # no two usual units are closer


@dataclass(eq=False)
class Doubts:
    maybe_codes: list[str] = field(default_factory=list)
    maybe_names: dict[str, tuple[str, int]] = field(default_factory=dict)
    constant: list[str] = field(default_factory=list)
    clipped: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)

    def of_numbers(self, name: str, values: np.ndarray, *, integer: bool) -> None:
        values = values[np.isfinite(values)]
        if not len(values):
            return
        if integer and len(np.unique(values)) in _FEW_NUMBERS:
            self.maybe_codes.append(name)
        codes = likely_missing(values)
        if not are_quotable(codes, int(np.isin(values, codes).sum())):
            self.others.append(
                f"In {name!r}, some values lie far apart from all the others. Convert them if they "
                "are in another unit, or name them with --missing if they are codes."
            )
        elif codes:
            written = [f"{code:.10g}" for code in codes]
            self.others.append(
                f"In {name!r}, {' and '.join(written)} may stand for a missing value, but was read "
                f"as a measurement. If so, pass {missing_options(name, written)}."
            )
        if values.min() == values.max():
            self.constant.append(name)

    def of_ranges(self, name: str, by_table: Mapping[str, np.ndarray]) -> None:
        """Doubt a column whose tables' values hardly overlap, as they do in two units."""
        bulks = {
            source: np.quantile(values, [0.1, 0.5, 0.9])
            for source, values in by_table.items()
            if len(values) >= _ENOUGH
        }
        if len(bulks) > 1:
            low, high = (end(bulks, key=lambda source: bulks[source][1]) for end in (min, max))
            is_apart = bulks[low][2] < bulks[high][0]
            if is_apart and bulks[high][1] >= _LEAST_FACTOR * bulks[low][1]:
                self.others.append(
                    f"In {name!r}, the ranges of {low} and {high} hardly overlap. If that is "
                    "another unit or a code for missing, draft a schema from each, with --scale "
                    "or --missing for the one, and merge them."
                )

    def of_ends(self, name: str, values: np.ndarray, grid: Sequence[float]) -> None:
        """Doubt a coarse range that leaves out a large share, as it does in a small table."""
        if ((values < grid[0]) | (values > grid[-1])).mean() > _MOST_CLIPPED:
            self.clipped.append(name)

    def of_classes(self, label: str, counts: Counter[str]) -> None:
        codes = [name for name in counts if means_missing(name)]
        if all(name.isascii() and name.isdigit() for name in counts):
            apart = likely_missing(np.repeat([*map(float, counts)], [*counts.values()]))
            codes = [name for name in counts if float(name) in apart]
        if codes:
            self.others.append(
                f"In {label!r}, {quoted(codes)} may stand for a missing label, but was read as a "
                f"class. If so, pass {missing_options(label, codes)}."
            )

    def of_spellings(
        self,
        name: str,
        names: Sequence[str],
        codes: Mapping[str, str],
        by_table: Mapping[str, Iterable[str]],
    ) -> None:
        """Doubt categories that may mean the same, given the spellings that each table has."""
        known = Vocabulary(names)
        own = {
            source: {at for text in texts for at in known.matches(codes.get(text, text))}
            for source, texts in by_table.items()
        }
        apart = (
            f"{one} and {other} share no category, and "
            for one, other in combinations(own, 2)
            if len(own[one]) > 1 and len(own[other]) > 1 and not own[one] & own[other]
        )
        words = [text for text in names if len(text) > 1]
        short = {text: likely_meant(text, words) for text in names if len(text) == 1}
        pairs = [f"{text}={word}" for text, word in short.items() if word and text.isalpha()]
        found = next(apart, "")
        if found or len(pairs) > 1:
            self.others.append(
                f"In {name!r}, {found}the schema lists {quoted(names)}. If some mean the same, "
                f"pass {value_options(name, pairs)}."
            )
        are_units = all(map(is_unit, names)) and len({*map(usual_unit, names)}) > 1
        if are_units and ("unit" in fold(name) or "/" in names[0]):
            self.others.append(
                f"{name!r} holds several units, so another column may be in several. Convert that "
                f"to one in the file, and pass {option('drop', name)}."
            )

    def of_gaps(self, name: str, words: Counter[str]) -> None:
        """Doubt the `words` that were read as missing in a column of categories."""
        if words:
            self.maybe_names[name] = words.most_common(1)[0]

    def notes(self) -> list[str]:
        notes = list(self.others)
        if names := self.maybe_names:
            found = ", ".join(
                f"{plural(n, 'cell')} of {word!r} in {name!r}" for name, (word, n) in names.items()
            )
            name, (word, _) = next(iter(names.items()))
            notes.append(
                f"Read as missing: {found}. If one is a category, such as a country, keep it with "
                f"{value_options(name, [f'{word}={word}'])}."
            )
        if self.clipped:
            notes.append(
                f"Over a tenth of the values in {quoted(self.clipped, 30)} lie beyond the drafted "
                "range and will be clipped, since a range may not show its ten most extreme "
                "people. Widen the grid to the plausible values, or use `inpp schema import`."
            )
        if self.constant:
            notes.append(
                f"There is only one number in {quoted(self.constant, 30)}. If that is a code "
                "for missing, such as 0, name it with --missing."
            )
        if codes_in := self.maybe_codes:
            notes.append(
                f"Read the few whole numbers in {quoted(codes_in, 30)} as amounts. If they are "
                f"codes for categories, pass {option('category', codes_in[0])}."
            )
        return notes
