"""What a user can say about the schema that is to be drafted."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from inpp.storage.errors import plural
from inpp.tables.reading.options import ReadOptions


@dataclass(frozen=True)
class InferOptions:
    """`keep` overrules the guess that a column is an id or a date; `category`, a number."""

    label: str
    k: int = 5
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()
    category: Sequence[str] = ()
    reading: ReadOptions = field(default_factory=ReadOptions)

    @property
    def k_in_words(self) -> str:
        if self.reading.person_column:
            return plural(self.k, "person", "people")
        return plural(self.k, "record")
