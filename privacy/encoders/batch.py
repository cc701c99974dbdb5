"""Records that were encoded together, and the releases that can be drawn from them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from inpp.tables import Boxes, Encoding, Groups, LabelSets, Records, RecordSets, Release, Schema
from inpp.tables.release import PSEUDONYM_BYTES, unrefined
from inpp.tables.sets import row_bytes


@dataclass(frozen=True, eq=False)
class Batch:
    """All that could ever leave for some records, whatever q is asked for later.

    `coarse` is in random order, and `fine` holds the finer groups of all its boxes. `parents`
    gives each fine group's box, or -1 if it has none. `home` gives each record's row in the
    concatenation of `fine` and `coarse`, the finest that holds it, or -1 if it was withheld.
    `labels` is what may leave of each record's label.
    """

    coarse: Groups
    fine: Groups
    parents: np.ndarray
    home: np.ndarray
    labels: LabelSets

    @property
    def released(self) -> np.ndarray:
        return self.home >= 0

    def shown(self, q: float) -> np.ndarray:
        """Which fine groups are in D_IN: those of the first share q of the boxes.

        A higher q therefore only adds to what a lower one gave.
        """
        return self.parents < round(q * len(self.coarse))

    def finest_rows(self, q: float) -> np.ndarray:
        """Each released record's row in `Release.finest()`, for a release of this batch alone."""
        shown = self.shown(q)
        whole = unrefined(len(self.coarse), self.parents[shown])
        rows = np.cumsum(np.concatenate([shown, whole])) - 1
        rows[np.flatnonzero(~shown)] = rows[len(shown) + self.parents[~shown]]
        return rows[self.home[self.released]]

    def records(self, q: float) -> Records:
        """Each released record, as the finest box that q shows, with its label."""
        shown = self.shown(q)
        whole = unrefined(len(self.coarse), self.parents[shown])
        boxes = Boxes.concatenate([self.fine.boxes[shown], self.coarse.boxes[whole]])
        return Records(boxes[self.finest_rows(q)], self.labels[self.released])


def assemble(
    batches: Sequence[Batch],
    schema: Schema,
    encoding: Encoding,
    pseudonyms: np.ndarray | None = None,
) -> Release:
    """One release of all the batches. `pseudonyms` are of their released records, in turn."""
    fine, parents, offset = [], [], 0
    for batch in batches:
        shown = batch.shown(encoding.q)
        fine.append(batch.fine[shown])
        parents.append(np.where(batch.parents[shown] < 0, -1, batch.parents[shown] + offset))
        offset += len(batch.coarse)
    return Release(
        schema.hash,
        encoding,
        Groups.concatenate([batch.coarse for batch in batches]),
        Groups.concatenate(fine),
        np.concatenate(parents),
        _record_sets(batches, encoding.q, pseudonyms),
    )


def _record_sets(batches: Sequence[Batch], q: float, pseudonyms: np.ndarray | None) -> RecordSets:
    """Gather the sets, sorted by content so that their order tells nothing of file or groups."""
    boxes, labels, needs_set = [], [], []
    next_fine, next_coarse = 0, sum(int(batch.shown(q).sum()) for batch in batches)
    for batch in batches:
        rows, shown = batch.finest_rows(q), batch.shown(q)
        fine = int(shown.sum())
        codes = np.concatenate([batch.fine.labels.codes, batch.coarse.labels.codes])
        needs_set.append(codes[batch.home[batch.released]] < 0)
        boxes.append(np.where(rows < fine, rows + next_fine, rows - fine + next_coarse))
        labels.append(batch.labels[np.flatnonzero(batch.released)[needs_set[-1]]])
        next_fine += fine
        next_coarse += int(unrefined(len(batch.coarse), batch.parents[shown]).sum())

    wanted = np.concatenate(needs_set)
    box_of, sets = np.concatenate(boxes)[wanted], LabelSets.concatenate(labels)
    names = np.zeros((len(sets), PSEUDONYM_BYTES), np.uint8)
    if pseudonyms is not None:
        names = pseudonyms[wanted]
    order = np.argsort(row_bytes(np.packbits(sets.ruled_out, axis=1), names), kind="stable")
    order = order[np.argsort(box_of[order], kind="stable")]
    return RecordSets(box_of[order], sets[order], names[order])
