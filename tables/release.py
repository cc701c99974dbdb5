"""What leaves an input party: the two interval data sets, D_EN and D_IN."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

from inpp.tables.errors import InputError
from inpp.tables.sets import Boxes, LabelSets, Rows
from inpp.tables.storage import (
    Arrays,
    Value,
    canonical_json,
    check_format,
    pack_arrays,
    unpack_arrays,
)

FORMAT = 1
ARRAY_TYPES = {
    **{
        f"{part}.{name}": np.dtype(dtype)
        for part in ("en", "in")
        for name, dtype in (("lo", "<f8"), ("hi", "<f8"), ("ruled_out", "?"), ("count", "<i8"))
    },
    "in.parent": np.dtype("<i8"),
}


class Preset(StrEnum):
    BALANCED = "balanced"
    STRICT = "strict"
    PAPER = "paper"
    AS_IS = "as-is"

    @property
    def is_grouped(self) -> bool:
        """Whether it uses the `groups` encoder, and so promises k records to a box."""
        return self in (Preset.BALANCED, Preset.STRICT)


_DEFAULTS = {
    Preset.BALANCED: (5, 0.5),
    Preset.STRICT: (11, 0.5),
    Preset.PAPER: (5, 0.3),
    Preset.AS_IS: (5, 0.5),
}


class Encoding(Value):
    """What a study asks of its owners: a preset, the smallest group k, and D_IN's share q."""

    preset: Preset
    k: Annotated[int, Field(ge=2, le=1_000)]
    q: Annotated[float, Field(ge=0, le=1)]

    @classmethod
    def of(
        cls, preset: str = Preset.BALANCED, k: int | None = None, q: float | None = None
    ) -> Self:
        """A preset's own settings, except for those given."""
        if preset not in _DEFAULTS:
            raise InputError(f"There is no preset {preset!r}. Use {', '.join(Preset)}.")
        usual_k, usual_q = _DEFAULTS[Preset(preset)]
        k, q = usual_k if k is None else k, usual_q if q is None else q
        return cls.parse({"preset": preset, "k": k, "q": q}, "The choice of k and q")

    def __str__(self) -> str:
        return f"{self.preset}, k = {self.k}, q = {self.q:g}"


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
class Release:
    """An owner's whole contribution to a study.

    `coarse` is D_EN and `fine` is D_IN. `parents` gives, for each row of D_IN, the row of D_EN
    that it refines, or -1 where it stands for other records.
    """

    schema_hash: str
    encoding: Encoding
    coarse: Groups
    fine: Groups
    parents: np.ndarray

    @classmethod
    def from_arrays(cls, schema_hash: str, encoding: Encoding, arrays: Arrays) -> Self:
        coarse, fine = Groups.from_arrays(arrays, "en"), Groups.from_arrays(arrays, "in")
        return cls(schema_hash, encoding, coarse, fine, arrays["in.parent"])

    def to_arrays(self) -> Arrays:
        """All of the release's arrays, in the order and types of `ARRAY_TYPES`."""
        arrays = self.coarse.to_arrays("en") | self.fine.to_arrays("in")
        arrays["in.parent"] = self.parents
        return {
            name: np.ascontiguousarray(arrays[name], kind) for name, kind in ARRAY_TYPES.items()
        }

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        arrays, header = unpack_arrays(content, "A stored release")
        check_format(header.get("format"), FORMAT, "A stored release")
        return cls.from_arrays(header["schema"], Encoding(**header["encoding"]), arrays)

    def to_bytes(self) -> bytes:
        return pack_arrays(self.to_arrays(), {"format": FORMAT, **self._header()})

    def digest(self) -> str:
        """SHA-256 of the content. It names the release in approvals, ledgers and receipts."""
        arrays = self.to_arrays()
        shapes = {name: array.shape for name, array in arrays.items()}
        digest = hashlib.sha256(canonical_json({**self._header(), "shapes": shapes}))
        for array in arrays.values():
            digest.update(array.reshape(-1).view(np.uint8).data)
        return digest.hexdigest()

    def finest(self) -> Groups:
        """D_IN, then the D_EN boxes that it does not refine: the most that the release tells."""
        unrefined = np.ones(len(self.coarse), bool)
        unrefined[self.parents[self.parents >= 0]] = False
        return Groups.concatenate([self.fine, self.coarse[unrefined]])

    @property
    def min_group(self) -> int:
        return int(np.concatenate([self.coarse.counts, self.fine.counts]).min())

    def _header(self) -> dict[str, Any]:
        return {"schema": self.schema_hash, "encoding": self.encoding.model_dump(mode="json")}
