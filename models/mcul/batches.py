"""Batches of inputs and of evidence, drawn on the device that trains."""

from typing import Protocol

import numpy as np
import torch
from torch import nn

from inpp.models.examples import Examples
from inpp.models.mcul.evidence import Evidence
from inpp.models.sampling import LIFELIKE, Sampler

_INPUTS_AT_ONCE = 2**18


class Inputs(Protocol):
    """What a module sees of each box. `points` (boxes, features) say which boxes are alike."""

    points: np.ndarray
    device: torch.device

    def plain(self, boxes: torch.Tensor) -> torch.Tensor:
        """Return the inputs as at prediction."""

    def draw(self, boxes: torch.Tensor) -> torch.Tensor:
        """Return the inputs as in training."""


class FixedInputs:
    """The same input every time, of any shape."""

    def __init__(self, values: np.ndarray, device: torch.device) -> None:
        self.points, self.device = values.reshape(len(values), -1), device
        self._values = torch.as_tensor(values, device=device)

    def plain(self, boxes: torch.Tensor) -> torch.Tensor:
        return self._values[boxes]

    def draw(self, boxes: torch.Tensor) -> torch.Tensor:
        return self._values[boxes]


class SampledInputs(FixedInputs):
    """A fresh point inside the box every time, less `mean`. With `jitter`, exact rows move too."""

    def __init__(
        self, examples: Examples, mean: np.ndarray, device: torch.device, *, jitter: bool
    ) -> None:
        super().__init__((examples.lo + examples.hi) / 2 - mean, device)
        self._sampler = Sampler(examples, device, jitter=jitter)
        self._mean = torch.as_tensor(mean, device=device)

    def draw(self, boxes: torch.Tensor) -> torch.Tensor:
        return self._sampler.draw(boxes, LIFELIKE, None) - self._mean


@torch.no_grad()
def logits_of(module: nn.Module, inputs: Inputs, boxes: np.ndarray) -> np.ndarray:
    """Return the logits (boxes, classes), as at prediction."""
    module.eval()
    at_once = max(_INPUTS_AT_ONCE // inputs.points.shape[1], 1)
    parts = torch.as_tensor(boxes, device=inputs.device).split(at_once)
    return torch.cat([module(inputs.plain(part)).float() for part in parts]).cpu().numpy()


class WeightedSampler:
    """Draws row numbers in proportion to their weights."""

    def __init__(self, weights: np.ndarray, device: torch.device) -> None:
        cumulative = np.cumsum(weights, dtype=np.float64)
        self.cumulative = torch.as_tensor(cumulative / cumulative[-1], device=device)

    def draw(self, count: int) -> torch.Tensor:
        return self.at(torch.rand(count, dtype=torch.float64, device=self.cumulative.device))

    def at(self, shares: torch.Tensor) -> torch.Tensor:
        return torch.searchsorted(self.cumulative, shares, right=True).clamp(
            max=len(self.cumulative) - 1
        )


class EvidenceSampler:
    """Draws boxes by the weight of their evidence, and several records from each.

    A pass through the module costs far more than a loss, so one pass serves a box's records.
    """

    _MOST_RECORDS = 8

    def __init__(self, evidence: Evidence, device: torch.device) -> None:
        self._weighted = WeightedSampler(evidence.weights, device)
        self._box_of = torch.as_tensor(evidence.box_of, device=device)
        self._log_likelihood = torch.as_tensor(evidence.log_likelihood, device=device)
        _, firsts, counts = np.unique(evidence.box_of, return_index=True, return_counts=True)
        self._each = min(round(len(evidence) / len(firsts)), self._MOST_RECORDS)
        cumulative = np.concatenate([[0], np.cumsum(evidence.weights)]) / evidence.weights.sum()
        spans = np.stack(
            [cumulative[firsts], cumulative[firsts + counts] - cumulative[firsts]], axis=1
        )
        self._spans = torch.as_tensor(np.repeat(spans, counts, axis=0), device=device)

    def draw(self, count: int) -> tuple[torch.Tensor, torch.Tensor]:
        """Draw box numbers (count,), and their log-likelihoods (count, records, classes)."""
        first = self._weighted.draw(count)
        records = first[:, None]
        if self._each > 1:
            start, length = self._spans[first].split(1, dim=1)
            places = torch.rand_like(start) + torch.arange(self._each, device=start.device)
            records = self._weighted.at(start + length * places / self._each)
        return self._box_of[first], self._log_likelihood[records]
