"""Which boxes stand for which of the ledger's records.

A box is never made smaller, since the difference would show who left it. Boxes that could be
subtracted from one another form a *family*, which leaves or is erased whole: a D_EN box with its
finer groups, or all the overlapping bins of a class. Families are numbered across the cohorts, as
are the recorded rows. Cohorts are only ever added, so the ledger can store both numbers.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from inpp.privacy.ledger.history import Cohort
from inpp.tables import Release
from inpp.tables.sets import count_distinct


@dataclass(frozen=True, eq=False)
class Families:
    """The family of each cohort's boxes and groups, and of each recorded row; -1 if held out."""

    cohorts: Sequence[Cohort]
    of_coarse: Sequence[np.ndarray]
    of_fine: Sequence[np.ndarray]
    of_rows: np.ndarray

    @classmethod
    def of(cls, cohorts: Sequence[Cohort]) -> Self:
        of_coarse, of_fine, of_rows, offset = [], [], [np.arange(0)], 0
        for cohort in cohorts:
            batch, coarse = cohort.batch, np.arange(len(cohort.batch.coarse))
            if cohort.encoding.mechanism.overlaps:
                codes = batch.coarse.labels.codes
                _, first, which = np.unique(codes, return_index=True, return_inverse=True)
                coarse = first[which]
            fine = len(coarse) + np.arange(len(batch.fine))
            fine[batch.parents >= 0] = coarse[batch.parents[batch.parents >= 0]]
            of_coarse.append(offset + coarse)
            of_fine.append(offset + fine)
            of_rows.append(offset + np.concatenate([fine, coarse])[batch.home[batch.released]])
            of_rows.append(np.full(len(cohort.held_out), -1))
            offset += len(coarse) + len(fine)
        return cls(cohorts, of_coarse, of_fine, np.concatenate(of_rows))

    def all(self) -> frozenset[int]:
        return frozenset(np.concatenate([np.arange(0), *self.of_coarse, *self.of_fine]).tolist())

    def holding(self, rows: np.ndarray) -> frozenset[int]:
        """The families that stand for any of these recorded rows."""
        return frozenset(self.of_rows[rows].tolist()) - {-1}

    def rows_of(self, families: Collection[int]) -> np.ndarray:
        return np.isin(self.of_rows, list(families))

    def of_release(self, q: float) -> tuple[np.ndarray, np.ndarray]:
        """The family of each box of D_EN and of D_IN, in a release of all the cohorts."""
        shown = (f[c.batch.shown(q)] for c, f in zip(self.cohorts, self.of_fine, strict=True))
        none = np.arange(0)
        return np.concatenate([none, *self.of_coarse]), np.concatenate([none, *shown])

    def count_boxes(self, families: Collection[int], q: float) -> int:
        return int(np.isin(np.concatenate(self.of_release(q)), list(families)).sum())

    def take_out(
        self, release: Release, families: Collection[int], already: Collection[int] = ()
    ) -> Release:
        """Take more families out of a release of all the cohorts, which lacks some `already`."""
        if not families:
            return release
        present = (
            each[~np.isin(each, list(already))] for each in self.of_release(release.encoding.q)
        )
        return release.only(*(~np.isin(each, list(families)) for each in present))

    def too_small(self, people: np.ndarray, q: float) -> np.ndarray:
        """The family of each box that a release shows, and that holds fewer than k people.

        `people` numbers each recorded row's person.
        """
        found, start = [np.arange(0)], 0
        for cohort, coarse, fine in zip(self.cohorts, self.of_coarse, self.of_fine, strict=True):
            batch = cohort.batch
            groups = batch.home[batch.released]
            own = people[start : start + len(groups)]
            start += len(groups) + len(cohort.held_out)
            if cohort.encoding.mechanism.is_k_anonymous:
                k = cohort.encoding.k
                found.append(fine[batch.shown(q) & (count_distinct(groups, own, len(fine)) < k)])
                found.append(coarse[count_distinct(batch.parents[groups], own, len(coarse)) < k])
        return np.concatenate(found)
