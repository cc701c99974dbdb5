"""The Flower strategy that minimises the global MCUL risk."""

import math
from collections.abc import Iterable

import numpy as np
from flwr.app import ArrayRecord, ConfigRecord, Message, MessageType, MetricRecord
from flwr.serverapp import Grid
from flwr.serverapp.strategy import Strategy

from inpp.federated.messages import read_vector, task_content
from inpp.federated.network import flatten, with_parameters
from inpp.federated.plan import Plan, Task
from inpp.federated.schedule import Schedule, cosine_recipe
from inpp.federated.vectors import STEP
from inpp.federated.weighting import record_weights
from inpp.models.ensemble import Ensemble
from inpp.tables import InppError
from inpp.tables.storage import Arrays


class MCULStrategy(Strategy):
    """Sums the clients' counts by set size once, and then their updates in each round.

    Clients weigh their own updates, by the global weights that the counts give, so the server
    only ever adds. That is all that secure aggregation lets it do. A missing client's share is
    not made up for, since learning it would expose that client's counts.
    """

    def __init__(
        self, plan: Plan, model: Ensemble, momentum: float, recipe: Schedule = cosine_recipe
    ) -> None:
        self.plan, self._model, self._recipe, self._momentum = plan, model, recipe, momentum
        self.classes = len(model.space.schema.classes)
        self.counts: tuple[int, ...] = ()
        self.clients = 0
        self.velocity = np.zeros(plan.parameters)
        self._parameters = flatten(model)

    def configure_counts(self, grid: Grid) -> list[Message]:
        return _to_all(grid, Task(run=self.plan.run, number=0), {})

    def aggregate_counts(self, replies: Iterable[Message]) -> None:
        replies = list(replies)
        self.clients = len(replies)
        self.counts = tuple(int(count) for count in np.rint(_total(replies) / STEP))
        if min(self.counts) < 0:
            raise InppError("The clients' counts add up to less than nothing. Check their logs.")

    def configure_train(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> list[Message]:
        """`config["sum"]` numbers the sum, where lost ones have put it ahead of the round."""
        (self._parameters,) = arrays.to_numpy_ndarrays()
        parts, description = with_parameters(self._model, self._parameters).to_parts()
        task = Task.model_validate(
            {
                "run": self.plan.run,
                "number": config.get("sum", server_round),
                "recipe": self._recipe(self.plan, server_round, sum(self.counts) / self.clients),
                "model": description,
            }
        )
        weights = record_weights(np.array(self.counts), self.plan.loss)
        return _to_all(grid, task, parts | {"record_weights": weights})

    def aggregate_train(
        self, server_round: int, replies: Iterable[Message]
    ) -> tuple[ArrayRecord, MetricRecord]:
        """A step with Nesterov's momentum."""
        total = _total(replies)
        change, loss = total[:-1], float(total[-1])
        self.velocity = self._momentum * self.velocity + change
        moved = self._parameters + change + self._momentum * self.velocity
        return ArrayRecord([moved.astype(np.float32)]), MetricRecord({"loss": loss})

    def configure_evaluate(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> list[Message]:
        """Nothing: owners score only a finished model, as often as their policies allow."""
        return []

    def aggregate_evaluate(self, server_round: int, replies: Iterable[Message]) -> None:
        return None

    def summary(self) -> None:
        """The card describes the run."""


def _to_all(grid: Grid, task: Task, arrays: Arrays) -> list[Message]:
    content = task_content(task, arrays)
    return [
        Message(content, node, MessageType.TRAIN, group_id=str(task.number))
        for node in grid.get_node_ids()
    ]


def _total(replies: Iterable[Message]) -> np.ndarray:
    total = np.sum([read_vector(reply) for reply in replies], axis=0)
    if not math.isfinite(total.sum()):
        raise InppError("The sum of the clients' updates is not finite. Try a lower --momentum.")
    return total
