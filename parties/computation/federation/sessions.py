"""Holding a run in sessions. A session is the part of a run that one SuperLink serves."""

import logging
import secrets
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from inpp.federated import link
from inpp.federated.plan import RunPlan
from inpp.federated.server.offers import OFFER_FILE, Answers, RunOffer
from inpp.federated.server.run import Run
from inpp.models.progress import Progress
from inpp.parties.computation.federation.superlink import superlink
from inpp.parties.computation.store.home import ComputeHome
from inpp.parties.loading import long_imports
from inpp.protocol.identity import Role
from inpp.protocol.messages import OwnerState
from inpp.storage.errors import InppError, plural

log = logging.getLogger(__name__)

CHECKPOINT_FILE = "checkpoint.safetensors"

_MOST_SESSIONS = 4


def owners_of(home: ComputeHome) -> dict[str, str]:
    """Give the state of each owner, by name."""
    query = "SELECT name, state FROM parties WHERE role = ? AND revoked IS NULL ORDER BY name"
    return {row["name"]: row["state"] for row in home.database.query(query, Role.INPUT)}


def hold(home: ComputeHome, folder: Path, run: Run, progress: Progress) -> None:
    """Hold sessions until the run is done.

    The first offer supposes that every owner takes part. If fewer do, and the plan depends on
    them, a second one follows.
    """
    for _ in range(_MOST_SESSIONS):
        if not run.is_done:
            _hold_session(folder, run, owners_of(home), progress)
    if not run.is_done:
        raise InppError(
            f"The run broke off {_MOST_SESSIONS} times. Check the machine's memory, the owners' "
            "connections and the server's log."
        )


def _hold_session(folder: Path, run: Run, owners: dict[str, str], progress: Progress) -> None:
    import httpx

    named = run.saved.state.cohort or run.settings.clients
    expected = named or [name for name in owners if owners[name] == OwnerState.FEDERATED_ONLY]
    run.plan_for(named or owners)
    invited = run.saved.state.cohort or named
    quorum = run.quorum if run.saved.state.has_begun else run.settings.quorum

    progress("starting Flower", run.share_done)
    with _offering(folder, run.plan, invited) as offer, link.dial(folder, offer.port) as http:
        # Only now, so that this process, the SuperLink and the nodes all load Flower at once.
        with long_imports():
            from inpp.federated.flower.grid import open_run
            from inpp.federated.server.participants import Participants
            from inpp.federated.server_app import Driver, server_app

        try:
            with open_run(http) as (grid, context):
                driver = Driver(run, grid, Participants(grid, folder, offer, owners), progress)
                server_app(driver, expected)(grid, context)
        except httpx.HTTPError as error:
            log.warning("Job %d lost its SuperLink: %s.", run.job, type(error).__name__)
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
        raise InppError(" ".join([needs, *declines]), code="owners-declined") from None


@contextmanager
def _offering(folder: Path, plan: RunPlan, invited: tuple[str, ...]) -> Iterator[RunOffer]:
    with superlink(folder) as port:
        offer = RunOffer(session=secrets.token_hex(16), port=port, plan=plan, invited=invited)
        offer.post(folder)
        try:
            yield offer
        finally:
            (folder / OFFER_FILE).unlink(missing_ok=True)
