"""Stored files with a flipped bit: noticed before any use, named, and mended."""

import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

from inpp.cli.checks import examine
from inpp.models.bundle.card import Training
from inpp.parties.computation.evidence import requests
from inpp.parties.computation.evidence.job import validate
from inpp.parties.computation.jobs import queue, worker
from inpp.parties.computation.jobs.orders import Order
from inpp.parties.computation.store import audit, integrity, questions
from inpp.parties.computation.store.backup import back_up
from inpp.parties.computation.store.catalogue import bundle_path
from inpp.parties.computation.store.integrity import Damaged
from inpp.parties.labeller.party import Labeller
from inpp.parties.results.party import ResultsParty
from inpp.protocol.channel import connect
from inpp.protocol.client import ask_study
from inpp.protocol.identity import Role
from inpp.protocol.v1.jobs_pb2 import Validation
from inpp.storage.errors import InppError
from inpp.tables import Encoding
from inpp.tables.reading import ReadOptions
from inpp.tables.submission import Submission
from tests.support.damage import flip
from tests.support.evidence import release
from tests.support.models import publish
from tests.support.processes import eventually, invoke
from tests.support.study import LocalStudy
from tests.support.tables import clinic, clinic_records, release_of, save
from tests.support.tallies import settle, steward

pytestmark = pytest.mark.usefixtures("forked")

RELEASE = release_of(clinic_records(99))
FRAME = clinic(120).rename_axis("id").reset_index()


@pytest.fixture(autouse=True)
def _no_scrubbing(monkeypatch):
    """Or it might find the damage before the use that is tested does."""
    monkeypatch.setattr("inpp.parties.computation.store.integrity._GLANCE_SECONDS", 3_600)


def only(study, pattern):
    (path,) = study.home.releases.glob(pattern)
    return path


def warnings(study):
    return " ".join(study.operator.status().warnings)


def claimed(study, **training):
    """A job's folder, for the test to be its worker."""
    study.close()
    return queue.claim(study.home, queue.add(study.home, Training(**training), "operator"))


def labelled(study):
    """An owner that hides its labels, and a function by which a labeller submits."""
    policy = {"labels": "hidden", "pseudonyms": True, "holdout_share": 0.0}
    home = release(study.owner("north", FRAME, ReadOptions(id_column="id"), **policy))
    labeller = Labeller(study.folder / "ann", study.join("ann", Role.LABELLER))
    sets = save(FRAME[["id"]].assign(not_label="flu"), study.folder / "sets.csv")
    return home, lambda: labeller.submit(sets, "id", home.labelling_key, ReadOptions())[0]


def test_a_study_with_a_flipped_bit_mends_itself_and_trains(tmp_path, daemons):
    with LocalStudy(tmp_path) as study:
        home = release(study.owner("north", clinic(200)))
        whole = (path := only(study, "*")).read_bytes()
        save(pd.concat([clinic(200), clinic(60, seed=1)]), home.table_path)  # which nobody approves
        daemons.start("north", "input", "serve", "--home", home.folder)
        study.await_state("north", "awaiting-approval")
        flip(path, len(whole) // 2)
        job = study.train(learner="linear")

        assert (len(job.models), path.read_bytes(), warnings(study)) == (2, whole, "")
        actions = [event.action for event in audit.events(study.home.database)]
        assert actions[actions.index("queued") :][1:4] == ["found damaged", "sent again", "ended"]
        assert actions.count("released") == 1
        assert "It was sent again" in daemons.log("north")


@pytest.mark.parametrize(
    ("mishap", "fault"),
    [
        (lambda path: flip(path, silently=False), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-8]), "damaged"),
        (Path.unlink, "missing"),
    ],
)
def test_status_and_a_job_say_whose_file_it_is(study, mishap, fault):
    study.upload(north := study.join("north"), RELEASE)
    mishap(path := only(study, "*"))
    integrity.faults(study.home)  # as the server does every second
    said = f"The stored release of 'north' is {fault}"
    assert said in " ".join(invoke("compute", "status", "--home", study.home.folder).stdout.split())
    with pytest.raises(InppError, match=said):
        study.train(wait_seconds=0)
    study.upload(north, RELEASE)
    assert (path.read_bytes(), warnings(study)) == (RELEASE.to_bytes(), "")


def test_the_doctor_reads_every_file_and_status_then_knows(study):
    study.upload(study.join("north"), RELEASE)
    model = publish(study, "svm")
    flip(only(study, "*"))
    flip(bundle_path(study.home, model), 100)
    assert not warnings(study)
    found = [check.found for check in examine(study.home.folder) if check.verdict == "problem"]
    assert [each.partition(" at ")[0] for each in found] == [
        "The stored release of 'north' is damaged",
        f"The file of {model} is damaged",
    ]
    assert all(each in warnings(study) for each in found)


def test_the_server_finds_damage_that_nobody_has_asked_about(tmp_path, monkeypatch):
    monkeypatch.setattr("inpp.parties.computation.store.integrity._GLANCE_SECONDS", 0.05)
    monkeypatch.setattr("inpp.parties.computation.store.integrity._READING_SECONDS", 0.1)
    with LocalStudy(tmp_path) as study:
        study.upload(north := study.join("north"), RELEASE)
        flip(only(study, "*"))
        with connect(north) as channel:
            eventually(lambda: not ask_study(channel).held_digest)


