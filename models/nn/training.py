"""The training loop, for any module. It reads no value back from the module's device."""

import copy
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import torch
from torch import nn

from inpp.models.nn.optimisers import Optimiser, Step

Targets = TypeVar("Targets")

# From a batch's logits and targets to its loss, or to a loss for each network of a stack.
Objective = Callable[[torch.Tensor, Targets], torch.Tensor]

_AVERAGE_EVERY = 4


class Trainer:
    """Trains `module` in place.

    `average` follows its weights over about the last `memory` share of the steps so far. That
    settles them as a falling rate would, so training can be judged, and stopped, at any point.
    """

    def __init__(self, module: nn.Module, optimiser: Optimiser, memory: float = 0) -> None:
        self._module, self._optimiser, self._memory = module, optimiser, memory
        self.average = copy.deepcopy(module) if memory else module
        self._steps = 0

    def train(
        self,
        batches: Iterator[tuple[torch.Tensor, Targets]],
        objective: Objective[Targets],
        schedule: Iterable[Step],
    ) -> torch.Tensor:
        """Take a step for each batch of inputs and targets, until they or the `schedule` run out.

        Returns each step's loss, still on the device. A later call goes on where this one ended.
        """
        parameters, losses = list(self._module.train().parameters()), []
        for step, (inputs, targets) in zip(schedule, batches, strict=False):
            for parameter in parameters:
                parameter.grad = None
            with torch.enable_grad():
                loss = objective(self._module(inputs), targets)
                loss.sum().backward()  # given a gradient, it would import sympy
            with torch.no_grad():
                self._optimiser.step(step)
                self._update_average()
            losses.append(loss.detach())
        return torch.stack(losses)

    def _update_average(self) -> None:
        self._steps += 1
        span = self._memory * self._steps / _AVERAGE_EVERY
        if not self._memory or (span > 1 and self._steps % _AVERAGE_EVERY):
            return
        for mean, now in zip(self.average.parameters(), self._module.parameters(), strict=True):
            mean.lerp_(now, 1 / max(span, 1))
        for kept, current in zip(self.average.buffers(), self._module.buffers(), strict=True):
            kept.copy_(current)
