"""The paper's baselines, in their usual forms. Each sees one complementary label ȳ a record.

`logits` has shape (..., rows, K). `ruled_out` is true at ȳ, and broadcasts against it. The result
has the shape of the leading axes, so many models can train as one stack.
"""

import torch

from inpp.models.mcul.losses import cross_entropy, log_losses


def pairwise_comparison(logits: torch.Tensor, ruled_out: torch.Tensor) -> torch.Tensor:
    """PC: the mean of Σ sigmoid(g_ȳ − g_y) over y ≠ ȳ."""
    own = (logits * ruled_out).sum(dim=-1, keepdim=True)
    return (torch.sigmoid(own - logits) * ~ruled_out).sum(dim=-1).mean(dim=-1)


def forward_correction(logits: torch.Tensor, ruled_out: torch.Tensor) -> torch.Tensor:
    """Fwd: the mean of −log((1 − p_ȳ) / (K − 1))."""
    losses = log_losses(logits, torch.where(ruled_out, -torch.inf, 0.0))
    return losses.mean(dim=-1) + torch.tensor(logits.shape[-1] - 1.0).log()


def gradient_ascent(
    logits: torch.Tensor, ruled_out: torch.Tensor, shares: torch.Tensor
) -> torch.Tensor:
    """GA: the unbiased risk, whose part for class k is the mean of (1 − (K − 1)·[ȳ = k]) · ℓ_k.

    While some parts are negative, it climbs those and leaves the others. Each ȳ weighs its share
    of the training set, `shares` (..., 1, K): its share of a batch would decide the signs by luck.
    """
    each = shares / ruled_out.sum(dim=-2, keepdim=True).clamp(min=1)
    weights = (each * ruled_out).sum(dim=-1, keepdim=True)
    factors = weights * (1 - (logits.shape[-1] - 1) * ruled_out)
    parts = (factors * cross_entropy(logits)).sum(dim=-2)
    negative = parts.clamp(max=0).sum(dim=-1)
    return torch.where(negative < 0, -negative, parts.sum(dim=-1))
