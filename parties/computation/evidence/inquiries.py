"""Asking owners for a summary, and showing the operator what has been answered."""

import json
import secrets
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Container, Sequence

from inpp.disclosures.plans.terms import PlanTerms
from inpp.parties.computation.evidence.choice import best_of
from inpp.parties.computation.evidence.requests import ValidationRequest, cost_of, inquiry_terms
from inpp.parties.computation.store import audit, catalogue, questions
from inpp.parties.computation.store.home import ComputeHome
from inpp.protocol.identity import Role
from inpp.protocol.messages import OwnerState
from inpp.protocol.v1 import questions_pb2
from inpp.protocol.v1.evidence_pb2 import AskRequest, Inquiry, InquiryReference, Record, Site
from inpp.storage.errors import InppError, InputError
from inpp.storage.values import timestamp
from inpp.tables.answers import MOST_SPLIT_CLASSES, Answer, Question, Summary
from inpp.tables.guarantee import Guarantee
from inpp.tables.statuses import schema_at_horizon

_OWNERS = (
    "SELECT * FROM parties WHERE role = ? AND revoked IS NULL AND holder NOTNULL ORDER BY name"
)


def owners(home: ComputeHome) -> list[str]:
    """Name the owners that have joined, and have not withdrawn."""
    rows = home.database.query(_OWNERS, Role.INPUT)
    return [row["name"] for row in rows if row["state"] != OwnerState.WITHDRAWN]


def new_question(kind: str, cost: Guarantee | None = None, **about: object) -> Question:
    if cost:
        about |= {"record_epsilon": cost.epsilon, "delta": cost.delta}
    return Question.parse({"id": secrets.token_hex(16), "kind": kind, **about}, "The question")


def ask(home: ComputeHome, request: AskRequest, by: str, connected: Container[str]) -> str:
    """Ask every owner a question about its table, and give the terms of that inquiry."""
    kind, cost, by_outcome = request.kind, cost_of(request), request.by_outcome
    asked = [name for name in owners(home) if not request.sites or name in request.sites]
    if not asked:
        raise InppError("The study has no owner to ask. `inpp compute invite` adds one.")
    classes = len(schema_at_horizon(home.schema).classes)
    if by_outcome and classes > MOST_SPLIT_CLASSES:
        raise InputError(
            f"A table can be split by at most {MOST_SPLIT_CLASSES} classes, and the outcome has "
            f"{classes:,}. Leave out --by-outcome."
        )
    terms, away = (
        inquiry_terms(cost, by_outcome, request.terms),
        [n for n in asked if n not in connected],
    )
    with home.database.transaction() as connection:
        note(connection, kind, "", terms)
        waiting = questions.with_stewards(connection, kind)
        questions.replace_others(connection, kind, "", terms, [*away, *waiting])
        if kind == "plan":
            plan = PlanTerms.parse(json.loads(request.terms), "The plan")
            connection.execute("UPDATE study SET plan = ?", (plan.model_dump_json(),))
            asked = [name for name in asked if name not in questions.agreed(connection, terms)]
        for owner in asked:
            question = new_question(kind, cost, by_outcome=by_outcome, terms=request.terms)
            questions.ask(connection, owner, question, terms)
        audit.record(connection, by, "asked for", "summaries" if kind == "describe" else kind)
    return terms


def make_way(home: ComputeHome, wanted: ValidationRequest, connected: Container[str]) -> None:
    """Spare an owner that is offline from paying for every validation that it has missed."""
    away = [name for name in owners(home) if name not in connected]
    with home.database.transaction() as connection:
        questions.replace_others(connection, "validate", wanted.model, wanted.terms, away)


def note(
    connection: sqlite3.Connection,
    kind: str,
    model: str,
    terms: str,
    positive: str = "",
    notes: Sequence[str] = (),
) -> None:
    row = kind, model, terms, timestamp(), positive, json.dumps(notes)
    turn = "SELECT coalesce(max(turn), 0) + 1 FROM inquiries"
    connection.execute(f"REPLACE INTO inquiries VALUES (?, ?, ?, ?, ?, ?, ({turn}))", row)


