"""How hard the clients train in each round."""

import math
from collections.abc import Callable

import numpy as np

from inpp.federated.overfitting import Regularisation
from inpp.federated.plan import RoundRecipe, RunPlan

# From the plan, a round counted from 1, the clients' mean number of rows and the regularisation.
Schedule = Callable[[RunPlan, int, float, Regularisation], RoundRecipe]

_RATES = {"log": 0.007, "unbiased": 0.003}
_WARM_START = 0.5  # of the rate, for a model that has already learned
_LAST_RATE = 0.05
_BATCH = 96
_BATCHES = (8, 200)


def cosine_recipe(
    plan: RunPlan,
    server_round: int,
    rows: float,
    regularisation: Regularisation,
    *,
    warm: bool = False,
    fixed_decay: float | None = None,
) -> RoundRecipe:
    """The rate falls along half a cosine over the run."""
    left = (1 + math.cos(math.pi * (server_round - 1) / plan.rounds)) / 2
    peak = _RATES[plan.loss] * (_WARM_START if warm else 1)
    return RoundRecipe(
        rate=peak * (_LAST_RATE + (1 - _LAST_RATE) * left),
        batches=int(np.clip(rows / _BATCH, *_BATCHES)),
        decay=regularisation.decay if fixed_decay is None else fixed_decay,
        checking=fixed_decay is None and regularisation.checking,
    )
