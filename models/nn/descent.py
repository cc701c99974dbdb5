"""Gradient descent on any module, without reading a value back from its device."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from inpp.models.mcul.feeds import Inputs
from inpp.models.mcul.objectives import Objective

_AVERAGE_EVERY = 4
_INPUTS_AT_ONCE = 2**18


@dataclass(frozen=True)
class Recipe:
    """At most `steps` steps at a peak `rate`. `plain` is the paper's Adam: a fixed rate, weight
    decay as a penalty, and no averaging. Otherwise it is AdamW."""

    steps: int
    batch: int
    rate: float
    decay: float
    plain: bool = False


class Descent:
    """Trains `module` in place.

    `average` follows its weights over about the last `memory` share of the steps so far. That
    settles them as a falling rate would, so training can be judged, and stopped, at any point.
    """

    def __init__(self, module: nn.Module, recipe: Recipe, memory: float = 0) -> None:
        self._module, self._batch, self._memory = module, recipe.batch, memory
        self.average = copy.deepcopy(module) if memory else module
        self._steps = 0
        learned = [parameter for parameter in module.parameters() if parameter.requires_grad]
        self._device = learned[0].device
        self._optimiser = (torch.optim.Adam if recipe.plain else torch.optim.AdamW)(
            learned, weight_decay=recipe.decay, fused=self._device.type in ("cpu", "cuda")
        )

    def advance(self, objective: Objective, rates: Sequence[float]) -> torch.Tensor:
        """One step at each rate. Returns their mean loss, still on the device."""
        self._module.train()
        total = torch.zeros((), device=self._device)
        for rate in rates:
            self._optimiser.param_groups[0]["lr"] = rate
            with torch.enable_grad():
                loss = objective(self._module, self._batch)
                self._optimiser.zero_grad()
                loss.backward()
            self._optimiser.step()
            total += loss.detach()
            self._steps += 1
            span = self._memory * self._steps / _AVERAGE_EVERY
            if self._memory and (span <= 1 or self._steps % _AVERAGE_EVERY == 0):
                self._follow(1 / max(span, 1))
            if self._device.type == "cpu" and self._steps % 64 == 0:
                self._zero_the_tiny()
        return total / len(rates)

    @torch.no_grad()
    def _follow(self, pull: float) -> None:
        for mean, now in zip(self.average.parameters(), self._module.parameters(), strict=True):
            mean.lerp_(now, pull)
        for kept, current in zip(self.average.buffers(), self._module.buffers(), strict=True):
            kept.copy_(current)

    @torch.no_grad()
    def _zero_the_tiny(self) -> None:
        """Unused weights and moments decay into subnormal numbers, on which a CPU is slow."""
        for parameter, state in self._optimiser.state.items():
            for tensor in (parameter, state["exp_avg"], state["exp_avg_sq"]):
                tensor.copy_(functional.hardshrink(tensor, 1e-25))


@torch.no_grad()
def logits_of(module: nn.Module, inputs: Inputs, boxes: np.ndarray) -> np.ndarray:
    """(boxes, classes), as at prediction."""
    module.eval()
    at_once = max(_INPUTS_AT_ONCE // inputs.points.shape[1], 1)
    parts = torch.as_tensor(boxes, device=inputs.device).split(at_once)
    return torch.cat([module(inputs.plain(part)).float() for part in parts]).cpu().numpy()


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch's own generators, which a user's module draws from, and restore them after."""
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            torch.cuda.manual_seed(seed)
        yield
