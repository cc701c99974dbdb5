"""Asking owners for a summary, and showing the operator what has been answered."""

import json
import secrets
import sqlite3
from collections.abc import Container, Sequence

from inpp.parties.computation.store import audit, catalogue, questions
from inpp.parties.computation.store.home import ComputeHome
from inpp.protocol.identity import Role
from inpp.protocol.messages import OwnerState
from inpp.protocol.v1.evidence_pb2 import Inquiry, Site
from inpp.storage.errors import InppError, InputError
from inpp.storage.values import timestamp
from inpp.tables.answers import Kind, Question
from inpp.tables.guarantee import Guarantee

_OWNERS = (
    "SELECT * FROM parties WHERE role = ? AND revoked IS NULL AND holder NOTNULL ORDER BY name"
)


def owners(home: ComputeHome) -> list[str]:
    """Those that have joined, and have not withdrawn."""
    rows = home.database.query(_OWNERS, Role.INPUT)
    return [row["name"] for row in rows if row["state"] != OwnerState.WITHDRAWN]


def new_question(kind: Kind, cost: Guarantee | None = None, **about: object) -> Question:
    if cost:
        about |= {"record_epsilon": cost.epsilon, "delta": cost.delta}
    return Question.model_validate({"id": secrets.token_hex(16), "kind": kind, **about})


def describe(home: ComputeHome, cost: Guarantee, by: str) -> None:
    if not (asked := owners(home)):
        raise InppError("The study has no owner to describe. `inpp compute invite` adds one.")
    with home.database.transaction() as connection:
        note(connection, "describe")
        for owner in asked:
            questions.ask(connection, owner, new_question("describe", cost))
        audit.record(connection, by, "asked for", "summaries")


def note(
    connection: sqlite3.Connection,
    kind: Kind,
    model: str = "",
    positive: str = "",
    notes: Sequence[str] = (),
) -> None:
    row = kind, model, timestamp(), positive, json.dumps(notes)
    connection.execute("REPLACE INTO inquiries VALUES (?, ?, ?, ?, ?)", row)


def inquiry(home: ComputeHome, kind: str, model: str, connected: Container[str]) -> Inquiry:
    """An owner that a restored home still waits for may have withdrawn, so it shows no answer."""
    if kind not in ("describe", "validate"):
        raise InputError("The kind of inquiry must be describe or validate.")
    model = (model or catalogue.find_model(home, "").id) if kind == "validate" else ""
    query, subject = home.database.query, "WHERE kind = ? AND model = ?"
    if not (found := query(f"SELECT * FROM inquiries {subject}", kind, model)):
        return Inquiry()
    rows = query(f"SELECT * FROM questions {subject} AND owner IN usable", kind, model)
    asked, sites = {row["owner"]: row for row in rows}, []
    for party in query(_OWNERS, Role.INPUT):
        name = party["name"]
        site = Site(owner=name, connected=name in connected)
        site.has_withdrawn = party["state"] == OwnerState.WITHDRAWN
        site.is_restored = bool(party["awaited"] or not party["confirmed"])
        if row := asked.get(name):
            said = {p: json.loads(row[p]) for p in ("question", "answer", "summary") if row[p]}
            site.MergeFrom(Site(**said, is_open=bool(row["is_open"])))
        sites.append(site)
    header = {name: found[0][name] for name in ("asked", "model", "positive")}
    return Inquiry(**header, notes=json.loads(found[0]["notes"]), sites=sites)
