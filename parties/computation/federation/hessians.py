"""Each regression's pooled Hessian. Its clients get it for validation, and no analyst does."""

import sqlite3
from pathlib import Path

from inpp.parties.computation.store.home import ComputeHome

FILE = "hessian.safetensors"


def keep(connection: sqlite3.Connection, job: int, folder: Path) -> None:
    """Store the one that a job has written, if any, unless a client has gone meanwhile."""
    if (folder / FILE).exists():
        connection.execute(
            "INSERT INTO hessians SELECT ?1, ?2 WHERE NOT EXISTS "
            "(SELECT 1 FROM contributions WHERE job = ?1 AND (withdrawn OR erased))",
            (job, (folder / FILE).read_bytes()),
        )


def find(home: ComputeHome, job: int) -> bytes | None:
    rows = home.database.query("SELECT content FROM hessians WHERE job = ?", job)
    return bytes(rows[0][0]) if rows else None
