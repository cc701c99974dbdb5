"""The durable queue of training jobs."""

import json
import sqlite3
from functools import cache
from pathlib import Path
from typing import Any

from google.protobuf.json_format import ParseDict
from google.protobuf.struct_pb2 import Struct

from inpp.models.bundle.card import Training
from inpp.models.nn.gpu import try_gpu_in_child
from inpp.parties.computation.evidence.analyses import Analysis
from inpp.parties.computation.evidence.requests import ValidationRequest
from inpp.parties.computation.federation import hessians
from inpp.parties.computation.federation import job as federated_job
from inpp.parties.computation.jobs.orders import ORDER_FILE, Outcome, check_svm, write_order
from inpp.parties.computation.store import audit, integrity
from inpp.parties.computation.store.catalogue import bundle_path, model_id
from inpp.parties.computation.store.home import ComputeHome
from inpp.protocol.messages import read_value
from inpp.protocol.v1 import jobs_pb2
from inpp.storage.errors import InppError, InputError, describe
from inpp.storage.files import link_or_copy, sync_folder
from inpp.storage.values import timestamp

ENDED = ("done", "failed", "cancelled")

_MOST_ATTEMPTS = 3
_HEADWAY = 0.02
_NO_RELEASE = "No owner has a release here. `inpp compute status` shows what each is waiting for."
_CRASHED = (
    "Its worker died three times without getting further. Check the machine's memory and the "
    "server's log."
)


def submit(home: ComputeHome, given: dict[str, Any], by: str) -> int:
    """Queue a job with the `given` choices, unless it could only fail."""
    training = Training.parse({"device": home.settings.device} | given, "The job")
    check_device(training.device)
    releases = home.database.query(
        "SELECT json_extract(contribution, '$.label_sets') FROM releases WHERE owner IN usable"
    )
    of_boxes = home.study.encoding.mechanism.payload == "boxes"
    training.check(label_sets=of_boxes and any(row[0] for row in releases))
    for problem in training.scope.problems(home.schema):
        raise InputError(problem)
    training.schema_in(home.schema)  # refuses an unknown column
    if training.federation:
        federated_job.check(home, training)
    elif not (Analysis(home, training).held() if training.scope else releases):
        raise InppError(_NO_RELEASE, code="no-release")
    check_svm(home, training)
    return add(home, training, by)


def add(
    home: ComputeHome, training: Training, by: str, validation: ValidationRequest | None = None
) -> int:
    with home.database.transaction() as connection:
        job = connection.execute(
            "INSERT INTO jobs (training, submitted, validation) VALUES (?, ?, ?)",
            (training.model_dump_json(), timestamp(), validation and validation.model_dump_json()),
        ).lastrowid
        assert job
        audit.record(connection, by, "queued", f"job {job}")
    return job


@cache  # a refusal is not kept, so a GPU that has been mended needs no restart
def check_device(device: str) -> None:
    if device == "cuda":
        try_gpu_in_child().require("at the computation party")


def list_jobs(home: ComputeHome) -> list[jobs_pb2.Job]:
    return [_message(row) for row in home.database.query("SELECT * FROM jobs ORDER BY id")]


def get(home: ComputeHome, job: int) -> jobs_pb2.Job:
    found = home.database.query("SELECT * FROM jobs WHERE id = ?", job)
    if not found:
        raise InputError(
            f"There is no job {job}. `inpp compute status` lists them.", code="no-such-job"
        )
    return _message(found[0])


def cancel(home: ComputeHome, job: int, by: str) -> None:
    with home.database.transaction() as connection:
        if not _end(connection, job, "cancelled", "The operator cancelled it.", by):
            raise InputError(
                f"Job {job} is already {get(home, job).state}, so cannot be cancelled."
            )


def fail(home: ComputeHome, job: int, reason: str) -> None:
    with home.database.transaction() as connection:
        _end(connection, job, "failed", reason)


def unfinished(home: ComputeHome) -> list[int]:
    rows = home.database.query(
        "SELECT id FROM jobs WHERE state IN ('queued', 'running') ORDER BY 1"
    )
    return [row[0] for row in rows]


def claim(home: ComputeHome, job: int) -> Path | None:
    """Start a job, on the snapshot and checkpoints that it has or else on a new snapshot.

    Returns its folder, or None if it has ended. One that is still marked as running was
    interrupted, since only one runs at a time.
    """
    folder = home.jobs / str(job)
    with home.database.transaction() as connection:
        row = connection.execute("SELECT * FROM jobs WHERE id = ?", (job,)).fetchone()
        if row["state"] in ENDED:
            return None
        attempts, furthest = row["attempts"], row["furthest"]
        if row["progress"] > furthest + _HEADWAY:
            attempts, furthest = min(attempts, 1), row["progress"]
        problem = _CRASHED if attempts >= _MOST_ATTEMPTS else None
        if not problem and not (row["started"] and (folder / ORDER_FILE).exists()):
            training = Training.model_validate_json(row["training"])
            try:
                order = write_order(home, connection, job, training, folder)
                problem = None if order.contributions or training.federation else _NO_RELEASE
            except (InppError, OSError) as error:
                problem = describe(error)
        if problem:
            _end(connection, job, "failed", problem)
            return None
        connection.execute(
            "UPDATE jobs SET state = 'running', started = 1, attempts = ?, furthest = ?, "
            "stage = 'starting', progress = 0 WHERE id = ?",
            (attempts + 1, furthest, job),
        )
    return folder


