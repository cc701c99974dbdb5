from datetime import timedelta

import grpc
import pytest
from grpc_health.v1 import health_pb2

from inpp.parties.computation.server.listener import serving
from inpp.parties.computation.store import members
from inpp.parties.computation.store.home import ComputeHome
from inpp.protocol import certificates
from inpp.protocol.channel import Denied, Unreachable, connect
from inpp.protocol.client import get_study
from inpp.protocol.identity import Role
from inpp.protocol.joining import join
from inpp.protocol.v1 import releases_pb2
from inpp.protocol.v1.releases_pb2_grpc import ReleaseServiceStub
from inpp.storage.errors import InppError, InputError
from tests.support.contract import contract_modules
from tests.support.study import LocalStudy
from tests.support.tables import release_of

METHODS = [
    f"/{service.full_name}/{method.name}"
    for module in (*contract_modules(), health_pb2)
    for service in module.DESCRIPTOR.services_by_name.values()
    for method in service.methods
]


PARTIES = {"operator", "input", "labeller", "results"}
MAY_CALL = {
    "EnrolmentService/Enrol": {"invite"},
    "EnrolmentService/Renew": PARTIES,
    "StudyService/GetStudy": PARTIES,
    "StudyService/SetEncoding": {"operator"},
    "StudyService/GetStatus": {"operator"},
    "ReleaseService/Attend": {"input"},
    "ReleaseService/ReportState": {"input"},
    "ReleaseService/Upload": {"input"},
    "ReleaseService/Resume": {"input"},
    "ReleaseService/Withdraw": {"input"},
    "ReleaseService/Erase": {"input"},
    "LabelService/Submit": {"labeller"},
    "LabelService/Retract": {"labeller"},
    "JobService/Submit": {"operator"},
    "JobService/Watch": {"operator"},
    "JobService/Cancel": {"operator"},
    "ModelService/List": {"operator", "input", "results"},
    "ModelService/Fetch": {"operator", "input", "results"},
    "ModelService/Predict": {"results"},
    "ModelService/ReportScore": {"input"},
    "FederationService/Follow": {"input"},
    "FederationService/Reply": {"input"},
    "FederationService/Fleet": {"input"},
    "ModelService/Choose": {"operator"},
    "EvidenceService/Ask": {"operator"},
    "EvidenceService/Validate": {"operator"},
    "EvidenceService/GetInquiry": {"operator"},
    "EvidenceService/FetchFold": {"input"},
    "EvidenceService/SendAnswer": {"input"},
    "Health/Check": PARTIES,
    "Health/Watch": PARTIES,
}


def may_call(method):
    return MAY_CALL[method.rpartition(".")[2]]


def study_name(credentials):
    with connect(credentials) as channel:
        return get_study(channel).name


@pytest.fixture
def callers(study):
    invite = members.invite(study.home, "invited", Role.OPERATOR)
    return {role: study.join(f"the {role}", role) for role in Role} | {"invite": invite}


def test_every_method_of_the_contract_has_its_roles_stated():
    assert sorted(MAY_CALL) == sorted(method.rpartition(".")[2] for method in METHODS)


def test_every_method_admits_its_own_roles(callers):
    """A call with no request gets past the roles, and is then refused for what it lacks."""
    for method in METHODS:
        for role in may_call(method):
            with pytest.raises(InputError) as refusal, connect(callers[role]) as channel:
                list(channel.stream_stream(method)(iter([])))
            assert "the role of" not in str(refusal.value)


def test_every_method_refuses_every_other_role_and_stores_nothing(study, callers):
    before = study.stored()
    for role, credentials in callers.items():
        for method in (method for method in METHODS if role not in may_call(method)):
            with pytest.raises(Denied, match="the role of"), connect(credentials) as channel:
                list(channel.stream_stream(method)(iter([b""])))
    assert study.stored() == before


