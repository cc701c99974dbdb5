"""A user's table, read against a schema."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from inpp.tables.sets import Boxes, LabelSets


@dataclass(frozen=True, eq=False)
class Records:
    """Raw rows. They never leave the machine that read them.

    `notes` tells the user, in sentences without values, of all that was left out or clipped.
    """

    boxes: Boxes
    labels: LabelSets
    ids: np.ndarray | None = field(default=None, repr=False)
    notes: tuple[str, ...] = ()

    @classmethod
    def concatenate(cls, parts: Sequence["Records"]) -> Self:
        return cls(
            Boxes.concatenate([part.boxes for part in parts]),
            LabelSets.concatenate([part.labels for part in parts]),
        )

    def labelled(self) -> "Records":
        """The rows whose class is certain."""
        return self[self.labels.codes >= 0]

    def without_labels(self) -> "Records":
        return replace(self, labels=LabelSets.unlabelled(len(self), self.labels.classes))

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, rows: np.ndarray) -> "Records":
        ids = None if self.ids is None else self.ids[rows]
        return Records(self.boxes[rows], self.labels[rows], ids, self.notes)
