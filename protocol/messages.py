"""Between the values of `inpp.tables` and their messages."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from itertools import chain
from typing import IO, Any, Self, TypeVar

import numpy as np
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message

from inpp.protocol import versions
from inpp.protocol.arrays import CHUNK_BYTES, describe, to_chunks
from inpp.protocol.v1 import study_pb2
from inpp.protocol.v1.arrays_pb2 import Transfer
from inpp.protocol.v1.releases_pb2 import ReleaseHeader, UploadRequest
from inpp.storage.errors import InppError
from inpp.storage.packing import PackedFile
from inpp.storage.values import Value
from inpp.tables import Encoding, Schema
from inpp.tables.guarantee import Spending
from inpp.tables.tallies import TallyLayout

QUERY_TYPES = {"lo": np.dtype("<f8"), "hi": np.dtype("<f8")}
ANSWER_TYPES = {"probabilities": np.dtype("<f8")}
_LONGEST_REASON = 2_000

_V = TypeVar("_V", bound=Value)


class OwnerState(StrEnum):
    PREPARING = "preparing"
    AWAITING_APPROVAL = "awaiting-approval"
    RELEASED = "released"
    REFUSED = "refused"
    DECLINED = "declined"
    BLOCKED = "blocked"
    WITHDRAWN = "withdrawn"
    FEDERATED_ONLY = "federated-only"
    VALIDATION_ONLY = "validation-only"


@dataclass(frozen=True)
class Study:
    name: str
    schema: Schema
    encoding: Encoding

    def __post_init__(self) -> None:
        if self.encoding.mechanism.payload == "tallies":
            TallyLayout(self.schema).check_size()

    @classmethod
    def from_message(cls, message: study_pb2.Study) -> Self:
        versions.check_protocol(server=message.protocol)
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
    cost = {n: getattr(message, n) for n in ("record_epsilon", "delta") if message.HasField(n)}
    return Encoding.of(message.preset, message.k, message.q, **cost)


def encoding_message(encoding: Encoding) -> study_pb2.Encoding:
    return study_pb2.Encoding(**encoding.model_dump())


def read_spending(message: study_pb2.Spending) -> Spending | None:
    return Spending.parse(as_dict(message), "The spending") if message.ByteSize() else None


def spending_message(spending: Spending | None) -> study_pb2.Spending | None:
    return study_pb2.Spending(**spending.model_dump()) if spending else None


def upload_messages(
    file: IO[bytes],
    transfer: Transfer,
    schema: Schema,
    spending: Spending | None = None,
    *,
    refuses_svm: bool = False,
) -> Iterator[UploadRequest]:
    """Stream a release's file, of which only a chunk at a time is in memory."""
    packed = PackedFile(file, "A stored release")
    header = ReleaseHeader(
        schema_hash=packed.layout.header["schema"],
        encoding=encoding_message(Encoding(**packed.layout.header["encoding"])),
        classes=schema.classes,
        arrays=describe(packed.layout),
        transfer=transfer,
        spending=spending_message(spending),
        refuses_svm=refuses_svm,
    )
    chunks = to_chunks(packed.payload(transfer.offset, CHUNK_BYTES), transfer.offset)
    return chain([UploadRequest(header=header)], (UploadRequest(chunk=c) for c in chunks))


def as_dict(message: Message) -> dict[str, Any]:
    return MessageToDict(
        message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
    )


def read_value(kind: type[_V], message: Message, subject: str) -> _V:
    """Parse a value whose fields are the message's."""
    return kind.parse(as_dict(message), subject)


def reason_text(text: str) -> str:
    """Make a peer's explanation one bounded line, so that it cannot forge lines of a log."""
    return "".join(c if c.isprintable() else " " for c in text[:_LONGEST_REASON])