def test_a_caller_without_tls_or_without_a_certificate_never_reaches_a_handler(study):
    address, trust = study.home.settings.address, study.home.read("ca.crt").encode()
    for channel in (
        grpc.insecure_channel(address),
        grpc.secure_channel(address, grpc.ssl_channel_credentials(trust)),
    ):
        with channel, pytest.raises(grpc.RpcError) as refusal:
            get_study(channel)
        assert refusal.value.code() == grpc.StatusCode.UNAVAILABLE
    assert study.wiretap.received == []


def test_another_authority_is_refused_in_both_directions(study, tmp_path):
    ours, theirs = study.home.operator(), LocalStudy(tmp_path / "other").home.operator()
    with pytest.raises(Unreachable, match=r"another study|that very study"):
        study_name(ours.model_copy(update={"certificate": theirs.certificate, "key": theirs.key}))
    with pytest.raises(Unreachable, match="another study"):
        study_name(ours.model_copy(update={"authority": theirs.authority}))
    assert study.wiretap.received == []


def test_the_certificates_names_are_apart_from_the_bound_address(study, tmp_path):
    names = ["compute.example.org", "192.0.2.7"]
    home = ComputeHome.create(
        tmp_path / "named", study.home.study, listen="127.0.0.1:0", names=names
    )
    assert members.invite(home, "north", Role.INPUT).address.startswith("compute.example.org:")
    with serving(home):
        for name in names:
            assert study_name(home.operator().model_copy(update={"server_name": name})) == "test"
        with pytest.raises(Unreachable, match=r"does not name 127\.0\.0\.1"):
            study_name(home.operator().model_copy(update={"server_name": None}))


def test_an_invite_works_once_and_the_partys_key_never_travels(study, tmp_path):
    invite = members.invite(study.home, "north", Role.INPUT)
    joined = join(invite, tmp_path / "north")
    before = study.stored()
    for home in ("thief", "north"):
        with pytest.raises(InputError, match="already used"):
            join(invite, tmp_path / home)
    assert study.stored() == before
    assert study_name(joined) == "test"
    assert joined.key != invite.key
    assert not any(joined.key.split("\n")[1].encode() in sent for _, sent in study.wiretap.received)


def test_a_join_whose_reply_was_lost_can_be_repeated(study, tmp_path):
    invite, key = members.invite(study.home, "north", Role.INPUT), certificates.new_key()
    invited = members.identify(study.home, invite.certificate.encode())
    issued, _ = members.enrol(study.home, invited, certificates.signing_request(key))
    (tmp_path / "north").mkdir()
    (tmp_path / "north" / "joining.key").write_text(key)
    assert join(invite, tmp_path / "north").certificate == issued


def test_an_expired_or_replaced_invite_is_refused(study, tmp_path):
    with pytest.raises(Denied, match="expired"):
        join(members.invite(study.home, "late", Role.INPUT, timedelta(0)), tmp_path / "late")
    first, _ = (members.invite(study.home, "north", Role.INPUT) for _ in range(2))
    with pytest.raises(Denied, match="revoked"):
        join(first, tmp_path / "north")


def test_revoking_takes_effect_on_the_next_call_and_on_an_open_stream(study, records):
    north = study.join("north")
    study.upload(north, release_of(records))
    with connect(north) as channel:
        stream = ReleaseServiceStub(channel).Attend(releases_pb2.AttendRequest())
        assert next(stream).held_digest
        members.revoke(study.home, "north")
        for call in (lambda: get_study(channel), lambda: list(stream)):
            with pytest.raises(grpc.RpcError, match="was revoked"):
                call()
    assert list(study.home.releases.iterdir()) == []
    assert study_name(study.join("north")) == "test"


def test_a_home_is_private_and_serves_only_once(study):
    study.join("north")
    for home in (study.home.folder, study.folder / "north"):
        assert all(path.stat().st_mode & 0o077 == 0 for path in (home, *home.rglob("*")))
    with pytest.raises(InppError, match="Another daemon"), serving(study.home):
        pass
    with pytest.raises(InputError, match="not empty"):
        ComputeHome.create(study.home.folder, study.home.study, listen="127.0.0.1:0")
