"""What leaves a labeller: label sets for one owner's records, by pseudonym."""

import io
from dataclasses import dataclass
from typing import IO, Any, Self

import numpy as np

from inpp.storage.formats import check_format
from inpp.storage.packing import PackedFile, pieces
from inpp.tables.sets import LabelSets

FORMAT = 1
ARRAY_TYPES = {"pseudonym": np.dtype("B"), "ruled_out": np.dtype("?")}


@dataclass(frozen=True, eq=False)
class Submission:
    schema_hash: str
    owner: str
    pseudonyms: np.ndarray
    labels: LabelSets

    @classmethod
    def read(cls, file: IO[bytes]) -> Self:
        packed = PackedFile(file, "A stored submission")
        header = packed.layout.header
        check_format(header.get("format"), FORMAT, "A stored submission")
        labels = LabelSets(packed.read("ruled_out"))
        return cls(header["schema"], header["owner"], packed.read("pseudonym"), labels)

    def to_file(self) -> io.BytesIO:
        arrays = {"pseudonym": self.pseudonyms, "ruled_out": self.labels.ruled_out}
        arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
        return io.BytesIO(b"".join(pieces(arrays, file_header(self.schema_hash, self.owner))))


def file_header(schema_hash: str, owner: str) -> dict[str, Any]:
    return {"format": FORMAT, "schema": schema_hash, "owner": owner}


def as_keys(pseudonyms: np.ndarray) -> np.ndarray:
    """Each row as one value, to sort and compare. No pseudonym is the empty one."""
    return np.ascontiguousarray(pseudonyms).view(f"S{pseudonyms.shape[1]}").ravel()
