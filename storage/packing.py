"""Arrays laid end to end in a file that is written as a stream and read in parts.

It is a safetensors file. That library holds all arrays in memory and orders them itself, whereas
here the data section is the very payload that travels on the wire.
"""

import hashlib
import json
import math
import os
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import IO, Any, Self

import numpy as np

from inpp.storage.arrays import Arrays
from inpp.storage.errors import InputError
from inpp.storage.values import canonical_json

_NAMES = {
    np.dtype("<f8"): "F64",
    np.dtype("<i8"): "I64",
    np.dtype("?"): "BOOL",
    np.dtype("B"): "U8",
}
_LONGEST_PREAMBLE = 1 << 20


@dataclass(frozen=True)
class Layout:
    """Each array's type and shape, in the order of the payload, and a JSON header."""

    arrays: Mapping[str, tuple[np.dtype, tuple[int, ...]]]
    header: Mapping[str, Any]

    @classmethod
    def of(cls, arrays: Arrays, header: Mapping[str, Any]) -> Self:
        return cls({name: (array.dtype, array.shape) for name, array in arrays.items()}, header)

    @cached_property
    def spans(self) -> dict[str, tuple[int, int]]:
        """Where each array starts and ends in the payload."""
        spans, start = {}, 0
        for name, (kind, shape) in self.arrays.items():
            spans[name] = start, start + math.prod(shape) * kind.itemsize
            start = spans[name][1]
        return spans

    @property
    def size(self) -> int:
        return max(end for _, end in self.spans.values())

    def preamble(self) -> bytes:
        """Give all of the file that comes before the payload."""
        spans = self.spans
        entries: dict[str, Any] = {"__metadata__": {"header": canonical_json(self.header).decode()}}
        for name, (kind, shape) in self.arrays.items():
            entries[name] = {"dtype": _NAMES[kind], "shape": shape, "data_offsets": spans[name]}
        text = json.dumps(entries, separators=(",", ":")).encode()
        text += b" " * (-len(text) % 8)
        return len(text).to_bytes(8, "little") + text


def pieces(arrays: Arrays, header: Mapping[str, Any]) -> Iterator[bytes | memoryview]:
    """Yield a file's content, without a copy of the arrays, which must be contiguous."""
    yield Layout.of(arrays, header).preamble()
    yield from (array.reshape(-1).view(np.uint8).data for array in arrays.values())


def digest_of(arrays: Arrays, header: Mapping[str, Any]) -> str:
    """Compute the SHA-256 of the file."""
    digest = hashlib.sha256()
    for piece in pieces(arrays, header):
        digest.update(piece)
    return digest.hexdigest()


class PackedFile:
    """An open file, of which only the rows asked for are in memory. Threads may `read` it."""

    def __init__(self, file: IO[bytes], what: str) -> None:
        self._file, self._turn = file, threading.Lock()
        kinds = {name: kind for kind, name in _NAMES.items()}
        try:
            file.seek(0)
            length = min(int.from_bytes(file.read(8), "little"), _LONGEST_PREAMBLE)
            entries = json.loads(file.read(length))
            header = json.loads(entries.pop("__metadata__")["header"])
            shapes = {n: (kinds[e["dtype"]], tuple(e["shape"])) for n, e in entries.items()}
            self.layout, self._start = Layout(shapes, header), 8 + length
            is_whole = file.seek(0, os.SEEK_END) == self._start + self.layout.size
        except (ValueError, LookupError, TypeError, AttributeError):
            is_whole = False
        if not is_whole:
            raise InputError(f"{what} is damaged. Restore it from a backup.")

    def rows(self, name: str) -> int:
        return self.layout.arrays[name][1][0]

    def read(self, name: str, rows: slice = slice(None)) -> np.ndarray:
        kind, (length, *width) = self.layout.arrays[name]
        first, last, _ = rows.indices(length)
        array = np.empty((max(last - first, 0), *width), kind)
        before = self.layout.spans[name][0] + first * math.prod(width) * kind.itemsize
        target = array.reshape(-1).view(np.uint8).data
        with self._turn:
            self._file.seek(self._start + before)
            self._file.readinto(target)  # type: ignore[attr-defined]
        return array

    def read_all(self) -> Arrays:
        return {name: self.read(name) for name in self.layout.arrays}

    def fields(self) -> dict[str, Any]:
        """Read the header with its `arrays`, as a format's upgrades take them."""
        return {**self.layout.header, "arrays": self.read_all()}

    def payload(self, start: int, step: int) -> Iterator[bytes]:
        """Yield the payload from byte `start` on, in pieces of `step` bytes."""
        self._file.seek(self._start + start)
        while piece := self._file.read(step):
            yield piece
