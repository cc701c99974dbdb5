"""The daemon's part in federated runs: judging each offer, and supervising a node for it."""

import logging
import random
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import grpc

from inpp.disclosures.kind import Asked
from inpp.disclosures.registry import KINDS, run_name
from inpp.disclosures.runs.owner.consent import RunProposal
from inpp.disclosures.runs.owner.rows import departures
from inpp.federated.plan import RunPlan
from inpp.home import declines
from inpp.home.owner import OwnerHome
from inpp.parties.input.continuity import reconcile
from inpp.parties.input.daemon.journal import Journal
from inpp.parties.input.daemon.node import NodeConfig, start_node
from inpp.parties.input.daemon.streams import Listener
from inpp.parties.input.gate import inbox
from inpp.parties.input.gate.dispatch import Gate
from inpp.privacy.ledger.entries import ConsentEntry, Entry, ErasureEntry, RunEntry
from inpp.protocol import client
from inpp.protocol.channel import connect
from inpp.protocol.identity import Membership
from inpp.protocol.v1.federation_pb2 import Offer
from inpp.storage.errors import InppError, InputError, describe

_TICK_SECONDS = 0.25
_REDIAL_SECONDS = 2
_LONGEST_REST_SECONDS = 30


@contextmanager
def taking_part(home: OwnerHome, seed: int | None = None) -> Iterator[None]:
    """Take part in the runs that the gate admits, until the block ends."""
    stop = threading.Event()
    thread = threading.Thread(target=_attend, args=(home, seed, stop), name="runs", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(5)  # should it be stuck in a call, its node still ends with this process


def _attend(home: OwnerHome, seed: int | None, stop: threading.Event) -> None:
    while not stop.is_set():
        try:
            with suppress(InppError):  # the daemon itself reports a lost server or a broken policy
                if home.policy.joins_runs:
                    with connect(Membership.of(home.study_folder)) as channel:
                        _Follower(home, channel, seed).follow(stop)
        except Exception as error:
            Journal(home).write(
                logging.ERROR, f"Cannot take part in federated runs: {describe(error)}"
            )
            stop.wait(_LONGEST_REST_SECONDS)
        stop.wait(_REDIAL_SECONDS * random.uniform(0.25, 1))


class _Follower:
    """One connection. It keeps a node running for as long as an acceptable run is on offer."""

    def __init__(self, home: OwnerHome, channel: grpc.Channel, seed: int | None) -> None:
        self._home, self._channel, self._seed = home, channel, seed
        self._gate, self._log = Gate(home, channel), Journal(home)
        self._joined: Entry | None = None
        self._node: subprocess.Popen[bytes] | None = None
        self._started = self._rest = 0.0
        self._retry_at: float | None = None
        self._looked_at: object = None
        self._departed: list[int] = []

    def follow(self, stop: threading.Event) -> None:
        stream = client.offers(self._channel)
        listener, offer, judged = Listener[Offer](stream), Offer(), None
        try:
            while not stop.is_set():
                try:
                    news = listener.next(_TICK_SECONDS)
                except grpc.RpcError:
                    return
                offer = offer if news is None else news
                policy = self._home.policy
                if not (policy.joins_runs or offer.session):
                    return
                rows = offer.session and (self._home.has_withdrawn, self._departures(offer))
                grounds = (offer, policy, rows, offer.session and self._words())
                if grounds != judged or time.monotonic() > (self._retry_at or float("inf")):
                    judged, self._retry_at = grounds, None
                    self._end_node(offer)
                    if offer.session:
                        self._judge(offer)
                elif self._node and self._node.poll() is not None:
                    self._end_node(offer)
                    self._try_again_later()
        finally:
            self._end_node(Offer())
            stream.cancel()

    def _words(self) -> object:
        """Give the steward's latest no and yes to runs."""
        no = declines.latest(self._home, declines.RUNS)
        return no, len(self._home.sent(ConsentEntry))

    def _departures(self, offer: Offer) -> object:
        """Find who has gone, whenever the table, the policy or the erasures have changed.

        A private run takes any such change for one, and so what it does depends on no row.
        """
        with suppress(InppError, OSError):  # judging the offer says what is wrong
            stamps = self._home.stamps(), len(self._home.ledger.entries(ErasureEntry))
            if RunPlan.from_json(offer.plan).private:
                return stamps
            if stamps != self._looked_at:
                self._looked_at = stamps
                self._departed = departures(self._home)
        return self._departed

    def _judge(self, offer: Offer) -> None:
        home, self._started = self._home, time.monotonic()
        study = home.hear(client.get_study(self._channel))
        reconcile(home, client.ask_study(self._channel))
        try:
            plan = RunPlan.from_json(offer.plan)
        except InputError as error:
            summary, run = f"A run: declined. {error}", offer.session[:32]
            refusal = RunEntry(job=None, run=run, summary=summary, declined=str(error))
            self._gate.tell(refusal, offer.session)
            self._log.once(logging.WARNING, f"Stays out of a federated run. {error}")
            return
        name = run_name(plan)
        reply = self._gate.answer(name, Asked(plan, seed=self._seed), offer.session)
        if reply.waits:
            self._log.ask_steward(KINDS[name].request(plan).what, reply.problems)
            if reply.problems:
                self._try_again_later()
            return
        inbox.discard(home, declines.RUNS)
        if not isinstance(reply.proposal, RunProposal):
            why = " ".join(reply.problems) or reply.entry.describe()
            self._log.once(logging.WARNING, f"Stays out of a federated run. {why}")
            self._try_again_later()  # the steward may mend the table, or approve again
            return
        config = NodeConfig(
            home=home.folder,
            study_folder=home.study_folder,
            session=offer.session,
            plan=plan,
            schema_toml=plan.schema_in(study.schema).to_toml(),
            hides_points=home.policy.federated_rows == "intervals",
            seed=self._seed,
        )
        self._joined, self._node = reply.entry, start_node(config, reply.proposal.rows)
        self._log.write(logging.INFO, f"Taking part in the federated run of job {plan.job}.")

    def _try_again_later(self) -> None:
        has_lasted = time.monotonic() - self._started > _LONGEST_REST_SECONDS
        self._rest = 1 if has_lasted else min(max(2 * self._rest, 1), _LONGEST_REST_SECONDS)
        self._retry_at = time.monotonic() + self._rest

    def _end_node(self, offer: Offer) -> None:
        """End the node, and tell the server of any run on offer, so that it does not wait."""
        if (node := self._node) is not None:
            self._node = None
            node.kill()
            node.communicate()
            if offer.session and self._joined:
                self._gate.tell(self._joined, offer.session)
