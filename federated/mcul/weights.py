"""What each record weighs in the global risk, from the summed counts by set size."""

import numpy as np

from inpp.federated.plan import Loss
from inpp.storage.errors import InppError
from inpp.tables import LabelSets

_SELF_TRAINING = 0.3  # what an unlabelled row weighs beside an informative one
_MOST_SELF_TRAINING = 0.3  # and what all of them together may


def count_sizes(labels: LabelSets) -> np.ndarray:
    """Count the rows that rule out 0, 1, …, K − 1 classes."""
    return np.bincount(labels.sizes, minlength=labels.classes)


def record_weights(counts: np.ndarray, loss: Loss) -> np.ndarray:
    """Return (K, 2) weights by set size. The first column sums to 1 over all counted records.

    So its sum over a client's records is that client's share of the risk. For the unbiased loss
    the columns are the weights on S and on C, which hold the global α.
    """
    if not (informative := counts[1:].sum()):
        raise InppError(
            "None of the clients' rows says anything about its class, so there is nothing to "
            "learn. Add an owner that has labels or label sets."
        )
    if loss == "unbiased":
        import torch  # no other part of the server needs it

        from inpp.models.mcul.losses import risk_weights

        return risk_weights(torch.as_tensor(counts)).numpy()
    guessed = _SELF_TRAINING * counts[0]
    share = min(guessed / (guessed + informative), _MOST_SELF_TRAINING)
    weights = np.zeros((len(counts), 2))
    weights[0, 0], weights[1:, 0] = share / max(counts[0], 1), (1 - share) / informative
    return weights
