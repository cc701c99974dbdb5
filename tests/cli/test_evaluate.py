"""`inpp evaluate`, beside what scikit-learn makes of `inpp predict`'s answers."""

import io
import json
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as oracle

from inpp.models.evaluation.baselines import fit_baselines
from inpp.models.mviiie.joint import train_jointly
from inpp.storage.errors import InputError
from tests.support.models import KEY, bundle_of, clinic_bundle
from tests.support.pages import SCRIPT, Page
from tests.support.processes import invoke
from tests.support.tables import as_records, clinic, clinic_schema, release_of, save

pytestmark = pytest.mark.usefixtures("forked")


def patients(rows, seed):
    """Two classes that overlap. The rarer one is the first in the schema."""
    frame = clinic(rows, seed, ["asthma", "flu", "flu", "flu"])
    noise = np.random.default_rng(seed).normal(0, 1.5, rows)
    return frame.assign(**{"temperature (C)": (frame["temperature (C)"] + noise).round(1)})


@cache
def two_classes():
    schema = clinic_schema().model_copy(update={"classes": ("asthma", "flu")})
    release = release_of(as_records(patients(400, 0), schema), schema)
    *_, fitted = train_jointly([release], schema, learner="svm", search="none", random_state=0)
    return bundle_of(*fitted)


@pytest.fixture(autouse=True)
def _models(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "two.inpp").write_bytes(two_classes().seal(KEY))
    (tmp_path / "three.inpp").write_bytes(clinic_bundle("svm").seal(KEY))


def evaluate(model, frame, *options, **saving):
    done = invoke("evaluate", model, save(frame, "t.csv", **saving), "--json", *options)
    return json.loads(done.stdout, parse_constant=pytest.fail)


def predicted(model):
    return pd.read_csv(io.StringIO(invoke("predict", model, "t.csv").stdout))


def test_the_rarer_class_is_positive_and_each_group_has_its_own_figures():
    frame = patients(600, 1)
    result = evaluate("two.inpp", frame, "--by=Ward", "--threshold=0.3")
    truth, chances = frame["diagnosis"] == "asthma", predicted("two.inpp")["p_asthma"]
    assert (result["rows"], result["positive"]) == (600, "asthma")
    assert result["guessing_accuracy"] == pytest.approx(1 - truth.mean())
    assert [group["name"] for group in result["groups"]] == ["east", "north", "south", "west"]
    parts = [(group, frame["ward"] == group["name"]) for group in result["groups"]]
    for scores, rows in [(result, frame.index), *parts]:
        y, p = truth[rows], chances[rows]
        for name, expected in {
            "auroc": oracle.roc_auc_score(y, p),
            "brier": oracle.brier_score_loss(y, p),
            "accuracy": oracle.accuracy_score(y, p >= 0.3),
            "sensitivity": oracle.recall_score(y, p >= 0.3),
            "specificity": oracle.recall_score(~y, p < 0.3),
        }.items():
            assert list(scores[name]) == ["value", "low", "high"]
            assert scores[name]["value"] == pytest.approx(expected, abs=1e-3)


def test_a_file_of_mostly_sick_people_keeps_the_positive_class_of_training(tmp_path):
    bundle = two_classes()
    told = replace(bundle, card=bundle.card.model_copy(update={"rarer_class": "asthma"}))
    (tmp_path / "told.inpp").write_bytes(told.seal(KEY))
    assert evaluate("told.inpp", clinic(60, 1, ["asthma"] * 3 + ["flu"]))["positive"] == "asthma"


def test_a_file_with_far_more_cases_is_told_that_the_probabilities_are_too_low():
    frame = patients(600, 1)
    save(pd.concat([frame, *[frame[frame["diagnosis"] == "asthma"]] * 3]), "t.csv")
    said = invoke("evaluate", "two.inpp", "t.csv", "--positive=asthma").stdout
    assert "too low on average" in said
    assert "too high on" in invoke("evaluate", "two.inpp", "t.csv", "--positive=flu").stdout


def test_visits_of_the_same_people_do_not_narrow_the_intervals():
    frame = patients(300, 1).reset_index(names="patient")
    once, visits = evaluate("two.inpp", frame), pd.concat([frame] * 4)
    rows = evaluate("two.inpp", visits)
    people = evaluate("two.inpp", visits, "--person-column=patient", "--by=ward")
    assert (rows["people"], people["rows"], people["people"]) == (None, 1_200, 300)
    assert [group["people"] for group in people["groups"]] == [*frame.groupby("ward").size()]
    for name in ("auroc", "accuracy", "brier", "calibration_slope", "specificity"):
        widths = [each[name]["high"] - each[name]["low"] for each in (people, rows, once)]
        assert widths[:2] == pytest.approx([widths[2], widths[2] / 2], rel=0.05)
    said = invoke("evaluate", "two.inpp", "t.csv", "--person-column=patient").stdout
    assert "Tested on 1,200 rows of 300 people." in said
    assert "people." not in invoke("evaluate", "two.inpp", "t.csv").stdout


