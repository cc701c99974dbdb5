"""Arithmetic that the predictors share."""

from collections.abc import Iterator

import numpy as np

_WORK = 4_000_000  # array elements for one slice of queries


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def slices(x: np.ndarray, work_per_row: int) -> Iterator[np.ndarray]:
    """Yield the rows of `x` in parts small enough to bound the memory that predicting takes."""
    step = max(_WORK // work_per_row, 1)
    return (x[start : start + step] for start in range(0, max(len(x), 1), step))
