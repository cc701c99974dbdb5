"""Carrying out an owner's erasure. The server is never told who: all that may hold them goes."""

import sqlite3
from dataclasses import replace

import numpy as np

from inpp.parties.computation.store import audit, files, history, integrity, releases
from inpp.parties.computation.store.home import ComputeHome
from inpp.parties.computation.store.members import Caller
from inpp.protocol.messages import OwnerState
from inpp.protocol.v1.releases_pb2 import EraseResponse
from inpp.storage.errors import plural
from inpp.storage.files import write_atomically
from inpp.tables.submission import Submission, as_keys


def erase(home: ComputeHome, owner: Caller, mark: str, pseudonyms: np.ndarray) -> EraseResponse:
    """Delete all that may hold the erased.

    Hold the turn. The mark is noted last, so an erasure that is cut short is sent again.
    """
    reply, name = EraseResponse(), owner.name
    if mark in history.marks(home, name, "erasure"):
        return reply
    files.discard_partial(home, owner.party)
    if len(pseudonyms):
        for row in home.database.query("SELECT * FROM submissions WHERE owner = ?", name):
            reply.sets_deleted += _delete_sets(home, owner, row, pseudonyms)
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
        sets = [plural(reply.sets_deleted, "label set")] if reply.sets_deleted else []
        deleted = ", ".join(["its release", *reply.deleted_models, *sets])
        audit.record(connection, name, "erased people", f"deleting {deleted}")
    files.sweep(home)
    return reply


def _delete_sets(home: ComputeHome, owner: Caller, row: sqlite3.Row, pseudonyms: np.ndarray) -> int:
    """Cut the sets out. The submission keeps its digest, so a resend does not bring them back."""
    file, expected = row["file"], row["digest"] if row["content"] is None else row["content"]
    try:
        with integrity.open_checked(home.releases / file, expected, "A submission") as opened:
            submission = Submission.read(opened)
    except integrity.Damaged:  # it may hold them, and so may any copy that is put back
        with home.database.transaction() as connection:
            connection.execute("UPDATE submissions SET content = '' WHERE file = ?", (file,))
            files.discard(home, connection, home.releases / file)
        return 0
    stays = ~np.isin(as_keys(submission.pseudonyms), pseudonyms)
    if not stays.all():
        cut_down(home, owner.party, row, submission, stays)
    return int((~stays).sum())


def cut_down(
    home: ComputeHome, party: int, row: sqlite3.Row, submission: Submission, stays: np.ndarray
) -> None:
    """Make the sets that stay the file of a row of `submissions`. Hold the turn of `party`."""
    rest = replace(
        submission, pseudonyms=submission.pseudonyms[stays], labels=submission.labels[stays]
    )
    staged, file = home.incoming / f"{party}-sets", row["file"]
    write_atomically(staged, rest.to_file().getvalue(), private=True)
    name = files.new_name(".sets", row["owner"], row["labeller"])
    content = integrity.digest_of(staged)
    with files.taking_in(home, party, staged, name) as connection:
        renamed = connection.execute(
            "UPDATE submissions SET file = ?, records = ?, content = ? WHERE file = ?",
            (name, len(rest.pseudonyms), content, file),
        )
        files.discard(home, connection, home.releases / (file if renamed.rowcount else name))
        connection.execute("DELETE FROM submissions WHERE NOT records")
