import io

import numpy as np
import pandas as pd
import pytest
import torch

from inpp.models.bundle.archive import Bundle
from inpp.models.mviiie.joint import train_jointly
from inpp.storage.errors import InputError
from inpp.study.trial.inputs import deal, prepare
from inpp.tables import Records
from inpp.tables.reading import InferOptions, ReadOptions
from tests.support.pages import Page
from tests.support.processes import PYTHON, inpp, inpp_json, invoke, invoke_json
from tests.support.tables import clinic, public, release_of, save

pytestmark = pytest.mark.usefixtures("forked")

SIMULATE = ("simulate", "--label", "diagnosis", "--out", "run", "--seed", "0")
GROUPS = "--preset=balanced"
QUICK = ("--learner", "svm", "--search", "none", "--no-baselines")


def accuracy_of(model, path, *options):
    predictions = pd.read_csv(io.StringIO(invoke("predict", model, path, *options).stdout))
    return (predictions["prediction"] == pd.read_csv(path)["diagnosis"]).mean()


def test_the_digit_demo_shows_a_record_beside_what_left_and_reaches_90_percent(tmp_path):
    shown = inpp("demo", "--digits", "--out", tmp_path, "--seed", "0").stdout
    result = pd.read_json(tmp_path / "result.json", typ="series")
    assert "What was sent for it" in shown
    assert f"{100 * result['accuracy']:.1f}%" in shown
    assert result["accuracy"] >= 0.9
    assert result["min_group"] >= 5


def test_simulate_reports_what_predict_then_gives_and_its_baselines(tmp_path):
    """The owners have disjoint classes, and their columns in any order."""
    files = []
    for seed, classes in enumerate((["asthma", "flu"], ["well"])):
        frame = clinic(200, seed, classes).sample(frac=1, axis=1, random_state=seed)
        files.append(save(frame, tmp_path / f"site {seed}.csv.gz"))
    test = save(clinic(200, seed=9), tmp_path / "test.csv")
    arguments = (*SIMULATE, *files, "--test", test, GROUPS, "--learner=svm", "--search=none")
    result = invoke_json(*arguments, cwd=tmp_path)
    assert result["owners"] == ["site-0", "site-1"]
    assert accuracy_of(result["model"], test) == result["accuracy"] > 0.9
    assert result["best_owner_alone_accuracy"] < 0.8 < result["raw_pooled_accuracy"]
    assert [(site["name"], site["rows"], site["verdict"]) for site in result["sites"]] == [
        ("site-0", 200, "paid"),
        ("site-1", 200, "paid"),
    ]
    assert result["sites"][1]["alone_auroc"] == 0.5  # it knows one class
    assert result["auroc"] == invoke_json("evaluate", result["model"], test)["auroc"]["value"]
    assert result["scores"]["pooled"]["accuracy"]["low"] > 0.9
    assert list(result["not_scored"]) == ["site-0", "site-1"]
    assert result["holdout_accuracy"] is None
    assert {"balanced_accuracy", "model1_accuracy", "min_group", "device", "seconds"} <= set(result)
    assert inpp_json(*arguments, cwd=tmp_path, code=2)["code"] == "earlier-simulation"


def test_measured_ranges_run_as_they_are_with_an_owner_for_each_site(tmp_path):
    frame = clinic(300)[["pulse_lo", "pulse_hi", "ward", "diagnosis"]]
    frame = frame.replace({"south": "north", "west": "east"})
    frame["pulse_lo"] += frame.index / 1000  # or most rows would be copies
    frame["pulse_hi"] = frame["pulse_lo"] + frame["diagnosis"].map(
        {"asthma": 3, "flu": 12, "well": 30}
    )
    options = ("--owner-column", "ward", "--preset", "as-is", "--one-row-per-person")
    result = invoke_json(*SIMULATE, save(frame, tmp_path / "t.csv"), *options, *QUICK, cwd=tmp_path)
    assert (result["owners"], result["min_group"]) == (["east", "north"], 1)
    assert result["holdout_accuracy"] == result["accuracy"] > 0.9
    assert sum(site["rows"] + site["own"]["rows"] for site in result["sites"]) == 300
    people = [each.rows for each in Bundle.load(result["model"]).card.contributions]
    assert people == [site["rows"] for site in result["sites"]]


