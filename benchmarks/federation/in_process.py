"""Private runs and regressions in one process: the nodes' and the server's code, without masks."""

import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import numpy as np

from inpp.federated.network import new_model
from inpp.federated.plan import Learner, SumTask
from inpp.federated.private.model import PrivateModel
from inpp.federated.private.noise import noise_of
from inpp.federated.private.run import PrivateRun
from inpp.federated.private.sums import PrivateRows, sum_before_noise
from inpp.federated.regression.run import RegressionRun
from inpp.federated.regression.sums import RegressionSums
from inpp.federated.server.checkpoint import Checkpoint
from inpp.federated.server.run import Added, Run
from inpp.federated.vectors import STEP
from inpp.models.bundle.federation import Federation, FederationReport, RoundReport
from inpp.models.ensemble import Ensemble
from inpp.storage.arrays import Arrays
from inpp.study.trial.inputs import TrialInputs
from inpp.tables import Records, Schema
from tests.federated.local import LocalFederation


def drive(run: Run, nodes: Mapping[str, Callable[[SumTask, Arrays], np.ndarray]]) -> None:
    """Carry the run out with calls in place of Flower. The totals are the same."""
    run.plan_for(nodes)
    while wanted := run.next_sum():
        run.saved.update(spent=wanted.task.number, used=run.saved.state.used + wanted.cost)
        total = sum(node(wanted.task, wanted.arrays) for node in nodes.values()) / STEP
        wanted.take(Added(total, RoundReport(clients=(*nodes,), seconds=0, attempts=1)))


def train_privately(
    inputs: TrialInputs, learner: Learner, epsilon: float, seed: int | None
) -> tuple[Ensemble, FederationReport]:
    """With a seed the noise has the same variance, and without one it is OpenDP's."""
    schema = inputs.schema
    model = PrivateModel.new(schema, learner, np.random.default_rng(seed))
    with tempfile.TemporaryDirectory() as folder:
        saved = Checkpoint.open(Path(folder) / "checkpoint", model.parameters)
        run = PrivateRun(0, Federation(record_epsilon=epsilon), schema, saved, model)

        def answer(number: int, rows: PrivateRows, task: SumTask, arrays: Arrays) -> np.ndarray:
            """As `NoisySums`, without its record of draws."""
            exact = sum_before_noise(task.kind, rows, model.with_arrays(arrays))
            own = None if seed is None else (1000 * seed + number, task.number)
            return STEP * noise_of(run.plan, task.kind, len(exact)).add(exact, own)

        nodes = {
            name: partial(answer, number, PrivateRows.of(schema, rows))
            for number, (name, rows) in enumerate(inputs.owners.items())
        }
        drive(run, nodes)
        return run.result()[1:]


def train_without_noise(inputs: TrialInputs, seed: int) -> Ensemble:
    """Train the default network on the owners' exact rows, as `simulate` does."""
    model = new_model(inputs.schema, np.random.default_rng(seed))
    clients = [*inputs.owners.values()]
    usual = Federation().model_dump(include={"rounds", "local_epochs"})
    with tempfile.TemporaryDirectory() as folder:
        return LocalFederation(Path(folder), clients, model=model, secure=False, **usual).run()


def regress(inputs: TrialInputs) -> tuple[Ensemble, FederationReport]:
    return regression_run(inputs.schema, inputs.owners, Federation()).result()[1:]


def regression_run(
    schema: Schema, owners: dict[str, Records], settings: Federation
) -> RegressionRun:
    with tempfile.TemporaryDirectory() as folder:
        saved = Checkpoint.open(Path(folder) / "checkpoint", np.empty(0))
        run = RegressionRun(0, settings, schema, saved)
        run.plan_for(owners)
        nodes = {
            name: RegressionSums(schema, run.plan, partial(owners.get, name)) for name in owners
        }
        drive(run, nodes)
        return run
