"""A trial deletes only what an earlier trial wrote."""

import shutil
from pathlib import Path

import pytest

from inpp.home.owner import OwnerHome
from inpp.parties.computation.store import members
from inpp.parties.computation.store.home import ComputeHome
from inpp.parties.lifetime import sole_daemon
from inpp.protocol.identity import Role
from inpp.storage.errors import InputError
from inpp.study.trial.folder import TrialFolder
from inpp.tables.reading import ReadOptions
from tests.support.processes import invoke
from tests.support.tables import clinic, save

pytestmark = pytest.mark.usefixtures("forked")

SIMULATE = ("simulate", "--label=diagnosis", "--out=run", "--owners=1", "--seed=0")
SIMULATE += ("--preset=balanced", "--learner=svm", "--search=none", "--no-baselines")
SIMULATE += ("--keep-tables",)
PARTIES = Path("run/parties")
STORED = Path(__file__).parents[1] / "fixtures" / "format-1"


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trial")
    invoke(*SIMULATE, save(clinic(150), folder / "t.csv"), cwd=folder)
    return folder


@pytest.fixture(autouse=True)
def _in_a_copy(finished, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(finished, tmp_path / "copy"))


def names():
    found = (path for path in PARTIES.rglob("*") if path.is_file())
    return {str(path.relative_to(PARTIES)) for path in found if not path.match("*.db-*")}


def assert_refused(code, *arguments):
    before = names()
    with pytest.raises(InputError) as caught:
        invoke(*SIMULATE, *arguments)
    assert caught.value.code == code
    assert names() >= before


def test_an_interrupted_trial_is_cleared_without_a_flag():
    for path in Path("run").glob("*.*"):
        path.unlink()
    TrialFolder(Path("run"), {}, (), overwrite=False).clear(["compute"])
    assert [path.name for path in PARTIES.iterdir()] == [".inpp-trial"]


def test_a_users_files_need_overwrite_and_outlive_it():
    mine = [PARTIES / name for name in ("notes.txt", "owner-1/ledger/a.csv", "data/table.parquet")]
    for path in mine:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    assert_refused("foreign-files", "t.csv")
    earlier = (PARTIES / "compute/ca.key").read_text()
    invoke(*SIMULATE, "t.csv", "--overwrite")
    assert [path.read_text() for path in mine] == ["mine"] * 3
    assert (PARTIES / "compute/ca.key").read_text() != earlier


def test_a_users_file_in_the_way_stops_the_trial():
    (PARTIES / "compute/notes.txt").write_text("mine")
    assert_refused("file-in-the-way", "t.csv", "--overwrite")


def test_a_trial_never_deletes_its_own_input():
    assert_refused("input-in-the-way", PARTIES / "owner-1/table.parquet", "--overwrite")
    assert_refused("input-in-the-way", "t.csv", "--schema", PARTIES / "schema.toml", "--overwrite")


@pytest.mark.parametrize("home", ["compute", "owner-1"])
def test_a_home_in_use_is_kept(home):
    with sole_daemon(PARTIES / home):
        assert_refused("home-in-use", "t.csv", "--overwrite")


@pytest.mark.parametrize("use", ["another table", "another study", "an invite", "a real home"])
def test_a_home_that_has_since_been_used_for_real_is_kept(use, study):
    home = PARTIES / "owner-1"
    if use == "another table":
        OwnerHome(home).use_table(Path("t.csv"), ReadOptions())
    elif use == "another study":
        members.invite(study.home, "north", Role.INPUT).save(Path("north.invite"))
        invoke("join", "north.invite", "--home", home, "--replace")
    elif use == "an invite":
        members.invite(ComputeHome(PARTIES / "compute"), "north", Role.INPUT)
    else:
        shutil.copytree(STORED / "north", PARTIES / "north")
    assert_refused("real-home", "t.csv", "--overwrite")


@pytest.mark.parametrize(("options", "stem"), [((), "made-up"), (("--digits",), "digits")])
def test_the_demo_keeps_a_users_table_of_the_same_name(options, stem):
    Path(f"{stem}-train.csv").write_text("mine")
    with pytest.raises(InputError, match=rf"{stem}-train\.csv exists"):
        invoke("demo", "--out", ".", *options)
    assert not Path(f"{stem}-test.csv").exists()
