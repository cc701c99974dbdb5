"""Many small networks trained as one batched computation, entirely on one device."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from inpp.models.examples import Examples
from inpp.models.nn.devices import threads_for
from inpp.models.nn.mlp import MLP
from inpp.models.nn.optimisers import Adam, Step, one_cycle
from inpp.models.nn.training import Trainer
from inpp.models.predictors import Network
from inpp.models.sampling import NOISES, Noise, Sampler
from inpp.models.views import View

_STEPS_AT_ONCE = 16
_FEED_ELEMENTS = 2_000_000


@dataclass(frozen=True)
class Recipe:
    """How a stack trains. `plain` is the paper's Adam at a fixed rate, else one-cycle AdamW."""

    steps: int
    batch: int
    rate: float
    decay: float
    dropout: float
    plain: bool = False
    noise: Noise = NOISES["close"]
    smoothing: float = 0.0


@dataclass(frozen=True, eq=False)
class Seat:
    """One network of a stack: its view, the rows it trains on, and where it starts from."""

    view: View
    rows: np.ndarray
    mean: np.ndarray
    scale: np.ndarray
    start: Network


class Feed:
    """Standardised batches for every seat, drawn by weight."""

    def __init__(self, examples: Examples, seats: Sequence[Seat], device: torch.device) -> None:
        def tensor(array: np.ndarray) -> torch.Tensor:
            return torch.as_tensor(array, device=device)

        reach = np.zeros((len(seats), len(examples)))
        for cumulative, seat in zip(reach, seats, strict=True):
            cumulative[seat.rows] = examples.weights[seat.rows]
            np.cumsum(cumulative, out=cumulative)
            cumulative /= cumulative[-1]
        self._reach = tensor(reach)
        self._lo, self._hi, self._codes = map(tensor, (examples.lo, examples.hi, examples.codes))
        self._views = [seat.view for seat in seats]
        self._mean = tensor(np.stack([seat.mean for seat in seats])[:, None])
        self._scale = tensor(np.stack([seat.scale for seat in seats])[:, None])
        is_sampled = any(view.is_sampled for view in self._views)
        self._sampler = Sampler(examples, device, jitter=True) if is_sampled else None

    def take(
        self, size: int, noise: Noise, generator: torch.Generator | None
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Inputs of shape (seats, size, inputs), and classes of shape (seats, size)."""
        shape, device = (len(self._views), size), self._reach.device
        uniform = torch.rand(shape, dtype=torch.float64, device=device, generator=generator)
        picked = torch.searchsorted(self._reach, uniform, right=True)
        inputs = []
        for view, rows in zip(self._views, picked, strict=True):
            if view.is_sampled and self._sampler:
                inputs.append(self._sampler.draw(rows, noise, generator))
            else:
                lo, hi = self._lo[rows], self._hi[rows]
                inputs.append(torch.cat([a * lo + b * hi for a, b in view.weights], dim=1))
        return (torch.stack(inputs) - self._mean) / self._scale, self._codes[picked]


def train_stack(
    examples: Examples,
    seats: Sequence[Seat],
    recipe: Recipe,
    device: torch.device,
    generator: torch.Generator | None,
    progress: Callable[[int], None],
) -> tuple[MLP, torch.Tensor]:
    """The trained networks, and their losses (steps, networks), both still on the device.

    Each network has its own loss, so it learns as it would alone.
    """

    def cross_entropy(logits: torch.Tensor, codes: torch.Tensor) -> torch.Tensor:
        losses = functional.cross_entropy(
            logits.flatten(0, 1), codes.ravel(), reduction="none", label_smoothing=recipe.smoothing
        )
        return losses.view(codes.shape).mean(dim=1)

    stack = MLP([seat.start for seat in seats], recipe.dropout, generator).to(device)
    trainer = Trainer(stack, Adam(stack, recipe.decay, decoupled=not recipe.plain))
    schedule = (
        [Step(recipe.rate)] * recipe.steps if recipe.plain else one_cycle(recipe.steps, recipe.rate)
    )
    elements = len(seats) * recipe.batch * len(seats[0].mean)
    at_once, losses = int(np.clip(_FEED_ELEMENTS // elements, 1, _STEPS_AT_ONCE)), []
    with threads_for(stack.work(recipe.batch)):
        feed = Feed(examples, seats, device)
        for first in range(0, recipe.steps, at_once):
            steps = schedule[first : first + at_once]
            inputs, codes = feed.take(len(steps) * recipe.batch, recipe.noise, generator)
            batches = zip(inputs.split(recipe.batch, 1), codes.split(recipe.batch, 1), strict=True)
            losses.append(trainer.train(batches, cross_entropy, steps))
            progress(len(steps) * len(seats))
    return stack, torch.cat(losses)
