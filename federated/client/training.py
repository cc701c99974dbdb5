"""A client's round of training, on rows that never leave it."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np
import torch
from torch.nn.utils import parameters_to_vector

from inpp.federated.client.batches import LocalBatches, LocalRows
from inpp.federated.client.intercepts import intercepts, with_intercepts
from inpp.federated.client.objectives import LogObjective, UnbiasedObjective
from inpp.federated.mcul.regularisation import losses_aside, set_aside
from inpp.federated.network import flatten, network_of, with_inverse_temperature
from inpp.federated.plan import FIGURES, RoundRecipe, RunPlan
from inpp.models.ensemble import Ensemble
from inpp.models.nn.devices import generator_from
from inpp.models.nn.mlp import MLP
from inpp.models.nn.optimisers import Adam, GradientDescent, Step
from inpp.models.nn.training import Objective, Trainer

_BETA2 = 0.99
_WARM_STEPS = 10


class Update(NamedTuple):
    """What a client's round gives.

    `vector` is the change in the parameters and then the `FIGURES`, times the client's share.

    `control_variate` is its own part of that change, for one step at a rate of 1. It stays with
    the client.
    """

    vector: np.ndarray
    control_variate: np.ndarray


def train_round(
    local: LocalRows,
    model: Ensemble,
    weights: np.ndarray,
    plan: RunPlan,
    recipe: RoundRecipe,
    correction: np.ndarray | None,
    rng: np.random.Generator,
) -> Update:
    """Train one round on the local rows.

    The global risk is Σ pᵢ Fᵢ, where the share pᵢ sums the `record_weights` of client i's rows, and
    Fᵢ is their weighted mean loss. Descending Fᵢ by Δᵢ, the server needs only Σ pᵢ Δᵢ.

    Left alone, a client drifts toward its own classes. So each step adds `correction`, the
    federation's control variate less the client's own, as in SCAFFOLD. These cancel in the sum.

    A model that comes with a temperature is checked with the `intercepts` that suit it. Unless
    rows are kept aside, that temperature is the final one, and the update includes them.
    """
    labels, start = local.records.labels, flatten(model)
    share = weights[labels.sizes, 0].sum()
    if not share:
        return Update(np.zeros(len(start) + FIGURES), np.zeros_like(start))
    relative = weights * len(labels) / share
    probabilities = with_inverse_temperature(model, 1).predict_proba(local.records.boxes)
    added = intercepts(probabilities, model.members[0].inverse_temperature)
    checked = np.zeros(FIGURES - 1)
    if recipe.checking and (aside := set_aside(local.records)).any():
        checked = _check(
            replace(local, records=local.records[aside]), with_intercepts(model, added)
        )
        local = replace(local, records=local.records[~aside])
        labels, probabilities = local.records.labels, probabilities[~aside]
    objective: Objective[torch.Tensor]
    if plan.loss == "log":
        objective = LogObjective(labels, relative, probabilities[labels.sizes == 0])
    else:
        objective = UnbiasedObjective(labels, relative, corrected=not recipe.exact)

    guesses = (np.log(probabilities) + labels.log_likelihood()).argmax(axis=1)
    source = LocalBatches(local, model, guesses, generator_from(rng))
    network = MLP([network_of(model)])
    shift = np.zeros_like(start) if correction is None else correction.astype(np.float32)
    trainer = Trainer(network, _CorrectedOptimiser(network, recipe, shift))
    batches = (batch for _ in range(plan.local_epochs) for batch in source.epoch(recipe))
    loss = trainer.train(batches, objective, _schedule(recipe)).double().mean().item()
    change = parameters_to_vector(network.parameters()).detach().double().numpy() - start
    control_variate = change / recipe.total_rate(plan) - shift
    if not recipe.checking:
        change[-len(added) :] += added
    return Update(share * np.append(change, [loss, *checked]), control_variate.astype(np.float32))


def _check(aside: LocalRows, model: Ensemble) -> np.ndarray:
    """Measure `losses_aside`.

    A privacy box's centre is easier to classify than its records, so there they are taken on points
    drawn inside it, which are the same in every round.
    """
    evidence = aside.records.labels.log_likelihood()
    if not aside.hides_points:
        return losses_aside(model.predict_proba(aside.records.boxes), evidence)
    source = LocalBatches(aside, model, evidence.argmax(axis=1), torch.Generator().manual_seed(0))
    lo, hi = (end.numpy() for end in source.draw(torch.arange(len(evidence))))
    return losses_aside(model.predict_placed(lo, hi), evidence)


class _CorrectedOptimiser:
    """Adds `correction`, times the round's rate, to each step."""

    def __init__(self, network: MLP, recipe: RoundRecipe, correction: np.ndarray) -> None:
        self._plain = (
            GradientDescent(network) if recipe.exact else Adam(network, recipe.decay, beta2=_BETA2)
        )
        parameters = list(network.parameters())
        pieces = torch.tensor(recipe.rate * correction).split([p.numel() for p in parameters])
        self._shifts = [(p, piece.view_as(p)) for p, piece in zip(parameters, pieces, strict=True)]

    def step(self, step: Step) -> None:
        self._plain.step(step)
        for parameter, shift in self._shifts:
            parameter.add_(shift)


def _schedule(recipe: RoundRecipe) -> Iterator[Step]:
    """Give each step's rate. Adam's moments start afresh each round, so it starts gently."""
    warm_steps = 1 if recipe.exact else _WARM_STEPS
    return (Step(recipe.rate * min(number / warm_steps, 1)) for number in count(1))
