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
_ELEMENTS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class StackConfig:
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
class StackedNetwork:
    """One network of a stack: its view, the rows it trains on, and where it starts from."""

    view: View
    rows: np.ndarray
    mean: np.ndarray
    scale: np.ndarray
    start: Network


class StackSampler:
    """Standardised batches for every network, drawn by weight."""

    def __init__(
        self, examples: Examples, nets: Sequence[StackedNetwork], device: torch.device
    ) -> None:
        def tensor(array: np.ndarray) -> torch.Tensor:
            return torch.as_tensor(array, device=device)

        sums = np.zeros((len(nets), len(examples)))
        for cumulative, net in zip(sums, nets, strict=True):
            cumulative[net.rows] = examples.weights[net.rows]
            np.cumsum(cumulative, out=cumulative)
            cumulative /= cumulative[-1]
        self._cumulative = tensor(sums)
        labels = examples.codes if examples.chances is None else examples.chances
        self._lo, self._hi, self._labels = map(tensor, (examples.lo, examples.hi, labels))
        self._views = [net.view for net in nets]
        self._mean = tensor(np.stack([net.mean for net in nets])[:, None])
        self._scale = tensor(np.stack([net.scale for net in nets])[:, None])
        is_sampled = any(view.is_sampled for view in self._views)
        self._sampler = Sampler(examples, device, jitter=True) if is_sampled else None

    def take(
        self, size: int, noise: Noise, generator: torch.Generator | None
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Draw inputs, (networks, size, inputs), and their classes or soft labels."""
        shape, device = (len(self._views), size), self._cumulative.device
        uniform = torch.rand(shape, dtype=torch.float64, device=device, generator=generator)
        picked = torch.searchsorted(self._cumulative, uniform, right=True)
        inputs = []
        for view, rows in zip(self._views, picked, strict=True):
            if view.is_sampled and self._sampler:
                inputs.append(self._sampler.draw(rows, noise, generator))
            else:
                lo, hi = self._lo[rows], self._hi[rows]
                inputs.append(torch.cat([a * lo + b * hi for a, b in view.weights], dim=1))
        return (torch.stack(inputs) - self._mean) / self._scale, self._labels[picked]


def train_stack(
    examples: Examples,
    nets: Sequence[StackedNetwork],
    config: StackConfig,
    device: torch.device,
    generator: torch.Generator | None,
    progress: Callable[[int], None],
) -> tuple[MLP, torch.Tensor]:
    """Train the networks, and return them with their losses (steps, networks), on the device.

    Each network has its own loss, so it learns as it would alone.
    """

    def cross_entropy(logits: torch.Tensor, codes: torch.Tensor) -> torch.Tensor:
        losses = functional.cross_entropy(
            logits.flatten(0, 1),
            codes.flatten(0, 1),
            reduction="none",
            label_smoothing=config.smoothing,
        )
        return losses.view(codes.shape[:2]).mean(dim=1)

    stack = MLP([net.start for net in nets], config.dropout, generator).to(device)
    trainer = Trainer(stack, Adam(stack, config.decay, decoupled=not config.plain))
    schedule = (
        [Step(config.rate)] * config.steps if config.plain else one_cycle(config.steps, config.rate)
    )
    elements = len(nets) * config.batch * len(nets[0].mean)
    at_once, losses = int(np.clip(_ELEMENTS_AT_ONCE // elements, 1, _STEPS_AT_ONCE)), []
    with threads_for(stack.work(config.batch)):
        sampler = StackSampler(examples, nets, device)
        for first in range(0, config.steps, at_once):
            steps = schedule[first : first + at_once]
            inputs, codes = sampler.take(len(steps) * config.batch, config.noise, generator)
            batches = zip(inputs.split(config.batch, 1), codes.split(config.batch, 1), strict=True)
            losses.append(trainer.train(batches, cross_entropy, steps))
            progress(len(steps) * len(nets))
    return stack, torch.cat(losses)
