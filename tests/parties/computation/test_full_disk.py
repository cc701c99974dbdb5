import errno
import os
import subprocess
from dataclasses import replace

import pytest

from inpp.parties.computation.store import members, releases
from inpp.parties.computation.store.backup import back_up
from inpp.protocol.identity import Role
from inpp.storage.errors import InppError, describe
from inpp.tables import Encoding, Groups
from tests.support import gate
from tests.support.processes import eventually, inpp, inpp_json, invoke
from tests.support.study import LocalStudy, messages_of
from tests.support.tables import clinic, clinic_records, release_of

RELEASE = release_of(clinic_records(200))
LARGER = replace(RELEASE, coarse=Groups.concatenate([RELEASE.coarse] * 1_000))


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=12m", "tmpfs", disk]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("this user may not mount a small disk")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def fill(disk, leaving=0):
    with pytest.raises(OSError, check=lambda error: error.errno == errno.ENOSPC):
        (disk / "ballast").write_bytes(bytes(13 << 20))
    os.truncate(disk / "ballast", (disk / "ballast").stat().st_size - leaving)
    return disk / "ballast"


def failure_of(action, *arguments):
    with pytest.raises(Exception, check=lambda error: "disk is full" in describe(error)) as caught:
        action(*arguments)
    return caught.value


def test_a_server_whose_disk_fills_says_so_keeps_what_it_had_and_goes_on(small_disk):
    with LocalStudy(small_disk) as study:
        north = study.join("north")
        study.upload(north, RELEASE)
        before = study.stored()

        def filling_midway():
            first, *rest = messages_of(LARGER, study.schema)
            yield first
            eventually(lambda: list(study.home.incoming.glob("*")))
            fill(small_disk)
            yield from rest

        assert isinstance(failure_of(study.send, north, filling_midway()), InppError)
        fill(small_disk)
        failure_of(study.upload, north, LARGER)
        failure_of(back_up, study.home, small_disk / "backup.tar")
        assert study.party("north").release.digest == RELEASE.digest()
        (small_disk / "ballast").unlink()
        assert study.stored() == before
        assert not list(study.home.incoming.iterdir())
        assert study.upload(north, LARGER).digest == releases.held_digest(study.home, "north")
        assert members.invite(study.home, "south", Role.INPUT).name == "south"


def test_an_owner_whose_disk_is_full_records_nothing_and_can_approve_later(small_disk):
    with LocalStudy(small_disk) as study:
        home = study.owner("north", clinic(200))
        shown = gate.propose(home)
        ballast = fill(small_disk)
        failure_of(gate.approve, home, shown)
        ballast.unlink()
        assert home.ledger.verify() == []
        gate.approve(home, shown)
        assert home.decision.digest == shown.digest


def waiting_owner(study, daemons, folder):
    """An owner in `folder`, at a new home's defaults, whose daemon waits for its steward."""
    study.folder = folder
    home = study.new_owner("north", clinic(200))
    daemons.start("north", "input", "serve", "--home", home.folder)
    study.await_state("north", "awaiting-approval")
    return home


def problems_of(home):
    checks = inpp_json("doctor", "--home", home.folder, code=1)["checks"]
    return {each["subject"]: each["found"] for each in checks if each["verdict"] == "problem"}


def assert_goes_on(study, daemons):
    north = study.await_state("north", "released")
    assert north.HasField("release")
    assert not north.reason
    eventually(lambda: not study.operator.status().warnings, seconds=20)
    assert daemons.log("north").count("Connected to the study") == 1


@pytest.mark.usefixtures("forked")
@pytest.mark.parametrize("free", [0, 1_000_000])
def test_everyone_is_told_of_the_servers_full_disk(free, small_disk, tmp_path, daemons):
    with LocalStudy(small_disk, encoding=Encoding.of("private")) as study:
        home = waiting_owner(study, daemons, tmp_path)
        ballast = fill(small_disk, leaving=free)
        invoke("input", "approve", "--yes", "--home", home.folder)
        assert "computation party's disk" in study.await_state("north", "blocked").reason
        shown = invoke("compute", "status", "--home", study.home.folder).stdout
        assert "Warning: The computation party's disk is full" in shown
        assert "approv" not in shown.replace("is approved", "")
        assert "connected" in shown
        assert "disk is full" in problems_of(home)["server's disk"]
        assert "party's disk is full" in invoke("input", "status", "--home", home.folder).stdout
        assert "disk is full" in problems_of(study.home)["disk"]
        assert daemons.log("north").count("computation party's disk is full") == 1
        ballast.unlink()
        assert_goes_on(study, daemons)


@pytest.mark.usefixtures("forked")
@pytest.mark.parametrize("free", [0, 1_000_000])
def test_everyone_is_told_of_an_owners_full_disk(free, small_disk, tmp_path, daemons):
    with LocalStudy(tmp_path, encoding=Encoding.of("private")) as study:
        home = waiting_owner(study, daemons, small_disk)
        ballast = fill(small_disk, leaving=free)
        north = study.await_state("north", "blocked")
        assert "Its own disk is full" in north.reason
        assert north.connected
        assert not study.operator.status().warnings
        assert "disk is full" in problems_of(home)["disk"]
        assert daemons.log("north").count("The disk is full at") == 1
        status = inpp("input", "status", "--home", home.folder, code=0 if free else 1)
        assert "The disk is full" in status.stdout + status.stderr
        daemons.stop("north")
        (tmp_path / "north.log").unlink()
        daemons.start("north", "input", "serve", "--home", home.folder)
        eventually(lambda: "The disk is full at" in daemons.log("north"))
        ballast.unlink()
        study.await_state("north", "awaiting-approval")
        invoke("input", "approve", "--yes", "--home", home.folder)
        assert_goes_on(study, daemons)


@pytest.mark.usefixtures("forked")
def test_an_owner_that_cannot_record_sends_only_a_fixed_notice(small_disk, tmp_path, daemons):
    with LocalStudy(tmp_path, encoding=Encoding.of("private", record_epsilon=1)) as study:
        home = waiting_owner(study, daemons, small_disk)
        before, study.wiretap.received = study.stored()[0], []
        ballast = fill(small_disk)
        eventually(lambda: study.party("north").state == "blocked")
        assert study.stored()[0] == before  # so its budget and its no to an SVM still stand
        study.operator.request(Encoding.of("private", record_epsilon=2))
        eventually(lambda: len(study.wiretap.of("ReportState")) > 2)
        sent = {each for each in study.wiretap.received if "StudyService" not in each[0]}
        field_6_is_true = b"\x30\x01"
        assert sent == {("/inpp.v1.ReleaseService/ReportState", field_6_is_true)}
        ballast.unlink()
        study.await_state("north", "awaiting-approval")
        assert home.study.encoding.record_epsilon == 2  # what it heard meanwhile was kept
