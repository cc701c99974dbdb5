"""How far a run has come. It is saved before each unmasking and after each sum."""

import secrets
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import Field

from inpp.models.bundle.federation import RoundReport
from inpp.storage.arrays import Arrays, pack_arrays, unpack_arrays
from inpp.storage.files import write_atomically
from inpp.storage.formats import Format
from inpp.storage.values import Value

FORMAT = Format()

# From each array's name in the file to its field.
_ARRAYS = {
    "parameters": "parameters",
    "velocity": "velocity",
    "pace": "control_variate",
    "first": "first",
}


class RunState(Value):
    """A run's progress. `cohort` are the owners that take part, and `spent` numbers the last sum.

    A private run has `used` so many parts of its cost, for which it has `opened` so many sums.
    """

    run: str = Field(default_factory=lambda: secrets.token_hex(16))
    cohort: tuple[str, ...] = ()
    counts: tuple[int, ...] = ()
    spent: int = -1
    rounds: tuple[RoundReport, ...] = ()
    used: int = 0
    opened: int = 0

    @property
    def has_begun(self) -> bool:
        return self.spent >= 0

    @property
    def has_lost_counts(self) -> bool:
        return self.has_begun and not self.counts


@dataclass(eq=False)
class Checkpoint:
    """A run's state and its arrays.

    `first` are the parameters of Model 1. `arrays` are whatever else a kind of run keeps.
    """

    path: Path
    state: RunState
    parameters: np.ndarray
    velocity: np.ndarray
    control_variate: np.ndarray
    first: np.ndarray
    arrays: Arrays = field(default_factory=dict)

    @classmethod
    def open(cls, path: Path, initial: np.ndarray) -> Self:
        """Read the saved checkpoint, or else begin a new run from the parameters `initial`."""
        if not path.exists():
            return cls(
                path, RunState(), initial, np.zeros(len(initial)), np.zeros(len(initial)), initial
            )
        arrays, header = unpack_arrays(path.read_bytes(), f"The checkpoint {path}")
        header = FORMAT.upgrade(header | {"arrays": arrays}, f"The checkpoint {path}")
        arrays = header.pop("arrays")
        state = RunState.parse(header, f"The checkpoint {path}")
        known = {kept: arrays.pop(name) for name, kept in _ARRAYS.items()}
        return cls(path, state, **known, arrays=arrays)

    def update(self, **changes: object) -> None:
        self.state = self.state.model_copy(update=changes)

    def save(self, **changes: object) -> None:
        """Write it to disk, with these changes to its state."""
        self.update(**changes)
        arrays = self.arrays | {name: getattr(self, kept) for name, kept in _ARRAYS.items()}
        header = self.state.model_dump(mode="json") | {"format": FORMAT.version}
        write_atomically(self.path, pack_arrays(arrays, header), private=True)
