"""Checking what a stream declares, before any of it is read or room is made for it."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from inpp.disclosures.boxes.server.inspection import outside_domain
from inpp.disclosures.tallies.server import tallies_layout
from inpp.parties.computation.store.limits import MEGABYTE, Limits
from inpp.protocol.arrays import declared, receive_arrays
from inpp.protocol.messages import QUERY_TYPES, Study, read_encoding
from inpp.protocol.v1.arrays_pb2 import Chunk
from inpp.protocol.v1.labels_pb2 import SubmissionHeader
from inpp.protocol.v1.models_pb2 import QueryHeader
from inpp.protocol.v1.releases_pb2 import EraseRequest, ReleaseHeader
from inpp.storage.errors import InputError, quoted
from inpp.storage.packing import Layout
from inpp.tables import Boxes, Schema, release, submission
from inpp.tables.limits import MAX_ROWS
from inpp.tables.release import PSEUDONYM_BYTES


def release_layout(header: ReleaseHeader, study: Study) -> Layout:
    schema = study.schema
    _check_schema_hash(header.schema_hash, schema)
    if (encoding := read_encoding(header.encoding)) != study.encoding:
        raise InputError(f"The upload is {encoding}, and the study asks for {study.encoding}.")
    _check_classes(header.classes, schema)
    if encoding.mechanism.payload == "tallies":
        return tallies_layout(header, study)
    about = release.file_header(schema.hash, encoding)
    return _shaped(declared(header.arrays, release.ARRAY_TYPES, about), schema)


def submission_layout(header: SubmissionHeader, schema: Schema) -> Layout:
    _check_schema_hash(header.schema_hash, schema)
    _check_classes(header.classes, schema)
    about = submission.file_header(schema.hash, header.owner)
    return _shaped(declared(header.arrays, submission.ARRAY_TYPES, about), schema)


def receive_query(
    header: QueryHeader, chunks: Iterable[Chunk], schema: Schema, limits: Limits
) -> Boxes:
    _check_schema_hash(header.schema_hash, schema)
    layout = _shaped(declared(header.arrays, QUERY_TYPES, {}), schema)
    answer = 8 * len(schema.classes) * layout.arrays["lo"][1][0]
    if layout.size + answer > limits.query_megabytes * MEGABYTE:
        raise InputError(
            f"The query and its answer are over this study's `query_megabytes` of "
            f"{limits.query_megabytes}. Send fewer rows at a time."
        )
    boxes = Boxes(**receive_arrays(header.arrays, chunks, QUERY_TYPES))
    if outside_domain(boxes, schema).any():
        raise InputError("The query does not fit the schema's columns and ends. Clip it to them.")
    return boxes


def _check_schema_hash(found: str, schema: Schema) -> None:
    if found != schema.hash:
        raise InputError(
            f"The schema hash is not this study's ({schema.hash[:12]}…). "
            "Fetch the study again, and use its schema."
        )


def _check_classes(found: Sequence[str], schema: Schema) -> None:
    if tuple(found) != schema.classes:
        raise InputError(
            "The upload has an unknown class, or lacks one. "
            f"List exactly the schema's, in its order: {quoted(schema.classes)}."
        )


def _shaped(layout: Layout, schema: Schema) -> Layout:
    """Check the declared shapes. Arrays of one part, as `en.lo` and `en.count`, share rows."""
    widths: Mapping[str, tuple[int, ...]] = {
        "lo": (schema.features,),
        "hi": (schema.features,),
        "ruled_out": (len(schema.classes),),
        "pseudonym": (PSEUDONYM_BYTES,),
    }
    rows: dict[str, int] = {}
    for name, (_, shape) in layout.arrays.items():
        part, _, field = name.rpartition(".")
        wanted = (rows.setdefault(part, shape[0]), *widths.get(field, ()))
        if shape != wanted:
            raise InputError(
                f"Array {name} must be declared with shape {wanted}: a row for each box or record, "
                "a column for each feature or class of the schema, and no unknown class."
            )
        if shape[0] > MAX_ROWS:
            raise InputError(f"Array {name} declares more than {MAX_ROWS:,} rows. Send fewer.")
    return layout


def receive_erasure(requests: Iterable[EraseRequest], limits: Limits) -> tuple[str, np.ndarray]:
    """Read an erasure's mark, and the pseudonyms whose sets go."""
    mark, pseudonyms = "", bytearray()
    for request in requests:
        mark = request.entry
        pseudonyms += request.pseudonyms
        if len(pseudonyms) > limits.upload_megabytes * MEGABYTE:
            raise InputError("The erasure names more records than a release can hold. Withdraw.")
    if not 0 < len(mark) <= 64 or len(pseudonyms) % PSEUDONYM_BYTES:
        raise InputError("An erasure needs its entry's hash, and whole pseudonyms. Send both.")
    return mark, np.frombuffer(pseudonyms, f"S{PSEUDONYM_BYTES}")
