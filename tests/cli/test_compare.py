"""`inpp evaluate --compare`, beside DeLong's test written out in full, and statsmodels."""

import io
import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

from inpp import study
from inpp.storage.errors import InputError
from tests.cli.test_evaluate import patients, two_classes
from tests.support.models import KEY, clinic_bundle
from tests.support.pages import SCRIPT, Page
from tests.support.processes import invoke
from tests.support.tables import save


@pytest.fixture(autouse=True)
def _model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "two.inpp").write_bytes(two_classes().seal(KEY))


@pytest.fixture
def frame():
    rows = patients(500, 1)
    noise = np.random.default_rng(5).normal(0, 2, 500)
    points = (noise + 4 + 2 * (rows["diagnosis"] == "asthma")).round().clip(0, 10)
    return rows.assign(points=points, risk=(1 / (1 + np.exp(4 - 0.6 * points))).round(4))


def compared(frame, name, *options):
    done = invoke(
        "evaluate", "two.inpp", save(frame, "t.csv"), "--json", "--compare", name, *options
    )
    return json.loads(done.stdout, parse_constant=pytest.fail)["compared"]


def outcome_and_chances(frame):
    said = invoke("predict", "two.inpp", save(frame, "p.csv")).stdout
    return (frame["diagnosis"] == "asthma").to_numpy(), pd.read_csv(io.StringIO(said))["p_asthma"]


def delong(y, *scores):
    """Both AUROCs and the standard error of their difference, from the table of all pairs."""
    wins = [(1 + np.sign(s[y][:, None] - s[~y])) / 2 for s in map(np.asarray, scores)]
    apart = wins[0] - wins[1]
    variance = apart.mean(1).var(ddof=1) / y.sum() + apart.mean(0).var(ddof=1) / (~y).sum()
    return wins[0].mean(), wins[1].mean(), np.sqrt(variance)


def net_benefit(y, risks, t):
    acted = np.asarray(risks) >= t
    return ((acted & y).sum() - (acted & ~y).sum() * t / (1 - t)) / len(y)


@pytest.mark.parametrize("name", ["points", "risk"])
@pytest.mark.parametrize("is_reversed", [False, True])
def test_both_are_judged_on_the_rows_that_have_a_score(frame, name, is_reversed):
    frame.loc[::7, name] = np.nan
    top = 10 if name == "points" else 1
    found = compared(frame.assign(**{name: top - frame[name]}) if is_reversed else frame, name)

    both = frame.dropna(subset=name)
    y, chances = outcome_and_chances(both)
    ours, theirs, error = delong(y, chances, both[name])
    assert (found["rows"], found["missing"], found["lower_is_riskier"]) == (428, 72, is_reversed)
    assert found["auroc"]["value"] == pytest.approx(ours, abs=1e-3)
    assert found["score_auroc"]["value"] == pytest.approx(theirs)
    difference = found["difference"]
    assert difference["value"] == pytest.approx(ours - theirs, abs=1e-3)
    assert difference["high"] - difference["value"] == pytest.approx(1.96 * error, rel=0.02)

    risks = both[name]
    if name == "points":
        risks = sm.Logit(y, sm.add_constant(risks)).fit(disp=0).predict()
    for each in found["net_benefit"]:
        t = each["threshold"]
        assert each["score"]["value"] == pytest.approx(net_benefit(y, risks, t))
        assert each["model"]["value"] == pytest.approx(net_benefit(y, chances, t), abs=0.003)
        assert each["everyone"] == pytest.approx(net_benefit(y, np.ones(len(y)), t))


def test_copies_of_each_persons_row_do_not_narrow_the_intervals(frame):
    once = compared(frame, "points")
    four = pd.concat([frame.assign(patient=frame.index)] * 4)
    by_person = compared(four, "points", "--person-column=patient")
    assert by_person["difference"] == pytest.approx(once["difference"], abs=1e-3)
    benefits = (each["net_benefit"][8]["difference"] for each in (by_person, once))
    assert next(benefits) == pytest.approx(next(benefits))


@pytest.mark.parametrize(
    ("score", "name", "code"),
    [
        (3, "score", "constant-score"),
        (np.nan, "score", "too-few-scores"),
        (1, "diagnosis", "score-is-label"),
        (1, "ward", "score-has-no-order"),
    ],
)
def test_what_is_no_score_is_refused(frame, score, name, code):
    with pytest.raises(InputError) as caught:
        study.evaluate("two.inpp", frame.assign(score=score), compare=name)
    assert caught.value.code == code


def test_words_a_code_for_missing_and_many_classes_stop_it_with_the_fix(frame, tmp_path):
    coded = frame.assign(points=frame["points"].mask(frame.index < 9, 999))
    with pytest.raises(InputError, match="--missing"):
        study.evaluate("two.inpp", coded, compare="points")
    assert compared(coded, "points", "--missing=points=999")["missing"] == 9
    with pytest.raises(InputError, match="--map-value"):
        study.evaluate("two.inpp", frame.assign(band=["low", "high"] * 250), compare="band")
    (tmp_path / "three.inpp").write_bytes(clinic_bundle("svm").seal(KEY))
    with pytest.raises(InputError, match="--positive"):
        study.evaluate("three.inpp", frame, compare="points")


def test_the_page_has_each_group_and_the_scores_name_as_text(frame, tmp_path):
    frame = frame.assign(**{SCRIPT: frame["points"].mask(frame["ward"] == "east")})
    found = compared(frame, SCRIPT, "--by=ward", "--out=page.html")
    north = frame[frame["ward"] == "north"]
    expected = delong(*outcome_and_chances(north), north["points"])[1]
    assert found["groups"]["north"]["score_auroc"]["value"] == pytest.approx(expected)
    assert found["groups"]["east"]["difference"]["value"] is None
    page = Page(tmp_path / "page.html")
    assert page.is_inert()
    assert SCRIPT in page.text
