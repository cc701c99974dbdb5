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
    """By owner. A question that a steward declined stays open, in case they change their mind."""
    said = defaultdict(list)
    for owner, sentence in home.database.query(
        "SELECT owner, json_extract(answer, '$.declined') AS declined FROM questions "
        "WHERE is_open AND declined != '' ORDER BY kind"
    ):
        said[owner].append(sentence)
    return said
