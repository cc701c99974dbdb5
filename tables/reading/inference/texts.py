"""Counting how many people stand behind each name in a column."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from inpp.tables.reading.checks.missing import means_missing
from inpp.tables.reading.inference.options import InferOptions
from inpp.tables.reading.table import RawTable
from inpp.tables.sets import count_different, count_distinct
from inpp.tables.spelling import fold, truth

# A table's distinct spellings, which of them each cell has, and each cell's person, if known.
Part = tuple[list[str], np.ndarray, np.ndarray | None]

_ANSWERS: dict[bool | None, str] = {True: "Yes", False: "No"}


@dataclass(frozen=True, eq=False, repr=False)
class Texts:
    """The cells of one column, from all tables. Without `people`, each counts as a person.

    `answers` has the spellings of yes and no that were joined, each with its name.
    """

    names: list[str]
    which: np.ndarray
    people: np.ndarray | None
    answers: dict[str, str] = field(default_factory=dict)

    @classmethod
    def gather(cls, parts: Iterable[Part]) -> Self:
        numbers: dict[str, int] = {}
        cells: list[np.ndarray] = [np.empty(0, np.int8)]
        people = []
        for spellings, which, persons in parts:
            own = [numbers.setdefault(text, len(numbers)) for text in spellings]
            is_same = own == list(range(len(own)))
            cells.append(which if is_same else np.array(own, np.int64)[which])
            people += [] if persons is None else [persons]
        return cls(list(numbers), np.concatenate(cells), np.concatenate(people) if people else None)

    def counts(self) -> Counter[str]:
        return Counter(dict(zip(self.names, self._counts.tolist(), strict=True)))

    @cached_property
    def _counts(self) -> np.ndarray:
        if self.people is None:
            return np.bincount(self.which, minlength=len(self.names))
        return count_distinct(self.which, self.people, len(self.names))

    def count_outside(self, names: Collection[str]) -> int:
        """How many people have a cell that is none of these."""
        outside = np.array([name not in names for name in self.names], bool)[self.which]
        return int(outside.sum()) if self.people is None else count_different(self.people[outside])

    def codes_for(self, names: Collection[str]) -> dict[str, str]:
        return {text: name for text, name in self.answers.items() if name in names}

    def without(self, gaps: Collection[str]) -> "Texts":
        is_name = np.array([text not in gaps for text in self.names], bool)
        if is_name.all():
            return self
        kept = is_name[self.which]
        return Texts(
            [self.names[number] for number in np.flatnonzero(is_name)],
            (np.cumsum(is_name) - 1)[self.which[kept]],
            None if self.people is None else self.people[kept],
        )

    def cells(self) -> list[str]:
        return [self.names[number] for number in self.which.tolist()]

    def renamed(self, rename: Callable[[str], str]) -> "Texts":
        names = [rename(text) for text in self.names]
        numbers = {name: number for number, name in enumerate(dict.fromkeys(names))}
        if names == self.names:
            return self
        if len(numbers) == len(names):
            return Texts(names, self.which, self.people)
        which = np.array([numbers[name] for name in names], np.int64)[self.which]
        return Texts(list(numbers), which, self.people)

    def common(self, column: str, options: InferOptions, key: Callable[[str], str]) -> "Texts":
        """Leave out the cells whose `key` too few people share for it to sway a guess."""
        counts = self.renamed(key).counts()
        rare = {each for each, n in counts.items() if not options.may_show(n, column, each)}
        return self.without({text for text in self.names if key(text) in rare})

    def respelled(self, column: str, options: InferOptions) -> "Texts":
        """Join the spellings of one name, under the commonest if enough people write that."""
        usual: dict[str, str] = {}
        named = {}
        for text, people in sorted(self.counts().items(), key=lambda item: (-item[1], item[0])):
            if (folded := fold(text)) not in usual:
                usual[folded] = text if options.may_show(people, column, folded) else folded
            named[text] = usual[folded]
        return self.renamed(named.__getitem__)

    def unified(self, column: str, options: InferOptions, notes: list[str]) -> "Texts":
        """Join the spellings of one name, and the ways of writing yes or no."""
        texts = self.respelled(column, options)
        if len(texts.names) < len(self.names):
            notes.append(
                f"Read {len(self.names)} spellings in {column!r} as {len(texts.names)} names, "
                "since they differ only in case, spacing or a final point or zero. The schema can "
                "list each."
            )
        common = texts.common(column, options, fold).names
        if answers := _answers(common):
            pairs = ", ".join(f"{old!r} as {new!r}" for old, new in answers.items())
            notes.append(f"In {column!r}, read {pairs}. The schema can list each.")
            usual = _ANSWERS
        else:
            usual = _usual_answers(common, texts.names)
        return replace(texts.renamed(lambda text: usual.get(truth(text), text)), answers=answers)


def _usual_answers(common: list[str], names: list[str]) -> dict[bool | None, str]:
    """In a column of yes and no, find the names that rare ways of writing them are read as.

    >>> _usual_answers(["no"], ["no", "N", "yes", "TRUE"]), _usual_answers(["N"], ["N", "S"])
    ({False: 'no', True: 'Yes'}, {})
    """
    usual = {truth(name): name for name in common}
    if None in usual or len(usual) < len(common) or all(len(name) < 2 for name in common):
        return {}
    ways = Counter(map(truth, names))
    return usual | {said: n for said, n in _ANSWERS.items() if said not in usual and ways[said] > 1}


def _answers(names: Collection[str]) -> dict[str, str]:
    """If a column says yes or no in several ways, and nothing else, the name for each odd way.

    >>> _answers(["yes", "no", "TRUE", "0", "unknown"]), _answers(["N", "T", "F"])
    ({'TRUE': 'Yes', '0': 'No'}, {})
    """
    said = {name: truth(name) for name in names if not means_missing(name)}
    ways = Counter(said.values())
    has_word = any(len(fold(name)) > 1 for name in said)
    if ways.keys() != {True, False} or (max if has_word else min)(ways.values()) < 2:
        return {}
    meant = {name: _ANSWERS[answer] for name, answer in said.items()}
    return {name: usual for name, usual in meant.items() if fold(name) != fold(usual)}


def shared_labels(places: Iterable[tuple[RawTable, int]]) -> dict[str, str]:
    """The value labels of a column in these tables, or none if they disagree on a code."""
    labels: dict[str, str] = {}
    for table, position in places:
        for code, label in table.value_labels.get(position, {}).items():
            if fold(labels.setdefault(code, label)) != fold(label):
                return {}
    return labels
