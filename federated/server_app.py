"""The ServerApp: the counts and then the rounds, each checkpointed, and retried if it fails."""

import logging
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass

from flwr.app import ArrayRecord, ConfigRecord, Message
from flwr.serverapp import ServerApp

from inpp.federated.flower.grid import LongPollingGrid
from inpp.federated.flower.secure_sum import secure_total
from inpp.federated.mcul.run import MCULStrategy
from inpp.federated.messages import ask_plainly, vector_content
from inpp.federated.plan import FIGURES
from inpp.federated.server.checkpoint import Checkpoint
from inpp.federated.server.participants import Participants
from inpp.models.bundle.federation import Federation, RoundReport
from inpp.models.progress import Progress

log = logging.getLogger(__name__)

_MOST_ATTEMPTS = 4


class CountsLost(Exception):
    """Unmasking the counts began and failed. No run asks for them twice."""


@dataclass(frozen=True, eq=False)
class Rounds:
    """`expected` are the owners to wait for at the start, beyond those who have answered."""

    settings: Federation
    strategy: MCULStrategy
    checkpoint: Checkpoint
    grid: LongPollingGrid
    participants: Participants
    expected: Collection[str]
    progress: Progress

    def run(self) -> None:
        saved, strategy = self.checkpoint, self.strategy
        self._gather(self.expected)
        if not saved.state.counts:
            self._sum_counts()
        strategy.counts, strategy.clients = saved.state.counts, len(saved.state.cohort)
        strategy.velocity, strategy.control_variate = saved.velocity, saved.control_variate
        self.participants.close_to_all_but(saved.state.cohort)
        while len(saved.state.rounds) < self.settings.rounds:
            self._train(len(saved.state.rounds) + 1)

    def _sum_counts(self) -> None:
        replies, _ = self._sum(
            "summing the counts",
            self.strategy.classes,
            lambda number: self.strategy.configure_counts(self.grid),
        )
        self.strategy.aggregate_counts(replies.values())
        self.checkpoint.save(
            cohort=self.participants.names(replies), counts=self.strategy.counts, spent=0
        )

    def _train(self, server_round: int) -> None:
        saved, strategy, started = self.checkpoint, self.strategy, time.monotonic()
        strategy.done = saved.state.rounds
        replies, attempts = self._sum(
            f"round {server_round} of {self.settings.rounds}",
            len(saved.parameters) + FIGURES,
            lambda number: strategy.configure_train(
                server_round,
                ArrayRecord([saved.parameters]),
                ConfigRecord({"sum": number}),
                self.grid,
            ),
        )
        arrays, metrics = strategy.aggregate_train(server_round, replies.values())
        (saved.parameters,) = arrays.to_numpy_ndarrays()
        saved.velocity, saved.control_variate = strategy.velocity, strategy.control_variate
        if server_round == 1 and not self.settings.start_from:
            saved.first = saved.parameters
        report = {
            "clients": self.participants.names(replies),
            **metrics,
            "seconds": round(time.monotonic() - started, 3),
            "attempts": attempts,
        }
        saved.save(
            rounds=(*saved.state.rounds, RoundReport.model_validate(report)),
            spent=max(saved.state.spent, server_round),
        )

    def _sum(
        self, title: str, size: int, configure: Callable[[int], list[Message]]
    ) -> tuple[dict[int, Message], int]:
        """The replies of a quorum, by node, and how many attempts that took."""
        answered: Collection[str] = ()
        asked: Collection[str] | None = None
        for attempt in range(1, _MOST_ATTEMPTS + 1):
            if self.checkpoint.state.has_lost_counts:
                raise CountsLost
            self._gather(asked)
            if (number := self.checkpoint.state.spent + 1) > self.strategy.plan.last_sum:
                problem = "Too many rounds were lost while unmasking. Check the owners' networks."
                raise self.participants.shortfall(problem, self.participants.nodes)
            self._say(title)
            self.grid.faults.clear()
            messages, needed, asked = configure(number), self._quorum, None
            if number == 0 and attempt == 1:
                # Whoever misses the counts misses the whole run, so gets one chance to return.
                asked = self.participants.names(
                    message.metadata.dst_node_id for message in messages
                )
                needed = max(needed, len(asked))
            add = self._add_securely if self.settings.secure else self._add_plainly
            if len(messages) >= needed and (replies := add(messages, size, needed)):
                return replies, attempt
            log.warning("Job %d got no sum at %s.", self.strategy.plan.job, title)
            answered = [
                n for n, node in self.participants.nodes.items() if node not in self.grid.faults
            ]
        raise self.participants.shortfall(
            f"The run failed {_MOST_ATTEMPTS} times at {title}: it got no sound sum from "
            f"{self._quorum} or more clients.",
            answered,
        )

    def _add_securely(self, messages: list[Message], size: int, needed: int) -> dict[int, Message]:
        def may_unmask(survivors: set[int]) -> bool:
            if len(survivors) < needed:
                return False
            state = self.checkpoint.state
            cohort = state.cohort or self.participants.names(survivors)
            self.checkpoint.save(spent=state.spent + 1, cohort=cohort)
            return True

        seconds, plan = self.settings.round_seconds, self.strategy.plan
        total, survivors = secure_total(
            self.grid, messages, size, seconds, plan, may_unmask=may_unmask
        )
        if total is None:
            return {}
        # The strategy adds up one reply for each client, so each holds the mean.
        mean = vector_content(total / len(survivors))
        asked = {message.metadata.dst_node_id: message for message in messages}
        return {node: Message(mean, reply_to=asked[node]) for node in survivors}

    def _add_plainly(self, messages: list[Message], size: int, needed: int) -> dict[int, Message]:
        seconds, plan = self.settings.round_seconds, self.strategy.plan
        replies = ask_plainly(self.grid, messages, size, seconds, plan)
        return replies if len(replies) >= needed else {}

    @property
    def _quorum(self) -> int:
        """Lost counts are summed again only over the same owners, which tells nothing new."""
        state = self.checkpoint.state
        return max(self.settings.quorum, 0 if state.counts else len(state.cohort))

    def _gather(self, expected: Collection[str] | None = None) -> None:
        self.participants.gather(self._quorum, self.settings.wait_seconds, self._say, expected)

    def _say(self, stage: str) -> None:
        self.progress(stage, len(self.checkpoint.state.rounds) / self.settings.rounds)


def server_app(rounds: Rounds) -> ServerApp:
    app = ServerApp()
    app.main()(lambda grid, context: rounds.run())
    return app
