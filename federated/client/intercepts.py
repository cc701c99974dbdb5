"""Keeping each class as common as the network says, when a temperature is applied to it.

A temperature alone pulls every probability toward an even share, which overstates a rare class.
"""

import numpy as np
from scipy.optimize import minimize

from inpp.federated.network import flatten, with_parameters
from inpp.models.ensemble import Ensemble
from inpp.models.predictors.numerics import softmax

_RIDGE = 0.003  # so that a class that the client hardly sees stays where it is
_MOST_ROWS = 20_000


def intercepts(probabilities: np.ndarray, inverse_temperature: float) -> np.ndarray:
    """Find what to add to the logits behind `probabilities`, so that scaling keeps their mean.

    With b the inverse temperature, it is a / b for the a that solves mean softmax(b z + a) = p̄.
    """
    if inverse_temperature == 1:
        return np.zeros(probabilities.shape[1])
    some = probabilities[:: -(-len(probabilities) // _MOST_ROWS)]
    scaled, wanted = inverse_temperature * np.log(some), some.mean(axis=0)

    def objective(a: np.ndarray) -> tuple[float, np.ndarray]:
        cost = np.logaddexp.reduce(scaled + a, axis=1).mean() - wanted @ a + _RIDGE * a @ a / 2
        return cost, softmax(scaled + a).mean(axis=0) - wanted + _RIDGE * a

    return (
        np.asarray(minimize(objective, 0 * wanted, jac=True, method="L-BFGS-B").x)
        / inverse_temperature
    )


def with_intercepts(model: Ensemble, added: np.ndarray) -> Ensemble:
    vector = flatten(model)
    vector[-len(added) :] += added  # the last layer's biases
    return with_parameters(model, vector)
