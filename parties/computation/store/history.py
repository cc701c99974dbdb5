"""What was ever held from each party. A withdrawal deletes the data, and leaves its name here."""

import sqlite3
from typing import Literal

from inpp.parties.computation.store.home import ComputeHome

Kind = Literal["release", "withdrawal", "erasure", "run", "answer", "regression", "shown", "cost"]


def add(connection: sqlite3.Connection, party: str, kind: Kind, mark: str) -> None:
    connection.execute("INSERT OR IGNORE INTO history VALUES (?, ?, ?)", (party, kind, mark))


def marks(home: ComputeHome, party: str, kind: Kind) -> list[str]:
    query = "SELECT mark FROM history WHERE party = ? AND kind = ? ORDER BY mark"
    return [row[0] for row in home.database.query(query, party, kind)]