def requeue(home: ComputeHome, job: int) -> None:
    """Put back a job that a clean shutdown interrupted, without counting the attempt."""
    with home.database.transaction() as connection:
        connection.execute(
            "UPDATE jobs SET state = 'queued', attempts = attempts - 1, stage = '' "
            "WHERE id = ? AND state = 'running'",
            (job,),
        )


def start_over(home: ComputeHome, job: int, damage: str) -> None:
    """Put back a job whose snapshot or checkpoint is damaged, so that it takes a new snapshot.

    A federated run has cost its owners time and budget, so it is not repeated unasked.
    """
    with home.database.transaction() as connection:
        row = connection.execute("SELECT * FROM jobs WHERE id = ?", (job,)).fetchone()
        if row["attempts"] >= _MOST_ATTEMPTS or json.loads(row["training"]).get("federation"):
            _end(connection, job, "failed", damage)
        connection.execute(
            "UPDATE jobs SET state = 'queued', started = 0, stage = '', progress = 0 "
            "WHERE id = ? AND state = 'running'",
            (job,),
        )


def note_progress(home: ComputeHome, job: int, stage: str, progress: float) -> None:
    with home.database.transaction() as connection:
        connection.execute(
            "UPDATE jobs SET stage = ?, progress = ? WHERE id = ? AND state = 'running'",
            (stage, progress, job),
        )


def finish(home: ComputeHome, job: int, folder: Path, outcome: Outcome) -> None:
    """Publish the worker's bundles, unless the job was cancelled meanwhile."""
    found = get(home, job)
    training = read_value(Training, found.training, "The job")
    start_from = training.federation.start_from if training.federation else None
    home.models.mkdir(mode=0o700, exist_ok=True)
    with home.database.transaction() as connection:
        if not _end(connection, job, "done", ""):
            return
        connection.execute(
            "UPDATE jobs SET progress = 1, stage = '', labels = ? WHERE id = ?",
            (outcome.labels and outcome.labels.model_dump_json(), job),
        )
        if found.HasField("validation"):
            return
        for client in outcome.clients:
            connection.execute(
                "INSERT INTO contributions (job, owner, withdrawn) "
                "SELECT ?, name, state = 'withdrawn' FROM parties WHERE name = ? "
                "ORDER BY id DESC LIMIT 1",
                (job, client),
            )
        connection.execute(
            "INSERT INTO contributions SELECT ?, owner, withdrawn, is_labeller, erased "
            "FROM contributions JOIN models USING (job) WHERE id = ? "
            "ON CONFLICT (job, owner) DO UPDATE "
            "SET withdrawn = max(withdrawn, excluded.withdrawn), erased = excluded.erased",
            (job, start_from),
        )
        hessians.keep(connection, job, folder)
        for stage in (1, 2):
            # A link, so that the checkpoint is still there should the commit never come.
            path = bundle_path(home, model_id(job, stage))
            path.unlink(missing_ok=True)
            link_or_copy(folder / f"{stage}.inpp", path)
            integrity.vouch_for(home, connection, path)
            connection.execute(
                "INSERT INTO models (id, job, stage, learner, created, contains_boxes) "
                "VALUES (?, ?, ?, ?, ?, ?)",
                (
                    path.stem,
                    job,
                    stage,
                    outcome.learner or training.learner,
                    timestamp(),
                    outcome.contains_boxes,
                ),
            )
        sync_folder(home.models)


def _end(
    connection: sqlite3.Connection, job: int, state: str, reason: str, by: str = audit.SERVER
) -> bool:
    """End a job. Returns False if it had ended already."""
    was_open = connection.execute(
        "UPDATE jobs SET state = ?, reason = ? WHERE id = ? AND state IN ('queued', 'running')",
        (state, reason, job),
    ).rowcount
    if was_open:
        audit.record(connection, by, "ended", f"job {job} as {state}. {reason}".strip())
    return bool(was_open)


def _message(row: sqlite3.Row) -> jobs_pb2.Job:
    training = Training.model_validate_json(row["training"])
    has_models = row["state"] == "done" and not row["validation"]
    return jobs_pb2.Job(
        **{name: row[name] for name in ("id", "state", "stage", "progress", "reason", "submitted")},
        training=ParseDict(training.model_dump(mode="json", exclude_none=True), Struct()),
        models=[model_id(row["id"], stage) for stage in (1, 2) if has_models],
        validation=row["validation"] and json.loads(row["validation"]),
        labels=row["labels"] and json.loads(row["labels"]),
    )
