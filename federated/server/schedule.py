"""How hard the clients train in each round."""

import math
from collections.abc import Callable

import numpy as np

from inpp.federated.mcul.regularisation import Regularisation
from inpp.federated.plan import RoundRecipe, RunPlan

# From the plan, the share of it that is done, the mean rows of a client, and the regularisation.
Schedule = Callable[[RunPlan, float, float, Regularisation], RoundRecipe]

_RATES = {"log": 0.007, "unbiased": 0.003}
_WARM_START = 0.5  # of the rate, for a model that has already learned
_LAST_RATE = 0.05
_BATCH = 96
_BATCHES = (8, 200)


def cosine_recipe(
    plan: RunPlan,
    done: float,
    rows: float,
    regularisation: Regularisation,
    *,
    warm: bool = False,
    fixed_decay: float | None = None,
) -> RoundRecipe:
    """The rate falls along half a cosine over the run."""
    left = (1 + math.cos(math.pi * done)) / 2
    peak = _RATES[plan.loss] * (_WARM_START if warm else 1)
    return RoundRecipe(
        rate=peak * (_LAST_RATE + (1 - _LAST_RATE) * left),
        batches=int(np.clip(rows / _BATCH, *_BATCHES)),
        decay=regularisation.decay if fixed_decay is None else fixed_decay,
        checking=fixed_decay is None and regularisation.checking,
    )
