"""A federated job: checking it when it is submitted, and running it in the worker."""

import math
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from inpp.federated.plan import MOST_PARAMETERS
from inpp.federated.private.model import PrivateModel
from inpp.federated.private.run import PrivateRun
from inpp.federated.regression.design import MOST_COEFFICIENTS, largest_shape
from inpp.federated.regression.run import RegressionRun
from inpp.federated.server.checkpoint import Checkpoint
from inpp.federated.server.offers import OFFER_FILE
from inpp.federated.server.reporting import bare_fit
from inpp.models.bundle.card import FitReport, Training
from inpp.models.bundle.federation import Federation, FederationReport
from inpp.models.ensemble import Ensemble
from inpp.models.progress import Progress
from inpp.parties.computation.federation import cohorts, network
from inpp.parties.computation.federation.sessions import CHECKPOINT_FILE, hold_planned, owners_of
from inpp.parties.computation.store.home import ComputeHome
from inpp.storage.errors import Problems, plural, quoted
from inpp.tables import Schema

if TYPE_CHECKING:
    from inpp.parties.computation.jobs.orders import Order

FOLDER = "federation"

_MOST_NOISED = 200_000  # parameters; a client draws some 20,000 values a second


def check(home: ComputeHome, training: Training) -> None:
    """Refuse at once a job that could only fail later."""
    settings, owners = training.federation or Federation(), owners_of(home)
    if settings.guarantee:
        home.check_schema_for_budget()
    problems = Problems("The federated job")
    if training.balance_classes or training.oversample:
        problems.add(
            "no party sees the class counts. Leave --balance-classes and --oversample out."
        )
    if unknown := [name for name in settings.clients if name not in owners]:
        problems.add(f"the study has no owner {quoted(unknown)}. `inpp compute status` lists them.")
    elif len(owners) < settings.quorum:
        problems.add(
            f"it needs {plural(settings.quorum, 'client')}, and the study has "
            f"{plural(len(owners), 'owner')}{': ' * bool(owners)}{quoted(owners)}. "
            f"Invite more{settings.other_way}."
        )
    if unknown := [name for name in settings.leave_out if name not in home.schema.names]:
        problems.add(f"the schema has no column {quoted(unknown)}. Correct --leave-out.")
    if training.is_regression:
        size, most = math.prod(largest_shape(home.schema, settings.leave_out)), MOST_COEFFICIENTS
    elif settings.guarantee:
        size, most = len(_private_model(home.schema, training).parameters), _MOST_NOISED
    else:
        size, most = network.count_parameters(home, training), MOST_PARAMETERS
    if size > most:
        problems.add(
            f"its model would have {size:,} parameters, and {most:,} is the most. "
            f"Use {'--leave-out, or ' * training.is_regression}a schema with fewer columns or "
            "categories."
        )
    problems.raise_if_any()
    if training.is_regression and settings.clients:
        cohorts.check(home, settings, settings.clients)


def train(
    home: ComputeHome, folder: Path, order: "Order", progress: Progress
) -> tuple[Ensemble, Ensemble, FitReport, FederationReport]:
    """Model 1 and Model 2, going on from the checkpoint in `folder` if there is one."""
    folder, settings = folder / FOLDER, order.training.federation or Federation()
    (folder / OFFER_FILE).unlink(missing_ok=True)
    run: PrivateRun | RegressionRun
    if settings.guarantee:
        model = _private_model(home.schema, order.training)
        saved = Checkpoint.open(folder / CHECKPOINT_FILE, model.parameters)
        run = PrivateRun(settings, home.schema, model, saved)
        hold_planned(home, folder, order.job, settings, run, saved, progress)
    elif order.training.is_regression:
        saved = Checkpoint.open(folder / CHECKPOINT_FILE, np.empty(0))
        run = RegressionRun(settings, home.schema, saved, partial(cohorts.record, home, settings))
        check_cohort = partial(cohorts.check, home, settings)
        hold_planned(home, folder, order.job, settings, run, saved, progress, check_cohort)
    else:
        return network.train(home, folder, order, progress)
    first, last, report = run.result()
    return first, last, bare_fit(last, {"rounds": len(report.rounds)}), report


def _private_model(schema: Schema, training: Training) -> PrivateModel:
    """The operator's seed sets the first weights, which are public, and nothing else."""
    rng = np.random.default_rng(training.seed)
    return PrivateModel.new(schema, "linear" if training.learner == "linear" else "network", rng)
