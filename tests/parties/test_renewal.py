from datetime import UTC, datetime, timedelta

import pytest

from inpp.cli.checks.connection import _certificate_at, authority
from inpp.parties.computation.store import members
from inpp.parties.computation.store.home import ComputeHome
from inpp.protocol import certificates
from inpp.protocol.address import Address
from inpp.protocol.channel import Denied, Unreachable, connect
from inpp.protocol.client import get_study
from inpp.protocol.identity import MEMBERSHIP_FILE, Membership, Role
from inpp.study.homes import membership_in
from tests.support.processes import eventually
from tests.support.study import LocalStudy
from tests.support.tables import clinic


@pytest.fixture
def aged(study, monkeypatch):
    """A certificate as it would be with a month left."""

    class LongAgo(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(zone) - certificates.PARTY_LIFETIME + timedelta(days=30)

    def age(certificate):
        with monkeypatch.context() as patch:
            patch.setattr(certificates, "datetime", LongAgo)
            return study.home.authority.renew(certificate)

    return age


def is_fresh(certificate):
    return certificates.expiry(certificate) > datetime.now(UTC) + timedelta(days=700)


def age_home(folder, aged):
    membership = Membership.of(folder)
    old = membership.model_copy(update={"certificate": aged(membership.certificate)})
    old.save(folder / MEMBERSHIP_FILE, private=True)
    assert not is_fresh(old.certificate)
    return old


def test_a_daemon_renews_its_certificate_and_keeps_its_key_and_place(study, daemons, aged):
    home = study.owner("north", clinic(99), approval="auto")
    old = age_home(home.folder, aged)
    daemons.start("north", "input", "serve", "--home", home.folder)
    study.await_state("north", "released")
    renewed = eventually(lambda: is_fresh((now := Membership.of(home.folder)).certificate) and now)
    assert renewed.key == old.key


def test_any_command_renews_and_revoking_ends_old_and_new_certificates_alike(study, aged):
    study.join("analyst", Role.RESULTS)
    old = age_home(study.folder / "analyst", aged)
    renewed = membership_in(study.folder / "analyst", Role.RESULTS)
    assert is_fresh(Membership.of(study.folder / "analyst").certificate)
    members.revoke(study.home, "analyst")
    for membership in (old, renewed):
        with pytest.raises(Denied, match="revoked"), connect(membership) as channel:
            get_study(channel)


def test_a_running_server_renews_its_own_and_its_operators(study, aged):
    for name in ("server.crt", "operator.crt"):
        (study.home.folder / name).write_text(aged(study.home.read(name)))
    shown = _certificate_at(Address.parse(study.home.settings.listen))
    assert shown == study.home.read("server.crt")
    assert is_fresh(shown)
    with connect(operator := study.home.operator()) as channel:
        assert get_study(channel).name == "test"
    assert is_fresh(operator.certificate)


def study_whose_authority_ends(folder, monkeypatch, within, *joined):
    """`joined` are analysts who know only the authority's first certificate."""

    class LongAgo(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(zone) - certificates.AUTHORITY_LIFETIME + within

    with monkeypatch.context() as patch:
        patch.setattr(certificates, "datetime", LongAgo)
        aged = certificates.Authority.create()
    with monkeypatch.context() as patch:
        patch.setattr(certificates.Authority, "create", lambda: aged)
        patch.setattr(certificates.Authority, "renewed", lambda self: self)
        with LocalStudy(folder) as study:
            for name in joined:
                study.join(name, Role.RESULTS)
    study.home = ComputeHome(study.home.folder)
    return study


def test_a_party_takes_up_the_authoritys_renewal_without_a_new_invite(tmp_path, monkeypatch):
    with study_whose_authority_ends(tmp_path, monkeypatch, timedelta(days=30), "analyst"):
        before = Membership.of(tmp_path / "analyst")
        assert authority(before.authority).verdict == "warning"
        after = membership_in(tmp_path / "analyst", Role.RESULTS)
        assert authority(after.authority).verdict == "ok"
        assert membership_in(tmp_path / "analyst", Role.RESULTS) == after
        assert after.study_id == before.study_id  # which ledgers know the study by


def test_a_study_outlives_its_authoritys_first_certificate(tmp_path, monkeypatch):
    with study_whose_authority_ends(tmp_path, monkeypatch, timedelta(days=-1)) as study:
        north = study.join("north")
        for party in (north, study.home.operator()):
            with connect(party) as channel:
                assert get_study(channel).name == "test"
        unrenewed = north.model_copy(update={"authority": study.home.read("ca.crt")})
        with pytest.raises(Unreachable, match="expired"), connect(unrenewed) as channel:
            get_study(channel)


def test_a_renewal_of_another_authority_is_refused(study):
    party, other = study.join("north"), certificates.Authority.create()
    with pytest.raises(ValueError, match="damaged"):
        Membership.parse(
            party.model_dump() | {"authority": party.authority + other.certificate}, ""
        )