def inquiry(home: ComputeHome, reference: InquiryReference, connected: Container[str]) -> Inquiry:
    """Gather the answers. None is shown of an owner that a restored home still waits for."""
    kind = reference.kind
    model = (reference.model or catalogue.find_model(home, "").id) if kind == "validate" else ""
    query, subject = home.database.query, "WHERE kind = ? AND model = ?"
    asked = query(f"SELECT * FROM inquiries {subject} ORDER BY turn", kind, model)
    rows = query(
        f"SELECT * FROM questions {subject} AND owner IN usable ORDER BY turn", kind, model
    )
    if reference.terms:
        asked, records = [each for each in asked if each["terms"] == reference.terms], []
    else:
        asked, records = _of_one_class(asked, rows), _records(home, kind, model)
    if not asked:
        return Inquiry(records=records)
    terms, sites = {each["terms"] for each in asked}, []
    for party in query(_OWNERS, Role.INPUT):
        own = [row for row in rows if row["owner"] == party["name"]]
        site = _site([row for row in own if row["terms"] in terms])
        site.owner, site.connected = party["name"], party["name"] in connected
        site.has_withdrawn = party["state"] == OwnerState.WITHDRAWN
        site.is_restored = bool(party["awaited"] or not party["confirmed"])
        site.has_others = any(_has_figures(row) and row["terms"] not in terms for row in own)
        sites.append(site)
    answered = Counter(row["terms"] for row in rows if _has_figures(row))
    fullest = max(reversed(asked), key=lambda each: answered[each["terms"]])
    return Inquiry(
        **{name: asked[-1][name] for name in ("asked", "model", "positive")},
        notes=json.loads(fullest["notes"]),
        sites=sites,
        records=records,
    )


def _has_figures(row: sqlite3.Row) -> bool:
    return bool(row["summary"] or row["scored"])


def _of_one_class(asked: Sequence[sqlite3.Row], rows: Sequence[sqlite3.Row]) -> list[sqlite3.Row]:
    """Give the inquiries about the class that most sites have answered for, or the latest such."""
    class_of, sites = {each["terms"]: each["positive"] for each in asked}, defaultdict(set)
    for row in filter(_has_figures, rows):
        sites[class_of.get(row["terms"])].add(row["owner"])
    latest_first = [each["positive"] for each in reversed(asked)]
    best = max(latest_first, key=lambda name: len(sites[name]), default="")
    return [each for each in asked if each["positive"] == best]


def _site(rows: Sequence[sqlite3.Row]) -> Site:
    """Sum up one owner's questions, which come oldest first."""
    if not rows:
        return Site()
    said = {part: json.loads(rows[-1][part]) for part in ("question", "answer") if rows[-1][part]}
    site = Site(**said, is_open=bool(rows[-1]["is_open"]))
    if not (given := sorted(filter(_has_figures, rows), key=lambda row: row["answered"] or "")):
        return site
    site.answered = given[-1]["answered"] or ""
    if given[0]["summary"]:
        summaries = [Summary.model_validate_json(row["summary"]) for row in given]
        best = summaries[best_of([Answer(summary=each) for each in summaries])]
        best = best.model_copy(update={"settings": summaries[-1].settings})
        site.summary.CopyFrom(questions_pb2.Summary(**best.model_dump()))
    else:
        scored = [json.loads(row["scored"]) for row in given]
        answers = [Answer.model_validate(each["answer"]) for each in scored]
        site.MergeFrom(Site(scored=scored[best_of(answers)]))
    return site


def _records(home: ComputeHome, kind: str, model: str) -> list[Record]:
    query = home.database.query
    everyone = query("SELECT DISTINCT name FROM parties WHERE role = ? ORDER BY name", Role.INPUT)
    records = {name: Record(owner=name) for (name,) in everyone}
    given = "SELECT owner, how FROM answers_given WHERE kind = ? AND model = ?"
    for name, how in query(given, kind, model):
        records[name].answered.append(how)
    for name, job in query("SELECT party, mark FROM history WHERE kind = 'run'"):
        records[name].runs.append(int(job))
    for name, agrees in query(
        "SELECT owner, json_extract(answer, '$.agrees') FROM questions "
        "WHERE kind = 'leave-out' AND answer NOTNULL ORDER BY turn"
    ):
        records[name].refuses_leaving_out = not agrees
    return [*records.values()]
