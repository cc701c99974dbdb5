"""The ServerApp, which drives every kind of run: it gathers the clients, and asks for each sum."""

import logging
import secrets
import time
from collections.abc import Collection

import numpy as np
from flwr.app import Message
from flwr.serverapp import ServerApp

from inpp.federated.flower.grid import LongPollingGrid
from inpp.federated.flower.secure_sum import secure_total
from inpp.federated.messages import plain_total, to_all
from inpp.federated.server.participants import Participants
from inpp.federated.server.run import Added, Run, Sum
from inpp.federated.vectors import STEP
from inpp.models.bundle.federation import RoundReport
from inpp.models.progress import Progress
from inpp.storage.errors import InputError

log = logging.getLogger(__name__)

_MOST_ATTEMPTS = 4


class Driver:
    """Carries out a run, for as long as the plan that the owners were offered holds."""

    def __init__(
        self, run: Run, grid: LongPollingGrid, participants: Participants, progress: Progress
    ) -> None:
        self._run, self._grid, self._participants = run, grid, participants
        self._plan, self._saved, self._progress = run.plan, run.saved, progress

    def carry_out(self, expected: Collection[str]) -> None:
        """Wait for the `expected` owners, and then take the run's sums.

        If those who come need another plan, it returns at once, having asked them nothing.
        """
        state = self._saved.state
        if state.has_begun:
            self._gather(self._run.quorum, state.rounds[-1].clients if state.rounds else expected)
        else:
            self._choose_cohort(expected)
            if self._run.plan != self._plan:
                self._saved.save(run=secrets.token_hex(16))
                return
            self._saved.save()
        while self._take_next_sum():
            pass

    def _choose_cohort(self, expected: Collection[str]) -> None:
        self._gather(self._run.settings.quorum, expected)
        present = self._participants.names(self._grid.get_node_ids())
        self._run.plan_for(present)
        try:
            self._run.check_cohort()
        except InputError as error:  # only this session knows why the others are missing
            raise self._participants.shortfall(str(error), present) from None

    def _take_next_sum(self) -> bool:
        """Try a few times for the run's next sum. Return False if it wants none."""
        started, participants = time.monotonic(), self._participants
        awaited: Collection[str] | None = None
        for attempt in range(1, _MOST_ATTEMPTS + 1):
            wanted, cohort = self._run.next_sum(), self._saved.state.cohort
            if wanted is None:
                return False
            if wanted.task.number > self._plan.last_sum:
                problem = "Too many rounds were lost. Check the owners' networks."
                raise participants.shortfall(problem, participants.nodes)
            participants.close_to_all_but(cohort)
            # Lost counts are summed again only over the same owners, which tells nothing new.
            quorum = max(self._run.quorum, len(cohort) if wanted.sets_cohort else 0)
            self._gather(quorum, awaited)

            messages, needed, awaited = to_all(self._grid, wanted.task, wanted.arrays), quorum, None
            if wanted.sets_cohort and attempt == 1:
                # Whoever misses this sum misses the whole run, so gets one chance to return.
                awaited = participants.names(each.metadata.dst_node_id for each in messages)
                needed = max(quorum, len(awaited))
            total, nodes = self._add(wanted, messages, needed)
            if total is not None:
                seconds, clients = round(time.monotonic() - started, 3), participants.names(nodes)
                report = RoundReport(clients=clients, seconds=seconds, attempts=attempt)
                wanted.take(Added(total / STEP, report))
                return True
            log.warning("Job %d got no sum at %s.", self._plan.job, wanted.title)
            problem = f"at {wanted.title}: it got no sound sum from {quorum} or more clients."
        sound = [name for name, node in participants.nodes.items() if node not in self._grid.faults]
        raise participants.shortfall(f"The run failed {_MOST_ATTEMPTS} times {problem}", sound)

    def _add(
        self, wanted: Sum, messages: list[Message], needed: int
    ) -> tuple[np.ndarray | None, set[int]]:
        """Ask once. Return the total of `needed` or more nodes, or None; and those nodes.

        A sum with a `kind` is saved as used before a client is asked to compute it, since that
        may draw noise. Any other is used once it may be opened.
        """
        task, saved, seconds = wanted.task, self._saved, self._run.settings.round_seconds

        def on_asking() -> None:
            if task.kind:
                saved.save(spent=task.number, used=saved.state.used + wanted.cost)

        def may_open(survivors: set[int]) -> bool:
            if len(survivors) < needed:
                return False
            if not task.kind:
                cohort = saved.state.cohort or self._participants.names(survivors)
                saved.save(spent=task.number, cohort=cohort)
            return True

        self._say(wanted.title)
        self._grid.faults.clear()
        if len(messages) < needed:
            return None, set()
        add = secure_total if self._plan.secure else plain_total
        return add(self._grid, messages, wanted.size, seconds, self._plan, on_asking, may_open)

    def _gather(self, quorum: int, expected: Collection[str] | None) -> None:
        self._participants.gather(quorum, self._run.settings.wait_seconds, self._say, expected)

    def _say(self, stage: str) -> None:
        self._progress(stage, self._run.share_done)


def server_app(driver: Driver, expected: Collection[str]) -> ServerApp:
    app = ServerApp()
    app.main()(lambda grid, context: driver.carry_out(expected))
    return app
