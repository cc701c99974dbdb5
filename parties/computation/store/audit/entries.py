"""Who did what. A change and its entry are written in one transaction."""

import getpass
import logging
import os
import sqlite3

from inpp.storage.database import Database
from inpp.storage.values import Value, timestamp

log = logging.getLogger(__name__)

SERVER = "(server)"


class Event(Value):
    """`hash` covers the five fields before it, and the hash of the entry before."""

    number: int
    time: str
    who: str
    action: str
    detail: str
    hash: str
    signature: str

    @property
    def signed_fields(self) -> tuple[int, str, str, str, str]:
        return self.number, self.time, self.who, self.action, self.detail


def local_user() -> str:
    """Who runs a command that works on the home folder itself, without a certificate."""
    try:
        return f"(local user {getpass.getuser()})"
    except (KeyError, OSError):  # a container's user may have no name
        return f"(local user {os.getuid()})"


def record(connection: sqlite3.Connection, who: str, action: str, detail: str = "") -> None:
    connection.execute(
        "INSERT INTO audit (time, who, action, detail) VALUES (?, ?, ?, ?)",
        (timestamp(), who, action, detail),
    )
    log.info("%s: %s %s", who, action, detail, extra={"party": who, "action": action})


def note(database: Database, who: str, action: str, detail: str = "") -> None:
    """For what changes nothing. Repeats within a minute are one entry, so none can flood it."""
    same = (
        "SELECT 1 FROM audit WHERE who = ? AND action = ? AND time BETWEEN ? AND ? AND detail = ?"
    )
    now = timestamp()  # a clock that was ahead has left later entries, which are no repeats
    if database.query(same, who, action, now[:16], now, detail):
        return
    try:
        with database.transaction() as connection:
            record(connection, who, action, detail)
    except sqlite3.Error as error:  # a full disk should not stop models from being fetched
        log.error("The audit log could not take `%s: %s %s`: %s", who, action, detail, error)


def events(database: Database, *, who: str | None = None, last: int | None = None) -> list[Event]:
    """Oldest first."""
    rows = database.query(
        "SELECT * FROM audit WHERE ?1 IS NULL OR who = ?1 ORDER BY number DESC LIMIT ?2",
        who,
        last or -1,
    )
    return [Event(**dict(row)) for row in reversed(rows)]
