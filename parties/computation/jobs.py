"""The durable queue of training jobs."""

import shutil
import sqlite3
import subprocess
import sys
from functools import cache
from pathlib import Path

from inpp.models.card import Contribution, Training
from inpp.parties.computation.catalogue import bundle_path, model_id
from inpp.parties.computation.home import ComputeHome
from inpp.protocol.messages import as_dict
from inpp.protocol.v1 import jobs_pb2
from inpp.tables import InppError, InputError
from inpp.tables.storage import Value, sync_folder, timestamp, write_atomically

ENDED = ("done", "failed", "cancelled")
ORDER_FILE = "order.json"

_MOST_ATTEMPTS = 3
_NO_RELEASE = "No owner has a release here. `inpp compute status` shows what each is waiting for."


class Order(Value):
    """What a worker is to do. Its folder holds contribution number i as `i.release`."""

    job: int
    training: Training
    contributions: tuple[Contribution, ...]


def submit(home: ComputeHome, request: jobs_pb2.Training) -> int:
    given = {name: value for name, value in as_dict(request).items() if value != ""}
    training = Training.parse({"device": home.settings.device} | given, "The job")
    check_device(training.device)
    with home.database.transaction() as connection:
        if not connection.execute("SELECT 1 FROM releases").fetchone():
            raise InppError(_NO_RELEASE)
        return connection.execute(
            "INSERT INTO jobs (training, submitted) VALUES (?, ?) RETURNING id",
            (training.model_dump_json(), timestamp()),
        ).fetchone()[0]


def check_device(device: str) -> None:
    if device == "cuda" and not _has_gpu():
        raise InputError(
            "The device cuda was asked for, but torch finds no GPU at the computation party. "
            "Use --device cpu or auto, or install a driver and a CUDA build of torch."
        )


def list_jobs(home: ComputeHome) -> list[jobs_pb2.Job]:
    return [_message(row) for row in home.database.query("SELECT * FROM jobs ORDER BY id")]


def get(home: ComputeHome, job: int) -> jobs_pb2.Job:
    if not (found := home.database.query("SELECT * FROM jobs WHERE id = ?", job)):
        raise InputError(f"There is no job {job}. `inpp compute status` lists them.")
    return _message(found[0])


def cancel(home: ComputeHome, job: int) -> None:
    if not end(home, job, "cancelled", "The operator cancelled it."):
        raise InputError(f"Job {job} is already {get(home, job).state}, so cannot be cancelled.")


def end(home: ComputeHome, job: int, state: str, reason: str) -> bool:
    """False if it had ended already."""
    with home.database.transaction() as connection:
        return _end(connection, job, state, reason)


def claim(home: ComputeHome) -> tuple[int, Path] | None:
    """Start the oldest job that has not ended, on a snapshot of the releases in use.

    A job still marked as running was interrupted, since only one runs at a time.
    """
    unfinished = "SELECT * FROM jobs WHERE state IN ('queued', 'running') ORDER BY id LIMIT 1"
    if not home.database.query(unfinished):
        return None
    with home.database.transaction() as connection:
        if not (row := connection.execute(unfinished).fetchone()):
            return None
        job, held = (
            row["id"],
            connection.execute("SELECT * FROM releases ORDER BY owner").fetchall(),
        )
        if not held or row["attempts"] >= _MOST_ATTEMPTS:
            crashed = (
                "Its worker died three times. Check the machine's memory and the server's log."
            )
            _end(connection, job, "failed", crashed if held else _NO_RELEASE)
            return None

        folder = home.jobs / str(job)
        shutil.rmtree(folder, ignore_errors=True)
        order = Order(
            job=job,
            training=Training.model_validate_json(row["training"]),
            contributions=tuple(Contribution.model_validate_json(r["contribution"]) for r in held),
        )
        write_atomically(folder / ORDER_FILE, order.model_dump_json(), private=True)
        connection.execute("DELETE FROM contributions WHERE job = ?", (job,))
        for number, release in enumerate(held):
            shutil.copyfile(home.releases / release["file"], folder / f"{number}.release")
            connection.execute(
                "INSERT INTO contributions (job, owner) VALUES (?, ?)", (job, release["owner"])
            )
        connection.execute(
            "UPDATE jobs SET state = 'running', attempts = attempts + 1, stage = 'starting', "
            "progress = 0 WHERE id = ?",
            (job,),
        )
    return job, folder


def requeue(home: ComputeHome, job: int) -> None:
    """Put back a job that a clean shutdown interrupted, without counting the attempt."""
    with home.database.transaction() as connection:
        connection.execute(
            "UPDATE jobs SET state = 'queued', attempts = attempts - 1, stage = '', progress = 0 "
            "WHERE id = ? AND state = 'running'",
            (job,),
        )


def note_progress(home: ComputeHome, job: int, stage: str, progress: float) -> None:
    with home.database.transaction() as connection:
        connection.execute(
            "UPDATE jobs SET stage = ?, progress = ? WHERE id = ? AND state = 'running'",
            (stage, progress, job),
        )


def finish(home: ComputeHome, job: int, folder: Path, *, contains_boxes: bool) -> None:
    """Publish the worker's bundles, unless the job was cancelled meanwhile."""
    learner = get(home, job).training.learner
    home.models.mkdir(mode=0o700, exist_ok=True)
    with home.database.transaction() as connection:
        if not _end(connection, job, "done", ""):
            return
        connection.execute("UPDATE jobs SET progress = 1, stage = '' WHERE id = ?", (job,))
        for stage in (1, 2):
            (folder / f"{stage}.inpp").rename(bundle_path(home, model_id(job, stage)))
            connection.execute(
                "INSERT INTO models (id, job, stage, learner, created, contains_boxes) "
                "VALUES (?, ?, ?, ?, ?, ?)",
                (model_id(job, stage), job, stage, learner, timestamp(), contains_boxes),
            )
        sync_folder(home.models)


def _end(connection: sqlite3.Connection, job: int, state: str, reason: str) -> bool:
    return bool(
        connection.execute(
            "UPDATE jobs SET state = ?, reason = ? WHERE id = ? AND state IN ('queued', 'running')",
            (state, reason, job),
        ).rowcount
    )


def _message(row: sqlite3.Row) -> jobs_pb2.Job:
    return jobs_pb2.Job(
        **{name: row[name] for name in ("id", "state", "stage", "progress", "reason", "submitted")},
        training=jobs_pb2.Training(**Training.model_validate_json(row["training"]).model_dump()),
        models=[model_id(row["id"], stage) for stage in (1, 2) if row["state"] == "done"],
    )


@cache
def _has_gpu() -> bool:
    """Asked of a child, since the server itself never loads torch."""
    probe = "import sys, torch; sys.exit(not torch.cuda.is_available())"
    return subprocess.run([sys.executable, "-P", "-c", probe], check=False).returncode == 0
