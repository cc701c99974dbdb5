"""A client's round of training, on rows that never leave it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from inpp.federated.network import flatten, network_of
from inpp.federated.objectives import LogObjective, Objective, UnbiasedObjective
from inpp.federated.plan import Plan, Recipe
from inpp.models.ensemble import Ensemble
from inpp.tables import Records

_SMALLEST_BATCH = 16
_SPREAD = 0.65  # of a draw inside a box, as a share of its half-width
_BETAS = (0.9, 0.99)
_WARM_STEPS = 10


@dataclass(frozen=True, eq=False)
class Holdings:
    """A client's rows. With `hides_points`, each box is a privacy range around a record."""

    records: Records
    hides_points: bool = False


def train_round(
    holdings: Holdings,
    model: Ensemble,
    weights: np.ndarray,
    plan: Plan,
    recipe: Recipe,
    rng: np.random.Generator,
) -> np.ndarray:
    """The change in the parameters and then the mean loss, all times this client's share.

    The global risk is Σ pᵢ Fᵢ, where the share pᵢ sums the `record_weights` of client i's rows,
    and Fᵢ is their weighted mean loss. Descending Fᵢ by Δᵢ, the server needs only Σ pᵢ Δᵢ.
    """
    labels, start = holdings.records.labels, flatten(model)
    if not (share := weights[labels.sizes, 0].sum()):
        return np.zeros(len(start) + 1)
    relative = weights * len(labels) / share
    objective: Objective
    if plan.loss == "log":
        beliefs = model.predict_proba(holdings.records.boxes[labels.sizes == 0])
        objective = LogObjective(labels, relative, beliefs)
    else:
        objective = UnbiasedObjective(labels, relative, corrected=not recipe.exact)

    generator = torch.Generator().manual_seed(int(rng.integers(2**62)))
    network, losses = _Network(model, recipe), []
    for _ in range(plan.local_epochs):
        for inputs, rows in _epoch(holdings, model, recipe, generator):
            loss = objective(network.logits(inputs, generator), rows)
            network.descend(loss)
            losses.append(loss.item())
    change = network.parameters.numpy().astype(np.float64) - start
    return share * np.append(change, np.mean(losses))


def _epoch(
    holdings: Holdings, model: Ensemble, recipe: Recipe, generator: torch.Generator
) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    """Inputs with their row numbers. Equal steps for all keep a client's pull at its share."""
    lo, hi = model.space.place(holdings.records.boxes)
    if holdings.hides_points or not model.measured:
        points = (lo + hi) / 2
        if holdings.hides_points:
            draws = _SPREAD * torch.randn(lo.shape, generator=generator)
            points += draws.clamp(-1, 1).numpy() * (hi - lo) / 2
        lo = hi = points
    (member,) = model.members
    inputs = torch.from_numpy((member.view.apply(lo, hi) - member.mean) / member.scale).float()
    if recipe.exact:
        yield inputs, torch.arange(len(inputs))
        return
    inputs += recipe.noise * torch.randn(inputs.shape, generator=generator)
    passes = -(-_SMALLEST_BATCH * recipe.batches // len(inputs))
    order = torch.cat([torch.randperm(len(inputs), generator=generator) for _ in range(passes)])
    for rows in order.tensor_split(recipe.batches):
        yield inputs[rows], rows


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

    def logits(self, x: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
        *hidden, last = zip(self._parts[::2], self._parts[1::2], strict=True)
        for weight, bias in hidden:
            x = self._activate(torch.addmm(bias, x, weight))
            if dropout := self._recipe.dropout:
                x = x * ((torch.rand(x.shape, generator=generator) >= dropout) / (1 - dropout))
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
