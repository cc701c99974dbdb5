"""A client's part of the global risk, scaled to be a mean over its own rows.

Each estimates it from one batch: `logits` (b, K) for the row numbers `rows` (b,).
"""

import numpy as np
import torch

from inpp.models.mcul.losses import cross_entropy, log_losses, record_risks
from inpp.tables import LabelSets

_CONFIDENT = 0.97


class LogObjective:
    """The `log` loss. An unlabelled row is self-trained: it keeps open only the likeliest classes.

    Those are the fewest to which the round's global model gives a probability of 0.97 together.
    A model that knows nothing thus rules out next to nothing.
    """

    def __init__(self, labels: LabelSets, weights: np.ndarray, probabilities: np.ndarray) -> None:
        """`probabilities` are the global model's probabilities for the unlabelled rows."""
        evidence = labels.log_likelihood()
        order = np.argsort(-probabilities, axis=1)
        ranked = np.take_along_axis(probabilities, order, axis=1)
        guesses = np.zeros(probabilities.shape, np.float32)
        is_surplus = ranked.cumsum(axis=1) - ranked >= _CONFIDENT
        np.put_along_axis(guesses, order, np.where(is_surplus, -np.inf, 0), axis=1)
        evidence[labels.sizes == 0] = guesses
        self._evidence = torch.from_numpy(evidence)
        self._weights = torch.from_numpy(weights[labels.sizes, 0].astype(np.float32))

    def __call__(self, logits: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
        return (self._weights[rows] * log_losses(logits, self._evidence[rows])).mean()


class UnbiasedObjective:
    """The MCUL risk under the global α.

    A flexible model would follow the estimate below zero without end. The paper's absolute value
    is of the whole risk, which no client sees, so `corrected` applies it to each local batch.
    """

    def __init__(self, labels: LabelSets, weights: np.ndarray, *, corrected: bool) -> None:
        self._ruled_out = torch.from_numpy(labels.ruled_out)
        self._weights = torch.from_numpy(weights.astype(np.float32))
        self._corrected = corrected

    def __call__(self, logits: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
        risk = record_risks(cross_entropy(logits), self._ruled_out[rows], self._weights).mean()
        return risk.abs() if self._corrected else risk
