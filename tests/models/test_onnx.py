import json
import os
import subprocess
from dataclasses import replace
from functools import cache

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from onnx.reference import ReferenceEvaluator
from scipy.special import expit

from inpp import study
from inpp.models import MvIIIEClassifier
from inpp.models.bundle.card import FitReport, Training
from inpp.models.bundle.onnx_export import export_onnx
from inpp.models.ensemble import Ensemble, Member
from inpp.models.mviiie.joint import train_jointly
from inpp.models.predictors import BoostedTrees, Linear
from inpp.models.space import Space
from inpp.models.views import View
from inpp.storage.errors import InputError
from inpp.tables import Boxes, NumericColumn, Schema
from inpp.tables.reading import read_records
from tests.support.models import KEY, bundle_of, clinic_bundle
from tests.support.processes import INPP
from tests.support.tables import as_records, clinic, clinic_schema, infer, release_of, save

FRAME = clinic(80, seed=3)
UNSEEN = as_records(FRAME)
NO_FIT = FitReport(device="cpu", views=(), curves=())


def session_of(bundle):
    return onnxruntime.InferenceSession(export_onnx(bundle).content)


@cache
def two_class_bundle(learner):
    """Only the second class has trees then, and one class is rare, so that its bias matters."""
    frame = clinic(500, seed=1).assign(diagnosis=lambda f: f["diagnosis"].replace("flu", "well"))
    schema = clinic_schema().model_copy(update={"classes": ("asthma", "well")})
    releases = [release_of(as_records(frame, schema), schema)]
    training = Training(learner=learner, search="none", device="cpu", seed=0)
    settings = {"network": {"steps": 100}, "forest": {"trees": 15}}.get(learner)
    stages = train_jointly(releases, schema, settings=settings, **training.options())
    return bundle_of(*list(stages)[-1])


def awkward_rows(schema):
    """Plain rows, and then rows with values on every cut point, beyond the ends, and missing."""
    frame = FRAME.rename(columns={"pulse_lo": "pulse"}).drop(columns=["pulse_hi", "diagnosis"])
    parts = [frame, frame.mask(np.random.default_rng(0).random(frame.shape) < 0.3)]
    for column, _ in schema.numeric():
        values = [*column.grid, column.grid[0] - 1, 3 * column.grid[-1]]
        parts.append(frame.assign(**{column.name: np.resize(values, len(frame))}))
    return pd.concat(parts, ignore_index=True)


def disagreement(bundle, rows, folder, precision):
    """Between onnxruntime and `inpp predict`, each given the rows in its own way."""
    (folder / "m.inpp").write_bytes(bundle.seal(KEY))
    table = save(rows, folder / "rows.csv")
    expected = study.predict(folder / "m.inpp", table, accept_misfit=bundle.schema.names).summary
    session = onnxruntime.InferenceSession(export_onnx(bundle, double=precision is float).content)
    names = json.loads(session.get_modelmeta().custom_metadata_map["features"])
    wards = pd.get_dummies(rows["ward"], prefix="ward", prefix_sep="=", dtype=float)
    columns = rows.join(wards.mask(rows["ward"].isna()))
    probabilities, predictions = session.run(None, {"X": columns[names].to_numpy(precision)})
    assert predictions.tolist() == expected["predictions"]
    return np.abs(probabilities - expected["probabilities"]).max()


@pytest.mark.parametrize("trained", [two_class_bundle, clinic_bundle])
@pytest.mark.parametrize("learner", ["network", "linear", "boosting", "forest", "auto"])
def test_onnx_agrees_with_predict_for_two_classes_and_for_more(learner, trained, tmp_path):
    bundle = trained(learner)
    for precision in (np.float32, float):
        assert disagreement(bundle, awkward_rows(bundle.schema), tmp_path, precision) < 1e-5


def test_the_input_is_float32_unless_double_is_asked_for():
    inputs = session_of(clinic_bundle("linear")).get_inputs()
    assert [(each.name, each.type) for each in inputs] == [("X", "tensor(float)")]


