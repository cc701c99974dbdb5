"""What a proposal to release boxes or tallies adds to any other: an account of the table."""

from abc import abstractmethod
from typing import NamedTuple

import numpy as np

from inpp.disclosures.kind import Proposal
from inpp.home import declines
from inpp.protocol.messages import Study
from inpp.storage.values import Value
from inpp.tables import Records
from inpp.tables.records import Misfit


class Rows(Value):
    """What became of the rows: each is `released` or `pending`, or is numbered under one cause."""

    released: int
    pending: int
    held_back: dict[str, list[int]]

    @classmethod
    def of(cls, records: Records, is_released: np.ndarray, causes: dict[str, np.ndarray]) -> "Rows":
        assert records.row_numbers is not None, "they were read from a file"
        is_free = ~np.any([*causes.values()], axis=0)
        return cls(
            released=int((is_free & is_released).sum()),
            pending=int((is_free & ~is_released).sum()),
            held_back={
                cause: records.row_numbers[rows].tolist()
                for cause, rows in causes.items()
                if rows.any()
            },
        )


class Reading(NamedTuple):
    """How the table was read: its number of `rows`, and what to tell the steward."""

    rows: int
    notes: list[str]
    misfits: list[Misfit]


class ReleaseProposal(Proposal):
    """A proposal that can also account for the table. All of that stays at home."""

    @abstractmethod
    def reading(self) -> Reading: ...

    @abstractmethod
    def rows(self) -> Rows: ...

    @abstractmethod
    def advice(self) -> list[str]:
        """Say what still stands after the table or the policy has changed, and what to run."""

    def warnings(self) -> list[str]:
        """Give what the daemon should log of the request itself."""
        return []


def name_release(noun: str, study: Study) -> tuple[str, str]:
    return declines.request_of(study), f"{noun} ({study.encoding})"
