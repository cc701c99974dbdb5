"""Carrying out an owner's erasure. The server is never told who: all that may hold them goes."""

from dataclasses import replace

import numpy as np

from inpp.parties.computation.store import audit, files, history, releases
from inpp.parties.computation.store.home import ComputeHome
from inpp.parties.computation.store.members import Caller
from inpp.protocol.messages import OwnerState
from inpp.protocol.v1.releases_pb2 import EraseResponse
from inpp.storage.errors import plural
from inpp.storage.files import write_atomically
from inpp.tables.submission import Submission, as_keys


def erase(home: ComputeHome, owner: Caller, mark: str, pseudonyms: np.ndarray) -> EraseResponse:
    """The mark is noted last, so an erasure that is cut short is sent again. Hold the turn."""
    reply, name = EraseResponse(), owner.name
    if mark in history.marks(home, name, "erasure"):
        return reply
    files.discard_partial(home, owner.party)
    if len(pseudonyms):
        for file, labeller in home.database.query(
            "SELECT file, labeller FROM submissions WHERE owner = ?", name
        ):
            reply.sets_deleted += _delete_sets(home, owner, labeller, file, pseudonyms)
    with home.database.transaction() as connection:
        # A federated run has its contributions only once it has ended.
        connection.execute(
            "INSERT OR IGNORE INTO contributions (job, owner) SELECT id, party "
            "FROM jobs JOIN history ON kind = 'run' AND mark = CAST(id AS TEXT) "
            "WHERE party = ? AND state IN ('queued', 'running')",
            (name,),
        )
        if releases.drop_release(home, connection, name, "erased people"):
            connection.execute(
                "UPDATE parties SET state = ?, reason = '' WHERE id = ?",
                (OwnerState.PREPARING, owner.party),
            )
        connection.execute("UPDATE contributions SET erased = 1 WHERE owner = ?", (name,))
        releases.delete_bundles(home, connection, name, reply)
        history.add(connection, name, "erasure", mark)
        sets = [plural(reply.sets_deleted, "label set")] * bool(reply.sets_deleted)
        deleted = ", ".join(["its release", *reply.deleted_models, *sets])
        audit.record(connection, name, "erased people", f"deleting {deleted}")
    files.sweep(home)
    return reply


def _delete_sets(
    home: ComputeHome, owner: Caller, labeller: str, file: str, pseudonyms: np.ndarray
) -> int:
    """The submission keeps its digest, so that sending it again does not bring them back."""
    try:
        with (home.releases / file).open("rb") as opened:
            submission = Submission.read(opened)
    except FileNotFoundError:
        return 0
    stays = np.flatnonzero(~np.isin(as_keys(submission.pseudonyms), pseudonyms))
    if not (deleted := len(submission.pseudonyms) - len(stays)):
        return 0
    rest = replace(
        submission, pseudonyms=submission.pseudonyms[stays], labels=submission.labels[stays]
    )
    staged, name = (
        home.incoming / f"{owner.party}-sets",
        files.new_name(".sets", owner.name, labeller),
    )
    write_atomically(staged, rest.to_file().getvalue(), private=True)
    with files.taking_in(home, owner.party, staged, name) as connection:
        renamed = connection.execute(
            "UPDATE submissions SET file = ?, records = ? WHERE file = ?", (name, len(stays), file)
        )
        files.discard(home, connection, home.releases / (file if renamed.rowcount else name))
        connection.execute("DELETE FROM submissions WHERE NOT records")
    return deleted
