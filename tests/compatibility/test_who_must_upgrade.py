"""What no mix of two real versions can show yet: presets and settings that one side lacks."""

import pytest

from inpp.models.bundle.card import Training
from inpp.models.bundle.federation import Federation
from inpp.parties.computation.operator_client import OperatorClient
from inpp.parties.computation.store import members
from inpp.protocol import versions
from inpp.protocol.channel import connect
from inpp.protocol.identity import Role
from inpp.protocol.messages import Study
from inpp.protocol.v1 import study_pb2
from inpp.protocol.v1.study_pb2_grpc import StudyServiceStub
from inpp.tables import Encoding, InputError
from tests.support.processes import eventually, inpp
from tests.support.tables import clinic, save

pytestmark = pytest.mark.usefixtures("forked")


@pytest.fixture
def strict_is_new(monkeypatch):
    monkeypatch.setattr(versions, "_FIRST_PRESETS", ("balanced",))


@pytest.fixture
def first_server(monkeypatch):
    """Only by its word: it would take the request, so the refusal must be the client's."""
    monkeypatch.setattr(OperatorClient, "status", lambda client: study_pb2.Status())


def test_an_old_owner_is_told_of_a_preset_that_it_lacks_and_so_is_the_operator(
    old, study, daemons, strict_is_new
):
    members.invite(study.home, "north", Role.INPUT).save(study.folder / "north.invite")
    old.run_all(["join north.invite --home north"], study.folder)
    study.join("south")
    assert (study.party("north").protocol, study.party("south").protocol) == (1, 2)
    assert not study.party("north").reason

    study.operator.request(Encoding.of("strict"))
    study.restart()
    assert "must upgrade inpp: its version lacks the preset strict" in study.party("north").reason
    assert not study.party("south").reason
    table = save(clinic(50), study.folder / "north.csv")
    daemons.start("north", "input", "serve", table, "--home", "north", command=old.inpp)
    eventually(lambda: "Upgrade inpp on this machine" in daemons.log("north"))
    inpp("input", "withdraw", "--yes", "--home", study.folder / "north", command=old.inpp)
    assert study.party("north").state == "withdrawn"


def test_an_old_server_is_not_asked_for_a_preset_that_it_lacks(study, strict_is_new, first_server):
    with pytest.raises(versions.MustUpgrade, match="lacks the preset strict"):
        study.operator.request(Encoding.of("strict"))
    study.operator.request(Encoding.of("balanced", k=7))
    assert study.home.study.encoding.k == 7


def test_a_setting_that_an_old_server_would_skip_is_refused(study, first_server):
    class LaterFederation(Federation):
        noise_share: float = 0

    class LaterTraining(Training):
        federation: LaterFederation

    with pytest.raises(versions.MustUpgrade, match=r"lacks --noise-share 0\.5"):
        study.operator.submit(LaterTraining(federation=LaterFederation(noise_share=0.5)))
    assert study.wiretap.of("Submit") == []


def test_a_later_servers_preset_asks_this_party_to_upgrade(study):
    message = study.home.study.to_message()
    message.encoding.preset = "unheard-of"
    with pytest.raises(versions.MustUpgrade, match=r"unheard-of.*Upgrade inpp on this machine"):
        Study.from_message(message)


@pytest.mark.parametrize(("protocol", "is_told"), [(2, False), (3, True)])
def test_only_a_later_caller_is_told_that_the_server_may_be_too_old(
    study, monkeypatch, protocol, is_told
):
    monkeypatch.setattr(versions, "USER_AGENT", f"inpp-protocol/{protocol}")
    with pytest.raises(InputError) as refusal, connect(study.home.operator()) as channel:
        StudyServiceStub(channel).SetEncoding(study_pb2.Encoding(preset="unheard-of"))
    assert ("operator must upgrade" in str(refusal.value)) == is_told
