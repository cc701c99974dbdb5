"""What leaves an input party: the two interval data sets, D_EN and D_IN."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import IO, Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from inpp.storage.arrays import Arrays
from inpp.storage.errors import InputError
from inpp.storage.formats import Format, unchanged
from inpp.storage.packing import PackedFile, digest_of, pieces
from inpp.storage.values import Stable
from inpp.tables.guarantee import GROUPS, USUAL_EPSILON, Delta, Guarantee, RecordEpsilon
from inpp.tables.mechanisms import Mechanism, Preset
from inpp.tables.schema import Schema
from inpp.tables.sets import Boxes, LabelSets, Rows

FORMAT = Format(unchanged)  # 2 may hold tallies
PSEUDONYM_BYTES = 16

# The wide types come first, so that every array is aligned.
ARRAY_TYPES = {
    **dict.fromkeys(("en.lo", "en.hi", "in.lo", "in.hi", "sets.epsilon"), np.dtype("<f8")),
    **dict.fromkeys(("en.count", "in.count", "in.parent", "sets.box"), np.dtype("<i8")),
    **dict.fromkeys(("en.ruled_out", "in.ruled_out", "sets.ruled_out"), np.dtype("?")),
    "sets.pseudonym": np.dtype("B"),
}


class Encoding(Stable):
    """What a study asks of its owners: a preset, the smallest group k, and D_IN's share q.

    Tallies have no use for k and q, and come with the `record_epsilon` and `delta` that they cost.
    """

    FIRST_FIELDS = ("preset", "k", "q")

    preset: Preset
    k: Annotated[int, Field(ge=2, le=1_000)]
    q: Annotated[float, Field(ge=0, le=1)]
    record_epsilon: RecordEpsilon | None = None
    delta: Delta | None = None

    @model_validator(mode="after")
    def _check_cost(self) -> Self:
        if {self.record_epsilon is None, self.delta is None} != {not self.mechanism.is_charged}:
            raise ValueError("`record_epsilon` and `delta` go with tallies, and only with them")
        return self

    @classmethod
    def of(
        cls,
        preset: str | None = None,
        k: int | None = None,
        q: float | None = None,
        record_epsilon: float | None = None,
        delta: float | None = None,
    ) -> Self:
        """A preset's own settings, except for those given. The default is `private`."""
        if preset is None:
            if (k, q) != (None, None):
                raise InputError(
                    f"--k and --q are for groups, and the default is noisy counts. {GROUPS}"
                )
            preset = Preset.PRIVATE
        if preset not in list(Preset):
            raise InputError(f"There is no preset {preset!r}. Use {', '.join(Preset)}.")
        named = Preset(preset)
        k, q = named.usual_k if k is None else k, named.usual_q if q is None else q
        fields = {"preset": preset, "k": k, "q": q}
        if named.mechanism.is_charged:
            if q != named.usual_q:
                raise InputError(f"The preset {preset} has no boxes to refine with --q. {GROUPS}")
            cost = Guarantee.of(USUAL_EPSILON if record_epsilon is None else record_epsilon, delta)
            fields |= {"record_epsilon": cost.epsilon, "delta": cost.delta}
        elif (record_epsilon, delta) != (None, None):
            raise InputError(
                f"The preset {preset} releases boxes, which have no differential privacy. With "
                "--record-epsilon or --delta, use --preset private, or train with --mode federated."
            )
        return cls.parse(fields, "The choice of k and q")

    @property
    def mechanism(self) -> Mechanism:
        return self.preset.mechanism

    @property
    def cost(self) -> Guarantee:
        assert self.record_epsilon, "only tallies have one"
        return Guarantee.of(self.record_epsilon, self.delta)

    def check_outcome(self, schema: Schema) -> None:
        """Refuse groups for a time. They treat events and censored people unlike each other."""
        if schema.time and self.mechanism.payload == "boxes":
            raise InputError(
                f"The preset {self.preset} makes groups, which would distort the risks of a time "
                "to an event. Use the preset private. A study with it can also train with "
                "--mode federated or --mode regression.",
                code="needs-classes",
            )

    def __str__(self) -> str:
        terms = self.cost if self.mechanism.is_charged else f"k = {self.k}, q = {self.q:g}"
        return f"{self.preset}, {terms}"


@dataclass(frozen=True, eq=False)
class Groups:
    """Boxes with their labels, and how many records each stands for."""

    boxes: Boxes
    labels: LabelSets
    counts: np.ndarray

    def __post_init__(self) -> None:
        if self.counts.shape != (len(self.boxes),) or len(self.labels) != len(self.boxes):
            raise InputError("Every box needs exactly one label set and one count.")

    @classmethod
    def concatenate(cls, parts: Sequence["Groups"]) -> Self:
        return cls(
            Boxes.concatenate([part.boxes for part in parts]),
            LabelSets.concatenate([part.labels for part in parts]),
            np.concatenate([part.counts for part in parts]),
        )

    @classmethod
    def from_arrays(cls, arrays: Arrays, part: str) -> Self:
        boxes = Boxes(arrays[f"{part}.lo"], arrays[f"{part}.hi"])
        return cls(boxes, LabelSets(arrays[f"{part}.ruled_out"]), arrays[f"{part}.count"])

    def to_arrays(self, part: str) -> Arrays:
        return {
            f"{part}.lo": self.boxes.lo,
            f"{part}.hi": self.boxes.hi,
            f"{part}.ruled_out": self.labels.ruled_out,
            f"{part}.count": self.counts,
        }

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, rows: Rows) -> "Groups":
        return Groups(self.boxes[rows], self.labels[rows], self.counts[rows])