@pytest.mark.parametrize("learner", ["boosting", "forest"])
def test_trees_are_as_the_specification_has_them(learner):
    bundle = two_class_bundle(learner)
    exported = onnx.load_from_string(export_onnx(bundle).content)
    trees = next(node for node in exported.graph.node if node.op_type == "TreeEnsembleRegressor")
    lists = {each.name: list(each.ints) for each in trees.attribute}
    ids = pd.Series(lists["nodes_nodeids"]).groupby(lists["nodes_treeids"]).agg(list)
    assert len(ids) > 1
    assert all(each == list(range(len(each))) for each in ids)

    boxes = UNSEEN.boxes[FRAME["weight"].notna().to_numpy()]
    answers, _ = ReferenceEvaluator(exported).run(None, {"X": boxes.lo.astype(np.float32)})
    np.testing.assert_allclose(answers, bundle.predict_proba(Boxes.exact(boxes.lo)), atol=1e-5)


def stumps_at(values):
    """A model of one number, with a tree that splits at each of `values`, and at none between."""
    column = NumericColumn(name="dose", kind="number", grid=(min(values) - 1, *values, 1e12))
    schema = Schema(label="y", classes=("no", "yes"), columns=(column,))
    space = Space(schema, np.array(column.grid), np.arange(-1.0, len(values) + 1), np.ones(1))
    roots = 3 * np.arange(len(values))
    children = np.full((3 * len(values), 2), -1)
    children[roots] = roots[:, None] + [1, 2]
    thresholds, steps = np.arange(len(values)).repeat(3) * 1.0, np.tile([0, -0.1, 0.1], len(values))
    nodes = roots, children, np.zeros(len(children), int), thresholds
    trees = BoostedTrees(*nodes, steps, np.ones(len(values), int), np.zeros(2))
    member = Member(View.of("midpoint"), {}, np.zeros(1, "f4"), np.ones(1, "f4"), trees)
    return bundle_of(Ensemble(space, [member], np.eye(2), measured=False), NO_FIT)


def test_a_decimal_on_a_split_goes_the_same_way_though_float32_rounds_it():
    values = [-2.3, -2.2, 0, 0.000987, 0.000988, 0.1, 0.3, 36.6, 36.7, 1234.567, 9.87e9, 9.88e9]
    answers, _ = session_of(stumps_at(values)).run(None, {"X": np.float32(values)[:, None]})
    passed = np.arange(len(values))  # a value on a split has not passed it
    np.testing.assert_allclose(answers[:, 1], expit(0.1 * (2 * passed - len(values))), atol=1e-6)


@pytest.mark.parametrize("precision", [np.float32, float])
def test_the_schemas_codes_for_a_missing_number_are_missing_in_onnx_too(precision, tmp_path):
    bundle, codes = clinic_bundle("linear"), {"missing": ("unknown", "999.9", "-9")}
    columns = [
        c.model_copy(update=codes) if c.name == "weight" else c for c in bundle.schema.columns
    ]
    space = replace(
        bundle.model.space, schema=bundle.schema.model_copy(update={"columns": (*columns,)})
    )
    bundle = replace(bundle, model=replace(bundle.model, space=space))
    rows = awkward_rows(bundle.schema)[:30].assign(weight=[999.9, -9, 80] * 10)
    assert disagreement(bundle, rows, tmp_path, precision) < 1e-5


def test_onnx_of_measured_ranges_takes_both_ends(schema, records):
    options = {"search": "none", "views": ["ends"], "settings": {"steps": 30}}
    model = MvIIIEClassifier("network", schema=schema, **options)
    model.fit(records.boxes, records.labels)
    session = session_of(bundle_of(model.model_, model.report_))
    ends = np.stack([UNSEEN.boxes.lo, UNSEEN.boxes.hi], axis=2)
    probabilities, _ = session.run(None, {"X": ends.astype(np.float32)})
    np.testing.assert_allclose(probabilities, model.predict_proba(UNSEEN.boxes), atol=1e-4)


def test_an_svm_is_refused_since_it_holds_boxes():
    with pytest.raises(InputError, match=r"SVM does not export.*boxes.*inpp predict"):
        export_onnx(clinic_bundle("svm"))


def test_a_forest_that_no_onnx_file_could_hold_is_refused(monkeypatch):
    monkeypatch.setattr("inpp.models.bundle.onnx_graph._MOST_TREE_NODES", 100)
    with pytest.raises(InputError, match=r"do not fit an ONNX file.*inpp predict"):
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
