"""Logistic regression."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.optimize import minimize

from inpp.models.ensemble import Member, Setting
from inpp.models.learners.tabular import LikelihoodLearner, Table
from inpp.models.predictors import Linear

_COSTS = (0.1, 0.002, 0.007, 0.025, 0.5, 5.0)
_FINE_TUNING_COST = 0.02
_BIAS_COST = 100.0
_FINE_TUNING_BIAS_COST = 0.04
_MOST_STEPS = 200


class LinearLearner(LikelihoodLearner):
    """The logistic regression's learner.

    A setting has `C`, the inverse of an L2 penalty, as in scikit-learn's multinomial model.
    """

    name = "linear"

    def settings(self, search: str, records: int) -> list[Setting]:
        return [{"C": cost} for cost in (_COSTS[:1] if search == "none" else _COSTS)]

    def _fit(self, table: Table, setting: Setting) -> Linear:
        return next(_regress(table, [setting["C"]]))

    def _try_all(
        self, table: Table, settings: Sequence[Setting], queries: np.ndarray
    ) -> list[np.ndarray]:
        costs = sorted(setting["C"] for setting in settings)
        fits = dict(zip(costs, _regress(table, costs), strict=True))
        return [fits[setting["C"]].probabilities(queries) for setting in settings]

    def _tune(self, table: Table, member: Member) -> Linear:
        """Refit with a penalty toward the member's coefficients, so few rows move them little."""
        start = member.predictor
        assert isinstance(start, Linear)
        prior = np.vstack([start.weight, start.bias])
        return next(_regress(table, [_FINE_TUNING_COST], prior))


def _regress(
    table: Table, costs: Sequence[float], prior: np.ndarray | None = None
) -> Iterator[Linear]:
    """Minimise the weighted log loss plus ‖W − prior‖² / 2C. The last row of W is the bias.

    Each C starts from the fit before. scikit-learn's solver has no `prior` but zero.
    """
    inputs = np.vstack([table.inputs.T, np.ones(len(table.inputs))], dtype=np.float32)
    centre = np.zeros((len(inputs), table.classes)) if prior is None else prior
    total = table.weights.sum()
    shares = (table.weights / total).astype(np.float32)
    given = table.codes * len(shares) + np.arange(len(shares))

    def objective(flat: np.ndarray, penalties: np.ndarray) -> tuple[float, np.ndarray]:
        change = flat.reshape(centre.shape)
        logits = (centre + change).T.astype(np.float32) @ inputs
        logits -= logits.max(axis=0)
        errors = np.exp(logits)
        sums = errors.sum(axis=0)
        loss = table.weights @ (np.log(sums) - logits.take(given)) / total
        errors *= shares / sums
        errors.ravel()[given] -= shares
        gradient = inputs @ errors.T + penalties * change
        return loss + (penalties * change**2).sum() / 2, gradient.ravel()

    options = {"maxiter": _MOST_STEPS, "gtol": 1e-4}
    flat = np.zeros(centre.size)
    bias_cost = _BIAS_COST if prior is None else _FINE_TUNING_BIAS_COST
    for cost in costs:
        penalties = 1 / (total * np.r_[np.full(len(centre) - 1, cost), bias_cost][:, None])
        flat = minimize(objective, flat, (penalties,), "L-BFGS-B", jac=True, options=options).x
        coefficients = centre + flat.reshape(centre.shape)
        yield Linear(coefficients[:-1], coefficients[-1])
