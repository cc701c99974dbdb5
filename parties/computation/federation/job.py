"""A federated job: checking it when it is submitted, and running it in the worker."""

import logging
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from inpp.federated import link
from inpp.federated.network import (
    flatten,
    leading_network,
    new_model,
    untrained_model,
    with_inverse_temperature,
    with_parameters,
)
from inpp.federated.plan import MOST_PARAMETERS, RunPlan
from inpp.federated.server.checkpoint import Checkpoint, RunState
from inpp.federated.server.offers import OFFER_FILE, RunOffer
from inpp.federated.server.reporting import report_run
from inpp.federated.server.schedule import cosine_recipe
from inpp.models import Bundle
from inpp.models.bundle.card import FitReport, Training
from inpp.models.bundle.federation import Federation, FederationReport
from inpp.models.ensemble import Ensemble
from inpp.models.progress import Progress
from inpp.parties.computation.federation.releases import ReleasedRows
from inpp.parties.computation.federation.superlink import superlink
from inpp.parties.computation.store import catalogue
from inpp.parties.computation.store.home import ComputeHome
from inpp.parties.loading import long_imports
from inpp.protocol.identity import Role
from inpp.storage.errors import Problems, plural, quoted
from inpp.tables import InppError

if TYPE_CHECKING:
    from inpp.parties.computation.jobs.orders import Order

log = logging.getLogger(__name__)

FOLDER = "federation"
CHECKPOINT_FILE = "checkpoint.safetensors"

_MOST_SESSIONS = 4


def check(home: ComputeHome, training: Training) -> None:
    """Refuse at once a job that could only fail later."""
    settings, owners, problems = _settings(training), _owners(home), Problems("The federated job")
    if training.learner not in ("auto", "network"):
        problems.add("only a network can be federated. Leave --learner out.")
    if training.balance_classes or training.oversample:
        problems.add(
            "no party sees the class counts. Leave --balance-classes and --oversample out."
        )
    if unknown := [name for name in settings.clients if name not in owners]:
        problems.add(f"the study has no owner {quoted(unknown)}. `inpp compute status` lists them.")
    elif len(owners) < settings.quorum:
        other_way = ", or use --aggregation plain with owners who consent to it"
        problems.add(
            f"it needs {plural(settings.quorum, 'client')}, and the study has "
            f"{plural(len(owners), 'owner')}{': ' * bool(owners)}{quoted(owners)}. "
            f"Invite more{other_way * settings.secure}."
        )
    if (parameters := len(flatten(_start(home, training)[0]))) > MOST_PARAMETERS:
        problems.add(
            f"its network would have {parameters:,} parameters, and {MOST_PARAMETERS:,} is the "
            "most. Use a schema with fewer columns or categories."
        )
    problems.raise_if_any()


def train(
    home: ComputeHome, folder: Path, order: "Order", progress: Progress
) -> tuple[Ensemble, Ensemble, FitReport, FederationReport]:
    """Model 1 and Model 2, going on from the checkpoint in `folder` if there is one."""
    folder, settings = folder / FOLDER, _settings(order.training)
    (folder / OFFER_FILE).unlink(missing_ok=True)
    model, teacher = _start(home, order.training)
    if teacher and not (folder / CHECKPOINT_FILE).exists():
        progress(f"teaching a network to answer as {settings.start_from} does", 0)
        model = _distil(home, order.training, teacher, model)
    saved = Checkpoint.open(folder / CHECKPOINT_FILE, flatten(model))
    for _ in range(_MOST_SESSIONS):
        if len(saved.state.rounds) < settings.rounds:
            _hold_session(home, folder, order, model, saved, progress)
    if len(saved.state.rounds) < settings.rounds:
        raise InppError(
            f"The run broke off {_MOST_SESSIONS} times. Check the machine's memory, the owners' "
            "connections and the server's log."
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
    import httpx

    settings, owners = _settings(order.training), _owners(home)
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
    expected = invited or [name for name, state in owners.items() if state == "federated-only"]
    progress("starting Flower", len(state.rounds) / settings.rounds)
    with _offering(folder, plan, invited) as offer, link.dial(folder, offer.port) as http:
        # Only now, so that this process, the SuperLink and the nodes all load Flower at once.
        with long_imports():
            from inpp.federated.flower.grid import open_run
            from inpp.federated.server.participants import Participants
            from inpp.federated.server.strategy import MCULStrategy
            from inpp.federated.server_app import CountsLost, Rounds, server_app

        recipe = partial(
            cosine_recipe, warm=bool(settings.start_from), fixed_decay=settings.weight_decay
        )
        released = ReleasedRows(home, _released_into(home, settings), plan.loss)
        strategy = MCULStrategy(
            plan, model, settings.momentum, recipe, lambda: released.besides(saved.state.cohort)
        )
        if state.rounds:
            expected = state.rounds[-1].clients
        try:
            with open_run(http) as (grid, context):
                participants = Participants(grid, folder, offer, owners)
                rounds = Rounds(settings, strategy, saved, grid, participants, expected, progress)
                server_app(rounds)(grid, context)
        except CountsLost:
            log.warning("Job %d lost its counts while unmasking, and starts again.", order.job)
        except httpx.HTTPError as error:
            log.warning("Job %d lost its SuperLink: %s.", order.job, type(error).__name__)


@contextmanager
def _offering(folder: Path, plan: RunPlan, invited: tuple[str, ...]) -> Iterator[RunOffer]:
    with superlink(folder) as port:
        offer = RunOffer(session=secrets.token_hex(16), port=port, plan=plan, invited=invited)
        offer.post(folder)
        try:
            yield offer
        finally:
            (folder / OFFER_FILE).unlink(missing_ok=True)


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
        from inpp.federated.server.distillation import distil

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


def _owners(home: ComputeHome) -> dict[str, str]:
    """Each with its state."""
    query = "SELECT name, state FROM parties WHERE role = ? AND revoked IS NULL ORDER BY name"
    return {row["name"]: row["state"] for row in home.database.query(query, Role.INPUT)}
