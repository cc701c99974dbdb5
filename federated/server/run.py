"""What the driver needs of a kind of run: a plan, and then one sum after another."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from inpp.federated.plan import RunPlan, SumTask
from inpp.federated.server.checkpoint import Checkpoint
from inpp.models.bundle.card import FitReport, Training, ViewReport
from inpp.models.bundle.federation import Federation, FederationReport, RoundReport
from inpp.models.ensemble import Ensemble, Setting
from inpp.storage.arrays import Arrays
from inpp.tables import Schema


class Added(NamedTuple):
    """An opened sum. `total` is in steps."""

    total: np.ndarray
    report: RoundReport


@dataclass(frozen=True, eq=False)
class Sum:
    """A sum of `size` numbers that a run wants. `take` uses it, and saves the checkpoint.

    `cost` is in parts of a private run's budget. With `sets_cohort`, the clients of this sum are
    the only ones from then on.
    """

    title: str
    task: SumTask
    arrays: Arrays
    size: int
    take: Callable[[Added], None]
    cost: int = 0
    sets_cohort: bool = False


class Run(ABC):
    """The server's side of one kind of run. All its state is in `saved`, so it can resume."""

    def __init__(self, job: int, settings: Federation, schema: Schema, saved: Checkpoint) -> None:
        self.job, self.settings, self.schema, self.saved = job, settings, schema, saved
        self._within: dict[str, object] = {}

    def set_within(self, study: Schema, training: Training) -> None:
        """Tell the owners how the run's `schema` follows from the study's."""
        self._within = {
            "schema_hash": study.hash,
            "scope": training.scope,
            "leave_out": tuple(training.leave_out),
        }

    @property
    @abstractmethod
    def plan(self) -> RunPlan:
        """What the owners are asked to accept."""

    @property
    @abstractmethod
    def is_done(self) -> bool: ...

    @property
    @abstractmethod
    def share_done(self) -> float: ...

    @abstractmethod
    def next_sum(self) -> Sum | None:
        """Give the sum to ask for, or None if the run is done or needs a new plan."""

    @abstractmethod
    def result(self) -> tuple[Ensemble, Ensemble, FederationReport]:
        """Give Model 1, Model 2, and what their cards say of the run."""

    @property
    def quorum(self) -> int:
        """The fewest clients with which a sum counts."""
        return max(self.settings.quorum, self.plan.least_clients)

    def plan_for(self, owners: Collection[str]) -> None:
        """Suppose that these owners take part, unless a sum has been asked for already."""
        if not self.saved.state.has_begun:
            self.saved.update(cohort=tuple(sorted(owners)))

    def check_cohort(self) -> None:  # noqa: B027
        """Raise an `InputError` if the run must not begin with the owners that came."""

    def fit_report(self, model: Ensemble) -> FitReport:
        """Describe the fit. The server holds no rows, so the owners' scores give its accuracy."""
        (member,) = model.members
        view = ViewReport(
            name=member.view.name,
            beta=member.view.beta,
            learner=member.predictor.kind,
            setting=self._setting,
            accuracy=None,
            chosen=True,
        )
        return FitReport(device="cpu", views=(view,), curves=())

    @property
    def _setting(self) -> Setting:
        return {"rounds": len(self.saved.state.rounds)}

    def _plan(self, **terms: object) -> RunPlan:
        usual = {
            "run": self.saved.state.run,
            "job": self.job,
            "schema_hash": self.schema.hash,
            "loss": "log",
            "secure": self.settings.secure,
            "rounds": self.settings.rounds,
            "local_epochs": 1,
            "parameters": len(self.saved.parameters),
        }
        return RunPlan.model_validate(usual | self._within | terms)

    def _task(self, **fields: object) -> SumTask:
        state = self.saved.state
        return SumTask.model_validate({"run": state.run, "number": state.spent + 1} | fields)
