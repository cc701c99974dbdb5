"""The server's side of a private run: centre and whiten the inputs, descend, and calibrate.

All that it computes comes from noisy sums, and so costs nothing more.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from inpp.federated.plan import PrivateSum, PrivateTerms, RunPlan
from inpp.federated.private.calibration import fit_tally
from inpp.federated.private.model import UNREAD, PrivateModel
from inpp.federated.private.sums import PERSON, SCORE_CELLS, read_means, read_products, size_of
from inpp.federated.server.checkpoint import Checkpoint
from inpp.federated.server.run import Added, Run, Sum
from inpp.models.bundle.federation import FEWEST_SECURE, Federation, FederationReport, PrivateReport
from inpp.models.ensemble import Ensemble
from inpp.storage.errors import InppError
from inpp.tables import Schema

_NEEDED = 0.75  # of the clients that start; so a quarter may be lost, for 15% more noise
_TALLIES = 2  # of half the cost each, so that one may be lost
_DECAY_OF_SQUARES = 0.99
_WHITENING, _RIDGE, _RIDGE_FOR_NOISE = 0.65, 0.1, 0.7
_ABOVE_NOISE = 3.5  # standard deviations
_MEAN_PRIOR, _SPREAD_PRIOR, _USUAL_DISTANCE = 0.1, 0.05, 0.7  # two variances, and a mean


class _Recipe(NamedTuple):
    """How a learner descends. Its `rate` is for 40 rounds, and a signal of ten times the noise.

    The model is the mean of the last rounds, which are the share `averaged` of them.
    """

    rate: float
    momentum: float
    decay: float
    averaged: float


_RECIPES = {"linear": _Recipe(0.08, 0.8, 0, 0.5), "network": _Recipe(0.05, 0.4, 0.09, 0.25)}


class PrivateRun(Run):
    """A run with differential privacy for each person.

    A sum's cost is in the checkpoint before any client is asked for it, and is never returned.
    So a lost sum leaves fewer rounds, and the run costs what its plan says.
    """

    def __init__(
        self, job: int, settings: Federation, schema: Schema, saved: Checkpoint, model: PrivateModel
    ) -> None:
        """`model` is the untrained one, from which `saved` was opened."""
        super().__init__(job, settings, schema, saved)
        self._untrained, self._kept = model, saved.arrays
        self._learner, self._recipe = model.learner, _RECIPES[model.learner]
        if saved.parameters.shape != model.parameters.shape:
            raise InppError("The run began under an inpp with another network. Start a new run.")

    @property
    def plan(self) -> RunPlan:
        settings, cohort = self.settings, self.saved.state.cohort
        assert settings.guarantee
        needed = settings.min_clients or max(math.ceil(_NEEDED * len(cohort)), FEWEST_SECURE)
        terms = settings.guarantee.model_dump()
        return self._plan(
            private=PrivateTerms(**terms, learner=self._learner, least_clients=needed)
        )

    @property
    def is_done(self) -> bool:
        return self._next_kind() is None

    @property
    def share_done(self) -> float:
        return self.saved.state.used / self.plan.parts

    def next_sum(self) -> Sum | None:
        kind = self._next_kind()
        if kind is None:
            return None
        model = self._averaged() if kind == "scores" else self._model(self.saved.parameters)
        title = f"summing the {kind}"
        if kind == "gradient":
            title = f"round {len(self.saved.state.rounds) + 1} of {self.settings.rounds}"
        return Sum(
            title,
            self._task(kind=kind),
            model.to_arrays(),
            size_of(kind, self.schema, model),
            partial(self._take, kind),
            cost=self.plan.parts_for(kind),
        )

    def result(self) -> tuple[Ensemble, Ensemble, FederationReport]:
        state, plan, fit = self.saved.state, self.plan, None
        assert plan.private
        if not state.rounds:
            raise InppError(
                "The run's budget went on sums that were lost, and it has no model. Check the "
                "owners' connections before spending more."
            )
        last = None
        if "tally" in self._kept:
            tally, noise = self._kept["tally"], self._kept["tally_variance"].item() ** 0.5
            if self.schema.axis:
                from inpp.federated.private.outcomes import linked  # loads scipy

                last = linked(self._averaged(), self.schema, tally, noise)
            else:
                is_binary = len(self.schema.classes) == 2
                fit = fit_tally(tally.reshape(2, SCORE_CELLS), noise, intercept=is_binary)
        last = last or self._averaged().calibrated(*fit or (1, 0)).as_ensemble(self.schema)
        report = FederationReport(
            clients=state.cohort,
            rounds=state.rounds,
            inverse_temperature=fit and fit[0],
            private=PrivateReport(
                **plan.private.model_dump(exclude={"learner"}),
                people=round(self._kept["people"].item()),
                lost_sums=state.spent + 1 - state.opened,
                signal=round(self._signal(_noise(plan, "gradient", len(state.cohort))), 3),
            ),
        )
        first = self._model(self.saved.first)
        return first.as_ensemble(self.schema), last, report

    def _take(self, kind: PrivateSum, added: Added) -> None:
        saved = self.saved
        total, noise = added.total / PERSON, _noise(self.plan, kind, len(added.report.clients))
        if kind == "means":
            self._centre(total, noise)
        elif kind == "spreads":
            self._scale(total, noise)
        elif kind == "products":
            self._whiten(total, noise)
        elif kind == "gradient":
            self._descend(self.plan, total, noise)
            saved.update(rounds=(*saved.state.rounds, added.report))
        else:
            self._accumulate(tally=total, tally_variance=noise**2)
        saved.save(opened=saved.state.opened + 1)

    def _next_kind(self) -> PrivateSum | None:
        plan = self.plan
        left = plan.parts - self.saved.state.used
        if self._rounds_left(plan) < 1:
            can_tally = self.saved.state.rounds and left >= plan.parts_for("scores")
            return "scores" if can_tally else None
        if "centre" not in self._kept:
            return "means"
        if self._learner == "network" and self.schema.numeric() and "spreads" not in self._kept:
            return "spreads"
        if len(self._untrained.mixing) and "mixing" not in self._kept:
            return "products"
        return "gradient"

    def _rounds_left(self, plan: RunPlan) -> int:
        left = plan.parts - self.saved.state.used - _TALLIES * plan.parts_for("scores")
        return min(left // plan.parts_for("gradient"), plan.rounds - len(self.saved.state.rounds))

    def _centre(self, total: np.ndarray, noise: float) -> None:
        """Centre the inputs.

        The noisier a mean is, the more it is drawn toward its column's middle.

        Widths are read only if one stands out from the noise, as where many values are missing.
        """
        people, inputs, factor = read_means(total, self.schema)
        people = max(people, factor * noise, 1)
        trust = _MEAN_PRIOR / (_MEAN_PRIOR + (factor * noise / people) ** 2)
        centre = self._untrained.centre + self._untrained.scale * trust * inputs / people
        scale, widths = self._untrained.scale.copy(), slice(self.schema.features, None)
        if not (inputs[widths] > _ABOVE_NOISE * factor * noise).any():
            scale[widths] = UNREAD
        self._kept.update(centre=centre, scale=scale, people=np.array([people]))

    def _scale(self, total: np.ndarray, noise: float) -> None:
        factor = math.sqrt(len(total)) / self._kept["people"].item()
        trust = _SPREAD_PRIOR / (_SPREAD_PRIOR + (factor * noise) ** 2)
        distances = _USUAL_DISTANCE + trust * (factor * total + 1 - _USUAL_DISTANCE)
        scale = self._untrained.scale.copy()
        # A normal variable lies 0.8 standard deviations from its mean, on average.
        scale[[at for _, at in self.schema.numeric()]] *= distances.clip(0.3, 2) / 0.8
        self._kept.update(scale=scale, spreads=distances)

    def _whiten(self, total: np.ndarray, noise: float) -> None:
        """Even out the inputs' principal axes part of the way, and keep their total variance.

        A clipped gradient would else be spent on the few widest. Noise moves the axes' variances
        by about √(2 · inputs) times its own size, so those below that are treated alike.
        """
        variances, axes = np.linalg.eigh(read_products(total, self._untrained))
        variances = np.maximum(variances, 1e-9)
        ridge = _RIDGE * variances.mean() + _RIDGE_FOR_NOISE * noise * math.sqrt(2 * len(axes))
        gains = (variances + ridge) ** (-_WHITENING / 2)
        gains /= math.sqrt(np.average(gains**2, weights=variances))
        self._kept["mixing"] = (axes * gains) @ axes.T

    def _descend(self, plan: RunPlan, gradient: np.ndarray, noise: float) -> None:
        """Step by Adam, with one second moment for all weights, so that noise is not scaled up.

        The rate grows with the square root of the ratio of the largest possible sum to its noise.
        """
        saved, number = self.saved, len(self.saved.state.rounds) + 1
        rate, momentum, decay, averaged = self._recipe
        rate *= min(math.sqrt(self._signal(noise) / 10 * 40 / plan.rounds), 2)
        saved.velocity = momentum * saved.velocity + (1 - momentum) * gradient
        square = _DECAY_OF_SQUARES * self._kept.get("square", np.zeros(1))
        self._kept["square"] = square = square + (1 - _DECAY_OF_SQUARES) * np.mean(gradient**2)
        size = np.sqrt(square / (1 - _DECAY_OF_SQUARES**number)) + 1e-12
        step = saved.velocity / (1 - momentum**number) / size + decay * saved.parameters
        saved.parameters = saved.parameters - rate * step
        if number == 1:
            saved.first = saved.parameters
        if self._rounds_left(plan) < averaged * plan.rounds:
            self._accumulate(summed=saved.parameters, averaged=1)

    def _signal(self, noise: float) -> float:
        return float(self._kept["people"].item() / (noise * len(self.saved.parameters) ** 0.5))

    def _accumulate(self, **terms: np.ndarray | float) -> None:
        for name, term in terms.items():
            self._kept[name] = self._kept.get(name, 0.0) + np.atleast_1d(term)

    def _averaged(self) -> PrivateModel:
        summed = self._kept.get("summed", self.saved.parameters)
        return self._model(summed / self._kept.get("averaged", 1))

    def _model(self, parameters: np.ndarray) -> PrivateModel:
        arrays = self._untrained.to_arrays() | self._kept | {"parameters": parameters}
        return self._untrained.with_arrays(arrays)


def _noise(plan: RunPlan, kind: PrivateSum, clients: int) -> float:
    """Estimate the standard deviation of an opened sum's noise, in people, to steer the fit.

    The clients work out the true one. Their conversion allows some 1.3 times the textbook's ρ.
    """
    terms = plan.private
    assert terms
    log = math.log(1 / terms.delta)
    rho = 1.3 * (math.sqrt(log + terms.epsilon) - math.sqrt(log)) ** 2
    return math.sqrt(
        clients / (terms.least_clients - 1) * plan.parts / plan.parts_for(kind) / (2 * rho)
    )
