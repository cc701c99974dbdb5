"""The daemon's part in federated runs: judging each offer, and supervising a node for it."""

import logging
import queue
import random
import subprocess
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

import grpc

from inpp.disclosures.runs.owner.consent import accept, record_refusal
from inpp.disclosures.runs.owner.rows import departures
from inpp.federated.plan import RunPlan
from inpp.home import declines
from inpp.home.owner import OwnerHome
from inpp.parties.input.continuity import ask_study, reconcile
from inpp.parties.input.daemon.node import NodeConfig, start_node
from inpp.privacy.ledger.entries import ErasureEntry
from inpp.privacy.policy import Refusal
from inpp.protocol.channel import CALL_SECONDS, connect
from inpp.protocol.client import get_study
from inpp.protocol.identity import Membership
from inpp.protocol.v1.federation_pb2 import FollowRequest, Offer, OfferReply
from inpp.protocol.v1.federation_pb2_grpc import FederationServiceStub
from inpp.storage.errors import InppError, describe

log = logging.getLogger(__name__)

_TICK_SECONDS = 0.25
_REDIAL_SECONDS = 2
_LONGEST_REST_SECONDS = 30
_LOCAL_PROBLEM = "Its daemon has a local problem. The owner's log gives the cause and the fix."


@contextmanager
def taking_part(home: OwnerHome, seed: int | None = None) -> Iterator[None]:
    """Take part in runs until the block ends, whenever the policy allows. `seed` is for trials."""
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
                if home.policy.federated:
                    with connect(Membership.of(home.folder)) as channel:
                        _Follower(home, channel, seed).follow(stop)
        except Exception as error:
            log.error("Cannot take part in federated runs: %s", describe(error))
            stop.wait(_LONGEST_REST_SECONDS)
        stop.wait(_REDIAL_SECONDS * random.uniform(0.25, 1))


class _Follower:
    """One connection. It keeps a node running for as long as an acceptable run is on offer."""

    def __init__(self, home: OwnerHome, channel: grpc.Channel, seed: int | None) -> None:
        self._home, self._channel, self._seed = home, channel, seed
        self._stub = FederationServiceStub(channel)
        self._node: subprocess.Popen[bytes] | None = None
        self._started = self._rest = 0.0
        self._retry_at: float | None = None
        self._looked_at: object = None
        self._departed: list[int] = []

    def follow(self, stop: threading.Event) -> None:
        inbox: queue.Queue[Offer | None] = queue.Queue()
        stream = self._stub.Follow(FollowRequest())
        threading.Thread(target=_relay, args=(stream, inbox), daemon=True).start()
        offer, judged = Offer(), None
        try:
            while not stop.is_set():
                with suppress(queue.Empty):
                    if (news := inbox.get(timeout=_TICK_SECONDS)) is None:
                        return
                    offer = news
                policy = self._home.policy
                if not (policy.federated or offer.session):
                    return
                rows = offer.session and (self._home.has_withdrawn, self._departures(offer))
                declined = offer.session and declines.latest(self._home, "federated")
                grounds = (offer, policy, rows, declined)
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

    def _departures(self, offer: Offer) -> object:
        """Sought again only when the table, the policy or the erasures have changed.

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
        self._started, plan = time.monotonic(), None
        study = self._home.hear(get_study(self._channel))
        reconcile(self._home, ask_study(self._channel))
        try:
            plan = RunPlan.from_json(offer.plan)
            rows, policy = accept(self._home, study, plan, self._seed)
        except Exception as error:
            is_refusal = isinstance(error, Refusal) or plan is None
            reason = describe(error) if is_refusal else _LOCAL_PROBLEM
            if record_refusal(self._home, plan, offer.session, reason):
                log.warning("Stays out of a federated run. %s", describe(error))
            self._reply(offer, reason)
            self._try_again_later()  # the steward may mend the table, or approve again
            return
        config = NodeConfig(
            home=self._home.folder,
            session=offer.session,
            plan=plan,
            schema_toml=study.schema.to_toml(),
            hides_points=policy.federated_rows == "intervals",
            seed=self._seed,
        )
        self._reply(offer)
        self._node = start_node(config, rows)
        log.info("Taking part in the federated run of job %d.", plan.job)

    def _try_again_later(self) -> None:
        has_lasted = time.monotonic() - self._started > _LONGEST_REST_SECONDS
        self._rest = 1 if has_lasted else min(max(2 * self._rest, 1), _LONGEST_REST_SECONDS)
        self._retry_at = time.monotonic() + self._rest

    def _end_node(self, offer: Offer) -> None:
        """While a run is on offer, its server is told, and so does not wait for the node."""
        if (node := self._node) is not None:
            self._node = None
            node.kill()
            node.communicate()
            if offer.session:
                self._reply(offer)

    def _reply(self, offer: Offer, declined: str = "") -> None:
        reply = OfferReply(session=offer.session, declined=declined)
        self._stub.Reply(reply, timeout=CALL_SECONDS)


def _relay(stream: Iterable[Offer], inbox: queue.Queue[Offer | None]) -> None:
    with suppress(grpc.RpcError):
        for offer in stream:
            inbox.put(offer)
    inbox.put(None)
