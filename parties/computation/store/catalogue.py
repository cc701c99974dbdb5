"""The trained models, and the owners' scores of them."""

import json
from pathlib import Path

from inpp.models.bundle.privacy import FROM_TALLIES
from inpp.parties.computation.store import audit, integrity
from inpp.parties.computation.store.home import ComputeHome
from inpp.protocol.messages import reason_text
from inpp.protocol.v1.models_pb2 import Model, Score
from inpp.storage.errors import InppError, InputError, quoted


def model_id(job: int, stage: int) -> str:
    return f"job{job}-model{stage}"


def bundle_path(home: ComputeHome, model: str) -> Path:
    return home.models / f"{model}.inpp"


def list_models(home: ComputeHome) -> list[Model]:
    query, schema = home.database.query, home.schema
    models = {
        row["id"]: Model(
            **{field: row[field] for field in ("id", "job", "stage", "learner", "created")},
            deleted=bool(row["deleted"]),
            event="" if schema.event is None else schema.classes[schema.event],
            left_out=json.loads(row["left_out"] or "[]"),
        )
        for row in query(
            "SELECT models.*, json_extract(training, '$.leave_out') AS left_out FROM models "
            "JOIN jobs ON jobs.id = job ORDER BY job, stage"
        )
    }
    for model, owner, withdrawn, erased in query(
        "SELECT id, owner, withdrawn, erased FROM models JOIN contributions USING (job) "
        "WHERE NOT is_labeller ORDER BY owner"
    ):
        if model in models:  # a job may have finished since the first query
            models[model].owners.append(owner)
            models[model].withdrawn.extend([owner] * withdrawn)
            models[model].erased.extend([owner] * erased)
    for model, score in query("SELECT model, score FROM scores ORDER BY owner"):
        if model in models:
            models[model].scores.append(Score.FromString(score))
    return list(models.values())


def find_model(home: ComputeHome, wanted: str) -> Model:
    """Find a model that can be fetched and is sound. Without an id, the newest Model 2."""
    models = list_models(home)
    usable = [model for model in models if not model.deleted]
    if not wanted:
        if not usable:
            raise InppError(
                "There is no model yet. The operator makes one with `inpp compute train`."
            )
        return _unless_unavailable(home, usable[-1])
    for model in models:
        if model.id == wanted:
            if model.deleted:
                event = "withdrew" if model.withdrawn else "erased people"
                raise InputError(
                    f"{wanted} was deleted: it held boxes of "
                    f"{quoted(model.withdrawn or model.erased)}, who {event}. "
                    "Ask the operator to train again."
                )
            return _unless_unavailable(home, model)
    raise InputError("There is no model with that id. `inpp results list` shows them.")


def _unless_unavailable(home: ComputeHome, model: Model) -> Model:
    """Refuse a model that is gone, or restored and may hold a withdrawn owner's boxes."""
    if file := integrity.find(home, "model", model.id, thorough=True):
        file.raise_if_faulty()
    awaited = home.database.query(
        "SELECT name FROM models JOIN contributions USING (job) JOIN parties ON name = owner "
        "WHERE models.id = ? AND contains_boxes AND awaited AND revoked IS NULL",
        model.id,
    )
    if awaited:
        raise InppError(
            f"{model.id} was restored from a backup, and holds boxes of "
            f"{quoted(row[0] for row in awaited)}. It is held back until their daemons connect."
        )
    return model


def unscored(home: ComputeHome, owner: str) -> list[str]:
    """Give the Model 2s that an owner contributed to and has not answered for.

    Tallies count everyone, so nobody is left to score their models on.
    """
    rows = home.database.query(
        "SELECT id FROM models JOIN contributions USING (job) "
        "WHERE owner = ?1 AND stage = 2 AND NOT withdrawn AND NOT deleted AND learner != ?2 "
        "ORDER BY job",
        owner,
        FROM_TALLIES,
    )
    given = home.database.query("SELECT model, score FROM scores WHERE owner = ?", owner)
    final = {model for model, score in given if not Score.FromString(score).awaits_approval}
    return [row[0] for row in rows if row[0] not in final]


def record_score(home: ComputeHome, owner: str, score: Score) -> None:
    if not any(model.id == score.model and owner in model.owners for model in list_models(home)):
        raise InputError("The score is not for a model that this owner contributed to.")
    names = [each.name for each in score.classes]
    if len(set(names)) < len(names) or not set(names) <= set(home.schema.classes):
        raise InputError("The score has an unknown or repeated class. Use the schema's names.")
    if (
        score.correct > score.rows
        or any(each.correct > each.rows for each in score.classes)
        or sum(each.rows for each in score.classes) > score.rows
    ):
        raise InputError("The score's counts do not add up. Count the rows again.")
    score.owner, score.declined = owner, reason_text(score.declined)
    score.DiscardUnknownFields()
    with home.database.transaction() as connection:
        key = score.model, owner
        earlier = connection.execute("SELECT score FROM scores WHERE (model, owner) = (?, ?)", key)
        if all(Score.FromString(row[0]).awaits_approval for row in earlier):
            row = *key, score.SerializeToString()
            connection.execute("REPLACE INTO scores VALUES (?, ?, ?)", row)
            if not score.awaits_approval:
                audit.record(connection, owner, "answered for", score.model)
