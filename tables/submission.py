"""What leaves a labeller: label sets for one owner's records, by pseudonym."""

import io
from dataclasses import dataclass
from typing import IO, Any, Self

import numpy as np

from inpp.storage.formats import Format
from inpp.storage.packing import PackedFile, pieces
from inpp.tables.sets import LabelSets

FORMAT = Format()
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
        header = FORMAT.upgrade(packed.fields(), "A stored submission")
        arrays = header["arrays"]
        labels = LabelSets(arrays["ruled_out"])
        return cls(header["schema"], header["owner"], arrays["pseudonym"], labels)

    def to_file(self) -> io.BytesIO:
        arrays = {"pseudonym": self.pseudonyms, "ruled_out": self.labels.ruled_out}
        arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
        return io.BytesIO(b"".join(pieces(arrays, file_header(self.schema_hash, self.owner))))


def file_header(schema_hash: str, owner: str) -> dict[str, Any]:
    # Version 1 holds every submission, and both ends hash this header.
    return {"format": 1, "schema": schema_hash, "owner": owner}


def as_keys(pseudonyms: np.ndarray) -> np.ndarray:
    """Each row as one value, to sort and compare. No pseudonym is the empty one."""
    return np.ascontiguousarray(pseudonyms).view(f"S{pseudonyms.shape[1]}").ravel()
