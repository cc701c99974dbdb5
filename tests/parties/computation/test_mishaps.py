"""A computation party whose database is lost, or older than its files."""

import hashlib
import shutil
import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from inpp.parties.computation.store import backup, catalogue, releases
from inpp.parties.computation.store.backup import back_up, restore
from inpp.parties.computation.store.state import MIGRATIONS
from inpp.storage.database import Database
from inpp.storage.errors import InppError, InputError
from tests.support.models import publish
from tests.support.processes import eventually, inpp, inpp_json, invoke
from tests.support.tables import clinic, clinic_records, release_of

pytestmark = pytest.mark.usefixtures("forked")

FIRST = Path(__file__).parents[2] / "fixtures" / "format-1"
RELEASE = release_of(clinic_records(99))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def remember_database(study):
    """Returns a function that takes the database, and only that, back to this moment."""
    study.home.database.copy_to(saved := study.folder / "saved.db")

    def go_back(*, start=True):
        study.close()
        study.home.database.close()
        for path in study.home.folder.glob("state.db*"):
            path.unlink()
        shutil.copy(saved, study.home.folder / "state.db")
        if start:
            study.move_to(study.home.folder)

    return go_back


def empty_as_the_first_release_left_it(path):
    path.unlink()
    Database.create(path, MIGRATIONS[:1])


@pytest.mark.parametrize(
    ("mishap", "cause"),
    [
        (Path.unlink, "state.db is missing"),
        (lambda path: path.write_bytes(b""), "state.db is empty"),
        (lambda path: path.write_bytes(b"not a database" * 99), "state.db is damaged"),
        (empty_as_the_first_release_left_it, "state.db holds no study"),
    ],
)
def test_without_its_database_nothing_starts_and_nothing_is_touched(tmp_path, mishap, cause):
    home = shutil.copytree(FIRST / "compute", tmp_path / "compute")
    good = Path(shutil.copy(FIRST / "backup.tar", tmp_path))
    mishap(home / "state.db")
    if "empty" in cause:
        (home / "state.db-wal").write_bytes(b"all that is left")
    before = contents(tmp_path)
    for command in (["serve"], ["backup", "--out", good]):
        said = inpp("compute", *command, "--home", home, code=1).stderr
        assert cause in said
        assert "inpp compute restore" in said
    if "no study" in cause:  # it is a sound database, and is migrated like any other
        del before[home / "state.db"]
        assert before.items() <= contents(tmp_path).items()
    else:
        assert contents(tmp_path) == before
        assert cause in inpp_json("doctor", "--home", home, code=1)["checks"][0]["found"]


def test_a_release_that_only_an_uncopied_wal_knew_is_set_aside_and_reported(study, caplog):
    north = study.join("north")
    with closing(sqlite3.connect(study.home.folder / "state.db")) as connection:
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    study.upload(north, RELEASE)
    copy = study.folder / "copy"
    shutil.copytree(study.home.folder, copy, ignore=shutil.ignore_patterns("*-wal", "*-shm"))
    study.move_to(copy)

    (kept,) = (copy / "set-aside").iterdir()
    assert kept.read_bytes() == RELEASE.to_bytes()
    assert kept.name in caplog.text
    assert kept.name in invoke("compute", "status", "--home", copy).stdout
    assert "set-aside" in invoke("doctor", "--home", copy).stdout
    study.restart()
    assert kept.exists()


def test_what_was_set_aside_goes_with_its_owners_withdrawal_and_no_models_id_is_reused(study):
    north, south = study.join("north"), study.join("south")
    go_back = remember_database(study)
    study.upload(north, RELEASE)
    study.upload(south, other := release_of(clinic_records(99, seed=1)))
    assert publish(study, "svm", ["north"]) == "job1-model2"
    (study.home.models / "notes.txt").write_text("the operator's")
    go_back()
    assert len(contents(study.home.set_aside)) == 5
    assert publish(study, "svm", ["south"]) == "job2-model2"

    releases.withdraw(study.home, "north")
    assert set(contents(study.home.set_aside).values()) == {other.to_bytes(), b"the operator's"}


