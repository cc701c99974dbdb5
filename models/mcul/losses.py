"""The losses on label sets, as plain torch functions.

The `log` loss is how unlikely the model finds what is known about a label. The `unbiased` one is
the MCL and MCUL risk of Cao and Xu.

With K classes, a loss ℓ, S = Σ ℓ(g(x), y) over all classes and C the same sum over the c classes
that a record rules out:

    risk = γ · mean over unlabelled of S + Σ_c α_c · mean over size c of [(1 − γ)S − (K − 1)/c · C]

If each set is uniform among the sets of its size that leave the true class open, its expectation
is the ordinary risk. Nothing here reads a value back from the device that holds the logits.
"""

import math
from collections.abc import Callable, Sequence

import torch

from inpp.storage.errors import InputError

# From logits (rows, classes) to ℓ(g(x), y) for every class y, in the same shape.
ClassLoss = Callable[[torch.Tensor], torch.Tensor]

GAMMA = 0.1
_LARGEST_LOGIT = 1e18  # far from overflow, even when summed over classes and rows


def log_probabilities(logits: torch.Tensor) -> torch.Tensor:
    """Take the log softmax over the last axis, in at least single precision, and keep it finite."""
    precise = logits.to(torch.promote_types(logits.dtype, torch.float32))
    return precise.clamp(-_LARGEST_LOGIT, _LARGEST_LOGIT).log_softmax(dim=-1)


def cross_entropy(logits: torch.Tensor) -> torch.Tensor:
    """Return −log softmax, the paper's `ClassLoss`."""
    return -log_probabilities(logits)


def log_losses(logits: torch.Tensor, log_likelihood: torch.Tensor) -> torch.Tensor:
    """Return −log Σ_y p_y · L_y for each row, with p = softmax(`logits`), both (rows, K).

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
    """Return the mean of `log_losses` over the rows that say something, or 0 if none does."""
    informative = is_informative(log_likelihood).sum().clamp(min=1)
    return log_losses(logits, log_likelihood).sum() / informative


def is_informative(log_likelihood: torch.Tensor) -> torch.Tensor:
    """Tell for each row whether it favours some class over another."""
    return log_likelihood.amax(dim=-1) > log_likelihood.amin(dim=-1)


def size_counts(ruled_out: torch.Tensor) -> torch.Tensor:
    """Count the sets (rows, K) that rule out 0, 1, …, K − 1 classes."""
    sizes = torch.arange(ruled_out.shape[1], device=ruled_out.device)
    return (ruled_out.sum(dim=1, keepdim=True) == sizes).sum(dim=0)


def risk_weights(
    counts: torch.Tensor, *, gamma: float = GAMMA, alpha: Sequence[float] | None = None
) -> torch.Tensor:
    """Return (K, 2): what one record of each set size weighs, on its S and on its C.

    `counts` (K,) are n_c, the records of each size, with the unlabelled ones at 0. `alpha` holds
    α_1 … α_(K−1), by default in proportion to n_c / (K − c)², and is scaled to sum to 1 over the
    sizes that occur. γ counts as 0 if no record is unlabelled. If none has a set, all weigh 0.

    >>> risk_weights(torch.tensor([0, 0, 4])).tolist()
    [[0.0, 0.0], [0.0, 0.0], [0.25, 0.25]]
    """
    classes, counts = len(counts), counts.double()
    if not 0 <= gamma <= 1:
        raise InputError(f"gamma is {gamma!r}. Give a number from 0 to 1.")
    sizes = torch.arange(1, classes, dtype=counts.dtype, device=counts.device)
    if alpha is None:
        shares = counts[1:] / (classes - sizes) ** 2
    elif len(alpha) == classes - 1 and min(alpha) >= 0 and 0 < sum(alpha) < math.inf:
        shares = counts.new_tensor(list(alpha)) * (counts[1:] > 0)
    else:
        raise InputError(
            f"alpha must hold a weight for each set size from 1 to {classes - 1}, "
            "none negative and not all zero."
        )
    divisors = torch.where(counts > 0, counts, 1)
    total = shares.sum()
    each = shares / torch.where(total > 0, total, 1) / divisors[1:]
    unlabelled = ((counts[:1] > 0) & (total > 0)).double() * gamma
    on_all = torch.cat([unlabelled / divisors[:1], (1 - unlabelled) * each])
    on_ruled_out = torch.cat([counts.new_zeros(1), (classes - 1) / sizes * each])
    return torch.stack([on_all, on_ruled_out], dim=1)


def record_risks(
    losses: torch.Tensor, ruled_out: torch.Tensor, weights: torch.Tensor
) -> torch.Tensor:
    """Return each record's term, from `losses` (rows, K) and the `risk_weights` (K, 2).

    The uncorrected risk is their sum over all the records that were counted, wherever those are
    held. So a batch of b out of n records estimates their part as n / b times its own sum.
    """
    on_all, on_ruled_out = weights.to(losses.dtype)[ruled_out.sum(dim=-1)].split(1, dim=-1)
    # One factor for each class, so that an exact label's ruled-out classes cancel exactly.
    return ((on_all - on_ruled_out * ruled_out) * losses).sum(dim=-1)


def mcul_risk(
    logits: torch.Tensor,
    ruled_out: torch.Tensor,
    *,
    loss: ClassLoss = cross_entropy,
    gamma: float = GAMMA,
    alpha: Sequence[float] | None = None,
    absolute: bool = False,
) -> torch.Tensor:
    """Return the risk of one batch: `logits` (rows, K), and boolean `ruled_out` (rows, K).

    An all-false row is unlabelled, and `gamma=0` is MCL. The estimate can fall below zero, where
    a flexible model would follow it without end: `absolute` is the paper's correction for that.

    >>> logits, label_2 = torch.tensor([[0.0, 1.0, 2.0]]), torch.tensor([[True, True, False]])
    >>> torch.allclose(mcul_risk(logits, label_2), cross_entropy(logits)[0, 2])
    True
    """
    if ruled_out.dtype != torch.bool or logits.ndim != 2 or ruled_out.shape != logits.shape:
        raise InputError(
            "Give logits and a boolean ruled_out, both of shape (rows, classes), "
            f"not {tuple(logits.shape)} and {ruled_out.dtype} {tuple(ruled_out.shape)}."
        )
    weights = risk_weights(size_counts(ruled_out), gamma=gamma, alpha=alpha)
    risk = record_risks(class_losses(loss, logits), ruled_out, weights).sum()
    return risk.abs() if absolute else risk


def class_losses(loss: ClassLoss, logits: torch.Tensor) -> torch.Tensor:
    """Apply a user's loss, checked for the one mistake that would broadcast silently."""
    losses = loss(logits)
    if not isinstance(losses, torch.Tensor) or losses.shape != logits.shape:
        raise InputError(
            "The loss must map logits (rows, classes) to a tensor of the same shape: "
            "what each row would lose if each class were its label."
        )
    return losses
