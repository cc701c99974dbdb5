"""A user's table, read against a schema."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from inpp.storage.errors import InputError, quoted
from inpp.tables.axes import Observed
from inpp.tables.sets import Boxes, LabelSets, number_in_order


@dataclass(frozen=True)
class Misfit:
    """A way in which a table is not what its schema means, with the option that mends it.

    It may name a value that several rows share, so it is for the owner's eyes, and not for a log.
    A column that `is_lacking` is absent or empty, and so gives no wrong value.
    """

    column: str | None
    message: str
    is_lacking: bool = False

    def __str__(self) -> str:
        if self.column is None:
            return self.message
        return f"Column {self.column!r} does not fit the schema. {self.message}"


def misfit_fields(misfits: Sequence[Misfit]) -> dict[str, object]:
    """Give misfits as the commands' JSON has them."""
    problems = [{"column": misfit.column, "message": misfit.message} for misfit in misfits]
    return {"fits": not misfits, "problems": problems}


class DoesNotFit(InputError):
    """Stops a table from being used. `for_log` says the same, and names only the columns."""

    def __init__(self, found: Mapping[str, Sequence[Misfit]]) -> None:
        columns = dict.fromkeys(m.column for each in found.values() for m in each if m.column)
        flags = shlex.join(word for column in columns for word in ("--accept-misfit", column))
        lines = [f"{source}: {misfit}" for source, each in found.items() for misfit in each]
        advice = (
            f"To go on with such a column as it is, at the risk of wrong results, pass {flags}."
        )
        super().__init__("\n".join([*lines, advice]))
        self.for_log = (
            f"The table does not fit the study's schema in {quoted(columns)}. "
            "`inpp input status` gives the cause and the fix."
        )


def require_fit(misfits: Mapping[str, Sequence[Misfit]]) -> None:
    """Stop if any of these tables, by name, has a misfit."""
    if any(misfits.values()):
        raise DoesNotFit(misfits)


@dataclass(frozen=True, eq=False)
class Records:
    """Raw rows. They never leave the machine that read them.

    `notes` tells the user, in sentences without values, of all that was left out or clipped.
    `people` names each row's person, as bytes. Without it, every row counts as a person.
    `former_ids` and `former_people` are spellings under which a ledger may know the same rows.
    `misfits` are what the check against the schema found in the whole table, and nobody has
    accepted.
    `row_numbers` are those in the file, as messages give them.
    `outcomes` are the schema's further outcomes, where they were read.
    `observed` is the exact time or measurement, if the outcome is one.
    """

    boxes: Boxes
    labels: LabelSets
    ids: np.ndarray | None = field(default=None, repr=False)
    notes: tuple[str, ...] = ()
    people: np.ndarray | None = field(default=None, repr=False)
    misfits: tuple[Misfit, ...] = field(default=(), repr=False)
    former_ids: np.ndarray | None = field(default=None, repr=False)
    former_people: np.ndarray | None = field(default=None, repr=False)
    row_numbers: np.ndarray | None = field(default=None, repr=False)
    outcomes: Boxes | None = field(default=None, repr=False)
    observed: Observed | None = field(default=None, repr=False)

    @classmethod
    def concatenate(cls, parts: Sequence["Records"]) -> Self:
        people = [part.people for part in parts if part.people is not None]
        outcomes = [part.outcomes for part in parts if part.outcomes is not None]
        observed = [part.observed for part in parts if part.observed is not None]
        return cls(
            Boxes.concatenate([part.boxes for part in parts]),
            LabelSets.concatenate([part.labels for part in parts]),
            people=np.concatenate(people) if len(people) == len(parts) else None,
            outcomes=Boxes.concatenate(outcomes) if len(outcomes) == len(parts) else None,
            observed=Observed.concatenate(observed) if len(observed) == len(parts) else None,
        )

    def with_outcomes(self) -> "Records":
        """Lay the rows out as `Schema.with_outcomes()` does."""
        if self.outcomes is None:
            return self
        lo = np.hstack([self.boxes.lo, self.outcomes.lo])
        hi = np.hstack([self.boxes.hi, self.outcomes.hi])
        return replace(self, boxes=Boxes(lo, hi), outcomes=None)

    def person_numbers(self) -> np.ndarray:
        """Each row's person, numbered from 0 in the order in which they first appear."""
        return np.arange(len(self)) if self.people is None else self._numbers.astype(int)

    @cached_property
    def _numbers(self) -> np.ndarray:
        assert self.people is not None
        return number_in_order(self.people).astype(np.int32)

    def rows_of_their_people(self) -> np.ndarray:
        """For each row, how many rows its person has."""
        if self.people is None:
            return np.ones(len(self), np.int32)
        return np.bincount(self._numbers).astype(np.int32)[self._numbers]

    def count_people(self) -> int:
        return len(self) if self.people is None else int(self._numbers.max(initial=-1)) + 1

    @property
    def is_labelled(self) -> np.ndarray:
        """Which rows have a certain class, a measurement, or a time, censored or not."""
        return self.labels.codes >= 0 if self.observed is None else self.observed.is_known

    def labelled(self) -> "Records":
        is_labelled = self.is_labelled
        return self if is_labelled.all() else self[is_labelled]

    def without_labels(self) -> "Records":
        labels = LabelSets.unlabelled(len(self), self.labels.classes)
        return replace(self, labels=labels, observed=None)

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, rows: np.ndarray) -> "Records":
        ids = None if self.ids is None else self.ids[rows]
        people = None if self.people is None else self.people[rows]
        numbers = None if self.row_numbers is None else self.row_numbers[rows]
        boxes, labels = self.boxes[rows], self.labels[rows]
        outcomes = None if self.outcomes is None else self.outcomes[rows]
        kept = Records(boxes, labels, ids, self.notes, people, self.misfits)
        observed = None if self.observed is None else self.observed[rows]
        return replace(kept, row_numbers=numbers, outcomes=outcomes, observed=observed)
