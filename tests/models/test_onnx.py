import json
import os
import subprocess

import numpy as np
import onnxruntime
import pandas as pd
import pytest

from inpp.models import MvIIIEClassifier
from inpp.models.bundle.card import FitReport
from inpp.models.bundle.onnx_export import export_onnx
from inpp.models.ensemble import Ensemble, Member
from inpp.models.predictors import BoostedTrees, Linear
from inpp.models.space import Space
from inpp.models.views import View
from inpp.storage.errors import InputError
from inpp.tables.reading import read_records
from tests.support.models import KEY, bundle_of, clinic_bundle
from tests.support.processes import INPP
from tests.support.tables import as_records, clinic, infer, save

FRAME = clinic(80, seed=3)
UNSEEN = as_records(FRAME)
NO_FIT = FitReport(device="cpu", views=(), curves=())


def session_of(bundle):
    return onnxruntime.InferenceSession(export_onnx(bundle).content)


@pytest.mark.parametrize("learner", ["network", "linear", "boosting", "auto"])
def test_onnx_takes_the_users_units_with_nan_for_gaps(learner):
    session = session_of(bundle := clinic_bundle(learner))
    frame = FRAME.assign(pulse_hi=FRAME["pulse_lo"])
    columns = frame.assign(
        pulse=frame["pulse_lo"], **{f"ward={w}": frame["ward"] == w for w in set(frame["ward"])}
    )
    names = json.loads(session.get_modelmeta().custom_metadata_map["features"])
    assert [(each.name, each.type) for each in session.get_inputs()] == [("X", "tensor(float)")]
    probabilities, predictions = session.run(None, {"X": columns[names].to_numpy(np.float32)})
    expected = bundle.predict_proba(as_records(frame).boxes)
    np.testing.assert_allclose(probabilities, expected, atol=1e-4)
    assert predictions.tolist() == [bundle.schema.classes[code] for code in expected.argmax(axis=1)]


def test_onnx_of_measured_ranges_takes_both_ends(schema, records):
    options = {"search": "none", "views": ["ends"], "settings": {"steps": 30}}
    model = MvIIIEClassifier("network", schema=schema, **options)
    model.fit(records.boxes, records.labels)
    session = session_of(bundle_of(model.model_, model.report_))
    ends = np.stack([UNSEEN.boxes.lo, UNSEEN.boxes.hi], axis=2)
    probabilities, _ = session.run(None, {"X": ends.astype(np.float32)})
    np.testing.assert_allclose(probabilities, model.predict_proba(UNSEEN.boxes), atol=1e-4)


def test_a_forest_is_refused_with_another_way():
    with pytest.raises(InputError, match=r"forest does not export.*inpp predict"):
        export_onnx(clinic_bundle("forest"))


@pytest.fixture
def meters(tmp_path):
    """Readings near 2e7, where float32 has steps of 2, and a line and a stump that turn on them."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"reading": 2e7 + rng.uniform(0, 20, 400), "age": rng.uniform(0, 90, 400)})
    path = save(frame.assign(fault=frame["reading"] > 2e7 + 10), tmp_path / "meters.csv")
    schema = infer(path, "fault")[0]
    space = Space.fit(schema, read_records(path, schema).boxes, np.ones(400), measured=False)
    children, pair = np.array([[1, 2], [-1, -1], [-1, -1]]), np.zeros(2)
    nodes = np.array([0]), children, np.zeros(3, int), np.array([0.1, 0, 0])
    predictors = (
        Linear(np.array([[0, 9.0], [0, 0.1]]), pair),
        BoostedTrees(*nodes, np.array([0, -2.0, 2]), np.array([1]), pair),
    )
    mean, scale = np.zeros(2, np.float32), np.ones(2, np.float32)
    members = [Member(View.of("sampled"), {}, mean, scale, each, 0.8) for each in predictors]
    model = Ensemble(space, members, np.vstack([np.eye(2), np.diag([0.5, 1])]), measured=False)
    (tmp_path / "m.inpp").write_bytes(bundle_of(model, NO_FIT).seal(KEY))
    return frame.to_numpy()


def test_values_that_float32_rounds_are_reported_and_agree_with_double(meters, tmp_path):
    def inpp(*words):
        environment = {"HOME": str(tmp_path), "PATH": os.environ["PATH"]}
        options = {"cwd": tmp_path, "env": environment, "capture_output": True, "text": True}
        return subprocess.run([INPP, *words], check=True, **options)

    inpp("predict", "m.inpp", "meters.csv", "--out", "p.csv")
    expected = pd.read_csv(tmp_path / "p.csv").select_dtypes(float).to_numpy()

    def export(precision, *options):
        done = inpp("results", "export", "m.inpp", "--json", *options)
        session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
        found = np.abs(session.run(None, {"X": meters.astype(precision)})[0] - expected).max()
        return found, json.loads(done.stdout), done.stderr

    found, said, warning = export(np.float32)
    assert found > 0.3
    assert said["largest_difference"] == pytest.approx(found, abs=0.05)
    assert said["rounded_columns"] == ["reading"]
    assert "'reading'" in warning
    assert "--double" in warning

    found, said, warning = export(np.float64, "--double")
    assert max(found, said["largest_difference"]) < 1e-4
    assert not warning
    # When onnxruntime's telemetry starts, it keeps a device id and its events in the user's home.
    assert {p.name for p in tmp_path.iterdir()} == {"m.inpp", "meters.csv", "p.csv", "model.onnx"}
