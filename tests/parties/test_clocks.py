"""Once a wrong clock is right again, the study works. TLS itself always has the true time."""

import threading
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pytest

from inpp.cli.checks import connection
from inpp.parties.computation.store import audit, members
from inpp.parties.computation.store.home import ComputeHome
from inpp.parties.input.daemon import service
from inpp.protocol import certificates, channel, failures
from inpp.protocol.channel import Denied, Unreachable, connect
from inpp.protocol.client import get_study
from inpp.protocol.identity import MEMBERSHIP_FILE, Membership, Role
from inpp.protocol.joining import join
from inpp.study.homes import membership_in
from tests.support.study import LocalStudy
from tests.support.tables import clinic

YEAR = timedelta(days=366)


@contextmanager
def clock_off_by(error, *modules):
    class Wrong(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(zone) + error

    with pytest.MonkeyPatch.context() as patch:
        for module in modules or [certificates]:
            patch.setattr(module, "datetime", Wrong)
        yield


@contextmanager
def issuing_ahead_as_0_2_did(error):
    """Its certificates began when they were made."""
    builder = certificates._builder
    with clock_off_by(error), pytest.MonkeyPatch.context() as patch:
        begins = datetime.now(UTC) + error
        patch.setattr(certificates, "_builder", lambda *given: builder(*given[:4], begins))
        yield


def is_answered(membership):
    with connect(membership) as opened:
        return get_study(opened).name == "test"


def assert_all_work(study, *names):
    assert is_answered(ComputeHome(study.home.folder).operator())
    for name in names:
        assert is_answered(membership_in(study.folder / name, Role.RESULTS))
    assert is_answered(study.join("newcomer"))


@pytest.mark.parametrize("years", [0.25, 1, 6, 30, -3, -30])
@pytest.mark.parametrize("restarts", [False, True])
def test_a_study_that_ran_under_a_wrong_clock_needs_no_new_invite(study, years, restarts):
    study.join("early", Role.RESULTS)
    invite = members.invite(study.home, "meanwhile", Role.RESULTS)
    with clock_off_by(years * YEAR):
        study.restart()
        study.home.operator()
        membership_in(study.folder / "early", Role.RESULTS)
        join(invite, study.folder / "meanwhile")
    if restarts:
        study.move_to(study.home.folder)
    assert_all_work(study, "early", "meanwhile")


@pytest.mark.parametrize("years", [1, 30, -30])
def test_a_study_that_was_created_under_a_wrong_clock_works(tmp_path, years):
    with clock_off_by(years * YEAR):
        study = LocalStudy(tmp_path)
    with study:
        assert_all_work(study)


def test_a_server_that_is_behind_cannot_renew_a_certificate_into_the_past(study):
    joined = study.join("analyst", Role.RESULTS)
    with clock_off_by(-30 * YEAR):
        study.home.folder.joinpath("server.crt").write_text(
            study.home.authority.renew(study.home.read("server.crt"))
        )
        past = members.renew(study.home, members.Caller(0, "", None), joined.certificate)
    assert certificates.expiry(past) < datetime.now(UTC)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(members, "renew", lambda *_: past)
        patch.setattr("inpp.protocol.joining.is_renewal_due", lambda _: True)
        membership_in(study.folder / "analyst", Role.RESULTS)
    assert is_answered(Membership.of(study.folder / "analyst"))


@pytest.mark.parametrize("years", [1, 6])
def test_a_home_that_an_earlier_release_locked_reissues_its_own(study, years):
    study.join("analyst", Role.RESULTS)
    with issuing_ahead_as_0_2_did(years * YEAR):
        study.restart()
        study.home.operator()
    for name in ("server.crt", "operator.crt"):
        assert certificates.start(study.home.read(name)) > datetime.now(UTC)
    assert_all_work(study, "analyst")


def test_a_renewal_of_the_authority_that_is_not_valid_yet_is_passed_over(study):
    party = study.join("north")
    with issuing_ahead_as_0_2_did(6 * YEAR):
        ahead = study.home.authority.certificate
    assert is_answered(party.model_copy(update={"authority": ahead}))


def test_tls_refuses_a_certificate_that_is_not_valid_yet_and_the_message_says_why(study):
    party = study.join("analyst", Role.RESULTS)
    with issuing_ahead_as_0_2_did(YEAR):
        early = study.home.authority.renew(party.certificate)
    party.model_copy(update={"certificate": early}).save(study.folder / "analyst" / MEMBERSHIP_FILE)
    with pytest.raises(Unreachable, match=r"not valid until.*clock was ahead.*new invite"):
        membership_in(study.folder / "analyst", Role.RESULTS)
    assert "new invite" in connection.validity("own certificate", early).fix


@pytest.mark.parametrize(
    ("years", "error", "cause"), [(1, Unreachable, "not valid until"), (-1, Denied, "expired")]
)
def test_a_wrong_clock_never_lengthens_an_invite(study, years, error, cause):
    with clock_off_by(years * YEAR):
        invite = members.invite(study.home, "north", Role.INPUT)
    with pytest.raises(error, match=rf"invite of 'north' .*{cause}.*server's clock.*new invite"):
        join(invite, study.folder / "north")
    assert is_answered(study.join("north"))


def test_entries_from_the_future_do_not_keep_later_ones_out_of_the_audit_log(study, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(audit, "timestamp", lambda: "2999-01-01T00:00:00Z")
        audit.note(study.home.database, "north", "renewed")
    audit.note(study.home.database, "north", "renewed")
    assert len(audit.events(study.home.database, who="north")) == 2


def test_a_daemon_outlasts_its_own_machines_wrong_clock(study, monkeypatch, caplog):
    home = study.owner("north", clinic(99))
    wrong = clock_off_by(3 * YEAR, certificates, channel, failures)

    def connected(home, opened, seed, stop):
        raise KeyboardInterrupt(get_study(opened).name)

    monkeypatch.setattr(service, "backoff", lambda _: wrong.__exit__(None, None, None) or 0)
    monkeypatch.setattr(service, "Session", connected)
    wrong.__enter__()
    try:
        with pytest.raises(KeyboardInterrupt, match="test"):
            service.serve_study(home, None, threading.Event())
    finally:
        wrong.gen.close()
    assert f"This machine's clock says {datetime.now(UTC) + 3 * YEAR:%Y-%m}" in caplog.text
