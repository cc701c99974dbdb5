"""A job on tallies: Model 1 from D_EN, a question to the owners, and Model 2 from their answers."""

import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from inpp.models.bundle.card import Contribution, FitReport
from inpp.models.ensemble import Ensemble
from inpp.models.progress import Progress
from inpp.models.tallies.joint import REPORT, TallyFit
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
    """D_EN always gives the same Model 1, so a job that starts again asks the same question."""
    schema, balanced = home.schema, order.training.balance_classes
    contributions = {each.owner: each for each in order.contributions}
    releases = {}
    for number, owner in enumerate(contributions):
        with order.open_release(folder, number) as file:
            releases[owner] = Tallies.read(file)
    progress("adding up the tallies", 0.1)
    fit = TallyFit.of([*releases.values()], schema)
    prior = fit.shares.prior
    about = {"rarer_class": schema.classes[int(prior[1] <= prior[0])] if len(prior) == 2 else None}
    first = fit.report(releases).model_copy(update={"silent": ()})
    yield fit.ensemble(fit.first, balanced=balanced), REPORT, about | {"tallies": first}

    lacking = [owner for owner, each in releases.items() if len(each.answers) < len(each.counts)]
    if lacking:
        _ask(home, [contributions[owner] for owner in lacking], fit.question.to_vector())
        seconds = order.training.wait_seconds
        _wait(home, lacking, _USUAL_WAIT_SECONDS if seconds is None else seconds, progress)
    for owner in lacking:
        if (now := _held(home, owner)) and np.array_equal(now[1].counts, releases[owner].counts):
            contributions[owner], releases[owner] = now
    progress("calibrating", 0.9)
    about_second = {"tallies": fit.report(releases), "contributions": (*contributions.values(),)}
    second = fit.ensemble(fit.second([*releases.values()]), balanced=balanced)
    yield second, REPORT, about | about_second


def _ask(home: ComputeHome, contributions: list[Contribution], question: np.ndarray) -> None:
    with home.database.transaction() as connection:
        connection.executemany(
            "REPLACE INTO score_questions SELECT owner, ? FROM releases "
            "WHERE owner = ? AND json_extract(contribution, '$.digest') = ?",
            [(question.astype("<f8").tobytes(), c.owner, c.digest) for c in contributions],
        )


def _wait(home: ComputeHome, owners: list[str], seconds: float, progress: Progress) -> None:
    """An owner whose daemon has said that it cannot answer is not waited for."""
    deadline, shown = time.monotonic() + seconds, None
    silent = (
        "SELECT owner FROM score_questions JOIN parties ON name = owner "
        "WHERE revoked IS NULL AND state NOT IN (?, ?, ?) ORDER BY owner"
    )
    while time.monotonic() < deadline:
        rows = home.database.query(
            silent, OwnerState.REFUSED, OwnerState.BLOCKED, OwnerState.DECLINED
        )
        if not (waiting := [row[0] for row in rows if row[0] in owners]):
            return
        if waiting != shown:
            stage = f"waiting up to {seconds:g} s for the D_IN of {quoted(shown := waiting)}"
            progress(stage, 0.9 - 0.6 * len(waiting) / len(owners))
        time.sleep(_POLL_SECONDS)


def _held(home: ComputeHome, owner: str) -> tuple[Contribution, Tallies] | None:
    """If it is damaged, its owner counts as silent, and its answer serves the next job."""
    if (named := contribution_of(home, owner)) and named[0].encoding.mechanism.is_tallied:
        with suppress(Damaged), open_stored(home, *named) as file:
            return named[0], Tallies.read(file)
    return None
