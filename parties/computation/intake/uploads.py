"""Taking in a release or a labeller's submission. Nothing is stored unless all of it passes."""

import sqlite3
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from inpp.disclosures.boxes.server.inspection import inspect_release, inspect_submission
from inpp.disclosures.tallies.server import inspect_tallies
from inpp.parties.computation.intake.headers import release_layout, submission_layout
from inpp.parties.computation.intake.spool import Spool
from inpp.parties.computation.store import (
    audit,
    erasures,
    files,
    history,
    integrity,
    members,
    releases,
    spending,
)
from inpp.parties.computation.store.home import ComputeHome
from inpp.parties.computation.store.integrity import Damaged
from inpp.parties.computation.store.members import Caller
from inpp.protocol.identity import Role
from inpp.protocol.messages import OwnerState
from inpp.protocol.v1.arrays_pb2 import Chunk
from inpp.protocol.v1.labels_pb2 import SubmissionHeader, SubmissionReceipt
from inpp.protocol.v1.releases_pb2 import ReleaseHeader
from inpp.storage.errors import InppError, InputError
from inpp.storage.packing import PackedFile
from inpp.storage.values import timestamp
from inpp.tables.sets import locate
from inpp.tables.submission import Submission, as_keys


def receive_release(
    home: ComputeHome, spool: Spool, owner: Caller, header: ReleaseHeader, chunks: Iterable[Chunk]
) -> None:
    """Hold the owner's turn at the spool."""
    study, digest = home.study, header.transfer.digest
    named = releases.contribution_of(home, owner.name)
    if named and named[0].digest == digest:  # then the study's request may have changed since
        layout = release_layout(header, replace(study, encoding=named[0].encoding))
        if (file := integrity.find(home, "release", owner.name, thorough=True)) and file.fault:
            with spool.receive(owner, layout, header.transfer, chunks) as path:
                releases.mend(home, owner.party, *named, path)
        return
    with spool.receive(owner, release_layout(header, study), header.transfer, chunks) as path:
        with path.open("rb") as opened:
            inspect = (
                inspect_tallies
                if study.encoding.mechanism.payload == "tallies"
                else inspect_release
            )
            found = inspect(PackedFile(opened, "The upload"), home.schema, owner.name, digest)
        if header.HasField("spending"):  # now, since a waiting job writes its card at once
            spending.note(home, owner, header.spending)
        members.note_svm(home, owner, header.refuses_svm)
        releases.store(home, owner.party, found, path)


def receive_submission(
    home: ComputeHome,
    spool: Spool,
    labeller: Caller,
    header: SubmissionHeader,
    chunks: Iterable[Chunk],
) -> SubmissionReceipt:
    """Store a labeller's sets as they came, to be merged when a job starts. Hold the turn."""
    owner, digest = header.owner, header.transfer.digest
    state = "SELECT state FROM parties WHERE name = ? AND role = ? AND revoked IS NULL"
    if not (found := home.database.query(state, owner, Role.INPUT)):
        raise InputError("The study has no owner of the key's name. Ask the owner for a new key.")
    if found[0][0] == OwnerState.WITHDRAWN:
        raise InputError(f"{owner!r} has withdrawn, so the study takes no sets for its records.")
    layout = submission_layout(header, home.schema)
    if header.last_retraction not in ("", *history.marks(home, labeller.name, "withdrawal")):
        releases.retract(home, labeller.name, header.last_retraction)
    with spool.receive(labeller, layout, header.transfer, chunks) as path:
        with path.open("rb") as file:
            packed = PackedFile(file, "The submission")
            inspect_submission(packed, home.schema)
            pseudonyms = packed.read("pseudonym")
        is_matched = _matched(home, owner, pseudonyms)
        receipt = SubmissionReceipt(
            digest=digest, records=len(pseudonyms), unmatched=int((~is_matched).sum())
        )
        same = "FROM submissions WHERE labeller = ? AND digest = ?"
        earlier = home.database.query(f"SELECT * {same}", labeller.name, digest)
        receipt.repeated = any(_is_sound(home, row) for row in earlier)
        if earlier and not receipt.repeated and earlier[0]["content"] is not None:
            _mend_after_erasure(home, labeller, earlier[0], path, is_matched)
        elif not receipt.repeated:
            name = files.new_name(".sets", owner, labeller.name)
            with files.taking_in(home, labeller.party, path, name) as connection:
                connection.execute(f"DELETE {same}", (labeller.name, digest))
                connection.execute(
                    "INSERT INTO submissions VALUES (?, ?, ?, ?, ?, ?, NULL)",
                    (labeller.name, digest, owner, name, receipt.records, timestamp()),
                )
                detail = f"{receipt.records:,} sets for {owner}, {digest}"
                audit.record(connection, labeller.name, "submitted", detail)
    with home.database.transaction() as connection:
        connection.execute("UPDATE parties SET awaited = 0 WHERE id = ?", (labeller.party,))
    if earlier and not receipt.repeated:
        files.sweep(home)
    return receipt


def _is_sound(home: ComputeHome, submission: sqlite3.Row) -> bool:
    stored = integrity.listed_in(home.database, "submission", submission["labeller"])
    same = (each for each in stored if each.name == f"releases/{submission['file']}")
    checked = (integrity.check(home, each, thorough=True) for each in same)
    return any(each and not each.fault for each in checked)


def _mend_after_erasure(
    home: ComputeHome, labeller: Caller, lost: sqlite3.Row, sent: Path, is_matched: np.ndarray
) -> None:
    """Restore only the sets of records that are still released: who was erased is not kept."""
    if not is_matched.any():
        raise InppError(
            f"{lost['owner']!r} has erased people since this file was first submitted, and no "
            "release of its own here has any of the records. Submit it again once one has."
        )
    with sent.open("rb") as file:
        erasures.cut_down(home, labeller.party, lost, Submission.read(file), is_matched)
    audit.note(home.database, labeller.name, "sent again", lost["digest"])


def _matched(home: ComputeHome, owner: str, pseudonyms: np.ndarray) -> np.ndarray:
    """Which of them the owner's release has."""
    if (named := releases.contribution_of(home, owner)) and named[0].label_sets:
        with suppress(Damaged), releases.open_stored(home, *named) as file:
            released = PackedFile(file, "A stored release").read("sets.pseudonym")
            return locate(as_keys(pseudonyms), as_keys(released)) >= 0
    return np.zeros(len(pseudonyms), bool)
