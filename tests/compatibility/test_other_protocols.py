"""A peer of another protocol is told to upgrade, and an owner can still take its data back."""

import pytest

from inpp.parties.computation.server import status
from inpp.parties.input.gate import erasures
from inpp.parties.input.gate.withdrawal import withdraw
from inpp.parties.input.steward import erasure
from inpp.protocol import versions
from inpp.protocol.channel import connect
from inpp.protocol.client import get_study
from inpp.protocol.messages import Study
from inpp.protocol.v1.releases_pb2 import AttendRequest
from inpp.protocol.v1.releases_pb2_grpc import ReleaseServiceStub
from inpp.storage.errors import InppError
from tests.support.evidence import release
from tests.support.tables import PEOPLE, save, visits

AGENTS = {
    "grpc-python": "This party runs an older inpp.*must upgrade",
    "inpp-protocol/2": "This party runs an older inpp.*must upgrade",
    "inpp-protocol/99": "operator must upgrade",
}


@pytest.mark.parametrize("agent", AGENTS)
def test_another_protocol_is_refused_but_for_erasing_and_withdrawing(study, monkeypatch, agent):
    home = release(study.owner("north", frame := visits(100, 1), PEOPLE))
    save(frame[3:], home.table_path)
    with monkeypatch.context() as patch:
        patch.setattr(versions, "USER_AGENT", agent)
        with pytest.raises(InppError, match=AGENTS[agent]), connect(home.membership) as channel:
            get_study(channel)
        with pytest.raises(InppError, match=AGENTS[agent]), connect(home.membership) as channel:
            list(ReleaseServiceStub(channel).Attend(AttendRequest()))

        erasure.record_erasure(home, erasure.plan_erasure(home))
        with pytest.raises(InppError, match="upgrade"), connect(home.membership) as channel:
            erasures.deliver_erasures(home, channel)  # the remainder waits for the upgrade
        assert not study.home.database.query("SELECT * FROM releases")
        withdraw(home)
    party = study.party("north")
    assert party.state == "withdrawn"
    assert ("must upgrade" in party.reason) == (agent != "inpp-protocol/99")


def test_an_older_server_is_refused_since_it_would_skip_settings(study, monkeypatch):
    message = study.home.study.to_message()
    message.protocol = 2
    with pytest.raises(InppError, match="operator must upgrade"):
        Study.from_message(message)
    monkeypatch.setattr(status, "PROTOCOL", 2)
    with pytest.raises(InppError, match="operator must upgrade"):
        study.operator.status()
