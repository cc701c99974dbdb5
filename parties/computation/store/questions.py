"""The questions to each owner, its answers, and the bundles to score.

An owner has one question for each inquiry, which is a kind of question, the model that it is
about, if any, and the terms on which it was asked. Figures stay until that inquiry gets others.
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
from inpp.storage.values import timestamp
from inpp.tables.answers import Answer, Question

_DAMAGED_FOLD = (
    "The model that it was to score is damaged at the computation party. "
    "`inpp compute validate` makes it again."
)
_REPLACED = "A later question took the place of this one."
_SOURCE_GONE = "The model that it was to score had learned from data that has been taken back."
_NEXT_TURN = "(SELECT coalesce(max(turn), 0) + 1 FROM questions)"
_UNUSED_FOLDS = (
    "DELETE FROM folds WHERE digest NOT IN "
    "(SELECT json_extract(question, '$.bundle') FROM questions "
    "WHERE is_open AND json_extract(question, '$.bundle') NOTNULL)"
)


def ask(
    connection: sqlite3.Connection,
    owner: str,
    question: Question,
    terms: str = "",
    basis: str = "",
    job: int = 0,
) -> None:
    connection.execute(
        "INSERT INTO questions (kind, model, terms, owner, question, turn, is_open, basis, job) "
        f"VALUES (?, ?, ?, ?, ?, {_NEXT_TURN}, 1, ?, ?) "
        "ON CONFLICT (owner, kind, model, terms) DO UPDATE SET question = excluded.question, "
        "turn = excluded.turn, is_open = 1, job = excluded.job, basis = excluded.basis, "
        "answer = NULL",
        (question.kind, question.model, terms, owner, question.model_dump_json(), basis, job),
    )


def replace_others(
    connection: sqlite3.Connection, kind: str, model: str, terms: str, owners: Collection[str]
) -> None:
    """Close the open questions of this kind that other inquiries have put to some owners."""
    others = "kind = ? AND (model, terms) != (?, ?) AND owner IN (SELECT value FROM json_each(?))"
    _close(connection, _REPLACED, others, kind, model, terms, json.dumps([*owners]))


def with_stewards(connection: sqlite3.Connection, kind: str) -> list[str]:
    """Give the owners whose steward has a question of this kind to review."""
    waiting = "SELECT owner FROM questions WHERE kind = ? AND is_open AND answer NOTNULL"
    return [row[0] for row in connection.execute(waiting, (kind,))]


def agreed(connection: sqlite3.Connection, terms: str) -> set[str]:
    """Give the owners that have agreed to a plan, and so need not be online to be asked again."""
    said = "SELECT owner FROM questions WHERE terms = ? AND json_extract(answer, '$.agrees')"
    return {row[0] for row in connection.execute(said, (terms,))}


def keep_fold(
    connection: sqlite3.Connection, digest: str, bundle: bytes, sources: Collection[str]
) -> None:
    """Keep a bundle while a question needs it. `sources` are those that it learned from."""
    row = digest, json.dumps(sorted(sources)), bundle
    connection.execute("REPLACE INTO folds VALUES (?, ?, ?)", row)


def open_to(home: ComputeHome, owner: str) -> list[questions_pb2.Question]:
    query = "SELECT question FROM questions WHERE owner = ? AND is_open ORDER BY kind, turn"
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
            _close(connection, _DAMAGED_FOLD, "json_extract(question, '$.bundle') = ?", found[0][2])
        raise InppError(_DAMAGED_FOLD)
    return bundle


def take_answer(home: ComputeHome, owner: str, request: SendAnswerRequest) -> None:
    """Figures have left and been paid for, so they are kept even if their question was replaced."""
    request.answer.declined = reason_text(request.answer.declined)
    answer = read_value(Answer, request.answer, "The answer")
    with home.database.transaction() as connection:
        row = connection.execute(
            "SELECT rowid, * FROM questions WHERE owner = ? AND json_extract(question, '$.id') = ? "
            "AND (is_open OR ? AND json_extract(answer, '$.declined') = ?)",
            (owner, request.question, answer.has_figures, _REPLACED),
        ).fetchone()
        if row is None:
            return
        if not answer.fits(Question.model_validate_json(row["question"]), home.schema):
            raise InputError("The answer does not fit the question or the schema. Answer again.")
        connection.execute(
            "UPDATE questions SET answer = ?, is_open = ? WHERE rowid = ?",
            (answer.model_dump_json(), answer.awaits_approval, row["rowid"]),
        )
        if answer.has_figures:
            _keep_figures(connection, row, answer)
            if request.mark:
                history.add(connection, owner, "answer", request.mark[:64])
        is_news = row["answer"] != answer.model_dump_json()
        if is_news and (answer.declined or not answer.awaits_approval):
            action = "declined to" if answer.declined else "answered"
            audit.record(connection, owner, action, f"{row['kind']} {row['model']}".strip())
            discard_folds(connection)
        if answer.awaits_approval:  # its steward sees only the last of this kind
            latest = "SELECT max(turn) FROM questions WHERE owner = ?2 AND kind = ?3 AND is_open"
            older = f"owner = ?2 AND kind = ?3 AND answer NOTNULL AND turn < ({latest})"
            _close(connection, _REPLACED, older, owner, row["kind"])


def _keep_figures(connection: sqlite3.Connection, row: sqlite3.Row, answer: Answer) -> None:
    summary, scored = None, None
    if answer.summary:
        summary = answer.summary.model_dump_json()
    else:
        scored = json.dumps(
            {"question": json.loads(row["question"]), "answer": answer.model_dump()}
        )
    connection.execute(
        "UPDATE questions SET summary = ?, scored = ?, answered = ? WHERE rowid = ?",
        (summary, scored, timestamp(), row["rowid"]),
    )
    connection.execute(
        "INSERT OR IGNORE INTO answers_given VALUES (?, ?, ?, ?)",
        (row["owner"], row["kind"], row["model"], "noisy" if answer.noise else "exact"),
    )


def discard_folds(connection: sqlite3.Connection) -> None:
    connection.execute(_UNUSED_FOLDS)


def forget(connection: sqlite3.Connection, party: str) -> None:
    """Delete its answers and the bundles that have learned from it, and close their questions."""
    connection.execute("DELETE FROM questions WHERE owner = ?", (party,))
    learned = "SELECT digest FROM folds, json_each(sources) WHERE value = ?"
    _close(connection, _SOURCE_GONE, f"json_extract(question, '$.bundle') IN ({learned})", party)


def _close(connection: sqlite3.Connection, reason: str, which: str, *parameters: str) -> None:
    connection.execute(
        f"UPDATE questions SET is_open = 0, answer = ?1 WHERE is_open AND {which}",
        (Answer(declined=reason).model_dump_json(), *parameters),
    )
    discard_folds(connection)
