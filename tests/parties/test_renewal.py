from datetime import UTC, datetime, timedelta

import pytest

from inpp.cli.checks.connection import _certificate_at
from inpp.parties.computation.store import members
from inpp.protocol import certificates
from inpp.protocol.address import Address
from inpp.protocol.channel import Denied, connect
from inpp.protocol.client import get_study
from inpp.protocol.identity import MEMBERSHIP_FILE, Membership, Role
from inpp.study.homes import membership_in
from tests.support.processes import eventually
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
