"""What a user can say about the schema that is to be drafted."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from inpp.storage.errors import plural
from inpp.tables.limits import FEWEST_NAMED, NAMING_SPREAD
from inpp.tables.reading.options import ReadOptions


@dataclass(frozen=True)
class InferOptions:
    """`keep` overrules the guess that a column is an id or a date; `category`, a number.

    A `fine` draft has the rows' quantiles, and names whatever k people hold. A `seed` is a trial's.
    """

    label: str
    k: int = 5
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()
    category: Sequence[str] = ()
    reading: ReadOptions = field(default_factory=ReadOptions)
    fine: bool = False
    seed: int | None = None

    def threshold(self) -> int:
        """Draw how many people must stand behind one name or end.

        In a coarse draft it is random, so that a borderline name proves nothing about one person.
        """
        if self.fine:
            return self.k
        return max(self.k, FEWEST_NAMED) + int(self._generator.binomial(NAMING_SPREAD, 0.5))

    @property
    def threshold_in_words(self) -> str:
        count = self.k if self.fine else max(self.k, FEWEST_NAMED) + NAMING_SPREAD // 2
        nouns = ("person", "people") if self.reading.person_column else ("record",)
        return plural(count, *nouns) if self.fine else f"about {plural(count, *nouns)}"

    @cached_property
    def _generator(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)
