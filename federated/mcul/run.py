"""The Flower strategy that minimises the global MCUL risk."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import cast

import numpy as np
from flwr.app import ArrayRecord, ConfigRecord, Message, MetricRecord
from flwr.serverapp import Grid
from flwr.serverapp.strategy import Strategy

from inpp.federated.mcul.regularisation import Regularisation, regularisation_after, unexplained
from inpp.federated.mcul.temperature import TemperatureSearch
from inpp.federated.mcul.weights import count_sizes, record_weights
from inpp.federated.messages import read_vector, to_all
from inpp.federated.network import flatten, with_inverse_temperature, with_parameters
from inpp.federated.plan import FIGURES, RoundRecipe, RunPlan, SumTask
from inpp.federated.server.schedule import Schedule, cosine_recipe
from inpp.federated.vectors import STEP
from inpp.models.bundle.federation import RoundReport
from inpp.models.ensemble import Ensemble
from inpp.storage.errors import InppError
from inpp.tables import Records


class MCULStrategy(Strategy):
    """Sums the clients' counts by set size once, and then their updates in each round.

    Clients weigh their own updates, by the global weights that the counts give, so the server
    only ever adds. That is all that secure aggregation lets it do. A missing client's share is
    not made up for, since learning it would expose that client's counts.

    Its caller keeps `done` up to date, with a report of each round so far.
    """

    def __init__(
        self,
        plan: RunPlan,
        model: Ensemble,
        momentum: float,
        recipe: Schedule = cosine_recipe,
        released: Callable[[], Records | None] = lambda: None,
    ) -> None:
        """`released` gives rows that the server holds, and trains on as one more client."""
        self.plan, self._model, self._recipe, self._momentum = plan, model, recipe, momentum
        self._released = released
        self._own_part: Callable[[], np.ndarray | float] = float
        self.classes = len(model.space.schema.classes)
        self.counts: tuple[int, ...] = ()
        self.clients = 0
        self.done: Sequence[RoundReport] = ()
        self.velocity, self.control_variate = np.zeros((2, plan.parameters))
        self._own_variate: np.ndarray | None = None
        self._parameters = flatten(model)

    def configure_counts(self, grid: Grid) -> list[Message]:
        return to_all(grid, SumTask(run=self.plan.run, number=0), {})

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
        model, own = with_parameters(self._model, self._parameters), self._released()
        model = with_inverse_temperature(model, self._calibration.to_send)
        counts = np.array(self.counts) + (count_sizes(own.labels) if own else 0)
        weights = record_weights(counts, self.plan.loss)
        recipe = self._next_recipe()
        self._own_part = partial(self._train, own, model, weights, recipe) if own else float

        parts, description = model.to_parts()
        number = cast(int, config.get("sum", server_round))
        task = SumTask(
            run=self.plan.run, number=number, round=server_round, recipe=recipe, model=description
        )
        return to_all(
            grid,
            task,
            parts | {"record_weights": weights, "pace": self.control_variate.astype(np.float32)},
        )

    def aggregate_train(
        self, server_round: int, replies: Iterable[Message]
    ) -> tuple[ArrayRecord, MetricRecord]:
        """A step with Nesterov's momentum. The metrics are fields of a `RoundReport`."""
        total = _total(replies) + self._own_part()
        if not np.isfinite(total).all():
            raise InppError("The sum of the updates is not finite. Try a lower --momentum.")
        change, figures = np.split(total, [-FIGURES])
        self.control_variate = change / self._next_recipe().total_rate(self.plan)
        moved = self._parameters
        if self._calibration.fits_intercepts:
            moved = moved + change
        elif not self._calibration.holds_weights:
            self.velocity = self._momentum * self.velocity + change
            moved = moved + change + self._momentum * self.velocity
        metrics = {"loss": float(figures[0]), "inverse_temperature": self._calibration.to_send}
        if (share := unexplained(figures[1:])) is not None:
            metrics["loss_aside"] = float(figures[1])
            if self._regularisation.checking:
                metrics["unexplained"] = share
        return ArrayRecord([moved.astype(np.float32)]), MetricRecord({**metrics})

    def configure_evaluate(
        self, server_round: int, arrays: ArrayRecord, config: ConfigRecord, grid: Grid
    ) -> list[Message]:
        """Nothing: owners score only a finished model, as often as their policies allow."""
        return []

    def aggregate_evaluate(self, server_round: int, replies: Iterable[Message]) -> None:
        return None

    def summary(self) -> None:
        """The card describes the run."""

    @property
    def _calibration(self) -> TemperatureSearch:
        return TemperatureSearch(self.done, self.plan.rounds, sum(self.counts))

    @property
    def _regularisation(self) -> Regularisation:
        shares = [each.unexplained for each in self.done]
        return regularisation_after(shares, sum(self.counts), self.plan.rounds)

    def _next_recipe(self) -> RoundRecipe:
        (number, last), (decay, checking) = self._calibration.steps, self._regularisation
        regularisation = Regularisation(decay, checking or self._calibration.keeps_rows_aside)
        rows = sum(self.counts) / self.clients
        return self._recipe(self.plan, (number - 1) / last, rows, regularisation)

    def _train(
        self, rows: Records, model: Ensemble, weights: np.ndarray, recipe: RoundRecipe
    ) -> np.ndarray:
        from inpp.federated.client.batches import LocalRows  # loads torch
        from inpp.federated.client.training import train_round

        local, rng = LocalRows(rows, hides_points=not model.measured), np.random.default_rng()
        correction = None if self._own_variate is None else self.control_variate - self._own_variate
        update = train_round(local, model, weights, self.plan, recipe, correction, rng)
        self._own_variate = update.control_variate
        return update.vector


def _total(replies: Iterable[Message]) -> np.ndarray:
    return np.sum([read_vector(reply) for reply in replies], axis=0)
