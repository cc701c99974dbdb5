"""Many small networks trained as one batched computation, entirely on one device."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import count

import numpy as np
import torch
from torch.nn import functional

from inpp.models.examples import Examples
from inpp.models.predictors import Network
from inpp.models.sampling import NOISES, Noise, Sampler
from inpp.models.views import View

_STEPS_AT_ONCE = 16
_MASKS = 4_096
_FEED_ELEMENTS = 2_000_000
_HALF_PRECISION_FROM = 2**28  # multiply-adds in a layer; below it a GPU waits on launches anyway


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


class Stack:
    """Networks of one shape. Their losses are summed, so each learns as it would alone."""

    def __init__(self, networks: Sequence[Network], device: torch.device) -> None:
        def stacked(layer: int, part: int) -> torch.Tensor:
            arrays = [np.atleast_2d(network.layers[layer][part]) for network in networks]
            return torch.tensor(np.stack(arrays), device=device, requires_grad=True)

        self.weights = [stacked(layer, 0) for layer in range(len(networks[0].layers))]
        self.biases = [stacked(layer, 1) for layer in range(len(networks[0].layers))]
        self._relu = networks[0].relu
        self._device = device

    def train(
        self,
        feed: Feed,
        recipe: Recipe,
        generator: torch.Generator | None,
        progress: Callable[[int], None],
    ) -> torch.Tensor:
        """Returns each step's loss for each network, still on the device."""
        optimiser, schedule = self._optimiser(recipe)
        seats, inputs, _ = self.weights[0].shape
        at_once = int(np.clip(_FEED_ELEMENTS // (seats * recipe.batch * inputs), 1, _STEPS_AT_ONCE))
        half = self._pays_to_halve(recipe.batch)
        masks = self._dropout_masks(recipe, generator)
        losses = torch.empty((recipe.steps, seats), device=self._device)
        for first in range(0, recipe.steps, at_once):
            steps = min(at_once, recipe.steps - first)
            batches = (
                t.split(recipe.batch, dim=1)
                for t in feed.take(steps * recipe.batch, recipe.noise, generator)
            )
            for step, (x, y) in enumerate(zip(*batches, strict=True), first):
                with torch.autocast("cuda", torch.bfloat16) if half else nullcontext():
                    logits = self._forward(x, masks)
                each = functional.cross_entropy(
                    logits.float().flatten(0, 1),
                    y.flatten(),
                    reduction="none",
                    label_smoothing=recipe.smoothing,
                )
                loss = each.view(seats, -1).mean(dim=1)
                optimiser.zero_grad()
                loss.sum().backward()
                optimiser.step()
                schedule.step()
                losses[step] = loss.detach()
            self._zero_the_tiny(optimiser)
            progress(steps * seats)
        return losses

    def work(self, batch: int) -> int:
        """The multiply-adds of the largest layer, for one batch."""
        return batch * max(weight.numel() for weight in self.weights)

    def networks(self) -> list[Network]:
        weights = [weight.detach().cpu().numpy() for weight in self.weights]
        biases = [bias.detach().cpu().numpy()[:, 0] for bias in self.biases]
        return [
            Network([(w[seat], b[seat]) for w, b in zip(weights, biases, strict=True)], self._relu)
            for seat in range(len(weights[0]))
        ]

    def _forward(self, x: torch.Tensor, masks: Iterator[torch.Tensor]) -> torch.Tensor:
        for weight, bias in zip(self.weights[:-1], self.biases[:-1], strict=True):
            x = torch.baddbmm(bias, x, weight)
            x = functional.relu(x) if self._relu else functional.silu(x)
            x = x * next(masks)
        return torch.baddbmm(self.biases[-1], x, self.weights[-1])

    def _dropout_masks(
        self, recipe: Recipe, generator: torch.Generator | None
    ) -> Iterator[torch.Tensor]:
        """Slices of one pool. Batches are random anyway, and fresh masks cost a fifth of a step."""
        shape = (_MASKS + recipe.batch, self.weights[0].shape[2])
        kept = torch.rand(shape, device=self._device, generator=generator) >= recipe.dropout
        pool = kept / (1 - recipe.dropout)
        for start in count(0, 1_009):
            yield pool[start % _MASKS :][: recipe.batch]

    def _optimiser(
        self, recipe: Recipe
    ) -> tuple[torch.optim.Optimizer, torch.optim.lr_scheduler.LRScheduler]:
        kind = torch.optim.Adam if recipe.plain else torch.optim.AdamW
        optimiser = kind(
            [*self.weights, *self.biases],
            lr=recipe.rate,
            weight_decay=recipe.decay,
            fused=self._device.type in ("cpu", "cuda"),
        )
        if recipe.plain:
            return optimiser, torch.optim.lr_scheduler.ConstantLR(optimiser, factor=1.0)
        return optimiser, torch.optim.lr_scheduler.OneCycleLR(
            optimiser, recipe.rate, total_steps=recipe.steps, pct_start=0.15
        )

    @torch.no_grad()
    def _zero_the_tiny(self, optimiser: torch.optim.Optimizer) -> None:
        """Unused weights and moments decay into subnormal numbers, on which a CPU is slow."""
        if self._device.type == "cpu":
            for parameter, state in optimiser.state.items():
                for tensor in (parameter, state["exp_avg"], state["exp_avg_sq"]):
                    tensor.copy_(functional.hardshrink(tensor, 1e-25))

    def _pays_to_halve(self, batch: int) -> bool:
        return (
            self._device.type == "cuda"
            and self.work(batch) >= _HALF_PRECISION_FROM
            and torch.cuda.is_bf16_supported(including_emulation=False)
        )
