"""`input personalise --recalibrate`, beside statsmodels and scikit-learn."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import logit, softmax
from sklearn.metrics import log_loss

from inpp.models import recalibration
from inpp.models.bundle.archive import Bundle
from inpp.models.bundle.card import Training
from inpp.models.ensemble import Recalibration
from inpp.parties.input.steward import recalibration as at_home
from inpp.privacy.ledger.entries import Entry
from inpp.storage.errors import InputError
from inpp.tables import CategoryColumn
from inpp.tables.scope import Scope
from tests.cli.test_evaluate import patients, two_classes
from tests.models.test_onnx import disagreement
from tests.support.evidence import release
from tests.support.models import KEY, clinic_bundle
from tests.support.processes import invoke, invoke_json
from tests.support.study import LocalStudy
from tests.support.tables import as_records, clinic, clinic_records, save

pytestmark = pytest.mark.usefixtures("forked")


@pytest.fixture(scope="module")
def study(tmp_path_factory, forked):
    sick = CategoryColumn(name="sick", categories=("0", "1"))
    schema = two_classes().schema.model_copy(update={"outcomes": (sick,)})
    with LocalStudy(tmp_path_factory.mktemp("study"), schema) as running:
        release(running.owner("teacher", patients(400, 0)))
        running.train(learner="linear")
        yield running


def sicker(rows, seed):
    """Patients with three times the odds of asthma."""
    frame = patients(rows, seed)
    return frame[(frame["diagnosis"] == "asthma") | (frame.index % 3 == 0)]


def test_the_line_is_a_logistic_regressions_and_nothing_is_sent(study, tmp_path):
    frame, out = sicker(900, 1), tmp_path / "own.inpp"
    home = study.owner("north", frame)
    chances = at_home.fetch_model(home, "").predict_proba(as_records(frame, study.schema).boxes)[
        :, 0
    ]
    is_event = (frame["diagnosis"] == "asthma").to_numpy()
    theirs = sm.Logit(is_event, sm.add_constant(logit(chances))).fit(disp=0)

    words = "input", "personalise", "--recalibrate", f"--home={home.folder}", f"--out={out}"
    said = invoke_json(*words)
    assert (said["intercept"], said["slope"]) == pytest.approx(theirs.params, abs=1e-3)
    assert said["scores"]["joint"]["log_loss"]["value"] == pytest.approx(
        log_loss(is_event, chances)
    )
    in_sample = log_loss(is_event, theirs.predict())
    assert in_sample < said["scores"]["recalibrated"]["log_loss"]["value"] < in_sample + 0.02
    assert said["gain"]["low"] > 0
    assert not home.ledger.entries(Entry)

    invoke("predict", out, home.table_path, f"--out={tmp_path / 'p.csv'}")
    predicted = pd.read_csv(tmp_path / "p.csv")["p_asthma"]
    assert predicted.to_numpy() == pytest.approx(theirs.predict(), abs=1e-3)
    later = save(sicker(300, 2), tmp_path / "later.csv")
    assert "of the test table" in invoke(*words, f"--test={later}").stdout


def test_only_the_rows_in_the_models_scope_count_under_its_own_outcome(study, monkeypatch):
    frame = sicker(900, 3)
    frame = frame.assign(sick=(frame["diagnosis"] == "flu").astype("Int64").mask(frame.index < 90))
    home = study.owner("south", frame.drop(columns="diagnosis").assign(diagnosis=""))
    joint = at_home.fetch_model(home, "")
    scope = Scope(outcome="sick", where={"age": {"min": 50}})
    space = replace(joint.model.space, schema=scope.schema_in(study.schema))
    card = joint.card.model_copy(update={"training": Training(scope=scope)})
    monkeypatch.setattr(
        at_home, "fetch_model", lambda *_: Bundle(replace(joint.model, space=space), card)
    )
    assert at_home.recalibrate(home).rows == (frame["sick"].notna() & (frame["age"] >= 50)).sum()


@pytest.mark.parametrize(
    ("frame", "code"),
    [
        (patients(24, 1), "too-few-to-recalibrate"),
        (patients(300, 1).replace({"flu": "asthma", "asthma": "flu"}), "slope-not-positive"),
    ],
    ids=["few", "swapped"],
)
def test_too_few_events_or_swapped_codes_stop_it(study, frame, code):
    with pytest.raises(InputError) as caught:
        at_home.recalibrate(study.owner(code, frame))
    assert caught.value.code == code


def test_many_classes_recover_the_line_that_made_their_outcomes():
    rng, intercepts = np.random.default_rng(0), np.array([0.5, 0, -0.5])
    stated = softmax(rng.normal(0, 1.5, (20_000, 3)), axis=1)
    codes = (intercepts + 0.6 * np.log(stated) + rng.gumbel(size=stated.shape)).argmax(axis=1)
    line = recalibration.fit(codes, stated)
    assert (line.slope, *line.intercepts) == pytest.approx((0.6, *intercepts), abs=0.04)
    assert np.isfinite(recalibration.fit(codes[codes < 2], stated[codes < 2]).intercepts).all()


@pytest.mark.parametrize("members", [1, 2])
def test_the_result_is_saved_and_exported_with_its_line(members, tmp_path):
    joint, rows = clinic_bundle("linear"), clinic_records(50, 5)
    fusion = np.vstack([np.diag([1, 2, 3.0]), np.ones((3, 3)) / 9][:members])
    model = replace(joint.model, members=joint.model.members[:1] * members, fusion=fusion)
    line = Recalibration(np.array([0.4, -1, 0]), 0.7)
    (path := tmp_path / "own.inpp").write_bytes(
        Bundle(recalibration.recalibrated(model, line), joint.card).seal(KEY)
    )

    expected = softmax(line.intercepts + 0.7 * np.log(model.predict_proba(rows.boxes)), axis=1)
    own = Bundle.load(path)
    assert own.predict_proba(rows.boxes) == pytest.approx(expected, abs=2e-4)
    assert (
        disagreement(own, clinic(50, 5).assign(pulse=70).filter(own.schema.names), tmp_path, float)
        < 1e-4
    )