def test_an_owner_sends_again_what_an_older_database_has_lost(study, daemons):
    home = study.owner("north", clinic(120), approval="auto")
    daemons.start("north", "input", "serve", "--home", home.folder)
    study.await_state("north", "released")
    go_back = remember_database(study)
    study.operator.request(finer := study.home.study.encoding.model_copy(update={"q": 1.0}))
    eventually(lambda: study.party("north").release.encoding.q == 1)
    digest = study.party("north").release.digest
    daemons.stop("north")
    go_back()

    assert "release of 'north' is missing" in study.operator.status().warnings[1]
    with pytest.raises(InppError, match="release of 'north' is missing"):
        study.train(wait_seconds=0)
    study.operator.request(finer)
    daemons.start("north", "input", "serve", "--home", home.folder)
    eventually(lambda: releases.held_digest(study.home, "north") == digest)
    assert len(study.operator.status().warnings) == 1


def test_files_that_were_away_for_a_start_are_used_again_once_they_are_back(study):
    model = publish(study, "svm")
    away = study.home.models.rename(study.folder / "away")
    study.restart()
    with pytest.raises(InppError, match="is missing at the computation party"):
        catalogue.find_model(study.home, model)
    away.rename(study.home.models)
    study.restart()
    assert catalogue.find_model(study.home, model).id == model


@pytest.mark.parametrize("start", [False, True], ids=["at once", "after a start"])
def test_the_backup_of_an_older_database_does_not_replace_a_good_one(study, start):
    north, out = study.join("north"), study.folder / "b.tar"
    go_back = remember_database(study)
    study.upload(north, RELEASE)
    back_up(study.home, out)
    good = out.read_bytes()
    go_back(start=start)
    command = "compute", "backup", "--home", study.home.folder, "--out", out
    assert "is kept as it is" in inpp(*command, code=1).stderr
    assert out.read_bytes() == good
    invoke(*command, "--overwrite")
    assert RELEASE.to_bytes() not in out.read_bytes()


@pytest.mark.parametrize("folder", ["releases", "models"])
@pytest.mark.parametrize("mishap", [Path.unlink, lambda path: path.write_bytes(b"damaged")])
def test_a_backup_that_lacks_a_file_does_not_replace_one_that_has_it(study, folder, mishap):
    study.upload(study.join("north"), RELEASE)
    publish(study, "svm")
    back_up(study.home, out := study.folder / "b.tar")
    assert not back_up(study.home, out).warnings
    good = out.read_bytes()
    mishap(lost := next((study.home.folder / folder).iterdir()))
    with pytest.raises(InppError, match=f"is (missing|damaged) at .*{lost.name}"):
        back_up(study.home, out)
    assert out.read_bytes() == good

    for _ in range(2):
        assert lost.name in back_up(study.home, other := study.folder / "c.tar").warnings[0]
    assert restore(other, study.folder / "restored").study.name == "test"


def test_an_archive_that_does_not_read_back_replaces_nothing(study, monkeypatch):
    back_up(study.home, out := study.folder / "b.tar")
    good = out.read_bytes()
    monkeypatch.setattr(tarfile, "copyfileobj", lambda _, to, size, **__: to.write(bytes(size)))
    with pytest.raises(InppError, match="did not read back"):
        back_up(study.home, out)
    assert out.read_bytes() == good


def test_an_empty_archive_of_the_first_release_is_refused_with_the_cause(tmp_path):
    with (FIRST / "backup.tar").open("rb") as file:
        names = backup.unpack(file, FIRST / "backup.tar", home := tmp_path / "old")["files"]
    empty_as_the_first_release_left_it(home / "state.db")
    digests = {name: hashlib.sha256((home / name).read_bytes()).hexdigest() for name in names}
    backup.pack(tmp_path / "empty.tar", home, digests)
    with pytest.raises(InputError, match="holds no study"):
        restore(tmp_path / "empty.tar", tmp_path / "new")
    assert not (tmp_path / "new").exists()
