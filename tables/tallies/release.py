"""An owner's whole contribution under the `private` preset. Every count in it is noisy."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Self

import numpy as np

from inpp.storage.arrays import Arrays
from inpp.storage.packing import PackedFile, pieces
from inpp.tables.release import FORMAT, Encoding, file_header
from inpp.tables.tallies.layout import TallyLayout
from inpp.tables.tallies.question import ScoreQuestion

ARRAY_TYPES = {
    **dict.fromkeys(("en.scale", "in.scale", "in.question"), np.dtype("<f8")),
    **dict.fromkeys(("en.tally", "in.tally"), np.dtype("<i8")),
}


@dataclass(frozen=True, eq=False)
class Tallies:
    """Each draw covers other people. Counts and the `scales` of their noise are in `STEPS`.

    `counts`, (draws, lines × classes), are D_EN. `answers` are D_IN: each comes with the question
    that it answers, so that it keeps its meaning when Model 1 has changed.
    """

    schema_hash: str
    encoding: Encoding
    counts: np.ndarray
    scales: np.ndarray
    questions: np.ndarray
    answers: np.ndarray
    answer_scales: np.ndarray

    @staticmethod
    def widths(layout: TallyLayout) -> dict[str, tuple[int, ...]]:
        """Each array's shape, after its first axis."""
        question, answer = ScoreQuestion.sizes(layout)
        lines, classes = layout.shape
        return {"in.question": (question,), "en.tally": (lines * classes,), "in.tally": (answer,)}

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

    def answered(self) -> Iterator[tuple[np.ndarray, np.ndarray, float]]:
        """Each question's vector, with its answer and the scale of that one's noise."""
        return zip(self.questions, self.answers, self.answer_scales.tolist(), strict=True)