def test_a_damaged_model_is_not_served_until_it_is_put_back(study):
    model = publish(study, "svm")
    analyst = ResultsParty(study.folder / "analyst", study.join("analyst", Role.RESULTS))
    flip(path := bundle_path(study.home, model), 100)
    boxes = clinic_records(5).boxes
    for use in (analyst.fetch, lambda: analyst.predict_remotely(boxes, study.schema)):
        with pytest.raises(InppError, match=f"{model} is damaged.*train again"):
            use()
    assert model in warnings(study)
    flip(path, 100)
    assert (analyst.fetch().record.id, warnings(study)) == (model, "")


def test_a_backup_leaves_a_damaged_file_out_and_says_whose(study):
    _, submit = labelled(study)
    submit()
    flip(path := only(study, "*.sets"))
    (warning,) = back_up(study.home, out := study.folder / "b.tar").warnings
    assert "submission of 'ann' is damaged" in warning
    with tarfile.open(out) as archive:
        assert f"releases/{path.name}" not in archive.getnames()
        assert f"releases/{only(study, '*.release').name}" in archive.getnames()
    assert "submission of 'ann' is damaged" in warnings(study)


def test_a_worker_trains_on_no_damaged_submission_and_its_labeller_mends_it(study):
    _, submit = labelled(study)
    submit()
    whole = only(study, "*.sets").read_bytes()
    folder = claimed(study)
    flip(folder / "0.sets")
    with pytest.raises(Damaged, match="submission of 'ann' is damaged"):
        worker.train(study.home, folder, lambda *_: None)
    queue.cancel(study.home, int(folder.name), "operator")
    study.restart()
    assert not submit().repeated
    assert (only(study, "*.sets").read_bytes(), warnings(study)) == (whole, "")


@pytest.mark.parametrize("name", ["0.release", "1.inpp", "order.json"])
def test_a_job_with_a_damaged_file_of_its_own_starts_over(study, name):
    study.upload(study.join("north"), RELEASE)
    folder = claimed(study)
    (folder / name).unlink(missing_ok=True)
    (folder / name).write_bytes(b"damaged")
    with pytest.raises(Damaged, match="is damaged") as caught:
        worker.train(study.home, folder, lambda *_: None)
    queue.start_over(study.home, 1, str(caught.value))
    assert queue.claim(study.home, 1) == folder
    assert not (folder / "1.inpp").exists()
    with Order.read(folder).open_release(folder, 0) as file:
        assert file.read() == RELEASE.to_bytes()


@pytest.mark.parametrize("when", ["before", "after"])
def test_mending_a_submission_brings_back_nobody_who_was_erased(study, when):
    home, submit = labelled(study)
    submit()
    if when == "before":
        flip(only(study, "*.sets"))
    save(FRAME[1:], home.table_path)
    left = 120 - 1 - steward(home, "erase", "--yes")["others"]
    if when == "before":  # it could not be cut, so all of it went
        assert not list(study.home.releases.glob("*.sets"))
    else:
        assert not back_up(study.home, study.folder / "b.tar").warnings
        flip(only(study, "*.sets"))
    assert "submission of 'ann'" in integrity.faults(study.home, thorough=True)[0].found

    submit()
    with only(study, "*.sets").open("rb") as file:
        kept = Submission.read(file).pseudonyms
    assert len(kept) == left == study.party("ann").label_sets
    assert bytes(home.labelling_key.pseudonyms(FRAME["id"][:1].astype(str))[0]) not in map(
        bytes, kept
    )
    assert not warnings(study)


def test_a_validation_neither_trains_on_damaged_tallies_nor_serves_a_damaged_model(tmp_path):
    with LocalStudy(tmp_path, encoding=Encoding.of("private")) as study:
        for seed, name in enumerate(("north", "south")):
            settle(study.owner(name, clinic(200, seed), approval="auto", record_epsilon=9.0))
        folder = claimed(study, wait_seconds=0)
        flip(folder / "1.release")
        with pytest.raises(Damaged, match="release of 'south' is damaged"):
            worker.train(study.home, folder, lambda *_: None)
        flip(folder / "1.release")
        queue.finish(study.home, 1, folder, worker.train(study.home, folder, lambda *_: None))

        training, wanted = requests.check(study.home, Validation())
        job = queue.add(study.home, training, "operator", wanted)
        order = Order.read(folder := queue.claim(study.home, job))
        flip(folder / "0.release")
        with pytest.raises(Damaged, match="release of 'north' is damaged"):
            validate(study.home, folder, order, order.validation, lambda *_: None)
        flip(folder / "0.release")
        validate(study.home, folder, order, order.validation, lambda *_: None)

        with closing(sqlite3.connect(study.home.folder / "state.db")) as connection, connection:
            connection.execute("UPDATE folds SET bundle = substr(bundle, 2)")
        (question,) = questions.open_to(study.home, "north")
        with pytest.raises(InppError, match=r"is damaged.*makes it again"):
            questions.fold_for(study.home, "north", question.id)
        assert not questions.open_to(study.home, "north")
