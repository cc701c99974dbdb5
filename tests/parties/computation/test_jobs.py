from contextlib import suppress

import numpy as np
import psutil
import pytest
import torch

from inpp.models.bundle.card import Training
from inpp.parties.computation.store import catalogue, releases
from inpp.parties.results.party import ResultsParty
from inpp.protocol.identity import Role
from inpp.protocol.v1.models_pb2 import PredictRequest
from inpp.storage.errors import InppError, InputError
from tests.support.models import publish
from tests.support.processes import eventually
from tests.support.study import LocalStudy
from tests.support.tables import clinic_records, release_of

pytestmark = pytest.mark.usefixtures("forked")

UNSEEN = clinic_records(300, seed=9)


def stock(study, classes=("asthma", "flu", "well")):
    for seed, name in enumerate(("north", "south")):
        study.upload(study.join(name), release_of(clinic_records(200, seed, classes)))


def workers(study):
    found = []
    for child in psutil.Process().children():
        with suppress(psutil.NoSuchProcess):  # it may end while we look
            found += [child] * (str(study.home.folder) in child.cmdline())
    return found


def accuracy(probabilities):
    return np.mean(probabilities.argmax(axis=1) == UNSEEN.labels.codes)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    with LocalStudy(tmp_path_factory.mktemp("trained")) as study:
        stock(study)
        heard = []
        job = study.operator.submit(Training(search="none", seed=0))
        study.operator.follow(job, lambda stage, share: heard.append((stage, share)))
        yield (
            study,
            ResultsParty(study.folder / "analyst", study.join("analyst", Role.RESULTS)),
            heard,
        )


def test_a_job_streams_its_progress_and_makes_both_models(trained):
    _, analyst, heard = trained
    shares = [share for _, share in heard]
    assert shares == sorted(shares)
    assert {"Model 1", "Model 2"} <= {stage.partition(":")[0] for stage, _ in heard}
    assert [model.id for model in analyst.models()] == ["job1-model1", "job1-model2"]
    bundle = analyst.fetch().bundle
    assert (bundle.card.stage, len(bundle.card.contributions)) == (2, 2)
    assert accuracy(bundle.predict_proba(UNSEEN.boxes)) > 0.9


def test_remote_prediction_sends_only_windows_and_always_the_same_ones(trained):
    study, analyst, _ = trained
    before, sent = study.stored(), []
    for _ in range(2):
        study.wiretap.received.clear()
        assert accuracy(analyst.predict_remotely(UNSEEN.boxes, study.schema)) > 0.85
        chunks = [
            PredictRequest.FromString(part).chunk.data for part in study.wiretap.of("Predict")
        ]
        sent.append(b"".join(chunks))
    assert sent[0] == sent[1]
    lo, hi = np.frombuffer(sent[0]).reshape(2, len(UNSEEN), -1)
    assert ((lo <= UNSEEN.boxes.lo) & (UNSEEN.boxes.hi <= hi)).all()
    assert (lo[:, :4] < hi[:, :4]).all()
    assert (hi[:, 4:].sum(axis=1) >= 2).all()
    assert study.stored() == before


def test_a_bundle_altered_at_the_server_is_refused_there_and_by_the_results_party(
    trained, monkeypatch
):
    study, analyst, _ = trained
    path = catalogue.bundle_path(study.home, "job1-model1")
    path.write_bytes(path.read_bytes().replace(b"card.json", b"card.jsoN"))
    with pytest.raises(InppError, match="The file of job1-model1 is damaged"):
        analyst.fetch("job1-model1")
    monkeypatch.setattr("inpp.parties.computation.store.integrity.verdict", lambda *_: "")
    with pytest.raises(InputError, match="no valid signature"):
        analyst.fetch("job1-model1")
    with pytest.raises(InputError, match="no model with that id"):
        analyst.fetch("../state.db")


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU")
def test_cuda_without_a_gpu_is_refused_before_a_job_is_queued(trained):
    study = trained[0]
    before = study.stored()
    with pytest.raises(InputError, match="no GPU"):
        study.operator.submit(Training(device="cuda"))
    assert study.stored() == before


def test_training_needs_a_release_and_two_classes(study):
    with pytest.raises(InppError, match="No owner has a release"):
        study.train()
    stock(study, classes=["flu"])
    with pytest.raises(InppError, match=r"failed.*only one class"):
        study.train()


def test_cancelling_ends_the_worker_while_the_server_keeps_answering(study):
    stock(study)
    job = study.operator.submit(Training(search="paper"))
    eventually(lambda: workers(study))
    assert study.operator.status().jobs[0].state == "running"
    assert study.operator.cancel(job.id).state == "cancelled"
    eventually(lambda: not workers(study) and not list(study.home.jobs.iterdir()))
    assert not study.operator.status().models


def test_a_job_that_is_interrupted_resumes_from_model_1_on_the_same_snapshot(study):
    stock(study)
    job = study.operator.submit(Training(learner="forest", search="none"))
    checkpoint = study.home.jobs / str(job.id) / "1.inpp"
    first = eventually(lambda: checkpoint.exists() and checkpoint.read_bytes())
    study.restart()
    study.upload(study.join("late"), release_of(clinic_records(99)))
    heard = []
    study.operator.follow(job, lambda stage, share: heard.append(stage))
    assert not any(stage.startswith("Model 1") for stage in heard)
    assert catalogue.bundle_path(study.home, "job1-model1").read_bytes() == first
    assert list(study.operator.status().models[1].owners) == ["north", "south"]


def test_a_job_that_keeps_crashing_fails_and_the_next_one_runs(study):
    stock(study)
    doomed, following = (
        study.operator.submit(Training(learner="svm", search="none")) for _ in "12"
    )
    killed = set()
    while len(killed) < 3:
        worker = eventually(lambda: [each for each in workers(study) if each not in killed])[0]
        worker.kill()
        killed.add(worker)
    with pytest.raises(InppError, match="died three times"):
        study.operator.follow(doomed, lambda stage, share: None)
    assert study.operator.follow(following, lambda stage, share: None).state == "done"


def test_withdrawing_deletes_bundles_that_hold_boxes_and_marks_the_others(study):
    stock(study)
    for learner in ("svm", "forest"):
        publish(study, learner, ["north", "south"])
    study.operator.submit(Training(search="paper"))
    eventually(lambda: workers(study))

    reply = releases.withdraw(study.home, "north")
    assert list(reply.deleted_models) == ["job1-model1", "job1-model2"]
    assert list(reply.marked_models) == ["job2-model1", "job2-model2"]
    status = study.operator.status()
    assert [list(model.withdrawn) for model in status.models] == [["north"]] * 4
    assert status.jobs[2].state == "cancelled"
    assert sorted(path.stem for path in study.home.models.iterdir()) == list(reply.marked_models)
    eventually(lambda: len(list(study.home.folder.rglob("*.release"))) == 1)
    with pytest.raises(InputError, match="was deleted"):
        catalogue.find_model(study.home, "job1-model2")