def test_the_positive_class_may_be_named_in_the_users_own_spelling():
    frame = patients(200, 2)
    usual = evaluate("two.inpp", frame)
    german = frame.replace({"flu": "Grippe"}).rename(columns={"age": "Alter"})
    options = "--positive=grippe", "--map-class=Grippe=flu", "--map-column=Alter=age"
    turned = evaluate("two.inpp", german, *options, sep=";", decimal=",")
    assert turned["positive"] == "Grippe"
    assert turned["sensitivity"] == usual["specificity"]


def test_one_class_a_tiny_group_and_rows_without_labels_are_all_accounted_for(tmp_path):
    frame = patients(120, 3).query("diagnosis == 'flu'").head(50).assign(site="A")
    frame.iloc[:3, -1], frame.iloc[3:5, -1], frame.iloc[5:9, -1] = SCRIPT, None, " a"
    frame.iloc[-2:, -2] = None
    result = evaluate("two.inpp", frame, "--by=site", "--out=page.html")
    assert {g["name"]: g["rows"] for g in result["groups"]} == {"A": 43, SCRIPT: 3, "(blank)": 2}
    cause = "no row is of the positive class"
    assert result["auroc"] == {"value": None, "low": None, "high": None, "undefined": cause}
    assert result["specificity"]["value"] == result["accuracy"]["value"]
    page, shown = Page(tmp_path / "page.html"), invoke("evaluate", "two.inpp", "t.csv", "--by=site")
    assert page.is_inert()
    for text in (page.text, shown.stdout + shown.stderr):
        for words in ("2 rows without a label (rows 50", "every row is of the class 'flu'", SCRIPT):
            assert words in text
        assert "[1] No row is of the positive class." in text


def test_a_third_class_beside_two_is_left_out_aloud_and_is_no_negative():
    frame = patients(60, 6)
    result = evaluate("two.inpp", frame.assign(diagnosis=["gout", *frame["diagnosis"][1:]]))
    said = invoke("evaluate", "two.inpp", "t.csv").stderr
    assert "left out 1 row whose class the schema lacks (row 2)" in said
    others = evaluate("two.inpp", frame[1:])
    assert (result["rows"], result["specificity"]) == (59, others["specificity"])


def test_a_rare_untrained_class_counts_as_wrong_among_many(tmp_path):
    frame = clinic(200, 4)
    frame.loc[:1, "diagnosis"] = "gout"
    result = evaluate("three.inpp", frame, "--out=page.html")
    right = predicted("three.inpp")["prediction"] == frame["diagnosis"]
    assert (result["rows"], result["positive"]) == (200, None)
    assert result["accuracy"]["value"] == right.mean()
    assert "does not know" in result["log_loss"]["undefined"]
    assert "2 rows of untrained classes" in Page(tmp_path / "page.html").text


@pytest.mark.parametrize(
    ("model", "frame"), [("two.inpp", patients(200, 5)), ("three.inpp", clinic(200, 5))]
)
def test_the_page_is_inert_and_has_every_curve(model, frame, tmp_path):
    result = evaluate(model, frame, "--out=page.html")
    page = Page(tmp_path / "page.html")
    assert (page.is_inert(), len(page.addresses)) == (True, 3)
    assert f"{result['auroc']['value']:.3f}" in page.text
    assert ("Called flu" in page.text, "`" in page.text) == (True, False)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda f: f.replace({"flu": "gout"}), (), "a class that the schema lacks"),
        (lambda f: f.drop(columns="diagnosis"), (), "no column 'diagnosis'"),
        (lambda f: f.assign(diagnosis=None), (), "'diagnosis' is empty"),
        (lambda f: f.drop(columns="age"), (), "no column 'age'"),
        (lambda f: f, ("--by=wadr",), "Is it 'ward'"),
        (lambda f: f, ("--positive=gout",), "Use one of 'asthma'"),
        (lambda f: f, ("--threshold=30",), "from 0 to 1"),
        (lambda f: f, ("--threshold=nan",), "from 0 to 1"),
        (lambda f: f, ("--out=t.csv", "--overwrite"), "input"),
    ],
)
def test_bad_input_gets_its_cause(change, options, message):
    with pytest.raises(InputError, match=message):
        evaluate("two.inpp", change(patients(60, 6)), *options)


def test_boosting_finds_a_bend_that_logistic_regression_cannot():
    frame = clinic(1_200, 7)
    frame["diagnosis"] = np.where(frame["age"].between(40, 66), "flu", "well")
    own, test = as_records(frame[:800]), as_records(frame[800:])
    answers = fit_baselines(own, test.boxes, clinic_schema(), seed=0)
    areas = {n: oracle.roc_auc_score(test.labels.codes == 1, p[:, 1]) for n, p in answers.items()}
    assert areas["logistic regression"] < 0.65 < 0.98 < areas["boosting"]
    assert not answers["boosting"][:, 0].any()  # the class that these rows lack
