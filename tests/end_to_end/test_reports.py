import json

import pandas as pd
import pytest

from inpp.protocol.v1.models_pb2 import ClassScore, Model, Score
from inpp.reports.card import write_card
from tests.support.models import KEY, bundle_of, clinic_bundle
from tests.support.pages import SCRIPT, Page
from tests.support.processes import inpp, invoke, invoke_json
from tests.support.tables import clinic, public, save

pytestmark = pytest.mark.usefixtures("forked")


def preview(tmp_path, file, label, *options, reading=()):
    inferred = invoke(
        "schema",
        "infer",
        file,
        "--label",
        label,
        "--out",
        "s.toml",
        "--fine",
        *reading,
        cwd=tmp_path,
    )
    assert "a schema is public" in inferred.stderr
    arguments = (
        "preview",
        file,
        "--schema",
        "s.toml",
        "--out",
        "out",
        "--seed",
        0,
        "--preset=balanced",
    )
    return invoke_json(
        *arguments, *options, *(r for r in reading if "--drop" not in r), cwd=tmp_path
    )


def test_preview_writes_what_would_leave_and_users_text_stays_text(tmp_path):
    frame = (
        clinic(300)
        .rename(columns={"age": f"{SCRIPT} $x$"})
        .replace({"flu": "=cmd()", "east": "@east"})
    )
    report = preview(tmp_path, save(frame, tmp_path / "t.csv"), "diagnosis", "--k", 6, "--q", 1)
    coarse, fine = (pd.read_csv(tmp_path / "out" / name) for name in ("en.csv", "in.csv"))
    assert list(coarse)[-5:] == ["pulse_lo", "pulse_hi", "ward", "label", "count"]
    assert coarse["count"].sum() == fine["count"].sum() == 300 - report["rows"]["held_out"]
    assert (coarse["count"].min(), fine["count"].min(), report["min_group"]) == (12, 6, 6)
    assert set(fine["label"]) == {"asthma", "'=cmd()", "well"}
    assert not fine["ward"].str.startswith("@").any()

    page = Page(tmp_path / "out" / "report.html")
    assert page.is_inert()
    assert SCRIPT in page.text
    sections = ("What you are deciding", "What is sent?", "Who sees it", "How this was measured")
    assert sorted(sections, key=page.text.index) == list(sections)
    saved = json.loads((tmp_path / "out" / "report.json").read_text())
    assert saved["risk"] == report["risk"]
    assert 0 < report["risk"]["linkage"]["value"] <= 1 / 6


@pytest.mark.usefixtures("brief_networks")
@pytest.mark.parametrize("labels", ["exact", "sets"])
def test_the_sweep_shows_risk_falling_as_k_grows(tmp_path, schema, monkeypatch, labels):
    monkeypatch.setattr(
        "inpp.disclosures.boxes.owner.assessment._SWEPT", (12,)
    )  # each k trains a network
    schema.save(tmp_path / "s.toml")
    table, options = save(clinic(300), tmp_path / "t.csv"), ("--sweep", "--k=3", "--seed=0")
    places = f"--schema={tmp_path}/s.toml", f"--out={tmp_path}"
    done = invoke("preview", table, *places, *options, "--preset=balanced", f"--labels={labels}")
    small, large = json.loads((tmp_path / "report.json").read_text())["sweep"]
    assert (small["k"], large["k"]) == (3, 12)
    assert small["linkage"]["value"] > large["linkage"]["value"]
    assert small["accuracy"]["value"] > 0.7
    assert "Choosing k" in Page(tmp_path / "report.html").text
    assert ("Could the true label be inferred" in done.stdout) == (labels == "sets")
    assert ("not_label" in pd.read_csv(tmp_path / "en.csv")) == (labels == "sets")


ADULT = "age,work,weight,school,years,marital,job,relation,race,sex,gain,loss,hours,country,income"


@pytest.mark.parametrize(
    ("name", "label", "reading", "rows"),
    [
        ("CTG.xls", "NSP", ["--sheet=Raw Data"], 2_126),
        ("adult-test-first-2000.csv", "income", [f"--columns={ADULT}"], 2_000),
        ("bank-additional.csv", "y", [], 4_119),
    ],
)
def test_published_files_run_without_being_edited(name, label, reading, rows, tmp_path):
    file = public(f"as-found/{name}")
    counted = preview(tmp_path, file, label, "--one-row-per-person", reading=reading)["rows"]
    assert counted["released"] + counted["held_out"] == rows
    assert counted["held_out"] == pytest.approx(rows / 10, rel=0.05)


@pytest.mark.parametrize("learner", ["network", "svm"])
def test_the_card_is_one_inert_page_that_says_whether_boxes_are_inside(learner, tmp_path):
    trained = clinic_bundle(learner)
    score = Score(
        owner="north", rows=40, correct=37, classes=[ClassScore(name="flu", rows=9, correct=8)]
    )
    bundle = bundle_of(trained.model, trained.card.fit, owner=SCRIPT)
    write_card(tmp_path / "card.html", bundle, Model(id=bundle.card.model, scores=[score]))
    page = Page(tmp_path / "card.html")
    assert page.is_inert()
    assert len(page.addresses) == 4
    for words in (
        SCRIPT,
        "k = 5",
        "chosen",
        "92.5%",
        "Learning curves",
        "Recall by class",
        "Calibration",
    ):
        assert words in page.text
    assert ("contains released boxes" in page.text) == (learner == "svm")


def test_predict_answers_in_the_users_own_names_and_refuses_a_tampered_model(tmp_path):
    content = clinic_bundle().seal(KEY)
    (tmp_path / "m.inpp").write_bytes(content)
    (tmp_path / "t.csv").write_text(
        "Ward;Alter;weight;Temperature (C);pulse\nEAST;40-49;?;37,5;66 to 78\n"
    )
    names = ("--map-column", "Alter=age", "--map-class", "Grippe=flu")
    lines = invoke("predict", "m.inpp", "t.csv", *names, cwd=tmp_path).stdout.splitlines()
    assert lines[0] == "prediction,p_asthma,p_Grippe,p_well"
    assert lines[1].startswith("Grippe,")
    (tmp_path / "m.inpp").write_bytes(content[:999] + b"x" + content[1000:])
    refusal = inpp("predict", "m.inpp", "t.csv", *names, cwd=tmp_path, code=2)
    assert ("no valid signature" in refusal.stderr, refusal.stdout) == (True, "")
