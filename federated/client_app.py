"""The ClientApp of an ordinary run, which trains the network on the node."""

from pathlib import Path

import numpy as np
from flwr.app import ConfigRecord, Context
from flwr.clientapp import ClientApp

from inpp.federated.client.batches import LocalRows
from inpp.federated.client.handler import guarded_app
from inpp.federated.client.training import train_round
from inpp.federated.mcul.weights import count_sizes
from inpp.federated.network import flatten
from inpp.federated.plan import FIGURES, Refused, RunPlan, SumTask
from inpp.federated.vectors import STEP, check_contribution
from inpp.models.ensemble import Ensemble
from inpp.storage.arrays import Arrays
from inpp.tables import Schema

_CONTROL_VARIATE = "inpp-control-variate"


def client_app(
    plan: RunPlan, schema: Schema, local: LocalRows, folder: Path, seed: int | None = None
) -> ClientApp:
    """Make the app for a plan that the owner has accepted. `folder` is its `Guard`'s."""

    def answer(task: SumTask, arrays: Arrays, context: Context) -> np.ndarray:
        if task.recipe is None:
            vector, size = STEP * count_sizes(local.records.labels), len(schema.classes)
        else:
            model, weights = _read_model(task, arrays, plan, schema)
            rng = np.random.default_rng(None if seed is None else (seed, task.number))
            own = context.state.config_records.get(_CONTROL_VARIATE, ConfigRecord()).get(
                str(task.round - 1)
            )
            correction = None
            if isinstance(own, bytes):  # a node that missed the last round goes without
                correction = arrays["pace"] - np.frombuffer(own, np.float32)
            vector, control_variate = train_round(
                local, model, weights, plan, task.recipe, correction, rng
            )
            earlier = {str(task.round - 1): own} if own else {}  # should this round be retried
            context.state[_CONTROL_VARIATE] = ConfigRecord(
                earlier | {str(task.round): control_variate.tobytes()}
            )
            size = plan.parameters + FIGURES
        check_contribution(vector, size)
        return vector

    return guarded_app(plan, folder, answer)


def _read_model(
    task: SumTask, arrays: Arrays, plan: RunPlan, schema: Schema
) -> tuple[Ensemble, np.ndarray]:
    classes = len(schema.classes)
    try:
        model, weights = Ensemble.from_parts(schema, arrays, task.model), arrays["record_weights"]
        answer = model.predict_proba(schema.domain())
        shapes = flatten(model).shape, arrays["pace"].shape, answer.shape
        if shapes != ((plan.parameters,), (plan.parameters,), (1, classes)):
            raise ValueError("the wrong size")
    except (LookupError, TypeError, ValueError):
        raise Refused("The model is not the network that the owner accepted.") from None
    if weights.shape != (classes, 2) or not (np.isfinite(weights) & (weights >= 0)).all():
        raise Refused("The weights by set size are not valid.")
    return model, weights
