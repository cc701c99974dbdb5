"""No way of predicting answers for a table that it would misread, and answers are private."""

import os
import stat

import pytest
from sklearn.inspection import partial_dependence, permutation_importance

from inpp import study
from inpp.models.mviiie.joint import train_jointly
from inpp.protocol.identity import Role
from inpp.study import InputError
from tests.support.models import KEY, bundle_of, clinic_bundle, publish
from tests.support.study import LocalStudy
from tests.support.tables import as_records, clinic, clinic_schema, release_of, save

HEAT = "temperature (C)"
PATIENTS = clinic(80, seed=3)
MISFITS = {
    "weight": PATIENTS.assign(weight=PATIENTS["weight"] * 1000),
    "ward": PATIENTS.assign(ward=PATIENTS["ward"].str[0]),
}
WAYS = [
    ("predict", ["model.inpp"], {}),
    ("evaluate", ["model.inpp"], {}),
    ("results predict", [], {"home": "analyst"}),
    ("results predict", [], {"home": "analyst", "remote": True}),
]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with LocalStudy(folder := tmp_path_factory.mktemp("study")) as running:
        publish(running, "svm")
        running.join("analyst", Role.RESULTS)
        (folder / "model.inpp").write_bytes(clinic_bundle("svm").seal(KEY))
        yield running


@pytest.fixture(scope="module", params=[True, False], ids=["fine", "coarse"])
def model_file(request, tmp_path_factory):
    schema = clinic_schema(fine=request.param)
    release = release_of(as_records(clinic(300), schema), schema)
    *_, fitted = train_jointly([release], schema, learner="svm", search="none", random_state=0)
    path = tmp_path_factory.mktemp("model") / "model.inpp"
    path.write_bytes(bundle_of(*fitted).seal(KEY))
    return path


@pytest.mark.parametrize("column", MISFITS)
@pytest.mark.parametrize(("name", "model", "options"), WAYS)
def test_a_misfit_stops_until_its_own_column_is_accepted(
    ask, served, monkeypatch, tmp_path, name, model, options, column
):
    monkeypatch.chdir(served.folder)
    table, out = save(MISFITS[column], tmp_path / "new.csv"), tmp_path / "out"
    sent = served.wiretap.of("Predict")
    for other in ({}, {"accept_misfit": "age"}):
        with pytest.raises(InputError, match=f"wrong results, pass --accept-misfit {column}"):
            ask(name, *model, table, out=out, **options, **other)
    assert (out.exists(), served.wiretap.of("Predict")) == (False, sent)
    assert ask(name, *model, table, out=out, accept_misfit=column, **options).summary["rows"] == 80


@pytest.mark.parametrize(("name", "model", "options"), [w for w in WAYS if w[0] != "evaluate"])
def test_only_their_user_can_read_predictions(
    ask, served, monkeypatch, tmp_path, name, model, options
):
    monkeypatch.chdir(served.folder)
    table, out = save(PATIENTS, tmp_path / "new.csv"), tmp_path / "out.csv"
    before = os.umask(0o022)
    try:
        for _ in ("a new file", "in place of one that anyone could read"):
            ask(name, *model, table, out=out, **options)
            assert stat.S_IMODE(out.stat().st_mode) == 0o600
            out.chmod(0o644)
    finally:
        os.umask(before)


@pytest.mark.parametrize("column", MISFITS)
def test_a_loaded_model_stops_too(model_file, column):
    model, frame = study.load_model(model_file), MISFITS[column]
    for call in (model.predict_proba, model.predict, lambda rows: study.predict(model, rows)):
        with pytest.raises(InputError, match=f"--accept-misfit {column}"):
            call(frame)
    accepting = study.load_model(model_file, accept_misfit=column)
    assert accepting.predict_proba(frame).shape == (80, 3)
    assert accepting.score(frame, frame["diagnosis"]) > 0.8
    assert len(study.predict(accepting, frame).frame) == 80


def complete_rows():
    X = PATIENTS.dropna()
    X = X.assign(pulse=(X["pulse_lo"] + X["pulse_hi"]) / 2).drop(columns=["pulse_lo", "pulse_hi"])
    return X, X.pop("diagnosis")


def test_the_rows_that_inspection_tools_make_up_are_no_misfit(model_file):
    model, (X, y) = study.load_model(model_file), complete_rows()
    asthma, _, well = partial_dependence(model, X, [HEAT], grid_resolution=4)["average"]
    assert asthma[0] > 0.5 > asthma[-1]
    assert well[0] < 0.5 < well[-1]
    by_ward = partial_dependence(model, X, ["ward"], categorical_features=["ward"])
    assert by_ward["average"].shape == (3, 4)
    drops = permutation_importance(model, X, y, n_repeats=2, random_state=0).importances_mean
    assert X.columns[drops.argmax()] == HEAT


def test_a_partial_dependence_reaches_the_most_extreme_patient(model_file):
    """With under 100 values, the default grid gives all rows each of them in turn."""
    model, (X, _) = study.load_model(model_file), complete_rows()
    X["weight"] = X["weight"].round(-1).mask(X.index == X.index[0], 38.0)
    found = partial_dependence(model, X, ["weight"])
    assert found["grid_values"][0][0] == 38
    assert found["average"].sum(axis=0) == pytest.approx(1)
