import io
import os
import signal

import pandas as pd
import psutil
import pytest
import torch

from inpp.models import Bundle
from tests.support.processes import eventually, inpp, inpp_json
from tests.support.tables import clinic, public, save

SIMULATE = ("simulate", "--label", "diagnosis", "--out", "run", "--seed", "0")
QUICK = ("--learner", "svm", "--search", "none", "--no-baselines")


def accuracy_of(model, path, *options):
    predictions = pd.read_csv(io.StringIO(inpp("predict", model, path, *options).stdout))
    return (predictions["prediction"] == pd.read_csv(path)["diagnosis"]).mean()


def test_the_demo_shows_a_record_beside_what_left_and_reaches_90_percent(tmp_path):
    shown = inpp("demo", "--out", tmp_path, "--seed", "0").stdout
    result = pd.read_json(tmp_path / "result.json", typ="series")
    assert "What left for it" in shown
    assert f"{100 * result['accuracy']:.1f}%" in shown
    assert result["accuracy"] >= 0.9
    assert result["min_group"] >= 5


def test_simulate_reports_what_predict_then_gives_and_its_baselines(tmp_path):
    save(clinic(450), tmp_path / "train.csv.gz")
    test = save(clinic(200, seed=1), tmp_path / "test.csv")
    arguments = (*SIMULATE, "train.csv.gz", "--test", test, "--owners", 2, "--search", "none")
    result = inpp_json(*arguments, cwd=tmp_path)
    assert accuracy_of(result["model"], test) == result["accuracy"] > 0.9
    assert accuracy_of(tmp_path / "run" / "model1.inpp", test) == result["model1_accuracy"]
    assert min(result["best_owner_alone_accuracy"], result["raw_pooled_accuracy"]) > 0.9
    assert result["holdout_accuracy"] is None
    assert {"balanced_accuracy", "min_group", "device", "seconds"} <= set(result)
    assert "earlier trial" in inpp(*arguments, cwd=tmp_path, code=2).stderr


def test_owners_with_disjoint_classes_and_columns_in_any_order_train_one_model(tmp_path):
    files = []
    for seed, name in enumerate(("asthma", "flu", "well")):
        frame = clinic(150, seed, [name]).sample(frac=1, axis=1, random_state=seed)
        files.append(save(frame, tmp_path / f"site {seed}.csv"))
    result = inpp_json(*SIMULATE, *files, *QUICK, cwd=tmp_path)
    assert result["owners"] == ["site-0", "site-1", "site-2"]
    assert result["holdout_accuracy"] == result["accuracy"]
    assert accuracy_of(result["model"], save(clinic(200, seed=9), tmp_path / "test.csv")) > 0.9


def test_measured_ranges_run_as_they_are_with_an_owner_for_each_site(tmp_path):
    frame = clinic(300)[["pulse_lo", "pulse_hi", "ward", "diagnosis"]]
    frame["pulse_hi"] = frame["pulse_lo"] + frame["diagnosis"].map(
        {"asthma": 3, "flu": 12, "well": 30}
    )
    options = ("--owner-column", "ward", "--preset", "as-is")
    result = inpp_json(*SIMULATE, save(frame, tmp_path / "t.csv"), *options, *QUICK, cwd=tmp_path)
    assert (result["owners"], result["min_group"]) == (["east", "north", "south", "west"], 1)
    assert result["accuracy"] > 0.9


def test_four_hospitals_files_train_as_they_were_published(tmp_path):
    files = [
        public(f"as-found/processed.{s}.data")
        for s in ("cleveland", "hungarian", "switzerland", "va")
    ]
    columns = "age,sex,cp,trestbps,chol,fbs,restecg,thalach,exang,oldpeak,slope,ca,thal,diagnosis"
    grades = [f"--map-class={grade}=1" for grade in (2, 3, 4)]
    result = inpp_json(*SIMULATE, *files, "--columns", columns, *grades, *QUICK, cwd=tmp_path)
    assert len(result["owners"]) == 4
    assert len(Bundle.load(result["model"]).schema.classes) == 2
    assert result["accuracy"] > 0.7


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=["Ctrl-C", "SIGKILL"])
def test_no_process_outlives_a_trial_that_is_interrupted_while_it_trains(ending, tmp_path, daemons):
    save(clinic(600), tmp_path / "t.csv")
    trial = daemons.start(
        "trial", *SIMULATE, "t.csv", "--owners", 2, "--search", "paper", "--no-baselines"
    )
    eventually(lambda: "Model 1" in daemons.log("trial"))
    family = psutil.Process(trial.pid).children(recursive=True)
    assert len(family) == 4  # the server, its worker and two owners
    os.kill(trial.pid, ending)
    assert trial.wait(60) == (130 if ending == signal.SIGINT else -ending)

    def is_gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    eventually(lambda: all(map(is_gone, family)))
    assert "Traceback" not in daemons.log("trial")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("missing.csv",), "Cannot read missing.csv"),
        (("t.csv", "--label", "diagnoses"), "Is it 'diagnosis'"),
        (("t.csv", "--drop", "wadr"), "no column 'wadr' for --drop"),
        (("t.csv", "--q", "1.5"), "less than or equal to 1"),
        (("t.csv", "--owners", "2", "--owner-column", "ward"), "only one of them"),
        pytest.param(
            ("t.csv", "--device", "cuda"),
            "no GPU",
            marks=pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU"),
        ),
    ],
)
def test_bad_usage_exits_with_2_and_writes_nothing(arguments, message, tmp_path):
    save(clinic(60), tmp_path / "t.csv")
    assert message in inpp(*SIMULATE, *arguments, cwd=tmp_path, code=2).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["t.csv"]
