"""Between the values of `inpp.tables` and their messages."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from itertools import chain
from typing import IO, Any, Self

import numpy as np
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message

from inpp.protocol import versions
from inpp.protocol.arrays import CHUNK_BYTES, describe, to_chunks
from inpp.protocol.v1 import study_pb2
from inpp.protocol.v1.arrays_pb2 import Transfer
from inpp.protocol.v1.releases_pb2 import ReleaseHeader, UploadRequest
from inpp.storage.packing import PackedFile
from inpp.tables import Encoding, InppError, Preset, Schema

QUERY_TYPES = {"lo": np.dtype("<f8"), "hi": np.dtype("<f8")}
ANSWER_TYPES = {"probabilities": np.dtype("<f8")}
_LONGEST_REASON = 2_000


class OwnerState(StrEnum):
    PREPARING = "preparing"
    AWAITING_APPROVAL = "awaiting-approval"
    RELEASED = "released"
    REFUSED = "refused"
    BLOCKED = "blocked"
    WITHDRAWN = "withdrawn"
    FEDERATED_ONLY = "federated-only"


@dataclass(frozen=True)
class Study:
    name: str
    schema: Schema
    encoding: Encoding

    @classmethod
    def from_message(cls, message: study_pb2.Study) -> Self:
        if message.encoding.preset not in list(Preset):
            raise versions.caller_lacks(f"the preset {reason_text(message.encoding.preset)}")
        schema = Schema.from_toml(message.schema, "of the study")
        if schema.hash != message.schema_hash:
            raise InppError("The study's schema does not match its hash. Tell the operator.")
        return cls(message.name, schema, read_encoding(message.encoding))

    def to_message(self) -> study_pb2.Study:
        return study_pb2.Study(
            name=self.name,
            schema=self.schema.to_toml(),
            schema_hash=self.schema.hash,
            encoding=encoding_message(self.encoding),
            protocol=versions.PROTOCOL,
        )


def read_encoding(message: study_pb2.Encoding) -> Encoding:
    return Encoding.of(message.preset, message.k, message.q)


def encoding_message(encoding: Encoding) -> study_pb2.Encoding:
    return study_pb2.Encoding(preset=encoding.preset, k=encoding.k, q=encoding.q)


def upload_messages(file: IO[bytes], transfer: Transfer, schema: Schema) -> Iterator[UploadRequest]:
    """A release's file, of which only a chunk at a time is in memory."""
    packed = PackedFile(file, "A stored release")
    header = ReleaseHeader(
        schema_hash=packed.layout.header["schema"],
        encoding=encoding_message(Encoding(**packed.layout.header["encoding"])),
        classes=schema.classes,
        arrays=describe(packed.layout),
        transfer=transfer,
    )
    chunks = to_chunks(packed.payload(transfer.offset, CHUNK_BYTES), transfer.offset)
    return chain([UploadRequest(header=header)], (UploadRequest(chunk=c) for c in chunks))


def as_dict(message: Message) -> dict[str, Any]:
    return MessageToDict(
        message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
    )


def reason_text(text: str) -> str:
    """A peer's explanation as one bounded line, so that it cannot forge lines of a log."""
    return "".join(c if c.isprintable() else " " for c in text[:_LONGEST_REASON])