@dataclass(frozen=True, eq=False)
class RecordSets:
    """A label set for each record whose box has no class.

    `boxes` gives its row in `Release.finest()`. `pseudonyms` has `PSEUDONYM_BYTES` bytes a row,
    all zero for a record without one.
    """

    boxes: np.ndarray
    labels: LabelSets
    pseudonyms: np.ndarray

    def __len__(self) -> int:
        return len(self.boxes)


@dataclass(frozen=True, eq=False)
class Release:
    """An owner's whole contribution to a study.

    `coarse` is D_EN and `fine` is D_IN. `parents` gives, for each row of D_IN, the row of D_EN
    that it refines, or -1 where it stands for other records. A box either has one class, or
    rules nothing out and has its records' labels in `sets`.
    """

    schema_hash: str
    encoding: Encoding
    coarse: Groups
    fine: Groups
    parents: np.ndarray
    sets: RecordSets

    def of_columns(self, study: Schema, used: Schema) -> Self:
        """Keep only the columns of a model that leaves some of the study's out."""
        coarse, fine = (
            replace(p, boxes=study.select(p.boxes, used)) for p in (self.coarse, self.fine)
        )
        return replace(self, coarse=coarse, fine=fine)

    def to_arrays(self) -> Arrays:
        """All of the release's arrays, in the order and types of `ARRAY_TYPES`."""
        arrays = self.coarse.to_arrays("en") | self.fine.to_arrays("in")
        arrays |= {
            "in.parent": self.parents,
            "sets.box": self.sets.boxes,
            "sets.ruled_out": self.sets.labels.ruled_out,
            "sets.epsilon": self.sets.labels.epsilons,
            "sets.pseudonym": self.sets.pseudonyms,
        }
        return {
            name: np.ascontiguousarray(arrays[name], kind) for name, kind in ARRAY_TYPES.items()
        }

    @classmethod
    def read(cls, file: IO[bytes]) -> Self:
        header = FORMAT.upgrade(PackedFile(file, "A stored release").fields(), "A stored release")
        arrays = header["arrays"]
        labels = LabelSets(arrays["sets.ruled_out"], arrays["sets.epsilon"])
        return cls(
            header["schema"],
            Encoding(**header["encoding"]),
            Groups.from_arrays(arrays, "en"),
            Groups.from_arrays(arrays, "in"),
            arrays["in.parent"],
            RecordSets(arrays["sets.box"], labels, arrays["sets.pseudonym"]),
        )

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        return cls.read(io.BytesIO(content))

    def to_bytes(self) -> bytes:
        return b"".join(pieces(self.to_arrays(), file_header(self.schema_hash, self.encoding)))

    def digest(self) -> str:
        """The SHA-256 of its file. It names the release in approvals, ledgers and receipts."""
        return digest_of(self.to_arrays(), file_header(self.schema_hash, self.encoding))

    def finest(self) -> Groups:
        """D_IN, then the D_EN boxes that it does not refine: the most that the release tells."""
        return Groups.concatenate([self.fine, self.coarse[self._unrefined]])

    def only(self, coarse: np.ndarray, fine: np.ndarray) -> "Release":
        """The boxes that two masks keep, with their sets. A box and its finer groups go alike."""
        parents = self.parents[fine]
        renumbered = np.append(np.cumsum(coarse) - 1, -1)[parents]
        finest = np.concatenate([fine, coarse[self._unrefined]])
        sets, stays = self.sets, np.flatnonzero(finest[self.sets.boxes])
        boxes = (np.cumsum(finest) - 1)[sets.boxes[stays]]
        return replace(
            self,
            coarse=self.coarse[coarse],
            fine=self.fine[fine],
            parents=renumbered,
            sets=RecordSets(boxes, sets.labels[stays], sets.pseudonyms[stays]),
        )

    def coarse_rows(self) -> np.ndarray:
        """For each row of `finest()`, the row of D_EN that holds it, or -1."""
        return np.concatenate([self.parents, np.flatnonzero(self._unrefined)])

    @property
    def is_empty(self) -> bool:
        return not len(self.coarse) + len(self.fine)

    @property
    def min_group(self) -> int:
        return int(np.concatenate([self.coarse.counts, self.fine.counts]).min())

    @property
    def _unrefined(self) -> np.ndarray:
        return unrefined(len(self.coarse), self.parents)


def unrefined(boxes: int, parents: np.ndarray) -> np.ndarray:
    """Which of D_EN's boxes are nobody's parent."""
    mask = np.ones(boxes, bool)
    mask[parents[parents >= 0]] = False
    return mask


def file_header(schema_hash: str, encoding: Encoding) -> dict[str, Any]:
    return {
        "format": 2 if encoding.mechanism.payload == "tallies" else 1,  # it is part of the digest
        "schema": schema_hash,
        "encoding": encoding.model_dump(mode="json"),
    }
