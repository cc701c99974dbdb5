"""What a client adds to each sum of a regression, and how the server reads a Newton step's."""

from collections.abc import Callable
from functools import cache

import numpy as np

from inpp.federated.plan import WIDE, Refused, RunPlan, SumTask
from inpp.federated.regression.design import Design
from inpp.federated.regression.expansion import Expansion
from inpp.federated.regression.likelihood import Derivatives
from inpp.federated.regression.moments import sum_moments
from inpp.federated.regression.outcomes import derivatives, size_of_totals
from inpp.federated.vectors import STEP
from inpp.storage.arrays import Arrays
from inpp.tables import Records, Schema

_MEAN_STEPS = 2**36  # for a mean of 1 over all clients' rows; a client's may reach 64


class RegressionSums:
    """A client's answers. `disclose` puts the run in the ledger, and gives the rows it covers."""

    def __init__(self, schema: Schema, plan: RunPlan, disclose: Callable[[], Records]) -> None:
        assert plan.regression
        self._schema, self._rows = schema, cache(disclose)
        self._expansion = Expansion(schema, plan.regression.formula)

    def __call__(self, task: SumTask, arrays: Arrays) -> np.ndarray:
        site_terms = "site_terms" in arrays and bool(arrays["site_terms"].all())
        if task.kind == "moments":
            steps = sum_moments(self._schema, self._rows(), site_terms=site_terms)
        elif task.kind == "newton":
            design = Design.from_arrays(arrays, self._expansion)
            given = self._schema, self._rows(), design, arrays["coefficients"]
            found = derivatives(*given, site_terms=site_terms)
            steps = _in_steps(found, design)
        else:
            raise Refused("The task is not of the kind of run that the owner accepted.")
        if not (np.abs(steps) <= WIDE.most_steps).all():
            raise Refused(
                "Its sums leave the range of a secure sum. Its steward should look for values "
                "far beyond the schema's ends, with `inpp schema check`."
            )
        return STEP * np.rint(steps)


def _in_steps(found: Derivatives, design: Design) -> np.ndarray:
    """Lay the derivatives out. Of each symmetric matrix only the upper triangle is sent."""
    (rows, people), upper = design.sizes, np.triu_indices(len(found.gradient))
    # A step that overshoots may be far worse than this, and needs only to be seen as worse.
    log_likelihood = max(found.log_likelihood, -32 * rows)
    parts = [np.array([log_likelihood]), found.gradient, found.information[upper]]
    if found.scatter is not None:
        parts.append(found.scatter[upper] * people / rows)
    parts += [each.ravel() for each in (found.overall, found.totals) if each is not None]
    return np.asarray(np.concatenate(parts) * (_MEAN_STEPS / rows))


def size_of_derivatives(shape: tuple[int, int], *, clustered: bool, site_terms: bool) -> int:
    """Count a Newton step's numbers but its totals, for coefficients of this `shape`."""
    coefficients = shape[0] * shape[1]
    matrices = 2 if clustered else 1
    size = 1 + coefficients + matrices * coefficients * (coefficients + 1) // 2
    return size + shape[0] * (1 + coefficients) if site_terms else size


def read_derivatives(total: np.ndarray, design: Design) -> Derivatives:
    (rows, people), size = design.sizes, int(np.prod(design.shape))
    end = size_of_derivatives(design.shape, clustered=design.is_clustered, site_terms=False)
    last = len(total) - size_of_totals(design.expansion.schema)
    (log_likelihood,), gradient, triangles, overall, totals = np.split(
        total * (rows / _MEAN_STEPS), [1, 1 + size, end, last]
    )
    matrices = np.zeros((2 if design.is_clustered else 1, size, size))
    matrices[:, *np.triu_indices(size)] = triangles.reshape(len(matrices), -1)
    information, *scatter = (np.triu(each, 1).T + each for each in matrices)
    return Derivatives(
        float(log_likelihood),
        gradient,
        information,
        scatter[0] * rows / people if scatter else None,
        overall.reshape(-1, 1 + size) if len(overall) else None,
        totals if len(totals) else None,
    )
