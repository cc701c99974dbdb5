import errno
import subprocess
from dataclasses import replace

import pytest

from inpp.parties.computation.store import members, releases
from inpp.parties.computation.store.backup import back_up
from inpp.parties.input.approval import proposals
from inpp.protocol.identity import Role
from inpp.storage.errors import InppError, describe
from inpp.tables import Groups
from tests.support.processes import eventually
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


def fill(disk):
    with pytest.raises(OSError, check=lambda error: error.errno == errno.ENOSPC):
        (disk / "ballast").write_bytes(bytes(13 << 20))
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
        shown = proposals.propose(home, home.study)
        ballast = fill(small_disk)
        failure_of(proposals.approve, home, shown)
        ballast.unlink()
        assert home.ledger.verify() == []
        proposals.approve(home, shown)
        assert home.decision.digest == shown.digest
