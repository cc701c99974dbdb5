"""Asking the clients for one sum at a time, in a run whose plan depends on who takes part."""

import logging
import secrets
import time
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from inpp.federated.flower.grid import LongPollingGrid
from inpp.federated.flower.secure_sum import secure_total
from inpp.federated.messages import ask_plainly, read_vector, to_all
from inpp.federated.plan import RunPlan, SumKind, SumTask
from inpp.federated.server.checkpoint import Checkpoint
from inpp.federated.server.participants import Participants
from inpp.federated.vectors import STEP
from inpp.models.bundle.federation import Federation, RoundReport
from inpp.models.progress import Progress
from inpp.storage.arrays import Arrays

log = logging.getLogger(__name__)

_MOST_ATTEMPTS = 4


class PlannedRun(Protocol):
    """A run whose plan follows from the cohort in its checkpoint."""

    def plan(self, job: int) -> RunPlan: ...

    @property
    def is_done(self) -> bool: ...

    def go_on(self, sums: "Sums") -> None: ...


class Added(NamedTuple):
    """`total` is in steps."""

    total: np.ndarray
    report: RoundReport


@dataclass(eq=False)
class Sums:
    plan: RunPlan
    settings: Federation
    saved: Checkpoint
    grid: LongPollingGrid
    participants: Participants
    progress: Progress
    _attempts: int = field(default=0, init=False)
    _done: float = field(default=0, init=False)

    def carry_out(self, run: PlannedRun, expected: tuple[str, ...]) -> None:
        """If those who come need another plan, it returns at once, having asked them nothing."""
        saved = self.saved
        if saved.state.spent >= 0:
            last = saved.state.rounds[-1].clients if saved.state.rounds else expected
            self._gather(self.plan.least_clients, last)
        else:
            present = self._gather(self.settings.quorum, expected)
            saved.state = saved.state.model_copy(update={"cohort": present})
            if run.plan(self.plan.job) != self.plan:
                saved.save(run=secrets.token_hex(16))
                return
            saved.save()
        self.participants.close_to_all_but(saved.state.cohort)
        run.go_on(self)

    def _gather(self, quorum: int, expected: tuple[str, ...] | None = None) -> tuple[str, ...]:
        """The owners that are ready. See `Participants.gather`."""

        def waiting(stage: str) -> None:
            self.progress(stage, self._done)

        self.participants.gather(quorum, self.settings.wait_seconds, waiting, expected)
        return self.participants.names(self.grid.get_node_ids())

    def add(
        self, kind: SumKind, arrays: Arrays, size: int, title: str, done: float, *, cost: int = 0
    ) -> Added | None:
        """One attempt, or None if it was lost. The run fails after a few such in a row.

        The sum's number, and its `cost`, are saved as used before a client is asked to compute it.
        """
        plan, saved, started = self.plan, self.saved, time.monotonic()
        self._attempts, self._done = self._attempts + 1, done
        self._gather(plan.least_clients)
        self.progress(title, done)
        self.grid.faults.clear()
        task = SumTask(run=plan.run, number=saved.state.spent + 1, kind=kind)
        messages, total, nodes = to_all(self.grid, task, arrays), None, set[int]()

        def use() -> None:
            saved.save(spent=task.number, used=saved.state.used + cost)

        is_enough, seconds = len(messages) >= plan.least_clients, self.settings.round_seconds
        if is_enough and plan.secure:
            total, nodes = secure_total(self.grid, messages, size, seconds, plan, on_asking=use)
        elif is_enough:
            use()
            replies = ask_plainly(self.grid, messages, size, seconds, plan)
            if len(nodes := set(replies)) >= plan.least_clients:
                total = np.sum([read_vector(reply) for reply in replies.values()], axis=0)
        if total is None:
            self._give_up_if_hopeless(title)
            return None
        seconds, attempts, self._attempts = round(time.monotonic() - started, 3), self._attempts, 0
        clients = self.participants.names(nodes)
        return Added(total / STEP, RoundReport(clients=clients, seconds=seconds, attempts=attempts))

    def _give_up_if_hopeless(self, title: str) -> None:
        log.warning("Job %d got no sum at %s.", self.plan.job, title)
        if self._attempts >= _MOST_ATTEMPTS:
            nodes = self.participants.nodes
            raise self.participants.shortfall(
                f"The run failed {_MOST_ATTEMPTS} times at {title}: it got no sound sum from "
                f"{self.plan.least_clients} or more clients.",
                [name for name, node in nodes.items() if node not in self.grid.faults],
            )
