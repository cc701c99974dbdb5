"""The releases in use: one from each owner."""

import secrets
import sqlite3

from inpp.models.card import Contribution
from inpp.parties.computation.home import ComputeHome
from inpp.protocol.channel import Denied
from inpp.protocol.messages import OwnerState
from inpp.protocol.v1.releases_pb2 import WithdrawResponse
from inpp.tables import Release
from inpp.tables.storage import sync_folder, timestamp, write_atomically


def held(home: ComputeHome) -> dict[str, tuple[Contribution, str]]:
    """Each owner's release in use, and when it arrived."""
    return {
        row["owner"]: (Contribution.model_validate_json(row["contribution"]), row["received"])
        for row in home.database.query("SELECT * FROM releases ORDER BY owner")
    }


def held_digest(home: ComputeHome, owner: str) -> str:
    found = home.database.query("SELECT contribution FROM releases WHERE owner = ?", owner)
    return Contribution.model_validate_json(found[0][0]).digest if found else ""


def store(home: ComputeHome, party: int, owner: str, release: Release) -> str:
    """Replace the owner's release, and return the digest. It is on disk when this returns."""
    contribution = Contribution(
        owner=owner,
        encoding=release.encoding,
        digest=release.digest(),
        en_boxes=len(release.coarse),
        in_boxes=len(release.fine),
        min_group=release.min_group,
    )
    if contribution.digest == held_digest(home, owner):
        return contribution.digest

    # Written outside the lock under a name that `sweep` spares, and renamed inside it.
    name = f"{secrets.token_hex(8)}.release"
    incoming = home.releases / f".{name}"
    write_atomically(incoming, release.to_bytes(), private=True)
    try:
        with home.database.transaction() as connection:
            if not connection.execute(
                "UPDATE parties SET state = ?, reason = '' WHERE id = ? AND revoked IS NULL",
                (OwnerState.RELEASED, party),
            ).rowcount:
                raise Denied(f"{owner!r} was revoked during the upload, which was not stored.")
            incoming.rename(home.releases / name)
            sync_folder(home.releases)
            connection.execute(
                "REPLACE INTO releases VALUES (?, ?, ?, ?)",
                (owner, name, contribution.model_dump_json(), timestamp()),
            )
    finally:
        incoming.unlink(missing_ok=True)
    sweep(home)
    return contribution.digest


def withdraw(home: ComputeHome, owner: str) -> WithdrawResponse:
    """Delete the owner's release and the bundles that hold its boxes, and mark its other models."""
    with home.database.transaction() as connection:
        reply = WithdrawResponse(release_deleted=drop(connection, owner, "withdrew its release"))
        connection.execute("UPDATE contributions SET withdrawn = 1 WHERE owner = ?", (owner,))
        connection.execute(
            "UPDATE parties SET state = ?, reason = '' WHERE name = ? AND revoked IS NULL",
            (OwnerState.WITHDRAWN, owner),
        )
        for model, contains_boxes in connection.execute(
            "SELECT id, contains_boxes FROM models JOIN contributions USING (job) "
            "WHERE owner = ? ORDER BY job, stage",
            (owner,),
        ).fetchall():
            (reply.deleted_models if contains_boxes else reply.marked_models).append(model)
            connection.execute("UPDATE models SET deleted = contains_boxes WHERE id = ?", (model,))
    sweep(home)
    return reply


def drop(connection: sqlite3.Connection, owner: str, event: str) -> bool:
    """Stop using an owner's release, in the job that is running too. Call `sweep` afterwards."""
    connection.execute(
        "UPDATE jobs SET state = 'cancelled', reason = ? WHERE state = 'running' "
        "AND id IN (SELECT job FROM contributions WHERE owner = ?)",
        (f"{owner!r} {event} while the job ran. Train again.", owner),
    )
    return bool(connection.execute("DELETE FROM releases WHERE owner = ?", (owner,)).rowcount)


def sweep(home: ComputeHome) -> None:
    """Delete the releases and bundles that the database no longer names."""
    with home.database.transaction() as connection:
        named = {
            row[0]
            for row in connection.execute(
                "SELECT file FROM releases UNION SELECT id || '.inpp' FROM models WHERE NOT deleted"
            )
        }
        for path in (*home.releases.glob("[!.]*"), *home.models.glob("[!.]*")):
            if path.name not in named:
                path.unlink()
