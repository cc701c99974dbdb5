"""Arrays and files as checksummed chunks. See proto/inpp/v1/arrays.proto."""

import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Protocol, TypeVar

import numpy as np

from inpp.protocol.v1 import arrays_pb2
from inpp.protocol.v1.arrays_pb2 import ArraySpec, Chunk
from inpp.storage.arrays import Arrays
from inpp.storage.errors import InputError
from inpp.storage.packing import Layout

CHUNK_BYTES = 2 << 20
MAX_PAYLOAD_BYTES = 4 << 30

_TYPES = {
    np.dtype("<f8"): arrays_pb2.ELEMENT_TYPE_FLOAT64,
    np.dtype("<i8"): arrays_pb2.ELEMENT_TYPE_INT64,
    np.dtype("?"): arrays_pb2.ELEMENT_TYPE_BOOL,
    np.dtype("B"): arrays_pb2.ELEMENT_TYPE_UINT8,
}

Header = TypeVar("Header", covariant=True)


class Part(Protocol[Header]):
    """A message of a stream that is one header and then chunks."""

    @property
    def header(self) -> Header: ...

    @property
    def chunk(self) -> Chunk: ...


class Truncated(InputError):
    """A stream ended before its payload did."""


def describe(arrays: Arrays | Layout) -> list[ArraySpec]:
    layout = arrays if isinstance(arrays, Layout) else Layout.of(arrays, {})
    return [ArraySpec(name=n, type=_TYPES[t], shape=s) for n, (t, s) in layout.arrays.items()]


def to_chunks(buffers: Iterable[np.ndarray | bytes], offset: int = 0) -> Iterator[Chunk]:
    for buffer in buffers:
        flat = buffer if isinstance(buffer, bytes) else buffer.reshape(-1).view(np.uint8).data
        for start in range(0, len(flat), CHUNK_BYTES):
            data = bytes(flat[start : start + CHUNK_BYTES])
            yield Chunk(offset=offset, data=data, crc32=zlib.crc32(data))
            offset += len(data)


def open_stream(parts: Iterable[Part[Header]]) -> tuple[Header, Iterator[Chunk]]:
    """A stream's header and its chunks. A misplaced part reads as an empty one, and is refused."""
    remaining = iter(parts)
    if (first := next(remaining, None)) is None:
        raise InputError("The stream is empty. Send a header, then chunks.")
    return first.header, (part.chunk for part in remaining)


def checked(chunks: Iterable[Chunk], start: int, size: int) -> Iterator[bytes]:
    """The bytes of a payload of `size`, from `start` to its very end."""
    for chunk in chunks:
        data = chunk.data
        if chunk.offset != start or not data or start + len(data) > size:
            raise InputError(
                f"The chunk at byte {start:,} is out of order, empty, or past the declared size. "
                "Send the stream again."
            )
        if zlib.crc32(data) != chunk.crc32:
            raise InputError(f"The chunk at byte {start:,} fails its checksum. Send again.")
        start += len(data)
        yield data
    if start < size:
        raise Truncated(
            f"The stream is truncated: {start:,} of {size:,} bytes arrived. Send it again."
        )


def receive_bytes(chunks: Iterable[Chunk], size: int) -> bytearray:
    """Gather exactly `size` bytes. Memory grows with what arrives, not with what was declared."""
    if size > MAX_PAYLOAD_BYTES:
        raise InputError(
            f"The payload of {size:,} bytes is over the limit of {MAX_PAYLOAD_BYTES:,}. "
            "Send fewer rows or columns."
        )
    payload = bytearray()
    for data in checked(chunks, 0, size):
        payload += data
    return payload


def declared(
    specs: Sequence[ArraySpec], expected: Mapping[str, np.dtype], header: Mapping[str, Any]
) -> Layout:
    """What a header declares, if that is the arrays named in `expected`, in order and by type."""
    if [(s.name, s.type) for s in specs] != [(n, _TYPES[t]) for n, t in expected.items()]:
        wanted = ", ".join(f"{name} ({kind})" for name, kind in expected.items())
        raise InputError(f"The header declares the wrong arrays. It must declare {wanted}.")
    if any(len(s.shape) not in (1, 2) or max(s.shape) >= 2**31 for s in specs):
        raise InputError("An array has an impossible shape. Declare one or two dimensions.")
    return Layout({s.name: (expected[s.name], tuple(s.shape)) for s in specs}, header)


def check_values(name: str, array: np.ndarray) -> np.ndarray:
    if array.dtype == np.bool_ and (array.view(np.uint8) > 1).any():
        raise InputError(f"Array {name} holds a byte that is not 0 or 1.")
    if array.dtype == np.float64 and not np.isfinite(array).all():
        raise InputError(
            f"Array {name} holds NaN or infinity. Give a missing value as the whole domain."
        )
    return array


def receive_arrays(
    specs: Sequence[ArraySpec], chunks: Iterable[Chunk], expected: Mapping[str, np.dtype]
) -> Arrays:
    """The arrays named in `expected`, in that order and of those types, in memory."""
    layout, arrays = declared(specs, expected, {}), {}
    payload = memoryview(receive_bytes(chunks, layout.size))
    for name, (start, end) in layout.spans.items():
        kind, shape = layout.arrays[name]
        array = np.frombuffer(payload[start:end], kind).reshape(shape)
        arrays[name] = check_values(name, np.require(array, requirements="A"))
    return arrays