def test_a_federated_trial_on_label_sets_gives_an_ordinary_model(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.executable", PYTHON)  # Flower's run does not survive the forks
    train, test = (save(clinic(400, seed), tmp_path / f"{seed}.csv") for seed in (0, 1))
    options = ("--mode", "federated", "--labels", "sets", "--rounds", 3, "--no-baselines")
    options += ("--no-noise", "--weight-decay", 0.1, "--describe")
    result = invoke_json(*SIMULATE, train, "--test", test, *options, cwd=tmp_path)
    assert len(result["federation"]["rounds"]) == 3
    assert Bundle.load(result["model"]).card.training.federation.weight_decay == 0.1
    assert accuracy_of(result["model"], test) == result["accuracy"] > 0.8
    report = Page(tmp_path / "run" / "report.html").text
    for phrase in ("3 rounds of 5 passes", "sets of classes to rule out", "Read at 3 sites400"):
        assert phrase in report


def test_four_hospitals_files_train_as_they_were_published():
    files = [
        public(f"as-found/processed.{s}.data")
        for s in ("cleveland", "hungarian", "switzerland", "va")
    ]
    columns = "age,sex,cp,trestbps,chol,fbs,restecg,thalach,exang,oldpeak,slope,ca,thal,diagnosis"
    reading = ReadOptions(
        columns=columns.split(","), class_map=dict.fromkeys("234", "1"), missing={"chol": ["0"]}
    )
    inputs = prepare(files, InferOptions("diagnosis", reading=reading, fine=True))
    assert (len(inputs.owners), len(inputs.schema.classes)) == (4, 2)
    releases = [release_of(own[::2], inputs.schema) for own in inputs.owners.values()]
    *_, (model, _) = train_jointly(
        releases, inputs.schema, learner="svm", search="none", random_state=0
    )
    unseen = Records.concatenate([own[1::2] for own in inputs.owners.values()])
    assert (model.predict_proba(unseen.boxes).argmax(axis=1) == unseen.labels.codes).mean() > 0.7


def test_a_skewed_deal_gives_every_owner_rows_and_uneven_classes():
    codes, rng = np.arange(3_000) % 10, np.random.default_rng(0)
    even, skewed = (
        pd.crosstab(deal(codes, 5, skew, rng), codes).to_numpy() for skew in (None, 0.1)
    )
    assert even.shape == skewed.shape == (5, 10)
    assert even.max() < 100 < 200 < skewed.max()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("missing.csv",), "Cannot read missing.csv"),
        (("t.csv", "--label", "diagnoses"), "Is it 'diagnosis'"),
        (("t.csv", "--drop", "wadr"), "no column 'wadr' for --drop"),
        (("t.csv", GROUPS, "--q", "1.5"), "less than or equal to 1"),
        (("t.csv", GROUPS, "--labels", "sets", "--set-size", "2"), "use at most 1"),
        (("t.csv", "--mode", "federated", "--owners", "2"), "needs 3 clients"),
        (("t.csv", "--owners", "2", "--owner-column", "ward"), "only one of them"),
        pytest.param(
            ("t.csv", "--device", "cuda"),
            "no GPU",
            marks=pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU"),
        ),
    ],
)
def test_bad_usage_is_refused_and_writes_nothing(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(clinic(60), tmp_path / "t.csv")
    with pytest.raises(InputError, match=message):
        invoke(*SIMULATE, *arguments)
    assert [path.name for path in tmp_path.iterdir()] == ["t.csv"]
