"""What the parties have handed in: one release from each owner, and labellers' submissions."""

import sqlite3
from pathlib import Path
from typing import IO

import numpy as np

from inpp.models.bundle.card import Contribution
from inpp.parties.computation.store import audit, files, history, integrity, questions
from inpp.parties.computation.store.home import ComputeHome
from inpp.protocol.messages import OwnerState
from inpp.protocol.v1.releases_pb2 import EraseResponse, WithdrawResponse
from inpp.storage.errors import plural
from inpp.storage.values import timestamp


def held_digest(home: ComputeHome, owner: str) -> str:
    """Give the digest of an owner's release, or "" if it has none or must send it again."""
    found = integrity.find(home, "release", owner)
    return found.digest if found and not found.fault else ""


def contribution_of(home: ComputeHome, owner: str) -> tuple[Contribution, Path] | None:
    """What the database says of an owner's release, whatever has become of its file."""
    for row in home.database.query("SELECT * FROM releases WHERE owner = ?", owner):
        return Contribution.model_validate_json(row["contribution"]), home.releases / row["file"]
    return None


def open_stored(home: ComputeHome, release: Contribution, path: Path) -> IO[bytes]:
    """Open a stored release, or raise `Damaged` and have the owner's daemon hear of it."""
    try:
        return integrity.open_checked(
            path, release.digest, f"The stored release of {release.owner!r}"
        )
    except integrity.Damaged:
        integrity.find(home, "release", release.owner, thorough=True)
        raise


def last_withdrawal(home: ComputeHome, owner: str) -> str:
    found = home.database.query("SELECT entry FROM withdrawals WHERE owner = ?", owner)
    return found[0][0] if found else ""


def store(home: ComputeHome, party: int, contribution: Contribution, file: Path) -> None:
    """Replace the owner's release by `file`, which is moved. It is on disk when this returns."""
    owner, name = contribution.owner, files.new_name(".release", contribution.owner)
    with files.taking_in(home, party, file, name) as connection:
        connection.execute("DELETE FROM releases WHERE owner = ?", (owner,))
        connection.execute(
            "UPDATE parties SET state = ?, reason = '' WHERE id = ?", (OwnerState.RELEASED, party)
        )
        connection.execute(
            "INSERT INTO releases VALUES (?, ?, ?, ?)",
            (owner, name, contribution.model_dump_json(), timestamp()),
        )
        history.add(connection, owner, "release", contribution.digest)
        audit.record(connection, owner, "released", contribution.digest)
    files.sweep(home)


def mend(home: ComputeHome, party: int, lost: Contribution, path: Path, file: Path) -> None:
    """Put the same bytes back at `path`. All that refers to the release stands."""
    with files.taking_in(home, party, file, path.name) as connection:
        audit.record(connection, lost.owner, "sent again", lost.digest)


def times_mended(home: ComputeHome, owner: str) -> int:
    count = "SELECT count(*) FROM audit WHERE who = ? AND action = 'sent again'"
    return home.database.query(count, owner)[0][0]


def withdraw(home: ComputeHome, owner: str, entry: str = "") -> WithdrawResponse:
    """Delete the owner's release and the bundles that hold its boxes, and mark its other models."""
    with home.database.transaction() as connection:
        reply = take_back(home, connection, owner, "withdrew its release")
        connection.execute(
            "UPDATE parties SET state = ?, reason = '' "
            "WHERE name = ? AND revoked IS NULL AND holder NOTNULL",
            (OwnerState.WITHDRAWN, owner),
        )
        _note_withdrawal(connection, owner, entry)
        deleted = list(reply.deleted_models)
        if reply.submissions_deleted:
            deleted.append(plural(reply.submissions_deleted, "submission"))
        detail = f"deleting {', '.join(deleted)}" if deleted else ""
        audit.record(connection, owner, "withdrew", detail)
    files.sweep(home)
    return reply


def retract(home: ComputeHome, labeller: str, mark: str) -> int:
    """Delete a labeller's submissions, and say how many there were."""
    with home.database.transaction() as connection:
        deleted = drop(home, connection, labeller, "retracted its sets").submissions_deleted
        _note_withdrawal(connection, labeller, mark)
        connection.execute("UPDATE parties SET awaited = 0 WHERE name = ?", (labeller,))
        audit.record(connection, labeller, "retracted", plural(deleted, "submission"))
    files.sweep(home)
    return deleted


def take_back(
    home: ComputeHome, connection: sqlite3.Connection, owner: str, event: str
) -> WithdrawResponse:
    """Do as `drop` does, and the same for the models that have learned from the owner."""
    reply = drop(home, connection, owner, event)
    connection.execute("UPDATE contributions SET withdrawn = 1 WHERE owner = ?", (owner,))
    delete_bundles(home, connection, owner, reply)
    return reply


def delete_bundles(
    home: ComputeHome,
    connection: sqlite3.Connection,
    owner: str,
    reply: WithdrawResponse | EraseResponse,
) -> None:
    """Delete the bundles that hold the owner's boxes. List them, and its others, in `reply`."""
    files.discard_bundles_set_aside(home, connection, owner)
    for model, contains_boxes in connection.execute(
        "SELECT id, contains_boxes FROM models JOIN contributions USING (job) "
        "WHERE owner = ? ORDER BY job, stage",
        (owner,),
    ).fetchall():
        (reply.deleted_models if contains_boxes else reply.marked_models).append(model)
        connection.execute("UPDATE models SET deleted = contains_boxes WHERE id = ?", (model,))


def drop(
    home: ComputeHome, connection: sqlite3.Connection, party: str, event: str
) -> WithdrawResponse:
    """Stop using all that is from a party or about its records. Then `files.sweep`."""
    sets = connection.execute("DELETE FROM submissions WHERE ?1 IN (labeller, owner)", (party,))
    deleted = drop_release(home, connection, party, event)
    return WithdrawResponse(release_deleted=deleted, submissions_deleted=sets.rowcount)


def drop_release(home: ComputeHome, connection: sqlite3.Connection, party: str, event: str) -> bool:
    """Delete a release, its set-aside copies and the jobs that use it. False if there was none."""
    connection.execute(
        "UPDATE jobs SET state = 'cancelled', reason = ? WHERE state IN ('queued', 'running') "
        "AND id IN (SELECT job FROM contributions WHERE owner = ?)",
        (f"{party!r} {event} while the job ran. Train again.", party),
    )
    files.discard_uploads_set_aside(home, connection, party)
    questions.forget(connection, party)
    files.discard_traces(home, connection)
    if connection.execute("SELECT 1 FROM releases WHERE owner = ?", (party,)).fetchone():
        connection.execute("DELETE FROM score_questions")  # they were made from its tallies too
    return connection.execute("DELETE FROM releases WHERE owner = ?", (party,)).rowcount > 0


def _note_withdrawal(connection: sqlite3.Connection, party: str, mark: str) -> None:
    connection.execute("REPLACE INTO withdrawals VALUES (?, ?)", (party, mark[:64]))
    history.add(connection, party, "withdrawal", mark[:64])


def open_question(home: ComputeHome, owner: str) -> list[float]:
    found = home.database.query("SELECT question FROM score_questions WHERE owner = ?", owner)
    return np.frombuffer(found[0][0], "<f8").tolist() if found else []
