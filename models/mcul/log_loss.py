"""The `log` loss: how unlikely the model finds what is known about a label."""

import torch

from inpp.models.mcul.risk import log_probabilities


def log_losses(logits: torch.Tensor, log_likelihood: torch.Tensor) -> torch.Tensor:
    """(rows,) −log Σ_y p_y · L_y, with p = softmax(`logits`), both of shape (rows, K).

    log L is `LabelSets.log_likelihood`, or a sum of several. It is shifted to a largest entry of
    0, so a truthful set costs −log of the probability on its open classes. A constant row, even
    of −∞, is unlabelled and costs nothing.

    >>> log_losses(torch.zeros(2, 2), torch.tensor([[0, -torch.inf], [-1, -1]]))
    tensor([0.6931, 0.0000])
    """
    is_known = is_informative(log_likelihood)[..., None]
    shifted = log_likelihood - log_likelihood.amax(dim=-1, keepdim=True)
    joint = log_probabilities(logits) + torch.where(is_known, shifted, 0)
    return torch.where(is_known[..., 0], -joint.logsumexp(dim=-1), 0)


def log_loss(logits: torch.Tensor, log_likelihood: torch.Tensor) -> torch.Tensor:
    """The mean of `log_losses` over the rows that say something, or 0 if none does."""
    informative = is_informative(log_likelihood).sum().clamp(min=1)
    return log_losses(logits, log_likelihood).sum() / informative


def is_informative(log_likelihood: torch.Tensor) -> torch.Tensor:
    """(rows,) whether a row favours some class over another."""
    return log_likelihood.amax(dim=-1) > log_likelihood.amin(dim=-1)
