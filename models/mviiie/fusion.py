"""Fitting the linear map that joins the views' class probabilities."""

import numpy as np

from inpp.models.ensemble import fuse
from inpp.models.mviiie.validation import Truth

_PENALTIES = (0.01, 0.1, 1.0)
_LEAST_GAIN = 0.01
_MOST_INPUTS = 2_000


def plain_average(views: int, classes: int) -> np.ndarray:
    return np.tile(np.eye(classes), (views, 1)) / views


def fit_fusion(probabilities: list[np.ndarray], truth: Truth) -> np.ndarray:
    """Ridge regression of the true classes on out-of-fold probabilities, toward the average.

    With H the views' probabilities side by side, Y the one-hot classes and A the plain average,
    it minimises ‖HW − Y‖² + λ‖W − A‖². Half of the boxes judge each λ for the other half, and the
    average stays unless some λ clearly beats it.
    """
    classes = probabilities[0].shape[1]
    average = plain_average(len(probabilities), classes)
    halves = [truth.boxes % 2 == side for side in (0, 1)]
    if len(average) > _MOST_INPUTS or not all(half.any() for half in halves):
        return average

    inputs = np.hstack(probabilities).astype(np.float64)
    residuals = np.eye(classes)[truth.codes] - inputs @ average

    def solve(rows: np.ndarray, penalty: float) -> np.ndarray:
        weighted = inputs[rows].T * (truth.weights[rows] / truth.weights[rows].sum())
        gram = weighted @ inputs[rows] + penalty / classes * np.eye(len(average))
        return average + np.linalg.solve(gram, weighted @ residuals[rows])

    def held_out_loss(penalty: float) -> float:
        fused = np.empty_like(residuals)
        for half in halves:
            fused[half] = fuse([inputs[half]], solve(~half, penalty))
        return truth.loss(fused)

    loss, penalty = min((held_out_loss(penalty), penalty) for penalty in _PENALTIES)
    if loss >= (1 - _LEAST_GAIN) * truth.loss(fuse(probabilities, average)):
        return average
    return solve(np.ones(len(inputs), bool), penalty)
