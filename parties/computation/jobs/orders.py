"""What passes between the server and a job's worker: an order with its snapshot, and an outcome."""

import json
import shutil
import sqlite3
from pathlib import Path
from typing import IO, Self

from inpp.models.bundle.card import Contribution, LabelSummary, Training
from inpp.parties.computation.evidence.analyses import Analysis
from inpp.parties.computation.evidence.requests import ValidationRequest
from inpp.parties.computation.store import integrity
from inpp.parties.computation.store.home import ComputeHome
from inpp.storage.errors import InputError, quoted
from inpp.storage.files import link_or_copy, write_atomically
from inpp.storage.formats import Format
from inpp.storage.values import Value
from inpp.tables.submission import Submission

FORMAT = Format()
ORDER_FILE = "order.json"


class Order(Value):
    """What a job trains on. Its folder holds release i as `i.release`, and sets i as `i.sets`."""

    format: int = FORMAT.version
    job: int
    training: Training
    contributions: tuple[Contribution, ...] = ()
    labellers: tuple[str, ...] = ()
    validation: ValidationRequest | None = None
    set_digests: tuple[str, ...] = ()  # an order of the first release has none

    @property
    def draws_boxes(self) -> bool:
        return any(each.encoding.mechanism.payload == "tallies" for each in self.contributions)

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            stored = json.loads((folder / ORDER_FILE).read_bytes())
        except ValueError:
            raise integrity.Damaged("The job's order is damaged.") from None
        return cls.parse(FORMAT.upgrade(stored, "The job's order"), "The job's order")

    def open_release(self, folder: Path, number: int) -> IO[bytes]:
        """Open a contribution's file. Raises `Damaged`, as `submissions` does."""
        release = self.contributions[number]
        what = f"The stored release of {release.owner!r}"
        return integrity.open_checked(folder / f"{number}.release", release.digest, what)

    def submissions(self, folder: Path) -> list[tuple[str, Submission]]:
        """Read the labellers' submissions, each with its labeller's name."""
        found = []
        for number, labeller in enumerate(self.labellers):
            path, what = folder / f"{number}.sets", f"A stored submission of {labeller!r}"
            digest = self.set_digests[number] if self.set_digests else integrity.digest_of(path)
            with integrity.open_checked(path, digest, what) as file:
                found.append((labeller, Submission.read(file)))
        return found


class Outcome(Value):
    """What came of a job. `clients` took part in a run. `learner` is set if not the job's own."""

    contains_boxes: bool
    labels: LabelSummary | None = None
    clients: tuple[str, ...] = ()
    learner: str = ""


def write_order(
    home: ComputeHome, connection: sqlite3.Connection, job: int, training: Training, folder: Path
) -> Order:
    """Fix what a job trains on. Stored files never change, so links to them are a snapshot."""
    releases, submissions = (
        [] if training.federation or training.scope else connection.execute(query).fetchall()
        for query in (
            "SELECT * FROM releases WHERE owner IN usable ORDER BY owner",
            "SELECT * FROM submissions WHERE labeller IN usable AND owner IN usable "
            "ORDER BY labeller, digest",
        )
    )
    releases = [row for row in releases if training.asks(row["owner"])]
    answered = Analysis(home, training).held() if training.scope and not training.federation else {}
    own = [each for owner, each in answered.items() if training.asks(owner)]
    # A model learns from boxes or from tallies: from the kind that is asked for, if there is any.
    asked = home.study.encoding.mechanism.payload
    releases = [row for row in releases if _payload(row) == asked] or releases
    if "tallies" in map(_payload, releases):
        submissions = []
    check_svm(home, training)
    stored = {each.name: each for each in integrity.listed_in(home.database)}
    used = [stored[f"releases/{row['file']}"] for row in (*releases, *submissions)]
    if faulty := [f"{each.found} {each.fix}" for each in used if each.fault]:
        raise integrity.Damaged(f"{' '.join(faulty[:3])} Then run the job again.")
    (validation,) = connection.execute(
        "SELECT validation FROM jobs WHERE id = ?", (job,)
    ).fetchone()
    order = Order(
        job=job,
        validation=validation and ValidationRequest.model_validate_json(validation),
        training=training,
        contributions=(
            *(Contribution.model_validate_json(row["contribution"]) for row in releases),
            *(contribution for contribution, _ in own),
        ),
        labellers=tuple(row["labeller"] for row in submissions),
        set_digests=tuple(each.digest for each in used[len(releases) :]),
    )
    shutil.rmtree(folder, ignore_errors=True)
    home.jobs.mkdir(mode=0o700, exist_ok=True)
    folder.mkdir(mode=0o700)
    for suffix, rows in (("release", releases), ("sets", submissions)):
        for number, row in enumerate(rows):
            link_or_copy(home.releases / row["file"], folder / f"{number}.{suffix}")
    for number, (_, tallies) in enumerate(own):
        write_atomically(folder / f"{number}.release", tallies.to_bytes(), private=True)
    write_atomically(folder / ORDER_FILE, order.model_dump_json(), private=True)

    connection.execute("DELETE FROM contributions WHERE job = ?", (job,))
    connection.executemany(
        "INSERT INTO contributions (job, owner, is_labeller) VALUES (?, ?, ?)",
        [(job, each.owner, False) for each in order.contributions]
        + [(job, name, True) for name in set(order.labellers)],
    )
    return order


def check_svm(home: ComputeHome, training: Training) -> None:
    """Refuse a learner whose bundle would contain the boxes of an owner that does not allow it."""
    if training.learner not in ("svm", "all"):
        return
    refusing = home.database.query(
        "SELECT name, contribution FROM parties JOIN releases ON owner = name "
        "WHERE refuses_svm AND revoked IS NULL ORDER BY name"
    )
    refusing = [row for row in refusing if _payload(row) == "boxes"]  # drawn boxes are nobody's
    if refusing:
        raise InputError(
            f"An SVM's file contains released boxes, which the policy of "
            f"{quoted(row[0] for row in refusing)} does not allow. Use another --learner. Or its "
            "steward can set `refuse_svm = false`, and so let all who get the model read its boxes."
        )


def _payload(release: sqlite3.Row) -> str:
    return Contribution.model_validate_json(release["contribution"]).encoding.mechanism.payload
