"""A time and a measurement through `simulate --validate`, `evaluate` and a plan."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score
from statsmodels.duration.survfunc import SurvfuncRight

from inpp import study
from inpp.storage.errors import InputError
from tests.study.exports import samples
from tests.support.models import KEY
from tests.support.outcomes import HORIZON, MEASUREMENTS, TIMES, followed
from tests.support.pages import Page
from tests.support.processes import invoke_json
from tests.support.tables import save

PLAN = """
title = "Doses"
investigator = "The study's investigator"
purpose = "A test"

[[analysis]]
name = "primary"

[[analysis]]
name = "older"
where = { age = { min = 50 } }
"""


def evaluated(folder, schema, *options):
    model, frame = folder / "model.inpp", followed(500, seed=1)
    model.write_bytes(samples.of_outcome(schema)(folder).seal(KEY))
    table = save(frame, folder / "test.csv")
    study.predict(model, table, out=folder / "predicted.csv")
    found = invoke_json(
        "evaluate", model, table, "--by", "site", "--out", folder / "e.html", *options
    )
    return found, frame, pd.read_csv(folder / "predicted.csv")


def test_evaluate_gives_a_times_figures_and_curves(tmp_path):
    found, frame, predicted = evaluated(tmp_path, TIMES)
    peer = SurvfuncRight(frame["months"], frame["died"])
    observed = 1 - peer.surv_prob[peer.surv_times <= HORIZON][-1]
    assert found["observed_expected"]["value"] == pytest.approx(
        observed / predicted["risk"].mean(), rel=1e-4
    )
    assert 0.5 < found["c_index"]["low"] < found["c_index"]["value"] < found["c_index"]["high"]
    assert [group["name"] for group in found["groups"]] == ["0", "1", "2"]
    assert "Survival curves" in (tmp_path / "e.html").read_text()
    with pytest.raises(InputError, match="--threshold is for an outcome of classes"):
        study.evaluate(tmp_path / "model.inpp", frame, threshold=0.1)


def test_evaluate_gives_a_measurements_figures(tmp_path):
    found, frame, predicted = evaluated(tmp_path, MEASUREMENTS)
    r2 = r2_score(frame["dose"], predicted["prediction"])
    assert found["r2"]["value"] == pytest.approx(r2, rel=1e-4)
    is_within = frame["dose"].between(predicted["low"], predicted["high"])
    assert found["coverage"]["value"] == pytest.approx(is_within.mean())
    assert Page(tmp_path / "e.html").is_inert


@pytest.mark.usefixtures("forked")
def test_a_private_study_of_a_time_is_validated_and_reported_with_its_curves(tmp_path):
    frame = followed(3_000, apart=0).drop(columns=["dose", "patient"])
    asked = {"label": "died", "time": "months", "horizon": HORIZON, "owner_column": "site"}
    plan = {"analysis": [{"name": "primary", "by_outcome": True}]}
    found = study.simulate(frame, **asked, plan=plan, seed=0, out=tmp_path / "run")
    pooled = found.validation
    assert (
        pooled.c_index.low
        < found.summary["scores"]["pooled"]["c_index"]["value"]
        < pooled.c_index.high
    )
    assert pooled.observed_expected.value == pytest.approx(1, abs=0.15)
    events = found.description.outcome.overall.shares["event by months 12"]
    assert events.value == pytest.approx(
        np.mean(frame["died"] & (frame["months"] <= HORIZON)), abs=0.03
    )
    report = (tmp_path / "run" / "report.html").read_text()
    assert report.count('alt="Survival curves"') == 2
    for page in (report, (tmp_path / "run" / "model.html").read_text()):
        assert "Competing risks" in page
        assert "AUROC" not in page


@pytest.mark.usefixtures("forked")
def test_a_plan_of_a_measurement_gives_each_analysis_its_r2(tmp_path):
    frame = followed(6_000, apart=0).drop(columns=["months", "died", "patient"])
    (plan := tmp_path / "plan.toml").write_text(PLAN)
    asked = {"label": "dose", "measured": True, "owner_column": "site", "baselines": False}
    study.simulate(frame, **asked, plan=plan, seed=0, out=tmp_path / "run")
    found = json.loads((tmp_path / "run" / "result.json").read_text())
    primary, older = found["analyses"]
    assert 0.2 < older["r2"] < primary["r2"] == found["r2"]
    assert found["validation_pooled"]["rmse"]["value"] == pytest.approx(40, rel=0.1)
    assert "AUROC" not in (tmp_path / "run" / "report.html").read_text()


def test_groups_are_refused_for_a_time_with_the_ways_that_work(tmp_path):
    frame, ways = followed(300).drop(columns=["dose", "patient"]), "private.*federated.*regression"
    TIMES.save(schema := tmp_path / "schema.toml")
    with pytest.raises(InputError, match=ways):
        study.simulate(frame, label="died", time="months", preset="balanced")
    with pytest.raises(InputError, match=ways):
        study.preview(frame, schema=schema, preset="balanced")
    with pytest.raises(InputError, match=ways):
        invoke_json("compute", "init", f"--schema={schema}", "--preset=balanced", cwd=tmp_path)


def test_a_preview_of_a_frame_reads_its_two_dates(tmp_path):
    frame = followed(300).drop(columns=["dose", "patient", "site"])
    start = pd.Timestamp("2020-01-01")
    dated = frame.drop(columns="months").assign(
        enrolled=start, last_seen=start + pd.to_timedelta(30 * frame["months"], "D")
    )
    asked = {"label": "died", "time": "last_seen", "since": "enrolled", "horizon": 360}
    study.infer_schema(dated, **asked, out=(schema := tmp_path / "schema.toml"))
    found = study.preview(dated, schema=schema, out=tmp_path / "preview")
    assert found.summary["people"] == len(frame)
    assert "No exact time and no date is sent" in Page(tmp_path / "preview/report.html").text
