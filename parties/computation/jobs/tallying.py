"""A job on tallies: Model 1 from D_EN, a question to the owners, and Model 2 from their answers."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from inpp.models.bundle.card import Contribution, FitReport
from inpp.models.ensemble import Ensemble
from inpp.models.progress import Progress, part_of
from inpp.models.tallies.joint import TallyFit
from inpp.parties.computation.evidence.analyses import Analysis
from inpp.parties.computation.jobs.orders import Order
from inpp.parties.computation.store.home import ComputeHome
from inpp.parties.computation.store.integrity import Damaged
from inpp.parties.computation.store.releases import contribution_of, open_stored
from inpp.parties.loading import long_imports
from inpp.protocol.messages import OwnerState
from inpp.storage.errors import quoted
from inpp.tables.tallies import Tallies

_USUAL_WAIT_SECONDS = 120
_POLL_SECONDS = 0.2


def on_tallies(
    home: ComputeHome, folder: Path, order: Order, progress: Progress
) -> Iterator[tuple[Ensemble, FitReport, dict[str, Any]]]:
    """Train both models. D_EN fixes the question, so a job that starts again asks the same."""
    counted, schema = (
        order.training.scope.schema_in(home.schema),
        order.training.schema_in(home.schema),
    )
    owners = Analysis(home, order.training) if order.training.scope else _Releases(home, order)
    contributions = {each.owner: each for each in order.contributions}
    releases = {}
    for number, owner in enumerate(contributions):
        with order.open_release(folder, number) as file:
            releases[owner] = Tallies.read(file)
    progress("adding up the tallies", 0)
    fit = TallyFit.of([*releases.values()], counted)
    lacking = [owner for owner, each in releases.items() if len(each.answers) < len(each.counts)]
    if lacking:  # they answer while Model 1 trains
        owners.ask_for_sums(lacking, fit.question.to_vector())
    with long_imports():  # only now, so that the owners also answer while torch loads
        from inpp.models.tallies.training import PopulationTrainer

    trainer = PopulationTrainer(schema, order.training)
    prior = fit.first.prior
    rarer = schema.classes[int(prior[1] <= prior[0])] if len(schema.classes) == 2 else None
    about: dict[str, Any] = {"rarer_class": rarer}
    first = trainer.fit(fit.first, part_of(progress, "Model 1", 0, 0.3))
    report = fit.report(releases).model_copy(update={"silent": ()})
    yield *first, about | {"tallies": report, "population": fit.first.of_columns(schema).to_bytes()}

    seconds = order.training.wait_seconds
    _wait(owners.silent, lacking, _USUAL_WAIT_SECONDS if seconds is None else seconds, progress)
    held = owners.held() if lacking else {}
    for owner in lacking:
        now = held.get(owner)
        if now and np.array_equal(now[1].counts, releases[owner].counts):
            contributions[owner], releases[owner] = now
    population = fit.second([*releases.values()])
    second = trainer.fine_tune(first, population, part_of(progress, "Model 2", 0.5, 1))
    report = fit.report(releases).model_copy(update={"paired": len(population.paired)})
    about |= {"tallies": report, "contributions": (*contributions.values(),)}
    yield *second, about | {"population": population.of_columns(schema).to_bytes()}


class _Releases:
    """The owners' releases of tallies, as `Analysis` has those of one analysis."""

    def __init__(self, home: ComputeHome, order: Order) -> None:
        self._home, self._digests = home, {each.owner: each.digest for each in order.contributions}

    def ask_for_sums(self, owners: Iterable[str], vector: np.ndarray) -> None:
        question = vector.astype("<f8").tobytes()
        with self._home.database.transaction() as connection:
            connection.executemany(
                "REPLACE INTO score_questions SELECT owner, ? FROM releases "
                "WHERE owner = ? AND json_extract(contribution, '$.digest') = ?",
                [(question, owner, self._digests[owner]) for owner in owners],
            )

    def silent(self) -> list[str]:
        """Name the owners that may yet answer: not one whose daemon has said that it cannot."""
        rows = self._home.database.query(
            "SELECT owner FROM score_questions JOIN parties ON name = owner "
            "WHERE revoked IS NULL AND state NOT IN (?, ?, ?) ORDER BY owner",
            *(OwnerState.REFUSED, OwnerState.BLOCKED, OwnerState.DECLINED),
        )
        return [row[0] for row in rows]

    def held(self) -> dict[str, tuple[Contribution, Tallies]]:
        """Read the owners' newest tallies. One whose file is damaged counts as silent."""
        found = {}
        for owner in self._digests:
            named = contribution_of(self._home, owner)
            if named and named[0].encoding.mechanism.payload == "tallies":
                with suppress(Damaged), open_stored(self._home, *named) as file:
                    found[owner] = named[0], Tallies.read(file)
        return found


def _wait(
    silent: Callable[[], list[str]], owners: list[str], seconds: float, progress: Progress
) -> None:
    deadline, shown = time.monotonic() + seconds, None
    while time.monotonic() < deadline:
        waiting = [owner for owner in silent() if owner in owners]
        if not waiting:
            return
        if waiting != shown:
            shown = waiting
            stage = f"waiting up to {seconds:g} s for the second upload of {quoted(waiting)}"
            progress(stage, 0.5 - 0.2 * len(waiting) / len(owners))
        time.sleep(_POLL_SECONDS)
