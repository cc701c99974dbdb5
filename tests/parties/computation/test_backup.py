import io
import tarfile

import pytest

from inpp.parties.computation.store import catalogue, members, releases
from inpp.parties.computation.store.backup import back_up, restore
from inpp.parties.input.gate.dispatch import Gate
from inpp.parties.input.gate.withdrawal import withdraw
from inpp.protocol.channel import Denied, connect
from inpp.protocol.client import get_study
from inpp.protocol.identity import Role
from inpp.protocol.joining import join
from inpp.protocol.messages import OwnerState
from inpp.storage.errors import InppError, InputError
from tests.support import gate
from tests.support.models import publish
from tests.support.processes import eventually, invoke, invoke_json
from tests.support.study import set_policy
from tests.support.tables import clinic, clinic_records, release_of

pytestmark = pytest.mark.usefixtures("forked")


def stocked(study, *names):
    homes = [study.owner(name, clinic(120, seed)) for seed, name in enumerate(names)]
    for home in homes:
        proposal = gate.propose(home)
        gate.approve(home, proposal)
        study.upload(home.membership, proposal.draft.release)
    return homes


def test_a_restore_brings_all_back_and_revives_nothing_that_was_taken_back(study, daemons):
    north, south, _ = stocked(study, "north", "south", "west")
    analyst, invite = (
        study.join("analyst", Role.RESULTS),
        members.invite(study.home, "late", Role.INPUT),
    )
    with_boxes, of_west = publish(study, "svm", ["north", "south"]), publish(study, "svm", ["west"])
    lasting = publish(study, "svm", ["north"])
    files = {p.name: p.read_bytes() for p in study.home.folder.glob("[rm]*s/*")}
    invoke(
        "compute", "backup", "--home", study.home.folder, "--out", archive := study.folder / "b.tar"
    )
    assert archive.stat().st_mode & 0o077 == 0

    # After the backup, an analyst is shut out, and south withdraws and then releases again.
    members.revoke(study.home, "analyst")
    withdraw(south)
    gate.approve(south)
    restored = study.folder / "restored"
    said = invoke_json("compute", "restore", archive, "--home", restored, answer="y\ny\nn\nn\n")
    assert (said["confirmed"], said["unconfirmed"]) == (["north", "south"], ["west", "analyst"])
    assert {p.name: p.read_bytes() for p in restored.glob("[rm]*s/*")} == files
    assert all(path.stat().st_mode & 0o077 == 0 for path in (restored, *restored.rglob("*")))
    study.move_to(restored)

    with pytest.raises(Denied, match="revoked"):
        join(invite, study.folder / "late")
    with pytest.raises(InppError, match="has yet to confirm"), connect(analyst) as channel:
        get_study(channel)
    with pytest.raises(InppError, match="No owner has a release"):
        study.train()
    with pytest.raises(InppError, match="held back until their daemons connect"):
        catalogue.find_model(study.home, with_boxes)

    for home in (north, south):
        daemons.start(home.folder.name, "input", "serve", "--home", home.folder)
    eventually(lambda: not study.party("north").reason + study.party("south").reason)
    assert study.await_state("south", "released").release.digest
    members.revoke(study.home, "west")
    assert study.party("north").release.digest == north.decision.digest
    assert catalogue.find_model(study.home, lasting).id == lasting
    for model in (with_boxes, of_west):
        with pytest.raises(InputError, match="was deleted"):
            catalogue.find_model(study.home, model)
    assert not study.party("analyst").connected
    invoke("compute", "confirm", "analyst", "--home", restored)
    assert study.party("analyst").state == "joined"


def test_a_release_that_was_replaced_after_the_backup_is_not_used_again(study):
    (north,) = stocked(study, "north")
    back_up(study.home, study.folder / "b.tar")
    old = releases.held_digest(study.home, "north")
    set_policy(north, never_release=["age"])
    gate.approve(north)
    with connect(north.membership) as channel:
        Gate(north, channel).upload(north.decision)
    study.move_to(restore(study.folder / "b.tar", study.folder / "restored").folder)
    members.confirm(study.home, ["north"])
    with connect(north.membership) as channel:
        Gate(north, channel).notify(OwnerState.AWAITING_APPROVAL, held=old)
    assert list(study.home.releases.iterdir()) == []


def test_what_a_killed_backup_left_behind_goes_with_the_next_withdrawal(study):
    (left := study.home.folder / ".backup-x").mkdir()
    with study.home.backup_lock():
        releases.withdraw(study.home, "north")
        assert left.exists()
    releases.withdraw(study.home, "north")
    assert not left.exists()


def test_a_damaged_or_foreign_archive_restores_nothing(study):
    study.upload(study.join("north"), release := release_of(clinic_records(99)))
    back_up(study.home, archive := study.folder / "b.tar")
    whole = archive.read_bytes()

    def with_entry(name):
        out = io.BytesIO()
        with tarfile.open(archive) as old, tarfile.open(fileobj=out, mode="w") as new:
            for member in old:
                content = (
                    old.extractfile(member).read().replace(b'"releases/', f'"{name}/'.encode())
                )
                member.name, member.size = (
                    member.name.replace("releases/", f"{name}/"),
                    len(content),
                )
                new.addfile(member, io.BytesIO(content))
        return out.getvalue()

    flipped = whole.replace(release.to_bytes(), release.to_bytes()[:-1] + b"\x07")
    for content in (whole[: len(whole) // 2], flipped, b"not a tar", with_entry("../escaped")):
        archive.write_bytes(content)
        with pytest.raises(InputError, match="is damaged, or was not made"):
            restore(archive, study.folder / "restored")
        assert {path.name for path in study.folder.iterdir()} == {"compute", "north", "b.tar"}
    archive.write_bytes(whole)
    with pytest.raises(InputError, match="not empty"):
        restore(archive, study.home.folder)
