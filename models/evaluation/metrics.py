"""Plain figures of merit, as numbers to choose by.

`codes` (n,) are the true classes, `probabilities` (n, K) a model's answers, and `weights` (n,) how
much each row counts.
"""

import numpy as np

# A model that gives a class 0 is taken to mean this, so that no logarithm is infinite.
LEAST_PROBABILITY = 1e-15

NO_POSITIVES = "no row is of the positive class"
NO_NEGATIVES = "every row is of the positive class"


class Undefined(ValueError):
    """These rows do not define the figure. The message says why."""


def is_right(codes: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    return probabilities.argmax(axis=1) == codes


def accuracy(
    codes: np.ndarray, probabilities: np.ndarray, weights: np.ndarray | None = None
) -> float:
    return float(np.average(is_right(codes, probabilities), weights=weights))


def recalls(
    codes: np.ndarray, probabilities: np.ndarray, weights: np.ndarray | None = None
) -> tuple[float | None, ...]:
    """Return the accuracy within each class, or None for a class with no rows."""
    weights = np.ones(len(codes)) if weights is None else weights
    totals = np.bincount(codes, weights, probabilities.shape[1])
    rights = np.bincount(codes, weights * is_right(codes, probabilities), len(totals))
    return tuple(
        float(r / total) if total else None for r, total in zip(rights, totals, strict=True)
    )


def balanced_accuracy(
    codes: np.ndarray, probabilities: np.ndarray, weights: np.ndarray | None = None
) -> float:
    """Return the mean recall of the classes that have rows."""
    return float(np.mean([r for r in recalls(codes, probabilities, weights) if r is not None]))


def squared_errors(codes: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Return each row's Σₖ (pₖ − yₖ)². For two classes it is halved, to the usual (p − y)²."""
    given = probabilities[np.arange(len(codes)), codes]
    errors = np.maximum(np.einsum("ij,ij->i", probabilities, probabilities) - 2 * given + 1, 0)
    return errors / 2 if probabilities.shape[1] == 2 else errors


def brier(codes: np.ndarray, probabilities: np.ndarray, weights: np.ndarray | None = None) -> float:
    return float(np.average(squared_errors(codes, probabilities), weights=weights))


def surprise(chances: np.ndarray) -> np.ndarray:
    return -np.log(np.maximum(chances, LEAST_PROBABILITY))


def log_losses(codes: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Return each row's −ln of the probability that its own class was given."""
    return surprise(probabilities[np.arange(len(codes)), codes])


def log_loss(
    codes: np.ndarray, probabilities: np.ndarray, weights: np.ndarray | None = None
) -> float:
    return float(np.average(log_losses(codes, probabilities), weights=weights))


def require_both(is_positive: np.ndarray) -> None:
    if not is_positive.any():
        raise Undefined(NO_POSITIVES)
    if is_positive.all():
        raise Undefined(NO_NEGATIVES)
