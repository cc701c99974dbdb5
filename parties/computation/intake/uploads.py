"""Taking in a release or a labeller's submission. Nothing is stored unless all of it passes."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from inpp.parties.computation.intake.headers import release_layout, submission_layout
from inpp.parties.computation.intake.inspection import inspect_release, inspect_submission
from inpp.parties.computation.intake.spool import Spool
from inpp.parties.computation.intake.tallies import inspect_tallies
from inpp.parties.computation.store import audit, files, history, releases, spending
from inpp.parties.computation.store.home import ComputeHome
from inpp.parties.computation.store.members import Caller
from inpp.protocol.identity import Role
from inpp.protocol.messages import OwnerState
from inpp.protocol.v1.arrays_pb2 import Chunk
from inpp.protocol.v1.labels_pb2 import SubmissionHeader, SubmissionReceipt
from inpp.protocol.v1.releases_pb2 import ReleaseHeader
from inpp.storage.packing import PackedFile
from inpp.storage.values import timestamp
from inpp.tables import InputError
from inpp.tables.sets import locate
from inpp.tables.submission import as_keys


def receive_release(
    home: ComputeHome, spool: Spool, owner: Caller, header: ReleaseHeader, chunks: Iterable[Chunk]
) -> None:
    """Hold the owner's turn at the spool."""
    layout, digest = release_layout(header, study := home.study), header.transfer.digest
    if digest and digest == releases.held_digest(home, owner.name):
        return
    with spool.receive(owner, layout, header.transfer, chunks) as path:
        with path.open("rb") as file:
            inspect = inspect_tallies if study.encoding.mechanism.is_tallied else inspect_release
            found = inspect(PackedFile(file, "The upload"), home.schema, owner.name, digest)
        if header.HasField("spending"):  # now, since a waiting job writes its card at once
            spending.note(home, owner.party, header.spending)
        releases.store(home, owner.party, found, path)


def receive_submission(
    home: ComputeHome,
    spool: Spool,
    labeller: Caller,
    header: SubmissionHeader,
    chunks: Iterable[Chunk],
) -> SubmissionReceipt:
    """Sets are kept as they came, and merged only when a job starts. Hold the turn."""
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
            inspect_submission(packed := PackedFile(file, "The submission"), home.schema)
            pseudonyms = packed.read("pseudonym")
        receipt = SubmissionReceipt(
            digest=digest, records=len(pseudonyms), unmatched=_unmatched(home, owner, pseudonyms)
        )
        same = "FROM submissions WHERE labeller = ? AND digest = ?"
        earlier = home.database.query(f"SELECT file {same}", labeller.name, digest)
        receipt.repeated = any((home.releases / row[0]).exists() for row in earlier)
        if not receipt.repeated:
            name = files.new_name(".sets", owner, labeller.name)
            with files.taking_in(home, labeller.party, path, name) as connection:
                connection.execute(f"DELETE {same}", (labeller.name, digest))
                connection.execute(
                    "INSERT INTO submissions VALUES (?, ?, ?, ?, ?, ?)",
                    (labeller.name, digest, owner, name, receipt.records, timestamp()),
                )
                detail = f"{receipt.records:,} sets for {owner}, {digest}"
                audit.record(connection, labeller.name, "submitted", detail)
    with home.database.transaction() as connection:
        connection.execute("UPDATE parties SET awaited = 0 WHERE id = ?", (labeller.party,))
    return receipt


def _unmatched(home: ComputeHome, owner: str, pseudonyms: np.ndarray) -> int:
    with_sets = (
        "SELECT file FROM releases WHERE owner = ? AND json_extract(contribution, '$.label_sets')"
    )
    for (name,) in home.database.query(with_sets, owner):
        with suppress(FileNotFoundError), (home.releases / name).open("rb") as file:
            released = PackedFile(file, "A stored release").read("sets.pseudonym")
            return int((locate(as_keys(pseudonyms), as_keys(released)) < 0).sum())
    return len(pseudonyms)
