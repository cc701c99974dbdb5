"""Recalibrating a model: q ∝ exp(aₖ + b · ln pₖ), with an intercept for each class and one slope.

For two classes that is the usual logit q = a + b · logit p.
"""

from dataclasses import replace

import numpy as np

from inpp.models.ensemble import Ensemble, Recalibration
from inpp.models.evaluation.calibration import Calibration
from inpp.models.predictors.numerics import softmax

_FOLDS = 10
_DOUBT = 3.0  # the prior's spread, which keeps the intercept of a class with no rows finite


def fit(codes: np.ndarray, probabilities: np.ndarray) -> Recalibration:
    """Fit the intercepts and the slope to rows of the classes `codes`."""
    classes = probabilities.shape[1]
    if classes == 2:
        intercept, slope = Calibration(codes == 1, probabilities[:, 1]).line()
        return Recalibration(np.array([0, intercept]), slope)
    from scipy.optimize import minimize  # it is slow to load

    logs, truth = np.log(probabilities), np.eye(classes)[codes]

    def loss(change: np.ndarray) -> tuple[float, np.ndarray]:
        shares = softmax(change[1:] + (1 + change[0]) * logs)
        errors = shares - truth
        value = -np.log(np.maximum(shares[truth > 0], 1e-300)).sum()
        gradient = np.r_[np.sum(errors * logs), errors.sum(axis=0)]
        return value + change @ change / (2 * _DOUBT**2), gradient + change / _DOUBT**2

    change = minimize(loss, np.zeros(1 + classes), jac=True, method="L-BFGS-B").x
    return Recalibration(change[1:], 1 + float(change[0]))


def cross_validate(
    codes: np.ndarray, probabilities: np.ndarray, person: np.ndarray, seed: int | None
) -> np.ndarray:
    """Recalibrate each row by a fit to other people. Each fold gets its share of each class."""
    rarity = np.argsort(np.argsort(np.bincount(codes)))[codes]
    rarest = np.full(person.max() + 1, rarity.max())
    np.minimum.at(rarest, person, rarity)
    turns = np.lexsort((np.random.default_rng(seed).random(len(rarest)), rarest))
    fold, found = (np.argsort(turns) % _FOLDS)[person], np.empty_like(probabilities)
    for number in np.unique(fold):
        held = fold == number
        found[held] = fit(codes[~held], probabilities[~held]).apply(probabilities[held])
    return found


def recalibrated(model: Ensemble, line: Recalibration) -> Ensemble:
    """Give the model that predicts so. One of a single member stays as simple as it was."""
    weights = np.diag(model.fusion)
    if not np.array_equal(model.fusion, np.diag(weights)) or not weights.all():
        return replace(model, recalibration=line)
    (member,) = model.members
    member = replace(member, inverse_temperature=line.slope * member.inverse_temperature)
    logs = line.intercepts + line.slope * np.log(weights)
    return replace(model, members=[member], fusion=np.diag(np.exp(logs - logs.min())))
