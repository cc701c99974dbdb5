"""Models like a federated one that lack some sites, from further runs among the others.

Two runs that differ by one client give that client's updates away, however they are summed. So
every client must first agree, and the runs are plain ones, which any other owner declines.
"""

import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from inpp.models import Bundle
from inpp.models.bundle.card import Card
from inpp.models.bundle.federation import Federation
from inpp.models.progress import Progress
from inpp.parties.computation.evidence.folds import FOLDS_WITH_SEARCH
from inpp.parties.computation.evidence.inquiries import new_question
from inpp.parties.computation.federation import cohorts
from inpp.parties.computation.federation import job as federated_job
from inpp.parties.computation.jobs.orders import Order
from inpp.parties.computation.store import questions
from inpp.parties.computation.store.home import ComputeHome
from inpp.storage.errors import quoted
from inpp.tables import InputError
from inpp.tables.guarantee import Guarantee

_POLL_SECONDS = 0.2


@dataclass(frozen=True, eq=False)
class FederatedFolds:
    home: ComputeHome
    folder: Path
    order: Order
    sites: Sequence[str]
    notes: Sequence[str]
    usual_groups: int = FOLDS_WITH_SEARCH

    def basis(self, rest: Sequence[str]) -> object:
        return rest

    def train(self, rest: Sequence[str], card: Card, progress: Progress) -> Bundle:
        """A run that is cut short goes on from its checkpoint, if it is of the same sites."""
        training = card.training.model_copy(update={"federation": _plain(card, rest)})
        order, mark = self.order.model_copy(update={"training": training}), self.folder / "clients"
        if not mark.exists() or mark.read_text() != repr(rest):
            shutil.rmtree(self.folder / federated_job.FOLDER, ignore_errors=True)
            mark.write_text(repr(rest))
        _, model, report, run = federated_job.train(self.home, self.folder, order, progress)
        learned = {"fit": report, "federation": run, "training": training}
        return Bundle(model, card.model_copy(update=learned))


def federated_folds(
    home: ComputeHome, folder: Path, order: Order, card: Card, cost: Guarantee, progress: Progress
) -> FederatedFolds:
    """With no sites, and a note that says why, unless all may be left out."""
    clients = list(card.federation.clients if card.federation else ())
    try:
        if card.federation and card.federation.started_from:
            raise InputError("It went on from another model, which may have learned from them.")
        federated_job.check(
            home, card.training.model_copy(update={"federation": _plain(card, clients)})
        )
    except InputError:
        why = "A run of its kind cannot be repeated without a site, or one of its sites has left."
    else:
        objectors = _ask_all(home, card, clients, cost, progress)
        if not objectors:
            cohorts.note_consent(home, clients)
            note = "Each such model came from a federated run of its own, with plain aggregation."
            return FederatedFolds(home, folder, order, clients, [note])
        why = (
            "Runs that differ by one site give its updates away, so each must allow "
            f"`plain_updates` and be online, and {quoted(objectors)} did not agree."
        )
    return FederatedFolds(home, folder, order, [], [f"No site that trained was left out. {why}"])


def _plain(card: Card, clients: Sequence[str]) -> Federation:
    changes = {"secure": False, "clients": clients, "min_clients": len(clients)}
    return Federation.parse((card.training.federation or Federation()).model_dump() | changes, "It")


def _ask_all(
    home: ComputeHome, card: Card, clients: list[str], cost: Guarantee, progress: Progress
) -> list[str]:
    """Those who decline, or are silent for as long as a run would wait for them."""
    with home.database.transaction() as connection:
        for name in clients:
            questions.ask(connection, name, new_question("leave-out", cost, model=card.model))
    progress("asking whether each site may be left out", 0)
    deadline = time.monotonic() + (card.training.federation or Federation()).wait_seconds
    query = (
        "SELECT owner, json_extract(answer, '$.agrees') FROM questions "
        "WHERE kind = 'leave-out' AND model = ?"
    )
    while True:
        said = {row[0]: row[1] for row in home.database.query(query, card.model)}
        if declined := [name for name in clients if said.get(name, 0) == 0]:
            return declined
        silent = [name for name in clients if not said[name]]
        if not silent or time.monotonic() > deadline:
            return silent
        time.sleep(_POLL_SECONDS)
