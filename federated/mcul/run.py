"""The server's side of a run without noise, which minimises the global MCUL risk."""

import logging
import math
from collections.abc import Callable, Collection
from functools import partial

import numpy as np

from inpp.federated.mcul.regularisation import Regularisation, regularisation_after, unexplained
from inpp.federated.mcul.temperature import TemperatureSearch
from inpp.federated.mcul.weights import count_sizes, record_weights
from inpp.federated.network import with_inverse_temperature, with_parameters
from inpp.federated.plan import FIGURES, Loss, RoundRecipe, RunPlan
from inpp.federated.server.checkpoint import Checkpoint, RunState
from inpp.federated.server.run import Added, Run, Sum
from inpp.federated.vectors import STEP
from inpp.models.bundle.card import Curve, FitReport
from inpp.models.bundle.federation import Federation, FederationReport
from inpp.models.ensemble import Ensemble, Setting
from inpp.storage.errors import InppError
from inpp.tables import Records

log = logging.getLogger(__name__)

_RATES = {"log": 0.007, "unbiased": 0.003}
_WARM_START = 0.5  # of the rate, for a model that has already learned
_LAST_RATE = 0.05
_MOST_MEASURED_DECAY = 1.0
_BATCH = 96
_BATCHES = (8, 200)


class MCULRun(Run):
    """Sums the clients' counts by set size once, and then their updates in each round.

    Clients weigh their own updates, by the global weights that the counts give, so the server
    only ever adds. That is all that secure aggregation lets it do. A missing client's share is
    not made up for, since learning it would expose that client's counts.

    `released` gives rows of owners other than the cohort, on which the server trains as one more
    client.
    """

    def __init__(
        self,
        job: int,
        settings: Federation,
        model: Ensemble,
        saved: Checkpoint,
        loss: Loss = "log",
        released: Callable[[Collection[str]], Records | None] = lambda cohort: None,
    ) -> None:
        super().__init__(job, settings, model.space.schema, saved)
        self._model, self._loss, self._released = model, loss, released
        self._own_variate: np.ndarray | None = None

    @property
    def plan(self) -> RunPlan:
        return self._plan(loss=self._loss, local_epochs=self.settings.local_epochs)

    @property
    def is_done(self) -> bool:
        return len(self.saved.state.rounds) >= self.settings.rounds

    @property
    def share_done(self) -> float:
        return len(self.saved.state.rounds) / self.settings.rounds

    def plan_for(self, owners: Collection[str]) -> None:
        """Keep the plan, whoever comes. But nodes sum the counts once a run, so if those were lost
        while unmasking, begin a new run of the same cohort."""
        if self.saved.state.has_lost_counts:
            log.warning("Job %d lost its counts while unmasking, and starts again.", self.job)
            self.saved.state = RunState(cohort=self.saved.state.cohort)

    def next_sum(self) -> Sum | None:
        if self.is_done or self.saved.state.has_lost_counts:
            return None
        if self.saved.state.counts:
            return self._next_round()
        title, size = "summing the counts", len(self.schema.classes)
        return Sum(title, self._task(), {}, size, self._take_counts, sets_cohort=True)

    def next_recipe(self) -> RoundRecipe:
        """Say how hard the clients train. The rate falls along half a cosine over the run."""
        state, fixed_decay = self.saved.state, self.settings.weight_decay
        number, last = self._temperature.steps
        left = (1 + math.cos(math.pi * ((number - 1) / last))) / 2
        peak = _RATES[self._loss] * (_WARM_START if self.settings.start_from else 1)
        decay, checking = self._regularisation
        if self.schema.measured:  # even a good model leaves the exact range mostly unexplained
            decay = min(decay, _MOST_MEASURED_DECAY)
        return RoundRecipe(
            rate=peak * (_LAST_RATE + (1 - _LAST_RATE) * left),
            batches=int(np.clip(sum(state.counts) / len(state.cohort) / _BATCH, *_BATCHES)),
            decay=decay if fixed_decay is None else fixed_decay,
            checking=fixed_decay is None and (checking or self._temperature.keeps_rows_aside),
        )

    def result(self) -> tuple[Ensemble, Ensemble, FederationReport]:
        saved, state = self.saved, self.saved.state
        report = FederationReport(
            clients=tuple(sorted({name for each in state.rounds for name in each.clients})),
            secure=self.settings.secure,
            started_from=self.settings.start_from,
            counts=state.counts,
            rounds=state.rounds,
            inverse_temperature=self._temperature.inverse_temperature,
        )
        last = self._model_at(report.inverse_temperature or 1.0)
        return with_parameters(self._model, saved.first), last, report

    def fit_report(self, model: Ensemble) -> FitReport:
        fit, state = super().fit_report(model), self.saved.state
        # Without one of the clients, a round's loss lacks that client's share.
        losses = {
            number: each.loss
            for number, each in enumerate(state.rounds, 1)
            if each.clients == state.cohort and each.loss is not None
        }
        curve = Curve(
            name="all clients",
            x_label="round",
            y_label="training loss",
            x=tuple(losses),
            y=tuple(losses.values()),
        )
        return fit.model_copy(update={"curves": (curve,) if losses else ()})

    @property
    def _setting(self) -> Setting:
        return self.settings.model_dump(include={"rounds", "local_epochs", "momentum"})

    def _take_counts(self, added: Added) -> None:
        counts = tuple(int(count) for count in np.rint(added.total))
        if min(counts) < 0:
            raise InppError("The clients' counts add up to less than nothing. Check their logs.")
        self.saved.save(counts=counts)

    def _next_round(self) -> Sum:
        saved, recipe = self.saved, self.next_recipe()
        number, own = len(saved.state.rounds) + 1, self._released(saved.state.cohort)
        counts = np.array(saved.state.counts) + (count_sizes(own.labels) if own else 0)
        weights = record_weights(counts, self._loss)
        arrays, description = self._model_at(self._temperature.to_send).to_parts()
        return Sum(
            f"round {number} of {self.settings.rounds}",
            self._task(round=number, recipe=recipe, model=description),
            arrays | {"record_weights": weights, "pace": saved.control_variate.astype(np.float32)},
            len(saved.parameters) + FIGURES,
            partial(self._take_round, recipe, weights, own),
        )

    def _take_round(
        self, recipe: RoundRecipe, weights: np.ndarray, own: Records | None, added: Added
    ) -> None:
        """Take a step with Nesterov's momentum, and report the round's losses."""
        saved, temperature, momentum = self.saved, self._temperature, self.settings.momentum
        total = STEP * added.total + (self._train(own, weights, recipe) if own else 0)
        if not np.isfinite(total).all():
            raise InppError("The sum of the updates is not finite. Try a lower --momentum.")
        change, figures = np.split(total, [-FIGURES])
        saved.control_variate = change / recipe.total_rate(self.plan)
        moved = saved.parameters
        if temperature.fits_intercepts:
            moved = moved + change
        elif not temperature.holds_weights:
            saved.velocity = momentum * saved.velocity + change
            moved = moved + change + momentum * saved.velocity
        saved.parameters = moved.astype(np.float32)
        if not saved.state.rounds and not self.settings.start_from:
            saved.first = saved.parameters

        losses = {"loss": float(figures[0]), "inverse_temperature": temperature.to_send}
        if (share := unexplained(figures[1:])) is not None:
            losses["loss_aside"] = float(figures[1])
            if self._regularisation.checking:
                losses["unexplained"] = share
        saved.save(rounds=(*saved.state.rounds, added.report.model_copy(update=losses)))

    def _train(self, rows: Records, weights: np.ndarray, recipe: RoundRecipe) -> np.ndarray:
        from inpp.federated.client.batches import LocalRows  # loads torch
        from inpp.federated.client.training import train_round

        model, rng = self._model_at(self._temperature.to_send), np.random.default_rng()
        correction = None
        if self._own_variate is not None:
            correction = self.saved.control_variate - self._own_variate
        local = LocalRows(rows, hides_points=not model.measured)
        update = train_round(local, model, weights, self.plan, recipe, correction, rng)
        self._own_variate = update.control_variate
        return update.vector

    def _model_at(self, inverse_temperature: float) -> Ensemble:
        model = with_parameters(self._model, self.saved.parameters)
        return with_inverse_temperature(model, inverse_temperature)

    @property
    def _temperature(self) -> TemperatureSearch:
        state = self.saved.state
        return TemperatureSearch(state.rounds, self.settings.rounds, sum(state.counts))

    @property
    def _regularisation(self) -> Regularisation:
        state = self.saved.state
        shares = [each.unexplained for each in state.rounds]
        return regularisation_after(shares, sum(state.counts), self.settings.rounds)
