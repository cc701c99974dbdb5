"""Models like a federated one that lack some sites.

A regression's sites make their own. Any other comes from a further run among the others.
Two runs that differ by one client give that client's updates away, however they are summed. So
every client must first agree, and the runs are plain ones, which any other owner declines.
"""

import shutil
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from inpp.models.bundle.archive import Bundle
from inpp.models.bundle.card import Card
from inpp.models.bundle.federation import Federation, FederationReport
from inpp.models.progress import Progress
from inpp.parties.computation.evidence import inquiries
from inpp.parties.computation.evidence.folds import FOLDS_WITH_SEARCH
from inpp.parties.computation.federation import cohorts, hessians
from inpp.parties.computation.federation import job as federated_job
from inpp.parties.computation.jobs.orders import Order
from inpp.parties.computation.store import questions
from inpp.parties.computation.store.home import ComputeHome
from inpp.storage.errors import InppError, quoted

_POLL_SECONDS = 0.2
_WHY_ALL = "Runs that differ by one site give its updates away, so each must allow `plain_updates`."
_ANSWERS = (
    "SELECT owner, json_extract(answer, '$.agrees') FROM questions "
    "WHERE kind = 'leave-out' AND model = ?"
)


class RefitsAtHome:
    """Sends a regression to its clients with its Hessian. Each takes its own rows out."""

    notes = (
        "Each site took its own rows out of the regression at home, by one Newton step from the "
        "pooled Hessian.",
    )

    def __init__(self, home: ComputeHome, job: int, bundle: Bundle, run: FederationReport) -> None:
        self._bundle = replace(bundle, hessian=hessians.find(home, job))
        self.sites, self.usual_groups = list(run.clients), len(run.clients)

    @property
    def obstacle(self) -> str:
        if self._bundle.hessian:
            return ""
        return "An owner has withdrawn or erased people since the regression. Fit it again."

    def basis(self, rest: Sequence[str]) -> object:
        return "at home"

    def train(self, rest: Sequence[str], card: Card, progress: Progress) -> Bundle:
        return replace(self._bundle, card=card)


class FederatedFolds:
    """Repeats the `run` without some sites. Its clients are asked once one is needed."""

    usual_groups = FOLDS_WITH_SEARCH
    notes = ("Each such model came from a federated run of its own, with plain aggregation.",)

    def __init__(
        self, home: ComputeHome, folder: Path, order: Order, run: FederationReport
    ) -> None:
        self._home, self._folder, self._order, self._run = home, folder, order, run
        self._settings = order.training.federation or Federation()
        self._said: dict[str, bool | None] | None = None
        self.sites = list(run.clients)

    @property
    def obstacle(self) -> str:
        if self._run.private:
            return "A private run is not repeated without a site: each would cost as much again."
        if self._run.started_from:
            return f"It went on from {self._run.started_from}, which no run can make it forget."
        return ""

    def basis(self, rest: Sequence[str]) -> object:
        return rest

    def train(self, rest: Sequence[str], card: Card, progress: Progress) -> Bundle:
        """Run again without some sites, from the checkpoint if one of the same was cut short."""
        willing = self._willing(card.model, progress)
        if not (clients := [name for name in rest if name in willing]):
            raise InppError("No other site is online.")
        plain = {"secure": False, "clients": clients, "min_clients": len(clients)}
        settings = Federation.parse(self._settings.model_dump() | plain, "The run")
        training = card.training.model_copy(update={"federation": settings})
        order = self._order.model_copy(update={"training": training})
        mark = self._folder / "clients"
        if not mark.exists() or mark.read_text() != repr(clients):
            shutil.rmtree(self._folder / federated_job.FOLDER, ignore_errors=True)
            mark.write_text(repr(clients))
        _, model, report, run = federated_job.train(self._home, self._folder, order, progress)
        learned = {"fit": report, "federation": run, "training": training}
        return Bundle(model, card.model_copy(update=learned))

    def _willing(self, model: str, progress: Progress) -> list[str]:
        """Name who agrees. If the first run was plain, a silent site has nothing left to hide."""
        if self._said is None:
            self._said = self._ask_all(model, progress)
        if declined := [name for name, agrees in self._said.items() if agrees is False]:
            raise InppError(f"{_WHY_ALL} {quoted(declined)} did not agree.")
        silent = [name for name, agrees in self._said.items() if agrees is None]
        if silent and self._run.secure:
            raise InppError(
                f"{_WHY_ALL} {quoted(silent)} did not answer: offline, gone, or yet to upgrade."
            )
        cohorts.note_consent(self._home, self.sites)
        return [name for name in self.sites if name not in silent]

    def _ask_all(self, model: str, progress: Progress) -> dict[str, bool | None]:
        """Ask the clients. Gives None for any that is silent for as long as a run would wait."""
        asked = {*self.sites} & {*inquiries.owners(self._home)}
        with self._home.database.transaction() as connection:
            for name in asked:
                questions.ask(connection, name, inquiries.new_question("leave-out", model=model))
        progress("asking whether each site may be left out", 0)
        deadline = time.monotonic() + self._settings.wait_seconds
        while True:
            rows = self._home.database.query(_ANSWERS, model)
            said = {name: bool(agrees) for name, agrees in rows if agrees is not None}
            if asked <= {*said} or not all(said.values()) or time.monotonic() > deadline:
                return {name: said.get(name) for name in self.sites}
            time.sleep(_POLL_SECONDS)
