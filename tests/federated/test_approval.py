"""The server's half of waiting for stewards, with a stand-in for the owner's daemon."""

import time
from contextlib import ExitStack

import pytest

from inpp.federated.server.offers import OFFER_FILE, RunOffer
from inpp.federated.server.participants import Participants
from inpp.parties.computation.federation.relay import Relay
from inpp.protocol.channel import connect
from inpp.protocol.v1.federation_pb2 import FollowRequest, OfferReply
from inpp.protocol.v1.federation_pb2_grpc import FederationServiceStub
from inpp.storage.errors import InppError
from tests.federated.local import LocalGrid
from tests.federated.test_consent import plan_for


class StandIn:
    def __init__(self, stack, membership):
        self.stub = FederationServiceStub(stack.enter_context(connect(membership)))
        self.offers = self.stub.Follow(FollowRequest(), timeout=30)
        self.offer = next(self.offers)

    def reply(self, **answer):
        self.stub.Reply(OfferReply(session=self.offer.session, **answer))


@pytest.fixture
def offered(study, tmp_path, monkeypatch):
    """A run that north has joined, and that south's steward has yet to approve."""
    folder = tmp_path  # since the server clears away the folder of a job that it does not know
    monkeypatch.setattr(Relay, "_offer_files", lambda self: [folder / OFFER_FILE])
    offer = RunOffer(session="s", port=1, plan=plan_for(study))
    offer.post(folder)
    with ExitStack() as stack:
        north, south = (StandIn(stack, study.join(name)) for name in ("north", "south"))
        north.reply(node_key=b"10")
        south.reply(awaits_approval=True)
        yield Participants(LocalGrid({10: None, 11: None}), folder, offer, ()), south


def test_a_run_is_offered_again_and_waits_until_the_steward_approves(offered):
    participants, south = offered
    stages = []

    def approve_at_the_third_offer(stage):
        stages.append(stage)
        started = time.monotonic()
        assert next(south.offers) == next(south.offers) == south.offer
        assert time.monotonic() - started < 5
        south.reply(node_key=b"11")

    participants.gather(1, 30, approve_at_the_third_offer, expected=())
    assert participants.nodes == {"north": 10, "south": 11}
    (stage,) = stages
    assert "the steward of 'south'" in stage
    assert "`inpp input approve`" in stage


def test_at_its_deadline_a_run_starts_without_the_steward_or_says_whom_it_needs(offered):
    participants, _ = offered
    participants.gather(1, 0.05, lambda stage: None, expected=())
    assert participants.nodes == {"north": 10}

    with pytest.raises(InppError, match=r"'south' is missing: Its steward.*input approve") as end:
        participants.gather(2, 0.05, lambda stage: None, expected=())
    assert end.value.code == "awaits-approval"
