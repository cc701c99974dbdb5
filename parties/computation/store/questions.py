"""The latest question to each owner about each subject, its answer, and the bundles to score.

A subject is a kind of question, with the model that it is about, if any.
"""

import hashlib
import json
import sqlite3
from collections.abc import Collection

from inpp.parties.computation.store import audit, history
from inpp.parties.computation.store.home import ComputeHome
from inpp.protocol.messages import read_value, reason_text
from inpp.protocol.v1 import questions_pb2
from inpp.protocol.v1.evidence_pb2 import SendAnswerRequest
from inpp.storage.errors import InppError, InputError
from inpp.tables.answers import Answer, Question

_DAMAGED_FOLD = (
    "The model that it was to score is damaged at the computation party. "
    "`inpp compute validate` makes it again."
)
_UNUSED_FOLDS = (
    "DELETE FROM folds WHERE digest NOT IN "
    "(SELECT json_extract(question, '$.bundle') FROM questions "
    "WHERE is_open AND json_extract(question, '$.bundle') NOTNULL)"
)


def ask(
    connection: sqlite3.Connection, owner: str, question: Question, basis: str = "", job: int = 0
) -> None:
    """An earlier summary stands until the owner gives another."""
    connection.execute(
        "INSERT INTO questions VALUES (?, ?, ?, ?, 1, ?, ?, NULL, NULL) "
        "ON CONFLICT (owner, kind, model) DO UPDATE SET question = excluded.question, "
        "is_open = 1, job = excluded.job, basis = excluded.basis, answer = NULL",
        (question.kind, question.model, owner, question.model_dump_json(), basis, job),
    )


def keep_fold(
    connection: sqlite3.Connection, digest: str, bundle: bytes, sources: Collection[str]
) -> None:
    """Until no open question needs it. `sources` are the parties that it has learned from."""
    row = digest, json.dumps(sorted(sources)), bundle
    connection.execute("REPLACE INTO folds VALUES (?, ?, ?)", row)


def open_to(home: ComputeHome, owner: str) -> list[questions_pb2.Question]:
    query = "SELECT question FROM questions WHERE owner = ? AND is_open ORDER BY kind"
    return [questions_pb2.Question(**json.loads(r[0])) for r in home.database.query(query, owner)]


def fold_for(home: ComputeHome, owner: str, question: str) -> bytes:
    found = home.database.query(
        "SELECT bundle, EXISTS (SELECT 1 FROM json_each(sources) WHERE value NOT IN usable), "
        "digest FROM questions JOIN folds ON digest = json_extract(question, '$.bundle') "
        "WHERE owner = ? AND is_open AND json_extract(question, '$.id') = ?",
        owner,
        question,
    )
    if not found:
        raise InputError("This owner has no open question with that id.")
    if found[0][1]:
        raise InppError("The model was restored from a backup, and is held back for now.")
    if hashlib.sha256(bundle := bytes(found[0][0])).hexdigest() != found[0][2]:
        with home.database.transaction() as connection:
            connection.execute(
                "UPDATE questions SET is_open = 0, answer = ? "
                "WHERE is_open AND json_extract(question, '$.bundle') = ?",
                (Answer(declined=_DAMAGED_FOLD).model_dump_json(), found[0][2]),
            )
            discard_folds(connection)
        raise InppError(_DAMAGED_FOLD)
    return bundle


def take_answer(home: ComputeHome, owner: str, request: SendAnswerRequest) -> None:
    request.answer.declined = reason_text(request.answer.declined)
    answer = read_value(Answer, request.answer, "The answer")
    with home.database.transaction() as connection:
        row = connection.execute(
            "SELECT rowid, kind, model, answer FROM questions "
            "WHERE owner = ? AND is_open AND json_extract(question, '$.id') = ?",
            (owner, request.question),
        ).fetchone()
        if row is None:
            return
        if not answer.fits(row["kind"], home.schema):
            raise InputError("The answer does not fit the question or the schema. Answer again.")
        connection.execute(
            "UPDATE questions SET answer = ?1, is_open = ?2, "
            "summary = coalesce(json_extract(?1, '$.summary'), summary) WHERE rowid = ?3",
            (answer.model_dump_json(), answer.awaits_approval, row["rowid"]),
        )
        if answer.has_figures and request.mark:
            history.add(connection, owner, "answer", request.mark[:64])
        is_news = row["answer"] != answer.model_dump_json()
        if is_news and (answer.declined or not answer.awaits_approval):
            action = "declined to" if answer.declined else "answered"
            audit.record(connection, owner, action, f"{row['kind']} {row['model']}".strip())
            discard_folds(connection)


def discard_folds(connection: sqlite3.Connection) -> None:
    connection.execute(_UNUSED_FOLDS)


def forget(connection: sqlite3.Connection, party: str) -> None:
    """Its answers, and the bundles that have learned from it, with the questions about those."""
    connection.execute(
        "DELETE FROM questions WHERE owner = ?1 "
        "OR is_open AND json_extract(question, '$.bundle') IN "
        "(SELECT digest FROM folds, json_each(sources) WHERE value = ?1)",
        (party,),
    )
    discard_folds(connection)
