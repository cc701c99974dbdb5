"""Figures of merit for rows whose classes are known only as label sets.

`likelihood` (n, K) says how well each class fits a row's set: for a truthful set, 1 where the class
is open and 0 where it is ruled out.
"""

import numpy as np

from inpp.tables.estimates import Estimate, wald


def set_log_losses(likelihood: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Return each row's −ln of the probability that its set was given."""
    return -np.log((likelihood * probabilities).sum(axis=1))


def set_accuracy(
    likelihood: np.ndarray, predicted: np.ndarray, weights: np.ndarray, groups: np.ndarray
) -> Estimate:
    """Return an unbiased estimate of the share of right class numbers. It may fall outside [0, 1].

    With q a row's likelihoods scaled to sum to 1, and s = Σ q², q at the predicted class averages s
    if that class is right and (1 − s)/(K − 1) if it is wrong, whenever sets are drawn alike for all
    classes. So (K − 1)q − 1 + s averages (Ks − 1) · accuracy. For labels it is the usual accuracy.

    Rows with the same number in `groups` (n,) err together, as the records of one box do.
    """
    shares = likelihood / likelihood.sum(axis=1, keepdims=True, dtype=np.float64)
    (rows, classes), square = shares.shape, (shares**2).sum(axis=1)
    hits = (classes - 1) * shares[np.arange(rows), predicted] - 1 + square
    information = classes * square - 1
    total = max(weights @ information, 1e-100)
    value = weights @ hits / total
    misfits = np.bincount(groups, weights * (hits - value * information))
    # A few groups that all agree must not pass for certainty.
    largest = np.bincount(groups, weights * information).max()
    return wald(float(value), (misfits @ misfits + largest**2) / total**2)
