"""What has become of the recorded rows since: whose are gone from the table, or differ."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from inpp.privacy.ledger.matches import MatchedTable
from inpp.tables.sets import number_in_order

# More than this at once is likelier a broken export than so many requests to be erased.
SUSPICIOUS_SHARE = 0.4


@dataclass(frozen=True, eq=False)
class Changes:
    """What became of the recorded rows. The masks `gone` and `edited` hold whole people.

    `people` numbers each recorded row's person, as well as the ledger or else the table knows it.
    Without ids or people, an edited row cannot be found, and so is gone.
    """

    matched: MatchedTable
    gone: np.ndarray
    edited: np.ndarray
    people: np.ndarray

    @classmethod
    def of(cls, matched: MatchedTable) -> Self:
        recorded, table, rows = matched.recorded, matched.keys, matched.found
        gone, now = rows < 0, table[rows]
        if table.keeps_ids(recorded):
            gone = np.where(recorded.ids != b"", ~np.isin(recorded.ids, table.ids), gone)
        if table.keeps_people(recorded):
            gone = np.where(recorded.people != b"", ~np.isin(recorded.people, table.people), gone)
        if matched.unlabelled is not None:
            gone &= ~recorded.named_in(matched.unlabelled)
        relabelled = (recorded.labelled != b"") & (recorded.labelled != now.labelled)
        differs = (rows < 0) | (recorded.rows != now.rows) | relabelled
        learned = (recorded.people == b"") & (now.people != b"") & (rows >= 0)
        people = number_in_order(np.where(learned, now.people, recorded.persons))
        gone = np.isin(people, people[gone])
        return cls(matched, gone, np.isin(people, people[differs]) & ~gone, people)

    def count(self, rows: np.ndarray) -> int:
        """How many people these recorded rows are."""
        return len(np.unique(self.people[rows]))

    @property
    def nouns(self) -> tuple[str, str]:
        """The singular and plural of what `count` counts."""
        return ("person", "people") if self.matched.keys.has_people else ("row", "rows")

    def too_small(self, q: float) -> np.ndarray:
        """The family of each box that was made of k rows, and turns out to hold fewer people."""
        return self.matched.families.too_small(self.people, q)

    def unfit(self, q: float) -> frozenset[int]:
        """The families that must not leave anew, whether or not the steward has erased them."""
        return self.matched.families.holding(self.gone) | {*self.too_small(q).tolist()}

    def why_no_scores(self, erased: np.ndarray) -> str:
        """Say why the holdout is not scored, if so.

        Scores on two sets of rows would differ by a score on the few rows between them.
        """
        held_out = self.matched.families.of_rows < 0
        if (self.gone | self.edited | erased)[held_out].any():
            return "The owner's held-out rows have changed, so it no longer scores."
        if self.matched.keys.has_people and (self.matched.recorded.people[held_out] == b"").any():
            return "The owner held out rows, and not whole people, so it no longer scores."
        return ""

    def rows_to_score(self) -> np.ndarray:
        """Pick from the table the same one row of each held-out person, chosen by its key."""
        held_out = np.flatnonzero(self.matched.families.of_rows < 0)
        rows = self.matched.found[held_out[np.argsort(self.matched.recorded.content[held_out])]]
        rows = rows[self.matched.records.labels.codes[rows] >= 0]
        return rows[np.unique(self.matched.keys.persons[rows], return_index=True)[1]]
