"""A client's round of training, on rows that never leave it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from inpp.federated.client.feed import Feed, Holdings
from inpp.federated.client.objectives import LogObjective, Objective, UnbiasedObjective
from inpp.federated.network import flatten, network_of
from inpp.federated.overfitting import losses_aside, set_aside
from inpp.federated.plan import FIGURES, Plan, Recipe
from inpp.models.ensemble import Ensemble

_BETAS = (0.9, 0.99)
_WARM_STEPS = 10


class Update(NamedTuple):
    """`vector` is the change in the parameters and then the `FIGURES`, times the client's share.

    `pace` is its own part of that change, for one step at a rate of 1. It stays with the client.
    """

    vector: np.ndarray
    pace: np.ndarray


def train_round(
    holdings: Holdings,
    model: Ensemble,
    weights: np.ndarray,
    plan: Plan,
    recipe: Recipe,
    correction: np.ndarray | None,
    rng: np.random.Generator,
) -> Update:
    """The global risk is Σ pᵢ Fᵢ, where the share pᵢ sums the `record_weights` of client i's rows,
    and Fᵢ is their weighted mean loss. Descending Fᵢ by Δᵢ, the server needs only Σ pᵢ Δᵢ.

    Left alone, a client drifts toward its own classes. So each step adds `correction`, the
    federation's pace in the last round less the client's own. These cancel in the sum.
    """
    labels, start = holdings.records.labels, flatten(model)
    if not (share := weights[labels.sizes, 0].sum()):
        return Update(np.zeros(len(start) + FIGURES), np.zeros_like(start))
    relative, beliefs = weights * len(labels) / share, model.predict_proba(holdings.records.boxes)
    checked = np.zeros(FIGURES - 1)
    if recipe.checking:
        aside = set_aside(holdings.records)
        checked = losses_aside(beliefs[aside], labels[aside].log_likelihood())
        holdings = replace(holdings, records=holdings.records[~aside])
        labels, beliefs = holdings.records.labels, beliefs[~aside]
    objective: Objective
    if plan.loss == "log":
        objective = LogObjective(labels, relative, beliefs[labels.sizes == 0])
    else:
        objective = UnbiasedObjective(labels, relative, corrected=not recipe.exact)

    guesses = (np.log(beliefs) + labels.log_likelihood()).argmax(axis=1)
    feed = Feed(holdings, model, guesses, torch.Generator().manual_seed(int(rng.integers(2**62))))
    push = torch.zeros(len(start)) if correction is None else torch.tensor(correction).float()
    network, losses = _Network(model, recipe), []
    for _ in range(plan.local_epochs):
        for inputs, rows in feed.epoch(recipe):
            loss = objective(network.logits(inputs), rows)
            network.descend(loss)
            network.parameters.data.add_(push, alpha=recipe.rate)
            losses.append(loss.item())
    change = network.parameters.numpy().astype(np.float64) - start
    pace = change / recipe.reach(plan) - push.numpy()
    return Update(share * np.append(change, [np.mean(losses), *checked]), pace.astype(np.float32))


class _Network:
    """Layers that are views of one vector, with AdamW on that vector.

    torch.optim is avoided because its first use imports a compiler, which doubles a node's start.
    """

    def __init__(self, model: Ensemble, recipe: Recipe) -> None:
        network, self._recipe = network_of(model), recipe
        self.parameters = torch.from_numpy(flatten(model))
        shapes = [part.shape for layer in network.layers for part in layer]
        pieces = self.parameters.split([int(np.prod(shape)) for shape in shapes])
        self._parts = [p.view(s).requires_grad_() for p, s in zip(pieces, shapes, strict=True)]
        self._activate = torch.relu if network.relu else functional.silu
        self._mean, self._square = torch.zeros((2, len(self.parameters)))
        self._steps = 0

    def logits(self, x: torch.Tensor) -> torch.Tensor:
        *hidden, last = zip(self._parts[::2], self._parts[1::2], strict=True)
        for weight, bias in hidden:
            x = self._activate(torch.addmm(bias, x, weight))
        return torch.addmm(last[1], x, last[0])

    def descend(self, loss: torch.Tensor) -> None:
        gradient = torch.cat([part.ravel() for part in torch.autograd.grad(loss, self._parts)])
        recipe, self._steps = self._recipe, self._steps + 1
        if recipe.exact:
            self.parameters.data.sub_(gradient, alpha=recipe.rate)
            return
        # The moments start afresh each round, so the first steps are taken gently.
        rate = recipe.rate * min(self._steps / _WARM_STEPS, 1)
        first, second = (1 - beta**self._steps for beta in _BETAS)
        self._mean.lerp_(gradient, 1 - _BETAS[0])
        self._square.lerp_(gradient.square_(), 1 - _BETAS[1])
        self.parameters.data.mul_(1 - rate * recipe.decay).addcdiv_(
            self._mean, self._square.sqrt().add_(1e-8), value=-rate * second**0.5 / first
        )
