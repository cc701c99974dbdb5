"""The trained models, and the owners' scores of them."""

import json
import sqlite3
from functools import lru_cache
from pathlib import Path
from typing import Any

from inpp.disclosures.plans.terms import what_sets_apart
from inpp.models.bundle.card import Training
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
    rows = home.database.query(
        "SELECT models.*, training FROM models JOIN jobs ON jobs.id = job ORDER BY job, stage"
    )
    models = {row["id"]: _record(home, row) for row in rows}
    if default := _default(home, [*models.values()]):
        default.is_default = True
    # A row for each owner of each model would make this slow in a busy server.
    owners = _lists_by(
        home, "job", "owner, withdrawn, erased", "contributions WHERE NOT is_labeller"
    )
    scores = _lists_by(home, "model", "owner, hex(score)", "scores")
    for model in models.values():
        given = owners.get(model.job, ())
        model.owners.extend(owner for owner, _, _ in given)
        model.withdrawn.extend(owner for owner, withdrawn, _ in given if withdrawn)
        model.erased.extend(owner for owner, _, erased in given if erased)
        for _, score in scores.get(model.id, ()):
            model.scores.add().ParseFromString(bytes.fromhex(score))
    return list(models.values())


def _lists_by(home: ComputeHome, key: str, columns: str, source: str) -> dict[Any, list[Any]]:
    """Give the sorted rows of `columns` for each value of `key`."""
    query = f"SELECT {key}, json_group_array(json_array({columns})) FROM {source} GROUP BY 1"
    return {value: sorted(json.loads(rows)) for value, rows in home.database.query(query)}


def _record(home: ComputeHome, row: sqlite3.Row) -> Model:
    training = _training(row["training"])
    schema = training.scope.schema_in(home.schema)
    return Model(
        **{field: row[field] for field in ("id", "job", "stage", "learner", "created")},
        deleted=bool(row["deleted"]),
        event="" if schema.event is None else schema.classes[schema.event],
        left_out=training.leave_out,
        name=training.name,
        about=what_sets_apart(training.scope, training.leave_out),
    )


@lru_cache(maxsize=1_024)
def _training(stored: str) -> Training:
    return Training.model_validate_json(stored)


def _default(home: ComputeHome, models: list[Model]) -> Model | None:
    """Give the operator's choice, or else the plan's first analysis, or else the newest."""
    chosen, plan = home.database.query("SELECT chosen, plan FROM study")[0]
    first = json.loads(plan)["analyses"][0]["name"] if plan else ""
    usable = [model for model in models if not model.deleted]
    return _named(usable, chosen) or _named(usable, first) or next(reversed(usable), None)


def _named(models: list[Model], wanted: str) -> Model | None:
    """Find a model by its id, or the latest of an analysis by its name."""
    by_id = (model for model in models if model.id == wanted)
    by_name = (model for model in reversed(models) if wanted and model.name == wanted)
    return next(by_id, None) or next(by_name, None)


def choose(home: ComputeHome, wanted: str, by: str) -> Model:
    model = find_model(home, wanted)
    with home.database.transaction() as connection:
        connection.execute("UPDATE study SET chosen = ?", (wanted,))
        audit.record(connection, by, "chose", model.id)
    return model


def find_model(home: ComputeHome, wanted: str) -> Model:
    """Find a model that can be fetched and is sound, by its id or name, or else the study's."""
    models = list_models(home)
    model = _named(models, wanted) if wanted else next((m for m in models if m.is_default), None)
    if model is None and not wanted:
        raise InppError("There is no model yet. The operator makes one with `inpp compute train`.")
    if model is None:
        raise InputError("There is no model with that id or name. `inpp results list` shows them.")
    if model.deleted:
        event = "withdrew" if model.withdrawn else "erased people"
        raise InputError(
            f"{model.id} was deleted: it held boxes of {quoted(model.withdrawn or model.erased)}, "
            f"who {event}. Ask the operator to train again."
        )
    return _unless_unavailable(home, model)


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
