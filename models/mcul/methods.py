"""What a step of training minimises. Each loss comes with the batches that it needs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from torch import nn

from inpp.models.mcul.batches import EvidenceSampler, Inputs, WeightedSampler
from inpp.models.mcul.evidence import Evidence
from inpp.models.mcul.losses import (
    ClassLoss,
    class_losses,
    log_losses,
    log_probabilities,
    record_risks,
    risk_weights,
)
from inpp.storage.errors import InputError

_CONFIDENT = 0.9


class Method(Protocol):
    def draw(self, module: nn.Module, size: int) -> tuple[torch.Tensor, Any]:
        """Return a batch of inputs, and its targets."""

    def loss(self, logits: torch.Tensor, targets: Any, /) -> torch.Tensor: ...


@dataclass(frozen=True)
class Risk:
    """The settings of the unbiased estimator. See `mcul_risk`."""

    loss: ClassLoss
    gamma: float
    alpha: Sequence[float] | None
    absolute: bool


class UnbiasedRisk:
    """The paper's risk. Labelled and unlabelled boxes are drawn apart, so neither runs short."""

    def __init__(
        self, inputs: Inputs, evidence: Evidence, unlabelled: np.ndarray, risk: Risk
    ) -> None:
        """`unlabelled` is the weight of each box's unlabelled records."""
        sizes = np.isinf(evidence.log_likelihood).sum(axis=1)
        counts = np.bincount(sizes, evidence.weights, evidence.classes)
        counts[0] = unlabelled.sum()
        weights = risk_weights(torch.as_tensor(counts), gamma=risk.gamma, alpha=risk.alpha)
        if not weights.any():
            raise InputError("alpha is 0 for every set size in training. Weigh one that occurs.")
        self._has_unlabelled = bool(weights[0, 0])
        # A batch's mean stands for the mean over all the records that it was drawn from.
        weights[0] *= counts[0]
        weights[1:] *= counts[1:].sum()
        self._inputs, self._risk, self._weights = inputs, risk, weights.to(inputs.device)
        self._records = EvidenceSampler(evidence, inputs.device)
        if self._has_unlabelled:
            self._unlabelled = WeightedSampler(unlabelled, inputs.device)

    def draw(self, module: nn.Module, size: int) -> tuple[torch.Tensor, torch.Tensor]:
        boxes, log_likelihood = self._records.draw(size)
        if self._has_unlabelled:
            boxes = torch.cat([boxes, self._unlabelled.draw(size)])
        return self._inputs.draw(boxes), log_likelihood.isinf()

    def loss(self, logits: torch.Tensor, ruled_out: torch.Tensor) -> torch.Tensor:
        losses, size = class_losses(self._risk.loss, logits), len(ruled_out)
        risk = record_risks(losses[:size, None], ruled_out, self._weights).mean()
        if self._has_unlabelled:
            risk = risk + self._weights[0, 0].to(risk.dtype) * losses[size:].sum(dim=1).mean()
        return risk.abs() if self._risk.absolute else risk


class Likelihood:
    """The `log` loss. A record is somewhere in its box, so its chances average `draws` points.

    Scoring each point alone would blur the classes of a mixed box over all of it.
    """

    def __init__(self, inputs: Inputs, evidence: Evidence, draws: int) -> None:
        self._inputs, self._draws = inputs, draws
        self._records = EvidenceSampler(evidence, inputs.device)

    def draw(self, module: nn.Module, size: int) -> tuple[torch.Tensor, torch.Tensor]:
        boxes, log_likelihood = self._records.draw(max(size // self._draws, 1))
        return self._inputs.draw(boxes.repeat(self._draws)), log_likelihood

    def loss(self, logits: torch.Tensor, log_likelihood: torch.Tensor) -> torch.Tensor:
        if self._draws > 1:
            logits = log_probabilities(logits).unflatten(0, (self._draws, -1)).logsumexp(dim=0)
        return log_losses(logits[:, None], log_likelihood).mean()


class Distillation:
    """Cross-entropy against `guesses` (boxes, classes), on boxes drawn by `weights`."""

    def __init__(self, inputs: Inputs, guesses: np.ndarray, weights: np.ndarray) -> None:
        self._inputs, self._weighted = inputs, WeightedSampler(weights, inputs.device)
        self._guesses = torch.as_tensor(guesses, dtype=torch.float32, device=inputs.device)

    def draw(self, module: nn.Module, size: int) -> tuple[torch.Tensor, torch.Tensor]:
        boxes = self._weighted.draw(size)
        return self._inputs.draw(boxes), self._guesses[boxes]

    def loss(self, logits: torch.Tensor, guesses: torch.Tensor) -> torch.Tensor:
        return -(guesses * log_probabilities(logits)).sum(dim=1).mean()


class SelfTraining:
    """Learning from the module's own guesses too.

    `labelled`, and on unlabelled boxes the module's own confident guesses, to be kept to under the
    noise of training.
    """

    def __init__(self, labelled: Method, inputs: Inputs, unlabelled: np.ndarray) -> None:
        self._labelled, self._inputs = labelled, inputs
        self._weighted = WeightedSampler(unlabelled, inputs.device)

    def draw(self, module: nn.Module, size: int) -> tuple[torch.Tensor, Any]:
        boxes = self._weighted.draw(size)
        with torch.no_grad():
            confidence, guess = module.eval()(self._inputs.plain(boxes)).softmax(dim=1).max(dim=1)
        noisy = self._inputs.draw(boxes)
        labelled, targets = self._labelled.draw(module.train(), size)
        return torch.cat([noisy, labelled]), (guess, confidence > _CONFIDENT, targets)

    def loss(self, logits: torch.Tensor, targets: Any) -> torch.Tensor:
        guess, is_confident, labelled = targets
        losses = -log_probabilities(logits[: len(guess)]).gather(1, guess[:, None])[:, 0]
        return self._labelled.loss(logits[len(guess) :], labelled) + (losses * is_confident).mean()
