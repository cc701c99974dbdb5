"""The support vector machine."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from inpp.models.ensemble import Setting
from inpp.models.learners.tabular import Table, TabularLearner
from inpp.models.predictors import KERNELS, SupportVectors, kernel_matrix

if TYPE_CHECKING:
    from sklearn.svm import SVC

_PAPER_COSTS = (*(tenths / 10 for tenths in range(1, 10)), *map(float, range(1, 11)))
_TOLERANCE = 0.001  # libsvm's own, as a share of the margin
_LOOSE_TOLERANCE = 0.03  # enough to rank many values of C; the chosen one is refitted
_MANY_COSTS = 10


class SvmLearner(TabularLearner):
    """The SVM's learner. A setting has `kernel`, `C`, and `gamma` in units of sklearn's "scale".

    Training time grows with the square of the rows, so it trains on a sample of a large table.
    """

    name = "svm"
    most_rows = 20_000
    most_screened_rows = 4_000

    def settings(self, search: str, records: int) -> list[Setting]:
        if search == "paper":
            return [
                {"kernel": k, "gamma": 1.0, "C": c} for k in KERNELS[::-1] for c in _PAPER_COSTS
            ]
        grid = [
            {"kernel": "rbf", "gamma": g, "C": c} for g in (1.0, 0.2, 3.0) for c in (3, 0.3, 20)
        ]
        return grid[:1] if search == "none" else grid

    def _fit(self, table: Table, setting: Setting) -> SupportVectors:
        from sklearn.svm import SVC  # slow to load, and seldom asked for

        gamma = _gamma(table, setting)
        machine = SVC(C=setting["C"], kernel=setting["kernel"], gamma=gamma, cache_size=1000)
        machine.fit(table.inputs, table.codes, table.weights)
        return _export(machine, table, setting["kernel"], gamma)

    def _try_all(
        self, table: Table, settings: Sequence[Setting], queries: np.ndarray
    ) -> list[np.ndarray]:
        results: list[np.ndarray] = []
        for (kernel, gamma), sharing in groupby(
            settings, lambda s: (s["kernel"], _gamma(table, s))
        ):
            results += _try_costs(table, kernel, gamma, [s["C"] for s in sharing], queries)
        return results


def _try_costs(
    table: Table, kernel: str, gamma: float, costs: Sequence[float], queries: np.ndarray
) -> Iterator[np.ndarray]:
    """Return the probabilities of `queries` at each value of C, from one kernel matrix."""
    import sklearn
    from sklearn.svm import SVC

    gram = kernel_matrix(table.inputs, table.inputs, kernel, gamma)
    to_queries = kernel_matrix(queries, table.inputs, kernel, gamma)
    tolerance = _LOOSE_TOLERANCE if len(costs) >= _MANY_COSTS else _TOLERANCE
    enough, shares = np.inf, np.empty(0)
    for cost in costs:
        # Once no multiplier is held at its bound, every larger C has the same solution.
        if cost < enough:
            machine = SVC(C=cost, kernel="precomputed", tol=tolerance)
            with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
                machine.fit(gram, table.codes, table.weights)
            kept = machine.support_
            shares = _export(machine, table, kernel, gamma).from_kernel(to_queries[:, kept])
            enough = (
                cost if (abs(machine.dual_coef_) < cost * table.weights[kept]).all() else np.inf
            )
        yield shares


def _gamma(table: Table, setting: Setting) -> float:
    return float(setting["gamma"] / (table.inputs.var(axis=0).sum() or 1))


def _export(machine: "SVC", table: Table, kernel: str, gamma: float) -> SupportVectors:
    counts = np.zeros(table.classes, np.int64)
    counts[machine.classes_] = machine.n_support_
    sign = -1 if len(machine.classes_) == 2 else 1  # scikit-learn flips libsvm's binary sign
    coefficients, intercepts = sign * machine.dual_coef_, sign * machine.intercept_
    vectors = table.inputs[machine.support_]
    return SupportVectors(vectors, counts, coefficients, intercepts, kernel, gamma)
