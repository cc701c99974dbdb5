"""How a step moves the parameters, and at what rate.

These call torch's update functions. Its optimiser and scheduler classes are avoided because their
first use imports a compiler, which doubles the time that a federated node takes to start.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torch.optim.adam import adam
from torch.optim.adamw import adamw

_FLUSH_EVERY = 32
_RISING_SHARE = 0.15


class Step(NamedTuple):
    rate: float
    momentum: float = 0.9


class Optimiser(Protocol):
    def step(self, step: Step) -> None:
        """Move the parameters by the gradients that they hold."""


class Adam:
    """AdamW, or if not `decoupled`, Adam with weight decay as a penalty."""

    def __init__(
        self, module: nn.Module, decay: float, *, decoupled: bool = True, beta2: float = 0.999
    ) -> None:
        self._update, self._decay, self._beta2 = adamw if decoupled else adam, decay, beta2
        learned = [parameter for parameter in module.parameters() if parameter.requires_grad]
        self._device = learned[0].device
        self._is_fused = self._device.type in ("cpu", "cuda")
        # A fused update counts its steps on the device, and any other on the CPU.
        count = torch.zeros(
            (), dtype=torch.float32, device=self._device if self._is_fused else "cpu"
        )
        self._states = [
            (p, torch.zeros_like(p), torch.zeros_like(p), count.clone()) for p in learned
        ]
        self._steps = 0

    def step(self, step: Step) -> None:
        used = [(*state, state[0].grad) for state in self._states if state[0].grad is not None]
        parameters, means, squares, counts, gradients = map(list, zip(*used, strict=True))
        self._update(
            parameters,
            gradients,
            means,
            squares,
            [],
            counts,
            fused=self._is_fused,
            amsgrad=False,
            beta1=step.momentum,
            beta2=self._beta2,
            lr=step.rate,
            weight_decay=self._decay,
            eps=1e-8,
            maximize=False,
        )
        self._steps += 1
        # Unused weights and moments decay into subnormal numbers, on which a CPU is slow.
        if self._device.type == "cpu" and self._steps % _FLUSH_EVERY == 0:
            for tensor in (*parameters, *means, *squares):
                tensor.copy_(functional.hardshrink(tensor, 1e-25))


@dataclass(frozen=True)
class GradientDescent:
    """Plain gradient descent, with no momentum and no decay."""

    module: nn.Module

    def step(self, step: Step) -> None:
        for parameter in self.module.parameters():
            if parameter.grad is not None:
                parameter.sub_(parameter.grad, alpha=step.rate)


def one_cycle(steps: int, peak: float) -> Sequence[Step]:
    """Return Smith's schedule: the rate rises and falls by cosines, and the momentum mirrors it."""
    places, top = np.arange(steps), _RISING_SHARE * steps - 1
    is_rising = places <= top
    phases = np.where(is_rising, places / top, (steps - 1 - places) / (steps - 1 - top))
    heights, floors = (1 - np.cos(np.pi * phases)) / 2, np.where(is_rising, 0.04, 4e-6)
    rates = peak * (floors + (1 - floors) * heights)
    return list(map(Step, rates.tolist(), (0.95 - 0.1 * heights).tolist()))
