"""An owner's whole contribution under the `private` preset. Every count in it is noisy."""

from dataclasses import dataclass
from typing import IO, Self

import numpy as np

from inpp.storage.arrays import Arrays
from inpp.storage.packing import PackedFile, pieces
from inpp.tables.release import FORMAT, Encoding, file_header

ARRAY_TYPES = {
    **dict.fromkeys(("en.scale", "in.scale", "in.question"), np.dtype("<f8")),
    **dict.fromkeys(("en.tally", "in.tally"), np.dtype("<i8")),
}


@dataclass(frozen=True, eq=False)
class Tallies:
    """Each draw covers other people. Counts and the `scales` of their noise are in `STEPS`.

    `counts`, (draws, lines × classes), are D_EN. `answers` are D_IN: they are of the first
    draws, and each comes with its question, so that it keeps its meaning when others have joined.
    """

    schema_hash: str
    encoding: Encoding
    counts: np.ndarray
    scales: np.ndarray
    questions: np.ndarray
    answers: np.ndarray
    answer_scales: np.ndarray

    @classmethod
    def read(cls, file: IO[bytes]) -> Self:
        header = FORMAT.upgrade(PackedFile(file, "A stored release").fields(), "A stored release")
        names = ("en.tally", "en.scale", "in.question", "in.tally", "in.scale")
        arrays = (header["arrays"][name] for name in names)
        return cls(header["schema"], Encoding(**header["encoding"]), *arrays)

    def to_bytes(self) -> bytes:
        found: Arrays = {"en.tally": self.counts, "en.scale": self.scales}
        found |= {"in.question": self.questions, "in.tally": self.answers}
        found |= {"in.scale": self.answer_scales}
        arrays = {name: np.ascontiguousarray(found[name], t) for name, t in ARRAY_TYPES.items()}
        return b"".join(pieces(arrays, file_header(self.schema_hash, self.encoding)))
