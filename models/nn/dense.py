"""The built-in models, as torch modules that turn into plain arrays."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Self

import torch
from torch import nn
from torch.nn import functional

from inpp.models.predictors import Network

_DROPOUT = 0.1
_MASKS = 1_024


class Dense(nn.Module):
    """Layers of the given sizes, with SiLU and dropout between them. Two sizes are linear."""

    def __init__(self, sizes: Sequence[int]) -> None:
        super().__init__()
        self._layers = [nn.Linear(a, b) for a, b in pairwise(sizes)]
        self.layers = nn.ModuleList(self._layers)
        self._masks: torch.Tensor | None = None

    @classmethod
    def of(cls, network: Network) -> Self:
        dense = cls([len(network.layers[0][0]), *(len(bias) for _, bias in network.layers)])
        for layer, (weight, bias) in zip(dense._layers, network.layers, strict=True):
            layer.load_state_dict({"weight": torch.tensor(weight.T), "bias": torch.tensor(bias)})
        return dense

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        for layer in self._layers[:-1]:
            x = functional.silu(layer(x))
            if self.training:
                x = x * self._mask(x)
        return self._layers[-1](x)

    def to_network(self) -> Network:
        layers = [
            (layer.weight.numpy(force=True).T.copy(), layer.bias.numpy(force=True).copy())
            for layer in self._layers
        ]
        return Network(layers, relu=False)

    def _mask(self, x: torch.Tensor) -> torch.Tensor:
        """A slice of one pool. Batches are random anyway, and fresh masks are slow on a CPU."""
        if self._masks is None or len(self._masks) < _MASKS + len(x):
            kept = torch.rand((_MASKS + len(x), x.shape[1]), device=x.device) >= _DROPOUT
            self._masks = kept / (1 - _DROPOUT)
        return self._masks[int(torch.randint(_MASKS, (), device="cpu")) :][: len(x)]
