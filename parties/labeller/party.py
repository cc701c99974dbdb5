"""From a labeller's file to a submission at the computation party."""

import hashlib
import secrets
from itertools import chain
from pathlib import Path

import numpy as np

from inpp.privacy.pseudonyms import LabellingKey
from inpp.protocol.arrays import CHUNK_BYTES, describe, to_chunks
from inpp.protocol.channel import CALL_SECONDS, connect
from inpp.protocol.client import get_study
from inpp.protocol.identity import Membership
from inpp.protocol.v1 import labels_pb2 as pb
from inpp.protocol.v1.arrays_pb2 import Transfer
from inpp.protocol.v1.labels_pb2_grpc import LabelServiceStub
from inpp.storage.errors import InputError, Problems, name_rows
from inpp.storage.packing import PackedFile
from inpp.storage.toml_files import TomlFile
from inpp.tables import Schema
from inpp.tables.reading import ReadOptions, read_table
from inpp.tables.reading.columns.labels import read_sets
from inpp.tables.reading.whose.ids import read_ids
from inpp.tables.spelling import SET_COLUMN
from inpp.tables.submission import Submission, as_keys


def read_submission(
    path: Path, id_column: str, key: LabellingKey, schema: Schema, options: ReadOptions
) -> tuple[Submission, tuple[str, ...]]:
    """The file's sets by pseudonym, and notes on what was left out. No other column is read."""
    if (classes := len(schema.classes)) <= 2:
        raise InputError(
            "This study has two classes, so a truthful set is the label, and labellers send no "
            "labels. The owner can hold the labels itself, and release them with `epsilon`."
        )
    table = read_table(path, [id_column], options)
    problems = Problems(table.source)
    ids, labels = read_ids(table, id_column, problems), read_sets(table, schema, options, problems)
    problems.add_cells(
        table.rows[labels.sizes == classes - 1],
        SET_COLUMN,
        "it leaves only one class open, which is the label. Leave at least two open.",
    )
    problems.raise_if_any()
    if not (says := labels.sizes > 0).any():
        raise InputError(
            f"{table.source}: {name_rows(table.rows)}, column {SET_COLUMN!r}: no class is ruled "
            "out, so there is nothing to submit. Write the classes as in `cat|dog`."
        )
    pseudonyms = key.pseudonyms(ids[says])
    order = np.argsort(as_keys(pseudonyms))  # the file's order may follow the ids
    submission = Submission(schema.hash, key.owner, pseudonyms[order], labels[says][order])
    return submission, table.leave_out(~says, "without a set").notes


class _Retraction(TomlFile):
    WHAT = "saved retraction"

    mark: str


class Labeller:
    def __init__(self, home: Path, membership: Membership) -> None:
        self._membership = membership
        self._retraction = home / f"retraction-{membership.study_id}.toml"

    def submit(
        self, path: Path, id_column: str, key: LabellingKey, options: ReadOptions
    ) -> tuple[pb.SubmissionReceipt, tuple[str, ...]]:
        """Send a file's sets. Neither the key nor an id is sent."""
        if key.study != self._membership.study_id:
            raise InputError(
                f"The key is for another study than {self._membership.study!r}. "
                f"Ask {key.owner!r} to run `inpp input share-key` again."
            )
        with connect(self._membership) as channel:
            schema = get_study(channel).schema
            submission, notes = read_submission(path, id_column, key, schema, options)
            file = submission.to_file()
            digest = hashlib.file_digest(file, "sha256").hexdigest()
            packed = PackedFile(file, "The submission")
            header = pb.SubmissionHeader(
                schema_hash=schema.hash,
                owner=key.owner,
                classes=schema.classes,
                arrays=describe(packed.layout),
                transfer=Transfer(digest=digest),
                last_retraction=self._last_retraction(),
            )
            chunks = (pb.SubmitRequest(chunk=c) for c in to_chunks(packed.payload(0, CHUNK_BYTES)))
            messages = chain([pb.SubmitRequest(header=header)], chunks)
            return LabelServiceStub(channel).Submit(messages), notes

    def retract(self) -> int:
        """Take all submissions back. That is saved first, and every later one repeats it."""
        _Retraction(mark=secrets.token_hex(16)).save(self._retraction, private=True)
        request = pb.RetractRequest(mark=self._last_retraction())
        with connect(self._membership) as channel:
            reply = LabelServiceStub(channel).Retract(request, timeout=CALL_SECONDS)
        return reply.submissions_deleted

    def _last_retraction(self) -> str:
        return _Retraction.load(self._retraction).mark if self._retraction.exists() else ""
