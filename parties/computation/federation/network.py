"""An ordinary federated run, which trains the network."""

import logging
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from inpp.federated.network import (
    flatten,
    leading_network,
    new_model,
    untrained_model,
    with_inverse_temperature,
    with_parameters,
)
from inpp.federated.plan import RunPlan
from inpp.federated.server.checkpoint import Checkpoint, RunState
from inpp.federated.server.reporting import report_run
from inpp.federated.server.schedule import cosine_recipe
from inpp.models.bundle.archive import Bundle
from inpp.models.bundle.card import FitReport, Training
from inpp.models.bundle.federation import Federation, FederationReport
from inpp.models.ensemble import Ensemble
from inpp.models.progress import Progress
from inpp.parties.computation.federation import sessions
from inpp.parties.computation.federation.releases import ReleasedRows
from inpp.parties.computation.federation.sessions import CHECKPOINT_FILE, federated_only, owners_of
from inpp.parties.computation.store import catalogue
from inpp.parties.computation.store.home import ComputeHome
from inpp.parties.loading import long_imports

if TYPE_CHECKING:
    from flwr.app import Context

    from inpp.federated.flower.grid import LongPollingGrid
    from inpp.federated.server.participants import Participants
    from inpp.parties.computation.jobs.orders import Order

log = logging.getLogger(__name__)


def count_parameters(home: ComputeHome, training: Training) -> int:
    return len(flatten(_start(home, training)[0]))


def train(
    home: ComputeHome, folder: Path, order: "Order", progress: Progress
) -> tuple[Ensemble, Ensemble, FitReport, FederationReport]:
    """Model 1 and Model 2, going on from the checkpoint in `folder` if there is one."""
    settings = _settings(order.training)
    model, teacher = _start(home, order.training)
    if teacher and not (folder / CHECKPOINT_FILE).exists():
        progress(f"teaching a network to answer as {settings.start_from} does", 0)
        model = _distil(home, order.training, teacher, model)
    saved = Checkpoint.open(folder / CHECKPOINT_FILE, flatten(model))
    sessions.hold_until(
        lambda: len(saved.state.rounds) >= settings.rounds,
        partial(_hold_session, home, folder, order, model, saved, progress),
    )
    first, last = (with_parameters(model, vector) for vector in (saved.first, saved.parameters))
    report, run = report_run(last, settings, saved.state)
    return first, with_inverse_temperature(last, run.inverse_temperature or 1.0), report, run


def _hold_session(
    home: ComputeHome,
    folder: Path,
    order: "Order",
    model: Ensemble,
    saved: Checkpoint,
    progress: Progress,
) -> None:
    """Go on with the run for as long as one SuperLink can serve it."""
    settings, owners = _settings(order.training), owners_of(home)
    if saved.state.has_lost_counts:  # nodes sum them once a run, so this is a new run
        saved.state = RunState(cohort=saved.state.cohort)
    state = saved.state
    plan = RunPlan(
        **settings.model_dump(include={"secure", "rounds", "local_epochs"}),
        run=state.run,
        job=order.job,
        schema_hash=home.schema.hash,
        loss=order.training.loss,
        parameters=len(saved.parameters),
    )
    invited = state.cohort or settings.clients
    expected = state.rounds[-1].clients if state.rounds else invited or federated_only(owners)

    def work(grid: "LongPollingGrid", context: "Context", participants: "Participants") -> None:
        with long_imports():
            from inpp.federated.mcul.run import MCULStrategy
            from inpp.federated.server_app import CountsLost, Rounds, server_app

        recipe = partial(
            cosine_recipe, warm=bool(settings.start_from), fixed_decay=settings.weight_decay
        )
        released = ReleasedRows(home, _released_into(home, settings), plan.loss)
        strategy = MCULStrategy(
            plan, model, settings.momentum, recipe, lambda: released.besides(saved.state.cohort)
        )
        rounds = Rounds(settings, strategy, saved, grid, participants, expected, progress)
        try:
            server_app(rounds)(grid, context)
        except CountsLost:
            log.warning("Job %d lost its counts while unmasking, and starts again.", order.job)

    progress("starting Flower", len(state.rounds) / settings.rounds)
    sessions.hold(folder, plan, invited, owners, settings.quorum, work)


def _start(home: ComputeHome, training: Training) -> tuple[Ensemble, Ensemble | None]:
    """The network that the run trains, and the model that it must first learn to imitate."""
    rng = np.random.default_rng(training.seed)
    if not (name := _settings(training).start_from):
        return new_model(home.schema, rng), None
    given = _bundle(home, name).model
    if network := leading_network(given):
        return network, None
    return untrained_model(given.space, given.measured, rng), given


def _distil(home: ComputeHome, training: Training, teacher: Ensemble, model: Ensemble) -> Ensemble:
    with long_imports():
        from inpp.federated.mcul.distillation import distil

    released = ReleasedRows(home, _released_into(home, _settings(training)), "log").besides(())
    return distil(teacher, model, released, np.random.default_rng(training.seed))


def _released_into(home: ComputeHome, settings: Federation) -> list[str]:
    """The owners whose releases the model to start from has learned."""
    name = settings.start_from
    return [each.owner for each in _bundle(home, name).card.contributions] if name else []


def _bundle(home: ComputeHome, model: str) -> Bundle:
    return Bundle.load(
        catalogue.bundle_path(home, catalogue.find_model(home, model).id), home.signer
    )


def _settings(training: Training) -> Federation:
    return training.federation or Federation()
