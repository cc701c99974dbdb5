import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inpp.protocol.arrays import CHUNK_BYTES, describe, receive_arrays, to_chunks
from inpp.protocol.v1.arrays_pb2 import ArraySpec, Chunk
from inpp.storage.errors import InputError

ARRAYS = {
    "flags": np.array([True, False, True]),
    "large": np.random.default_rng(0).random((150_000, 2)),
    "none": np.empty((0, 4), np.int64),
}
TYPES = {name: array.dtype for name, array in ARRAYS.items()}


def test_arrays_cross_in_bounded_chunks_and_arrive_equal():
    chunks = list(to_chunks(ARRAYS.values()))
    assert max(len(chunk.data) for chunk in chunks) == CHUNK_BYTES
    received = receive_arrays(describe(ARRAYS), chunks, TYPES)
    for name, array in ARRAYS.items():
        np.testing.assert_array_equal(received[name], array, strict=True)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda chunks: chunks[:-1], "truncated"),
        (lambda chunks: chunks[::-1], "out of order"),
        (lambda chunks: chunks + chunks[-1:], "out of order"),
        (lambda chunks: [Chunk(data=b"\1\1\1", crc32=chunks[0].crc32), *chunks[1:]], "checksum"),
        (lambda chunks: [*to_chunks([b"\7\0\1"]), *chunks[1:]], "not 0 or 1"),
    ],
)
def test_a_damaged_stream_is_refused(damage, message):
    with pytest.raises(InputError, match=message):
        receive_arrays(describe(ARRAYS), damage(list(to_chunks(ARRAYS.values()))), TYPES)


@given(st.lists(st.sampled_from([0, 1, 2, 2**30, 2**63]), max_size=3), st.binary(max_size=40))
def test_any_declared_shape_gives_that_array_or_our_own_error(shape, data):
    spec = ArraySpec(name="x", type="ELEMENT_TYPE_FLOAT64", shape=shape)
    chunks = [Chunk(data=data, crc32=zlib.crc32(data))] if data else []
    try:
        received = receive_arrays([spec], chunks, {"x": np.dtype("<f8")})
    except InputError:
        return
    assert (list(received["x"].shape), received["x"].tobytes()) == (shape, data)
