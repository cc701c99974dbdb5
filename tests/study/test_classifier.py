"""A loaded model among scikit-learn's tools."""

import io
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn import metrics
from sklearn.calibration import CalibratedClassifierCV, CalibrationDisplay
from sklearn.frozen import FrozenEstimator
from sklearn.inspection import partial_dependence, permutation_importance
from sklearn.model_selection import cross_val_score

from inpp import study
from inpp.models.mviiie.joint import train_jointly
from inpp.study import InputError
from tests.support.models import KEY, SIGNER, bundle_of
from tests.support.pages import SCRIPT, Page
from tests.support.processes import invoke
from tests.support.tables import as_records, clinic, clinic_schema, release_of, save

HEAT = "temperature (C)"


def patients(rows, seed):
    frame = clinic(rows, seed, ["asthma", "flu"])
    frame[HEAT] += np.random.default_rng(seed).normal(0, 0.7, rows)
    return frame


@pytest.fixture(scope="module")
def file_with(tmp_path_factory):
    """One fit, saved under any names for its two classes."""
    schema = clinic_schema().model_copy(update={"classes": ("asthma", "flu")})
    release = release_of(as_records(patients(200, 0), schema), schema)
    *_, (fit, report) = train_jointly(
        [release], schema, learner="svm", search="none", random_state=0
    )

    def saved(*classes):
        space = replace(fit.space, schema=schema.model_copy(update={"classes": classes}))
        path = tmp_path_factory.mktemp("model") / "model.inpp"
        path.write_bytes(bundle_of(replace(fit, space=space), report).seal(KEY))
        return path

    return saved


@pytest.mark.parametrize(
    "labels", [(0, 1), (True, False), ("well", "Ill"), ("a2", "a10"), (2.0, 10.0)]
)
def test_classes_equal_the_users_labels_and_scorers_agree_with_evaluate(labels, file_with):
    model, frame = study.load_model(str(file_with(*map(str, labels)))), patients(80, 1)
    y = frame["diagnosis"] = frame["diagnosis"].map({"asthma": labels[0], "flu": labels[1]})
    assert model.classes_.tolist() == sorted(labels)
    result = study.evaluate(model, frame, positive=labels[1])
    assert result.auroc.value > 0.8
    assert metrics.get_scorer("roc_auc")(model, frame, y) == pytest.approx(result.auroc.value)
    loss = -metrics.get_scorer("neg_log_loss")(model, frame, y)
    assert loss == pytest.approx(result.log_loss.value)
    assert model.score(frame, y) == pytest.approx(result.accuracy.value)
    assert study.predict(model, frame).frame["prediction"].tolist() == list(model.predict(frame))


def test_labels_that_only_look_like_numbers_can_be_kept_as_text(file_with):
    model = study.load_model(file_with("2", "10"), classes=pd.Series(["2", "10", "2"]))
    assert model.classes_.tolist() == ["10", "2"]


def test_columns_go_by_name_and_answers_are_those_of_the_command(file_with, tmp_path):
    path, frame = file_with("asthma", "flu"), patients(20, 2)
    printed = invoke("predict", path, save(frame, tmp_path / "t.csv")).stdout
    expected = pd.read_csv(io.StringIO(printed))[["p_asthma", "p_flu"]].to_numpy()
    model = pickle.loads(pickle.dumps(study.load_model(path, signer=SIGNER)))  # noqa: S301
    shuffled = frame.iloc[::-1, ::-1].assign(extra=1).astype({"ward": "category", "age": "Int64"})
    assert model.predict_proba(shuffled)[::-1] == pytest.approx(expected, abs=1e-6)
    assert model.predict_proba(frame.set_index("ward")) == pytest.approx(expected, abs=1e-6)
    answers = study.predict(path, shuffled, keep="age").frame
    assert answers.sort_index()["p_flu"].to_numpy() == pytest.approx(expected[:, 1], abs=1e-6)

    exact = frame.assign(pulse=frame["pulse_lo"])[model.feature_names_in_]
    assert np.array_equal(model.predict_proba(exact.to_numpy()), model.predict_proba(exact))
    with pytest.raises(InputError, match="no column 'weight'"):
        model.predict(frame.drop(columns="weight"))
    with pytest.raises(InputError, match=r"shape \(3, 2\)"):
        model.predict(np.zeros((3, 2)))


def test_a_models_translations_hold_wherever_it_is_used(file_with):
    path, frame = file_with("asthma", "flu"), patients(40, 3)
    own = frame.rename(columns={HEAT: "fever"}).assign(diagnosis=frame["diagnosis"] == "asthma")
    model = study.load_model(
        path, map_column={"fever": HEAT}, map_class={True: "asthma", False: "flu"}
    )
    assert model.predict(own).tolist() == list(study.load_model(path).predict(frame) == "asthma")
    assert study.evaluate(model, own).accuracy == study.evaluate(path, frame).accuracy


def test_inspection_tools_find_what_the_model_uses(file_with):
    model, frame = study.load_model(file_with("0", "1")), patients(80, 4)
    y = (frame.pop("diagnosis") == "flu").astype(int)
    frame["pulse"] = (frame.pop("pulse_lo") + frame.pop("pulse_hi")) / 2
    drops = permutation_importance(model, frame, y, scoring="roc_auc", n_repeats=2, random_state=0)
    assert frame.columns[drops.importances_mean.argmax()] == HEAT
    (risks,) = partial_dependence(model, frame, [HEAT], grid_resolution=3)["average"]
    assert risks[0] < 0.5 < risks[-1]
    by_ward = partial_dependence(model, frame, ["ward"], categorical_features=["ward"])
    assert by_ward["average"].shape == (1, 4)

    axes, chances = Figure().subplots(), model.predict_proba(frame)[:, 1]
    curve = metrics.RocCurveDisplay.from_estimator(model, frame, y, ax=axes)
    assert curve.roc_auc == pytest.approx(metrics.roc_auc_score(y, chances))
    assert np.array_equal(
        CalibrationDisplay.from_estimator(model, frame, y, ax=axes).y_prob, chances
    )
    assert CalibratedClassifierCV(FrozenEstimator(model), cv=2).fit(frame, y).score(frame, y) > 0.7
    with pytest.raises(InputError, match="cannot be fitted again"):
        cross_val_score(model, frame, y, cv=2, error_score="raise")


def test_a_notebook_shows_tables_in_which_users_text_stays_text(file_with, tmp_path):
    model = study.load_model(file_with(SCRIPT, "flu"))
    frame = patients(40, 5).replace({"asthma": SCRIPT})
    frame["site"] = frame["ward"].replace({"east": SCRIPT})
    for shown in (model, study.evaluate(model, frame, by="site"), study.predict(model, frame)):
        (tmp_path / "cell.html").write_text(shown._repr_html_())
        page = Page(tmp_path / "cell.html")
        assert page.is_inert()
        assert "table" in page.tags
        assert SCRIPT in page.text
        assert " at 0x" not in repr(shown)
    assert "AUROC" in repr(study.evaluate(model, frame))


def test_a_model_is_saved_as_it_was_signed_and_never_over_another_file(file_with, tmp_path):
    model = study.load_model(path := file_with("0", "1"))
    model.save(str(tmp_path / "copy.inpp"))
    assert (tmp_path / "copy.inpp").read_bytes() == path.read_bytes()
    with pytest.raises(InputError, match="is not a model"):
        model.save(save(clinic(3), tmp_path / "t.csv"))
    with pytest.raises(InputError, match="not by the expected key"):
        study.evaluate(model, patients(9, 0), signer="0" * 64)
