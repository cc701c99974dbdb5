"""A session: the part of a run that one SuperLink serves."""

import logging
import secrets
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from inpp.federated import link
from inpp.federated.plan import RunPlan
from inpp.federated.server.checkpoint import Checkpoint
from inpp.federated.server.offers import OFFER_FILE, Answers, RunOffer
from inpp.models.bundle.federation import Federation
from inpp.models.progress import Progress
from inpp.parties.computation.federation.superlink import superlink
from inpp.parties.computation.store.home import ComputeHome
from inpp.parties.loading import long_imports
from inpp.protocol.identity import Role
from inpp.protocol.messages import OwnerState
from inpp.storage.errors import InppError, InputError, plural

if TYPE_CHECKING:
    from flwr.app import Context

    from inpp.federated.flower.grid import LongPollingGrid
    from inpp.federated.server.participants import Participants
    from inpp.federated.server.sums import PlannedRun

log = logging.getLogger(__name__)

CHECKPOINT_FILE = "checkpoint.safetensors"

_MOST_SESSIONS = 4


def owners_of(home: ComputeHome) -> dict[str, str]:
    """Each with its state."""
    query = "SELECT name, state FROM parties WHERE role = ? AND revoked IS NULL ORDER BY name"
    return {row["name"]: row["state"] for row in home.database.query(query, Role.INPUT)}


def federated_only(owners: dict[str, str]) -> tuple[str, ...]:
    return tuple(name for name, state in owners.items() if state == OwnerState.FEDERATED_ONLY)


def hold_until(is_done: Callable[[], bool], hold_one: Callable[[], None]) -> None:
    for _ in range(_MOST_SESSIONS):
        if not is_done():
            hold_one()
    if not is_done():
        raise InppError(
            f"The run broke off {_MOST_SESSIONS} times. Check the machine's memory, the owners' "
            "connections and the server's log."
        )


def hold(
    folder: Path,
    plan: RunPlan,
    invited: tuple[str, ...],
    owners: Collection[str],
    quorum: int,
    work: Callable[["LongPollingGrid", "Context", "Participants"], None],
) -> None:
    """Offer the plan, and `work` for as long as the SuperLink lasts. It needs `quorum` clients."""
    import httpx

    with _offering(folder, plan, invited) as offer, link.dial(folder, offer.port) as http:
        # Only now, so that this process, the SuperLink and the nodes all load Flower at once.
        with long_imports():
            from inpp.federated.flower.grid import open_run
            from inpp.federated.server.participants import Participants

        try:
            with open_run(http) as (grid, context):
                work(grid, context, Participants(grid, folder, offer, owners))
        except httpx.HTTPError as error:
            log.warning("Job %d lost its SuperLink: %s.", plan.job, type(error).__name__)
        except InppError:
            _check_declines(folder, offer, invited or owners, quorum)
            raise


def _check_declines(folder: Path, offer: RunOffer, asked: Collection[str], quorum: int) -> None:
    """Name only those who declined, if that ended the run. The others may still be starting."""
    answers = Answers.to(offer.session, folder).owners
    reasons = {name: answer.declined for name, answer in answers.items() if name in asked}
    declines = [f"{name!r} declined: {why}" for name, why in sorted(reasons.items()) if why]
    if declines and len(asked) - len(declines) < quorum:
        needs = f"The run needs {plural(quorum, 'client')} of the {len(asked)} that it asked."
        raise InppError(" ".join([needs, *declines])) from None


def hold_planned(
    home: ComputeHome,
    folder: Path,
    job: int,
    settings: Federation,
    run: "PlannedRun",
    saved: Checkpoint,
    progress: Progress,
    check_cohort: Callable[[Collection[str]], None] = lambda clients: None,
) -> None:
    """Hold a run whose plan depends on who takes part.

    The first offer supposes that every owner does. If fewer do, a second one follows, unless
    `check_cohort` refuses them.
    """

    def hold_one() -> None:
        owners = owners_of(home)
        expected = saved.state.cohort or settings.clients
        if not saved.state.cohort:
            saved.state = saved.state.model_copy(update={"cohort": (*sorted(expected or owners),)})
        plan = run.plan(job)

        def work(grid: "LongPollingGrid", _: object, participants: "Participants") -> None:
            from inpp.federated.server.sums import Sums

            sums = Sums(plan, settings, saved, grid, participants, progress)
            sums.carry_out(run, expected or federated_only(owners))
            if saved.state.spent < 0:  # only this session knows why the others are missing
                try:
                    check_cohort(saved.state.cohort)
                except InputError as error:
                    raise participants.shortfall(str(error), saved.state.cohort) from None

        quorum = settings.quorum if saved.state.spent < 0 else plan.least_clients
        progress("starting Flower", 0)
        hold(folder, plan, saved.state.cohort, owners, quorum, work)

    hold_until(lambda: run.is_done, hold_one)


@contextmanager
def _offering(folder: Path, plan: RunPlan, invited: tuple[str, ...]) -> Iterator[RunOffer]:
    with superlink(folder) as port:
        offer = RunOffer(session=secrets.token_hex(16), port=port, plan=plan, invited=invited)
        offer.post(folder)
        try:
            yield offer
        finally:
            (folder / OFFER_FILE).unlink(missing_ok=True)
