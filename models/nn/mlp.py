"""The network as a torch module. It is made from plain arrays, and turns back into them."""

from collections.abc import Sequence
from contextlib import nullcontext

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from inpp.models.predictors import Network

_MASKS = 4_096
_MASK_STRIDE = 1_009
_HALF_PRECISION_FROM = 2**28  # multiply-adds in a layer; below it a GPU waits on launches anyway


class MLP(nn.Module):
    """Multilayer perceptrons of one shape, computed as one batch.

    It maps (networks, rows, inputs) to logits (networks, rows, classes). A single network also
    takes (rows, inputs). `generator` draws the dropout masks.
    """

    def __init__(
        self,
        networks: Sequence[Network],
        dropout: float = 0,
        generator: torch.Generator | None = None,
    ) -> None:
        super().__init__()

        def stacked(arrays: Sequence[np.ndarray]) -> nn.Parameter:
            return nn.Parameter(torch.tensor(np.stack([np.atleast_2d(a) for a in arrays])).float())

        layers = zip(*(network.layers for network in networks), strict=True)
        # Each layer's weights and then its biases, which is the order of `parameters()` too.
        self.parts = nn.ParameterList(
            stacked(part) for layer in layers for part in zip(*layer, strict=True)
        )
        self._relu, self._dropout, self._generator = networks[0].relu, dropout, generator
        self._masks: torch.Tensor | None = None
        self._masks_used = 0

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        if x.ndim == 2:
            return self.forward(x[None]).squeeze(0)
        *hidden, last_weight, last_bias = self.parts.parameters(recurse=False)
        with torch.autocast("cuda", torch.bfloat16) if self._pays_to_halve(x) else nullcontext():
            for weight, bias in zip(hidden[::2], hidden[1::2], strict=True):
                x = torch.baddbmm(bias, x, weight)
                x = functional.relu(x) if self._relu else functional.silu(x)
                if self.training and self._dropout:
                    x = x * self._mask(x)
            return torch.baddbmm(last_bias, x, last_weight).float()

    def work(self, rows: int) -> int:
        """Return the multiply-adds of the largest layer, for a batch of `rows`."""
        return rows * max(part.numel() for part in self.parameters())

    def networks(self) -> list[Network]:
        parts = [part.numpy(force=True).copy() for part in self.parameters()]
        layers = list(zip(parts[::2], parts[1::2], strict=True))
        return [
            Network([(weight[n], bias[n, 0]) for weight, bias in layers], self._relu)
            for n in range(len(parts[0]))
        ]

    def _mask(self, x: torch.Tensor) -> torch.Tensor:
        """Slice a mask from one pool.

        Batches are random anyway, and new ones cost a fifth of a step.
        """
        _, rows, units = x.shape
        if self._masks is None or len(self._masks) < _MASKS + rows:
            uniform = torch.rand((_MASKS + rows, units), device=x.device, generator=self._generator)
            self._masks = (uniform >= self._dropout) / (1 - self._dropout)
        start = self._masks_used * _MASK_STRIDE % _MASKS
        self._masks_used += 1
        return self._masks[start : start + rows]

    def _pays_to_halve(self, x: torch.Tensor) -> bool:
        return (
            self.training
            and x.is_cuda
            and self.work(x.shape[1]) >= _HALF_PRECISION_FROM
            and torch.cuda.is_bf16_supported(including_emulation=False)
        )
