"""Private runs and regressions in one process: the nodes' and the server's code, without masks."""

import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from inpp.federated.plan import Learner, RunPlan, SumKind, SumTask
from inpp.federated.private.model import PrivateModel
from inpp.federated.private.noising import noise_of
from inpp.federated.private.run import PrivateRun
from inpp.federated.private.sums import PrivateRows, sum_before_noise
from inpp.federated.regression.run import RegressionRun
from inpp.federated.regression.sums import RegressionSums
from inpp.federated.server.checkpoint import Checkpoint
from inpp.federated.server.sums import Added
from inpp.federated.vectors import STEP
from inpp.models.bundle.federation import Federation, FederationReport, RoundReport
from inpp.models.ensemble import Ensemble
from inpp.storage.arrays import Arrays
from inpp.study.trial.inputs import TrialInputs


@dataclass
class DirectSums:
    """The server's `Sums`, with calls in place of Flower. The totals are the same."""

    plan: RunPlan
    saved: Checkpoint
    nodes: Mapping[str, Callable[[SumTask, Arrays], np.ndarray]]

    def add(self, kind: SumKind, arrays: Arrays, *unused: object, cost: int = 0) -> Added:
        state = self.saved.state
        task = SumTask(run=self.plan.run, number=state.spent + 1, kind=kind)
        self.saved.save(spent=task.number, used=state.used + cost)
        total = sum(node(task, arrays) for node in self.nodes.values()) / STEP
        return Added(total, RoundReport(clients=(*self.nodes,), seconds=0, attempts=1))


def train_privately(
    inputs: TrialInputs, learner: Learner, epsilon: float, seed: int | None
) -> tuple[Ensemble, FederationReport]:
    """With a seed the noise has the same variance, and without one it is OpenDP's."""
    schema = inputs.schema
    model = PrivateModel.new(schema, learner, np.random.default_rng(seed))
    with tempfile.TemporaryDirectory() as folder:
        saved = _checkpoint(Path(folder), inputs, model.parameters)
        run = PrivateRun(Federation(record_epsilon=epsilon), schema, model, saved)
        plan = run.plan(0)

        def answer(number: int, rows: PrivateRows, task: SumTask, arrays: Arrays) -> np.ndarray:
            """As `NoisySums`, without its record of draws."""
            exact = sum_before_noise(task.kind, rows, model.with_arrays(arrays))
            own = None if seed is None else (1000 * seed + number, task.number)
            return STEP * noise_of(plan, task.kind, len(exact)).add(exact, own)

        nodes = {
            name: partial(answer, number, PrivateRows.of(schema, rows))
            for number, (name, rows) in enumerate(inputs.owners.items())
        }
        run.go_on(DirectSums(run.plan(0), saved, nodes))
        return run.result()[1:]


def regress(inputs: TrialInputs) -> tuple[Ensemble, FederationReport]:
    with tempfile.TemporaryDirectory() as folder:
        saved = _checkpoint(Path(folder), inputs, np.empty(0))
        run = RegressionRun(Federation(), inputs.schema, saved)
        nodes = {
            name: RegressionSums(inputs.schema, partial(inputs.owners.get, name))
            for name in inputs.owners
        }
        run.go_on(DirectSums(run.plan(0), saved, nodes))
        return run.result()[1:]


def _checkpoint(folder: Path, inputs: TrialInputs, parameters: np.ndarray) -> Checkpoint:
    saved = Checkpoint.open(folder / "checkpoint", parameters)
    saved.save(cohort=(*inputs.owners,))
    return saved
