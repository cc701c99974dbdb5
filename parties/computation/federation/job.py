"""A federated job: checking it when it is submitted, and running it in the worker."""

import math
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from inpp.federated.mcul.run import MCULRun
from inpp.federated.network import flatten
from inpp.federated.plan import MOST_PARAMETERS, NO_SCOPE
from inpp.federated.private.model import PrivateModel, learner_for
from inpp.federated.private.run import PrivateRun
from inpp.federated.regression.design import MOST_COEFFICIENTS, largest_shape
from inpp.federated.regression.run import RegressionRun
from inpp.federated.regression.terms import check_site_terms
from inpp.federated.server.checkpoint import Checkpoint
from inpp.federated.server.offers import OFFER_FILE
from inpp.federated.server.run import Run
from inpp.models.bundle.card import FitReport, Training
from inpp.models.bundle.federation import Federation, FederationReport
from inpp.models.ensemble import Ensemble
from inpp.models.formula_options import read_formula
from inpp.models.progress import Progress
from inpp.parties.computation.federation import hessians
from inpp.parties.computation.federation.cohorts import Cohorts
from inpp.parties.computation.federation.releases import ReleasedRows, Start
from inpp.parties.computation.federation.sessions import CHECKPOINT_FILE, hold, owners_of
from inpp.parties.computation.store.home import ComputeHome
from inpp.storage.errors import InputError, Problems, plural, quoted
from inpp.storage.files import write_atomically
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
    if unknown := [name for name in settings.clients if name not in owners]:
        problems.add(f"the study has no owner {quoted(unknown)}. `inpp compute status` lists them.")
    elif len(owners) < settings.quorum:
        names = f": {quoted(owners)}" if owners else ""
        problems.add(
            f"it needs {plural(settings.quorum, 'client')}, and the study has "
            f"{plural(len(owners), 'owner')}{names}. Invite more{settings.other_way}."
        )
    if training.scope and not (settings.guarantee or training.is_regression):
        raise InputError(NO_SCOPE, code="no-scope")
    for problem in training.scope.problems(home.schema):
        raise InputError(problem, code="bad-scope")
    schema = training.schema_in(home.schema)
    if unknown := [name for name in settings.leave_out if name not in schema.names]:
        problems.add(f"the schema has no column {quoted(unknown)}. Correct --leave-out.")
    if training.is_regression:
        check_site_terms(settings, schema)
        formula = read_formula(settings, schema, settings.leave_out)
        size, most = (
            math.prod(largest_shape(schema, settings.leave_out, formula)),
            MOST_COEFFICIENTS,
        )
    elif settings.guarantee:
        size, most = len(_private_model(schema, training).parameters), _MOST_NOISED
    else:
        network = Start(home, schema, settings.start_from, training.seed).network
        size, most = len(flatten(network)), MOST_PARAMETERS
    if size > most:
        problems.add(
            f"its model would have {size:,} parameters, and {most:,} is the most. "
            "Use --leave-out, or a schema with fewer columns or categories."
        )
    problems.raise_if_any()
    if training.is_regression and settings.clients:
        Cohorts(home, settings.secure).check(settings.clients)


def train(
    home: ComputeHome, folder: Path, order: "Order", progress: Progress
) -> tuple[Ensemble, Ensemble, FitReport, FederationReport]:
    """Train Model 1 and Model 2, going on from the checkpoint in `folder` if there is one."""
    hessian_file, folder = folder / hessians.FILE, folder / FOLDER
    (folder / OFFER_FILE).unlink(missing_ok=True)
    run = _open_run(home, folder / CHECKPOINT_FILE, order.job, order.training, progress)
    run.set_within(home.schema, order.training)
    hold(home, folder, run, progress)
    first, last, report = run.result()
    if isinstance(run, RegressionRun) and report.regression and report.regression.refits_at_home:
        write_atomically(hessian_file, run.hessian().to_bytes(), private=True)
    return first, last, run.fit_report(last), report


def _open_run(
    home: ComputeHome, path: Path, job: int, training: Training, progress: Progress
) -> Run:
    settings, schema = training.federation or Federation(), training.schema_in(home.schema)
    if settings.guarantee:
        private = _private_model(schema, training)
        return PrivateRun(job, settings, schema, Checkpoint.open(path, private.parameters), private)
    if training.is_regression:
        saved = Checkpoint.open(path, np.empty(0))
        return RegressionRun(job, settings, schema, saved, Cohorts(home, settings.secure))
    start = Start(home, schema, settings.start_from, training.seed)
    model = start.network
    if start.teacher and not path.exists():
        progress(f"teaching a network to answer as {settings.start_from} does", 0)
        model = start.distilled()
    released = ReleasedRows(home, start.contributors, training.loss)
    saved = Checkpoint.open(path, flatten(model))
    return MCULRun(job, settings, model, saved, training.loss, released.besides)


def _private_model(schema: Schema, training: Training) -> PrivateModel:
    """Draw the first weights, which are public. The operator's seed sets nothing else."""
    rng = np.random.default_rng(training.seed)
    return PrivateModel.new(schema, learner_for(training.learner, schema), rng)
