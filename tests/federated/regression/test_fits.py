"""A pooled regression beside statsmodels on the same rows in one place."""

import numpy as np
import pytest
import statsmodels.formula.api as smf

from inpp.models.bundle.archive import Bundle
from inpp.models.bundle.onnx_export import export_onnx
from inpp.storage.errors import InppError
from tests.federated.regression.fitting import FORMULA, POOLED, check, logit, patients, regress
from tests.support.models import KEY, bundle_of

BOTH_WAYS = pytest.mark.parametrize(("site_terms", "formula"), [(True, FORMULA), (False, POOLED)])


def test_secure_sums_give_the_pooled_fit_in_the_user_s_units(tmp_path):
    frame = patients()
    run, peer = regress(tmp_path, frame, secure=True), logit(frame)
    age = check(run, peer)["age"]
    assert [age.low, age.high] == pytest.approx(np.exp(peer.conf_int().loc["age"]).tolist())
    assert age.p_value == pytest.approx(peer.pvalues["age"], rel=1e-2)
    assert len(run.report.rounds) < 10
    assert "for each year" in run.text


@BOTH_WAYS
def test_errors_are_clustered_by_person(tmp_path, site_terms, formula):
    frame = patients(200)
    frame = frame.loc[frame.index.repeat(1 + frame.index % 5)].sample(frac=1, random_state=0)
    frame["age"] += np.random.default_rng(1).normal(0, 1, len(frame)).round(1)
    run = regress(tmp_path, frame, site_terms=site_terms)
    check(run, logit(frame, formula, cov_type="cluster", cov_kwds={"groups": frame["patient"]}))
    assert "clustered by person, of whom there are 200" in run.text


def test_a_gap_takes_the_pooled_mean_and_the_text_says_so(tmp_path):
    frame = patients()
    frame["age"] = frame["age"].mask(frame.index % 4 == 0)
    filled = frame.fillna({"age": frame["age"].mean()})
    check(regress(tmp_path, frame), logit(filled))
    run = regress(tmp_path, frame, site_terms=False)
    check(run, peer := logit(filled, POOLED))
    assert "filled with the pooled mean" in run.text
    assert run.report.regression.gaps == {"age": 0.25}

    expected = peer.predict(filled.assign(age=filled["age"].clip(40, 80))[::3])
    sealed = Bundle.open(bundle_of(run.fitted, run.server.fit_report(run.fitted)).seal(KEY))
    answers = sealed.predict_proba(run.clients[10].boxes)[:, 1]
    assert answers == pytest.approx(expected.to_numpy(), abs=1e-4)
    export_onnx(sealed, double=True)  # which compares its answers, with gaps too


@BOTH_WAYS
def test_three_classes_give_the_multinomial_fit(tmp_path, site_terms, formula):
    frame = patients(classes=3)
    run = regress(tmp_path, frame, site_terms=site_terms)
    peer = smf.mnlogit(formula, frame).fit(disp=False, tol=1e-12)
    for column, outcome in enumerate("12"):
        check(run, peer, outcome, column)


@BOTH_WAYS
def test_collinear_and_constant_columns_are_named_and_the_rest_is_fitted(
    tmp_path, site_terms, formula
):
    frame = patients()
    run = regress(tmp_path, frame.assign(months=12 * frame["age"], flat=3), site_terms=site_terms)
    check(run, logit(frame, formula))
    assert "'months' has no odds ratio. It is collinear with 'age'" in run.text
    assert "'flat' has no odds ratio. It never varies." in run.text


def test_a_category_of_one_class_is_named_and_the_rest_is_fitted(tmp_path):
    frame = patients()
    frame.loc[frame["ward"] == "north", "y"] = 0
    run = regress(tmp_path, frame)
    check(run, logit(frame[frame["ward"] != "north"]))
    assert "'north' in 'ward' has no odds ratio. It shows separation" in run.text
    assert np.isfinite(run.fitted.predict_proba(run.clients[10].boxes)).all()


@pytest.mark.parametrize("share", [1, 0.1])
def test_a_column_that_gives_the_class_away_is_named_and_can_be_left_out(tmp_path, share):
    frame = patients()
    frame["days"] = frame["y"] * (frame.index < share * len(frame)) * (1 + frame.index % 9)
    with pytest.raises(InppError, match=r"separation: 'days' can tell.*--leave-out"):
        regress(tmp_path, frame)
    check(regress(tmp_path, frame, leave_out=("days",)), logit(frame))


def test_rows_of_one_class_give_no_fit(tmp_path):
    with pytest.raises(InppError, match="all of one class"):
        regress(tmp_path, patients(60).assign(y=0))
