"""The steps under "Upgrading from 0.2" in CHANGELOG.md, on studies that release 0.2 stored."""

import json
import re
import shutil
import socket
from pathlib import Path

import pytest

from inpp.home.owner import OwnerHome
from inpp.privacy.ledger.entries import Entry
from inpp.protocol.certificates import Authority
from inpp.protocol.identity import MEMBERSHIP_FILE, Membership
from tests.support.processes import eventually, invoke, invoke_json

STORED = Path(__file__).parents[1] / "fixtures/release-0.2"
EXPECTED = json.loads((STORED / "expected.json").read_text())["owners"]

pytestmark = pytest.mark.usefixtures("forked")


def move_to_a_free_port(study):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    for path in (study / "compute/compute.toml", *study.glob(f"*/{MEMBERSHIP_FILE}")):
        path.write_text(re.sub(r"127\.0\.0\.1:\d+", address, path.read_text()))


def renew(owner, compute):
    """As a running daemon would have, so that this test outlives the stored certificate."""
    authority = Authority((compute / "ca.crt").read_text(), (compute / "ca.key").read_text())
    membership = Membership.of(owner)
    renewed = membership.model_copy(update={"certificate": authority.renew(membership.certificate)})
    renewed.save(owner / MEMBERSHIP_FILE, private=True)


def releases_in(compute):
    return {path.name: path.read_bytes() for path in (compute / "releases").iterdir()}


@pytest.mark.parametrize("owners", [("counts/west", "counts/east"), ("groups/north",)])
def test_an_upgraded_study_trains_on_what_it_had_and_releases_nothing_again(
    tmp_path, monkeypatch, daemons, owners
):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path, dirs_exist_ok=True))
    compute = Path(owners[0]).with_name("compute")
    move_to_a_free_port(compute.parent)
    for owner in owners:
        renew(Path(owner), compute)

    daemons.start("server", "compute", "serve", "--home", compute)
    eventually(lambda: "Serving" in daemons.log("server"))
    assert (compute / "state.db.format-2").exists()

    for owner in map(Path, owners):
        assert invoke_json("input", "status", "--home", owner)["state"] == "released"
        daemons.start(owner.name, "input", "serve", "--home", owner)
        eventually(lambda name=owner.name: "Connected" in daemons.log(name))

    invoke("compute", "train", "--learner=linear", "--wait-seconds=0", "--home", compute)
    invoke("results", "fetch", "--out=model.inpp", "--home", compute)
    assert "prediction" in invoke("predict", "model.inpp", f"{owners[0]}.csv").stdout

    assert releases_in(compute) == releases_in(STORED / compute)
    for owner in owners:
        entries = OwnerHome(Path(owner)).ledger.entries(Entry)
        stored = [entry.hash for entry in entries].index(EXPECTED[owner]["head"]) + 1
        added = {entry.KIND for entry in entries[stored:]}
        assert not added & {"batch", "release", "tallies", "charge"}
