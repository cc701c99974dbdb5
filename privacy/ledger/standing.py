"""What the ledger's entries say of the boxes: which were erased, and which a study has had."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from inpp.privacy.ledger.boxes import Families
from inpp.privacy.ledger.changes import Changes
from inpp.privacy.ledger.entries import (
    DECISIONS,
    BatchEntry,
    Entry,
    ErasureEntry,
    FreshStartEntry,
    ReceiptEntry,
    ReleaseEntry,
)
from inpp.privacy.ledger.history import Cohort
from inpp.storage.errors import InputError


@dataclass(frozen=True, eq=False)
class Standing:
    """The boxes as the whole ledger's `entries` leave them, for the study `recipient`."""

    entries: Sequence[Entry]
    cohorts: Sequence[Cohort]
    recipient: str

    @cached_property
    def erased_families(self) -> frozenset[int]:
        return frozenset(family for erasure in self._erasures for family in erasure.families)

    @property
    def erased_rows(self) -> np.ndarray:
        """A mask of the recorded rows."""
        mask = np.zeros(
            sum(int(c.batch.released.sum()) + len(c.held_out) for c in self.cohorts), bool
        )
        mask[[row for erasure in self._erasures for row in erasure.rows]] = True
        return mask

    @property
    def in_use(self) -> ReleaseEntry | None:
        """The study's last release, unless it has been taken back, or the ledger is unsure."""
        last = None
        for entry in self.entries:
            is_decision = entry.recipient == self.recipient and isinstance(entry, DECISIONS)
            if is_decision or isinstance(entry, FreshStartEntry):
                last = entry
        if isinstance(last, ReleaseEntry) and self.families_in(last) <= self.erased_families:
            return None
        return last if isinstance(last, ReleaseEntry) else None

    def families_at(self, release: ReleaseEntry) -> Families:
        """Give the families of the cohorts that there were at a release."""
        before = self.entries[: release.number - 1]
        return Families.of(self.cohorts[: sum(isinstance(e, BatchEntry) for e in before)])

    def families_in(self, release: ReleaseEntry) -> frozenset[int]:
        return self.families_at(release).all() - {*release.left_out}

    def left_out(self, changes: Changes, q: float) -> frozenset[int]:
        """Give the families that the next release must do without.

        An unfit one that the study holds stays until the steward erases it, but tells no more.
        """
        unfit, held = changes.unfit(q) - self.erased_families, frozenset[int]()
        if unfit and (release := self.in_use):
            held = self.families_in(release) & self._received
            if q > release.encoding.q and unfit & held:
                raise InputError(
                    "The study asks for a higher q, which would tell more of boxes that stand for "
                    "someone who is no longer in the table, or for too few people. "
                    "Run `inpp input erase` first."
                )
        return self.erased_families | (unfit - held)

    @property
    def _received(self) -> frozenset[int]:
        confirmed = (e.of for e in self.entries if isinstance(e, ReceiptEntry))
        releases = [e for n in confirmed if isinstance(e := self.entries[n - 1], ReleaseEntry)]
        last = [each for each in releases if each.recipient == self.recipient][-1:]
        return self.families_in(last[0]) if last else frozenset()

    @property
    def _erasures(self) -> list[ErasureEntry]:
        return [entry for entry in self.entries if isinstance(entry, ErasureEntry)]
