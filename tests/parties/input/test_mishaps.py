"""An owner whose ledger is lost, whose home is an older copy, or whose folder is a user's own."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from inpp.federated.plan import RunPlan
from inpp.home.owner import OwnerHome
from inpp.parties.computation.store import history, members
from inpp.parties.input import continuity
from inpp.parties.input.gate.dispatch import Gate
from inpp.parties.input.gate.withdrawal import withdraw
from inpp.parties.input.steward.upkeep import share_key
from inpp.privacy.ledger.chain import BrokenLedger
from inpp.privacy.ledger.entries import FreshStartEntry, ReleaseEntry, ReturnEntry
from inpp.protocol.channel import connect
from inpp.protocol.client import ask_study
from inpp.storage.errors import InputError
from tests.support import gate
from tests.support.gate import accept, record_score
from tests.support.processes import eventually, inpp, inpp_json, invoke, invoke_json
from tests.support.study import set_policy
from tests.support.tables import clinic, save

pytestmark = pytest.mark.usefixtures("forked")

FIRST = Path(__file__).parents[2] / "fixtures" / "format-1"
FRAME = clinic(150)


def serve(daemons, home):
    return daemons.start("north", "input", "serve", "--home", home.folder)


def release(study, home):
    gate.approve(home)
    with connect(home.membership) as channel:
        Gate(home, channel).upload(home.decision)
    return home.decision.digest


def released(study, **policy):
    home = study.owner("north", FRAME, **{"approval": "auto"} | policy)
    return home, release(study, home)


def remember(folder):
    """Returns a function that takes a folder back to this moment."""
    copy = shutil.copytree(folder, folder.with_name(f"copy of {folder.name}"))

    def go_back():
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(copy, folder)

    return go_back


def connect_once(folder):
    home = OwnerHome(folder)
    with connect(home.membership) as channel:
        continuity.reconcile(home, ask_study(channel))
    return home


def assert_every_way_out_is_shut(study, folder, problem):
    set_policy(OwnerHome(folder), federated=True, pseudonyms=True)
    asked, sizes = study.home.study, {"rounds": 1, "local_epochs": 1, "parameters": 9}
    plan = RunPlan(
        run="0" * 32, job=9, schema_hash=asked.schema.hash, loss="log", secure=True, **sizes
    )
    for way_out in (
        lambda home: gate.propose(home, asked),
        lambda home: accept(home, plan),
        lambda home: record_score(home, "job1-model2", b""),
        lambda home: share_key(home, study.folder / "north.labelkey"),
    ):
        with pytest.raises(BrokenLedger, match=problem):
            way_out(OwnerHome(folder))


def test_after_a_withdrawal_a_lost_ledger_stops_everything_until_it_is_back(study, daemons):
    home, digest = released(study)
    withdraw(home)
    go_back = remember(home.ledger_folder)
    shutil.rmtree(home.ledger_folder)

    assert serve(daemons, home).wait(60) == 1
    assert "restored from a backup" in daemons.log("north")
    checks = inpp_json("doctor", "--home", home.folder, code=1)["checks"]
    assert [c["subject"] for c in checks if c["verdict"] == "problem"] == ["ledger"]
    assert_every_way_out_is_shut(study, home.folder, "it is missing")
    assert not home.ledger_folder.exists()

    go_back()
    set_policy(home, pseudonyms=False)
    assert release(study, OwnerHome(home.folder)) == digest


@pytest.mark.parametrize("lost", ["*", "entries.db", "[eh]*", "secret.key"])
def test_a_home_of_the_first_release_knows_that_it_had_a_ledger(tmp_path, lost):
    folder = shutil.copytree(FIRST / "north", tmp_path / "north")
    for path in (folder / "ledger").glob(lost):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    with pytest.raises(BrokenLedger, match="is missing"):
        OwnerHome(folder).cohorts()


def test_a_ledger_that_is_lost_under_a_running_daemon_is_not_made_again(study):
    home, _ = released(study)
    shutil.rmtree(home.ledger_folder)
    with pytest.raises(BrokenLedger):
        gate.propose(home)
    assert not home.ledger_folder.exists()


def test_an_older_ledger_in_the_present_home_is_found_without_the_server(study):
    home, _ = released(study)
    go_back = remember(home.ledger_folder)
    save(pd.concat([FRAME, clinic(90, seed=1)]), study.folder / "north.csv")
    gate.approve(home)
    go_back()
    assert_every_way_out_is_shut(study, home.folder, "does not know of 1 batch")


def test_the_server_remembers_a_withdrawn_release_for_a_home_that_is_wholly_new(study, daemons):
    home, _ = released(study)
    withdraw(home)
    shutil.rmtree(home.folder)
    members.revoke(study.home, "north")
    home = study.owner("north", FRAME, approval="auto", federated=True)
    assert "1 release" in inpp("doctor", "--home", home.folder, code=1).stdout

    serve(daemons, home)
    assert not study.await_state("north", "withdrawn").HasField("release")
    assert len(study.wiretap.of("Resume")) == 1
    daemons.stop("north")
    home.record(ReturnEntry())
    assert_every_way_out_is_shut(study, home.folder, "does not know of 1 release")


def test_a_copy_from_before_a_federated_run_does_not_group_its_rows_again(study):
    home = study.owner("north", FRAME)
    with study.home.database.transaction() as connection:
        history.add(connection, "north", "run", "3")
    assert_every_way_out_is_shut(study, connect_once(home.folder).folder, "1 federated run")


def test_starting_afresh_says_what_it_risks_and_takes_a_yes(study, daemons):
    home, digest = released(study)
    command = "input", "start-afresh", "--home", home.folder
    assert "Nothing to do" in inpp(*command, "--yes", code=2).stderr
    (home.ledger_folder / "secret.key").unlink()
    said = " ".join(inpp(*command, code=1).stderr.split())
    assert "1 release" in said
    assert "narrow a record down" in said
    assert not (home.ledger_folder / "secret.key").exists()

    aside = Path(invoke_json(*command, "--yes")["set_aside"])
    assert (aside / "files" / digest).exists()
    (entry,) = OwnerHome(home.folder).ledger.entries(FreshStartEntry)
    assert f"release {digest}" in entry.forgone
    serve(daemons, home)
    eventually(lambda: study.party("north").release.digest != digest)


def test_starting_afresh_keeps_all_that_an_older_ledger_still_knows(study):
    home, digest = released(study)
    go_back = remember(home.folder)
    save(pd.concat([FRAME, clinic(90, seed=1)]), study.folder / "north.csv")
    release(study, home)
    go_back()
    loss = continuity.find_loss(OwnerHome(home.folder))
    assert continuity.start_afresh(home.folder, loss, "steward") is None
    home = connect_once(home.folder)
    assert home.sent(ReleaseEntry)[-1].digest == digest
    assert gate.propose(home).draft.census.new == 90


def test_a_steward_without_a_ledger_can_withdraw_and_that_stands_once_it_is_back(study):
    home, _ = released(study)
    go_back = remember(home.ledger_folder)
    shutil.rmtree(home.ledger_folder)
    assert withdraw(OwnerHome(home.folder)).release_deleted
    go_back()
    assert connect_once(home.folder).has_withdrawn


@pytest.mark.parametrize("earlier_withdrawals", [0, 1])
def test_a_withdrawal_stands_in_an_older_copy_until_a_steward_approves(
    study, daemons, earlier_withdrawals
):
    home, digest = released(study)
    for _ in range(earlier_withdrawals):
        withdraw(home)
        release(study, home)
    go_back = remember(home.folder)
    withdraw(home)
    go_back()
    uploads = len(study.wiretap.of("Upload"))

    serve(daemons, home)
    eventually(lambda: study.wiretap.of("ReportState"))
    assert not study.await_state("north", "withdrawn").HasField("release")
    assert len(study.wiretap.of("Upload")) == uploads
    invoke("input", "approve", "--yes", "--home", home.folder)
    assert study.await_state("north", "released").release.digest == digest


def test_an_older_copy_does_not_repeat_a_withdrawal_that_a_steward_has_ended(study):
    home, digest = released(study)
    go_back = remember(home.folder)
    withdraw(home)
    release(study, home)
    go_back()
    assert not connect_once(home.folder).has_withdrawn
    assert study.party("north").release.digest == digest


def test_a_lost_policy_is_not_replaced_by_the_defaults(study):
    home, _ = released(study, holdout_scoring=False)
    home.policy_file.unlink()
    assert "may let more leave" in inpp("input", "serve", "--home", home.folder, code=2).stderr
    assert not home.policy_file.exists()


def test_a_users_files_in_the_home_outlive_drafts_and_releases(study, daemons):
    own = {
        study.folder / "north" / name: name
        for name in ("pending/referrals.csv", "pending/2026/scan.txt", "ledger/accounts.csv")
    }
    for path, text in own.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    serve(daemons, home := study.owner("north", FRAME, approval="auto"))
    study.await_state("north", "released")
    assert {path: path.read_text() for path in own} == own
    assert {path.name for path in (home.folder / "pending").iterdir()} == {"referrals.csv", "2026"}


@pytest.mark.parametrize("name", ["batch", "release", "basis.json"])
def test_a_users_file_that_has_the_name_of_a_drafts_is_not_replaced(study, name):
    home = study.owner("north", FRAME)
    (path := home.folder / "pending" / name).parent.mkdir()
    path.write_text("mine")
    with pytest.raises(InputError, match="Move it away"):
        gate.propose(home)
    assert path.read_text() == "mine"
