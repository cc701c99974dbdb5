"""What a user can say about a file that the file does not say itself."""

import csv
import re
from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from inpp.storage.errors import InputError
from inpp.storage.values import Value
from inpp.tables.spelling import Vocabulary


class ReadOptions(Value):
    """`column_map` and `class_map` go from the file's spellings to the schema's."""

    sheet: str | None = None
    columns: tuple[str, ...] | None = None
    decimal: Literal[".", ","] | None = None
    id_column: str | None = None
    person_column: str | None = None
    column_map: dict[str, str] = Field(default_factory=dict)
    class_map: dict[str, str] = Field(default_factory=dict)

    def own_spellings(self, classes: Sequence[str]) -> list[str]:
        """The schema's classes as the user writes them, where just one of theirs maps to each."""
        vocabulary, own = Vocabulary(classes), list(classes)
        targets = {yours: vocabulary.find(theirs) for yours, theirs in self.class_map.items()}
        for yours, code in targets.items():
            if code is not None and list(targets.values()).count(code) == 1:
                own[code] = yours
        return own if len(set(own)) == len(own) else list(classes)


def parse_names(text: str) -> list[str]:
    """`a,b,"c, d"` as three names."""
    return [name.strip() for name in next(csv.reader([text], skipinitialspace=True))]


def parse_pairs(pairs: list[str], flag: str) -> dict[str, str]:
    """Each `YOURS=THEIRS`. The sign in `<=` or `>=` is part of a name.

    >>> parse_pairs(["low=<=50K", "2=1"], "--map-class")
    {'low': '<=50K', '2': '1'}
    """
    parsed = {}
    for pair in pairs:
        sides = [side.strip() for side in re.split(r"(?<![<>])=", pair, maxsplit=1)]
        if len(sides) != 2 or not all(sides):
            raise InputError(f"{flag} {pair!r} is not a pair. Write it as YOURS=THEIRS.")
        parsed[sides[0]] = sides[1]
    return parsed
