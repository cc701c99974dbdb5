"""What the parties have handed in: one release from each owner, and labellers' submissions."""

import secrets
import shutil
import sqlite3
from contextlib import suppress
from pathlib import Path

from filelock import Timeout

from inpp.models.bundle.card import Contribution
from inpp.parties.computation.store import audit
from inpp.parties.computation.store.home import ComputeHome
from inpp.protocol.channel import Denied
from inpp.protocol.messages import OwnerState
from inpp.protocol.v1.releases_pb2 import WithdrawResponse
from inpp.storage.errors import plural
from inpp.storage.files import sync_folder
from inpp.storage.values import timestamp


def held(home: ComputeHome) -> dict[str, tuple[Contribution, str]]:
    """Each owner's release in use, and when it arrived."""
    return {
        row["owner"]: (Contribution.model_validate_json(row["contribution"]), row["received"])
        for row in home.database.query("SELECT * FROM releases ORDER BY owner")
    }


def held_digest(home: ComputeHome, owner: str) -> str:
    found = home.database.query(
        "SELECT contribution ->> 'digest' FROM releases WHERE owner = ?", owner
    )
    return found[0][0] if found else ""


def last_withdrawal(home: ComputeHome, owner: str) -> str:
    found = home.database.query("SELECT entry FROM withdrawals WHERE owner = ?", owner)
    return found[0][0] if found else ""


def store(home: ComputeHome, party: int, contribution: Contribution, file: Path) -> None:
    """Replace the owner's release by `file`, which is moved. It is on disk when this returns."""
    owner = contribution.owner
    with home.database.transaction() as connection:
        name = take_in(home, connection, party, file, ".release")
        connection.execute(
            "UPDATE parties SET state = ?, reason = '' WHERE id = ?", (OwnerState.RELEASED, party)
        )
        connection.execute(
            "REPLACE INTO releases VALUES (?, ?, ?, ?)",
            (owner, name, contribution.model_dump_json(), timestamp()),
        )
        audit.record(connection, owner, "released", contribution.digest)
    sweep(home)


def take_in(
    home: ComputeHome, connection: sqlite3.Connection, party: int, file: Path, suffix: str
) -> str:
    """Move an upload among the stored files, inside the transaction that will name it."""
    if connection.execute("SELECT revoked FROM parties WHERE id = ?", (party,)).fetchone()[0]:
        raise Denied("This party was revoked during the upload, which was not stored.")
    name = secrets.token_hex(8) + suffix
    home.releases.mkdir(mode=0o700, exist_ok=True)
    file.rename(home.releases / name)
    sync_folder(home.releases)
    return name


def withdraw(home: ComputeHome, owner: str, entry: str = "") -> WithdrawResponse:
    """Delete the owner's release and the bundles that hold its boxes, and mark its other models."""
    with home.database.transaction() as connection:
        reply = take_back(connection, owner, "withdrew its release")
        connection.execute(
            "UPDATE parties SET state = ?, reason = '' WHERE name = ? AND revoked IS NULL",
            (OwnerState.WITHDRAWN, owner),
        )
        connection.execute("REPLACE INTO withdrawals VALUES (?, ?)", (owner, entry[:64]))
        sets = [plural(reply.submissions_deleted, "submission")] * bool(reply.submissions_deleted)
        deleted = ", ".join([*reply.deleted_models, *sets])
        audit.record(connection, owner, "withdrew", deleted and f"deleting {deleted}")
    sweep(home)
    return reply


def retract(home: ComputeHome, labeller: str, mark: str) -> int:
    """Delete a labeller's submissions, and say how many there were."""
    with home.database.transaction() as connection:
        deleted = drop(connection, labeller, "retracted its sets").submissions_deleted
        connection.execute("REPLACE INTO withdrawals VALUES (?, ?)", (labeller, mark[:64]))
        connection.execute("UPDATE parties SET awaited = 0 WHERE name = ?", (labeller,))
        audit.record(connection, labeller, "retracted", plural(deleted, "submission"))
    sweep(home)
    return deleted


def take_back(connection: sqlite3.Connection, owner: str, event: str) -> WithdrawResponse:
    """`drop`, and the same for the models that have learned from the owner."""
    reply = drop(connection, owner, event)
    connection.execute("UPDATE contributions SET withdrawn = 1 WHERE owner = ?", (owner,))
    for model, contains_boxes in connection.execute(
        "SELECT id, contains_boxes FROM models JOIN contributions USING (job) "
        "WHERE owner = ? ORDER BY job, stage",
        (owner,),
    ).fetchall():
        (reply.deleted_models if contains_boxes else reply.marked_models).append(model)
        connection.execute("UPDATE models SET deleted = contains_boxes WHERE id = ?", (model,))
    return reply


def drop(connection: sqlite3.Connection, party: str, event: str) -> WithdrawResponse:
    """Stop using all that is from a party or about its records. Call `sweep` afterwards."""
    connection.execute(
        "UPDATE jobs SET state = 'cancelled', reason = ? WHERE state IN ('queued', 'running') "
        "AND id IN (SELECT job FROM contributions WHERE owner = ?)",
        (f"{party!r} {event} while the job ran. Train again.", party),
    )
    sets = connection.execute("DELETE FROM submissions WHERE ?1 IN (labeller, owner)", (party,))
    release = connection.execute("DELETE FROM releases WHERE owner = ?", (party,))
    return WithdrawResponse(release_deleted=release.rowcount > 0, submissions_deleted=sets.rowcount)


def named_files(connection: sqlite3.Connection) -> set[str]:
    """Every stored file that the database names, relative to the home."""
    rows = connection.execute(
        "SELECT 'releases/' || file FROM releases "
        "UNION SELECT 'releases/' || file FROM submissions "
        "UNION SELECT 'models/' || id || '.inpp' FROM models WHERE NOT deleted"
    )
    return {row[0] for row in rows}


def sweep(home: ComputeHome) -> None:
    """Delete the files that the database no longer names, and the partial uploads of the gone."""
    with home.database.transaction() as connection:
        named = named_files(connection)
        for path in (*home.releases.glob("*"), *home.models.glob("*")):
            if str(path.relative_to(home.folder)) not in named:
                path.unlink()
        for (party,) in connection.execute("SELECT id FROM parties WHERE revoked NOTNULL"):
            discard_partial(home, party)
    # A backup that was killed leaves links to files that may since have been withdrawn.
    with suppress(Timeout), home.backup_lock().acquire(timeout=0):
        for snapshot in home.folder.glob(".backup-*"):
            shutil.rmtree(snapshot)


def discard_partial(home: ComputeHome, party: int) -> None:
    for path in home.incoming.glob(f"{party}-*"):
        path.unlink(missing_ok=True)
