"""What a user can say about the schema that is to be drafted."""

import hashlib
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from inpp.storage.errors import plural
from inpp.tables.limits import FEWEST_NAMED, NAMING_SPREAD
from inpp.tables.reading.axis_options import AxisOptions
from inpp.tables.reading.options import ReadOptions


@dataclass(frozen=True)
class InferOptions:
    """How to draft. `keep` overrules the guess of an id or a date, and `category` of a number.

    A `fine` draft has the rows' quantiles, and names whatever k people hold. A `seed` is a trial's.
    Without `one_row_per_person`, a coarse draft takes rows that look repeated for one person's.
    """

    label: str
    k: int = 5
    drop: Sequence[str] = ()
    keep: Sequence[str] = ()
    category: Sequence[str] = ()
    reading: ReadOptions = field(default_factory=ReadOptions)
    fine: bool = False
    seed: int | None = None
    one_row_per_person: bool = False
    outcomes: Sequence[str] = ()
    axis: AxisOptions = field(default_factory=AxisOptions)

    def threshold(self, *subject: str) -> int:
        """Give how many people must stand behind one name or end, which `subject` stands for.

        In a coarse draft it is random, so that a borderline name proves nothing about one person.
        """
        if self.fine:
            return self.k
        tosses = hashlib.blake2b(repr((self._secret, subject)).encode()).digest()[:NAMING_SPREAD]
        return max(self.k, FEWEST_NAMED) + sum(toss % 2 for toss in tosses)

    def may_show(self, people: int, *subject: str) -> bool:
        """Whether what so many people wrote may sway a guess, and so show in the draft."""
        if self.fine or people < FEWEST_NAMED:
            return self.fine and people > 0
        return people >= self.threshold(*subject)

    @property
    def threshold_in_words(self) -> str:
        count = self.k if self.fine else max(self.k, FEWEST_NAMED) + NAMING_SPREAD // 2
        nouns = ("person", "people") if self.reading.person_column else ("record",)
        return plural(count, *nouns) if self.fine else f"about {plural(count, *nouns)}"

    @cached_property
    def _secret(self) -> int:
        return secrets.randbits(128) if self.seed is None else self.seed
