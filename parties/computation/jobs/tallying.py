"""A job on tallies: Model 1 from D_EN, a question to the owners, and Model 2 from their answers."""

import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from inpp.models.bundle.card import Contribution, FitReport
from inpp.models.ensemble import Ensemble
from inpp.models.progress import Progress, part_of
from inpp.models.tallies.joint import TallyFit
from inpp.models.tallies.training import PopulationTrainer
from inpp.parties.computation.jobs.orders import Order
from inpp.parties.computation.store.home import ComputeHome
from inpp.parties.computation.store.integrity import Damaged
from inpp.parties.computation.store.releases import contribution_of, open_stored
from inpp.protocol.messages import OwnerState
from inpp.storage.errors import quoted
from inpp.tables.tallies import Tallies

_USUAL_WAIT_SECONDS = 120
_POLL_SECONDS = 0.2


def on_tallies(
    home: ComputeHome, folder: Path, order: Order, progress: Progress
) -> Iterator[tuple[Ensemble, FitReport, dict[str, Any]]]:
    """Train both models. D_EN fixes the question, so a job that starts again asks the same."""
    schema = home.schema.without(order.training.leave_out)
    trainer = PopulationTrainer(schema, order.training)
    contributions = {each.owner: each for each in order.contributions}
    releases = {}
    for number, owner in enumerate(contributions):
        with order.open_release(folder, number) as file:
            releases[owner] = Tallies.read(file)
    progress("adding up the tallies", 0)
    fit = TallyFit.of([*releases.values()], home.schema)
    lacking = [owner for owner, each in releases.items() if len(each.answers) < len(each.counts)]
    if lacking:  # they answer while Model 1 trains
        _ask(home, [contributions[owner] for owner in lacking], fit.question.to_vector())
    prior = fit.first.prior
    rarer = schema.classes[int(prior[1] <= prior[0])] if len(prior) == 2 else None
    about: dict[str, Any] = {"rarer_class": rarer}
    first = trainer.fit(fit.first, part_of(progress, "Model 1", 0, 0.3))
    report = fit.report(releases).model_copy(update={"silent": ()})
    yield *first, about | {"tallies": report, "population": fit.first.of_columns(schema).to_bytes()}

    seconds = order.training.wait_seconds
    _wait(home, lacking, _USUAL_WAIT_SECONDS if seconds is None else seconds, progress)
    for owner in lacking:
        now = _held(home, owner)
        if now and np.array_equal(now[1].counts, releases[owner].counts):
            contributions[owner], releases[owner] = now
    population = fit.second([*releases.values()])
    second = trainer.fine_tune(first, population, part_of(progress, "Model 2", 0.5, 1))
    report = fit.report(releases).model_copy(update={"paired": len(population.paired)})
    about |= {"tallies": report, "contributions": (*contributions.values(),)}
    yield *second, about | {"population": population.of_columns(schema).to_bytes()}


def _ask(home: ComputeHome, contributions: list[Contribution], question: np.ndarray) -> None:
    with home.database.transaction() as connection:
        connection.executemany(
            "REPLACE INTO score_questions SELECT owner, ? FROM releases "
            "WHERE owner = ? AND json_extract(contribution, '$.digest') = ?",
            [(question.astype("<f8").tobytes(), c.owner, c.digest) for c in contributions],
        )


def _wait(home: ComputeHome, owners: list[str], seconds: float, progress: Progress) -> None:
    """Wait for the owners' answers, but not for one whose daemon has said that it cannot."""
    deadline, shown = time.monotonic() + seconds, None
    silent = (
        "SELECT owner FROM score_questions JOIN parties ON name = owner "
        "WHERE revoked IS NULL AND state NOT IN (?, ?, ?) ORDER BY owner"
    )
    while time.monotonic() < deadline:
        rows = home.database.query(
            silent, OwnerState.REFUSED, OwnerState.BLOCKED, OwnerState.DECLINED
        )
        waiting = [row[0] for row in rows if row[0] in owners]
        if not waiting:
            return
        if waiting != shown:
            shown = waiting
            stage = f"waiting up to {seconds:g} s for the second upload of {quoted(waiting)}"
            progress(stage, 0.5 - 0.2 * len(waiting) / len(owners))
        time.sleep(_POLL_SECONDS)


def _held(home: ComputeHome, owner: str) -> tuple[Contribution, Tallies] | None:
    """Read an owner's newest tallies. If they are damaged, it counts as silent in this job."""
    named = contribution_of(home, owner)
    if named and named[0].encoding.mechanism.payload == "tallies":
        with suppress(Damaged), open_stored(home, *named) as file:
            return named[0], Tallies.read(file)
    return None
