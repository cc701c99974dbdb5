"""What stewards have said no to. Their words are only ever shown, and never acted on."""

import sqlite3
from collections import defaultdict

from inpp.parties.computation.store import audit
from inpp.parties.computation.store.home import ComputeHome
from inpp.protocol.messages import OwnerState


def note(connection: sqlite3.Connection, party: int, state: str, reason: str) -> None:
    """Before a state is stored. A daemon repeats its state whenever it connects."""
    query = "SELECT name FROM parties WHERE id = ? AND (state != ? OR reason != ?)"
    if state == OwnerState.DECLINED:
        for (name,) in connection.execute(query, (party, state, reason)).fetchall():
            audit.record(connection, name, "declined", reason)


def of_questions(home: ComputeHome) -> dict[str, list[str]]:
    """By owner, each question that waits. One that was declined does, for a change of mind."""
    said = defaultdict(list)
    for owner, model, declined in home.database.query(
        "SELECT owner, model, json_extract(answer, '$.declined') FROM questions "
        "WHERE is_open AND answer NOTNULL ORDER BY kind"
    ):
        what = f"The validation of {model}" if model else "Its summary"
        said[owner].append(declined or f"{what} waits for its steward's approval.")
    return said
