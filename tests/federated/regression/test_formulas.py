"""Splines, interactions, reference levels and Wald tests, beside statsmodels on pooled rows."""

import numpy as np
import pytest
import statsmodels.formula.api as smf
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from inpp.models.bundle.archive import Bundle
from inpp.models.bundle.card import Card, Training
from inpp.models.bundle.onnx_export import export_onnx
from inpp.models.formula_options import read_formula
from inpp.reports.federation.regression import coefficient_fields
from inpp.storage.errors import InppError, InputError
from inpp.study.options.groups import Job
from tests.federated.regression.fitting import logit, patients, regress, schema_of
from tests.support.tables import as_records

AGE = {"grid": [0, 50, 55, 120]}
KNOTS = [42, 55, 64, 78]


def bent(x, knots, n):
    """The non-linear function n of a restricted cubic spline, by its textbook formula."""
    own, before, last = knots[n - 1], knots[-2], knots[-1]

    def cube(knot):
        return np.maximum(x - knot, 0) ** 3

    tail = (cube(last) * (before - own) - cube(before) * (last - own)) / (last - before)
    return (cube(own) + tail) / (last - knots[0]) ** 2


def with_pieces(frame):
    return frame.assign(**{f"age{n}": bent(frame["age"], KNOTS, n) for n in (1, 2)})


def their_name(term):
    """Our name for a term, as statsmodels has it."""
    factors = term.replace("age''", "age2").replace("age'", "age1").split(":")
    return ":".join(f"{each.replace('=', '[T.')}]" if "=" in each else each for each in factors)


def wald(peer, wanted):
    rows = np.eye(len(peer.params))[[wanted(name) for name in peer.params.index]]
    found = peer.wald_test(rows, scalar=True)
    return pytest.approx((found.statistic, len(rows), found.pvalue), rel=1e-4)


@pytest.fixture(scope="module")
def fits(tmp_path_factory):
    frame = patients(1_500)
    terms = {"spline": {"age": KNOTS}, "interaction": ["age:ward", ("dose", "age")]}
    run = regress(tmp_path_factory.mktemp("run"), frame, schema_of(frame, AGE), **terms)
    formula = "y ~ (age + age1 + age2) * ward + dose + dose:(age + age1 + age2) + C(site)"
    return run, logit(with_pieces(frame), formula, maxiter=100), frame


def test_coefficients_and_tests_are_those_of_the_pooled_rows(fits):
    run, peer, _ = fits
    fields = coefficient_fields(run.report.regression)
    ours = {their_name(each["term"]): each for each in fields["coefficients"][1:]}
    assert {*ours} == {name for name in peer.params.index[1:] if "site" not in name}
    for name, each in ours.items():
        found = each["estimate"], each["standard_error"]
        assert found == pytest.approx((peer.params[name], peer.bse[name]), rel=1e-4)
    tests = {
        (t["term"], t["part"]): (t["chi_square"], t["df"], t["p_value"]) for t in fields["tests"]
    }
    assert tests == {
        ("age", "whole"): wald(peer, lambda name: "age" in name),
        ("age", "non-linear"): wald(peer, lambda name: "age1" in name or "age2" in name),
        ("dose", "whole"): wald(peer, lambda name: "dose" in name),
        ("ward", "whole"): wald(peer, lambda name: "ward" in name),
        ("age:ward", "interaction"): wald(peer, lambda name: ":ward" in name),
        ("dose:age", "interaction"): wald(peer, lambda name: "dose:" in name),
    }
    assert "age, non-linear part" in run.text


def test_a_column_that_interacts_has_ratios_at_the_others_values(fits):
    run, peer, _ = fits
    (ratio,) = (
        r for r in run.report.regression.ratios if (r.value, r.where) == ("west", {"age": 78})
    )
    weights = {"": 1, "age:": 78, "age1:": bent(78, KNOTS, 1), "age2:": bent(78, KNOTS, 2)}
    row = {f"{name}ward[T.west]": weight for name, weight in weights.items()}
    theirs = peer.t_test(np.array([row.get(name, 0) for name in peer.params.index]))
    expected = theirs.effect.item(), theirs.sd.item()
    assert (ratio.estimate, ratio.standard_error) == pytest.approx(expected, rel=1e-4)
    assert "west against east, where age is 78" in run.text
    assert "78 against 55, where ward is north" in run.text


def test_a_curve_is_the_pooled_fits_at_the_other_columns_reference_or_mean(fits):
    run, peer, frame = fits
    (curve,) = run.report.regression.curves
    rows = frame[:1].assign(ward="east", dose=frame["dose"].mean()).loc[[0, 0]]
    logits = peer.predict(with_pieces(rows.assign(age=[55, 78])), which="linear").to_numpy()
    assert curve.estimates[curve.values.index(78)] == pytest.approx(np.diff(logits)[0], rel=1e-3)


def test_the_stored_model_predicts_as_the_pooled_fit_and_exports(fits):
    run, peer, frame = fits
    about = {"model": "m", "study": "s", "stage": 2, "created": "", "contributions": ()}
    report = run.server.fit_report(run.fitted)
    training = Training(federation=run.settings)
    card = Card(**about, training=training, fit=report, federation=run.report)
    bundle = Bundle.open(Bundle(run.fitted, card).seal(Ed25519PrivateKey.generate()))
    assert bundle.card == card
    chances = bundle.predict_proba(as_records(frame, run.schema).boxes)[:, 1]
    theirs = peer.predict(with_pieces(frame).assign(site=0), which="linear")
    assert np.ptp(np.log(chances / (1 - chances)) - theirs) < 1e-3
    assert chances.sum() == pytest.approx(frame["y"].sum(), rel=1e-4)
    assert export_onnx(bundle).difference < 1e-4


def test_a_reference_level_and_an_empty_combination_of_categories(tmp_path):
    frame = patients(900).assign(sex=np.random.default_rng(3).choice(["f", "m"], 900))
    frame = frame[(frame["sex"] == "f") | (frame["ward"] != "north")]
    run = regress(tmp_path, frame, reference={"ward": "west"}, interaction="ward:sex")
    east = 1 * (frame["ward"] == "east")
    frame = frame.assign(
        east=east, north=1 * (frame["ward"] == "north"), m=1 * (frame["sex"] == "m")
    )
    peer = logit(frame, "y ~ age + dose + east * m + north + C(site)")
    ours = {
        t["term"]: t["estimate"] for t in coefficient_fields(run.report.regression)["coefficients"]
    }
    names = {"ward=east": "east", "ward=north": "north", "ward=east:sex=m": "east:m"}
    assert [ours[name] for name in names] == pytest.approx(
        [*peer.params[[*names.values()]]], rel=1e-4
    )
    assert [each.column for each in run.report.regression.omitted] == ["ward=north:sex=m"]

    schema = schema_of(frame := patients(300))
    with pytest.raises(InppError, check=lambda error: error.code == "empty-reference"):
        regress(tmp_path, frame[frame["ward"] != "west"], schema, reference="ward=west")


def test_knots_far_from_the_rows_or_close_together_still_fit(tmp_path):
    frame = patients(900)
    close = regress(tmp_path, frame, schema_of(frame, AGE), spline="age=59,60,61")
    peer = logit(
        frame.assign(bent=bent(frame["age"], [59, 60, 61], 1)),
        "y ~ age + bent + dose + ward + C(site)",
    )
    assert close.report.regression.log_likelihood == pytest.approx(peer.llf)
    far = regress(tmp_path, frame, schema_of(frame, AGE), spline="age=110,115,120")
    assert [each.column for each in far.report.regression.omitted] == ["age'"]
    assert far.report.regression.log_likelihood == pytest.approx(logit(frame).llf)


def test_knots_come_from_the_schema_and_one_error_lists_every_problem():
    schema = schema_of(patients(), {"grid": list(range(0, 101, 10))})

    def formula(**options):
        return read_formula(Job(mode="regression", **options).training.federation, schema, ["dose"])

    assert formula(spline="age").knots == {"age": (5, 35, 65, 95)}
    with pytest.raises(InputError) as caught:
        formula(
            spline=["ward", "dose", "age=3,2,1", "age=1,2,nan", "age=1,2,300"],
            interaction=["age:age", "age"],
            reference={"age": 1, "ward": "south"},
        )
    for said in ("'dose', which is no", "rising", "0 and 100", "'age:age'", "ward=LEVEL"):
        assert said in str(caught.value)
    with pytest.raises(InputError, match="no use for --spline"):
        _ = Job(mode="federated", spline="age").training


def test_a_term_is_tested_over_all_classes_together(tmp_path):
    frame = patients(900, classes=3)
    run = regress(tmp_path, frame, schema_of(frame, AGE, positive="2"), spline={"age": KNOTS})
    formula = "y ~ age + age1 + age2 + dose + ward + C(site)"
    peer = smf.mnlogit(formula, with_pieces(frame)).fit(disp=False, tol=1e-12)
    is_bent = np.tile(peer.params.index.isin(["age1", "age2"]), 2)
    bends = peer.params.to_numpy().ravel("F")[is_bent]
    covariance = np.asarray(peer.cov_params())[np.ix_(is_bent, is_bent)]
    (ours,) = (each for each in run.report.regression.tests if each.part == "non-linear")
    expected = bends @ np.linalg.solve(covariance, bends), 4
    assert (ours.chi_square, ours.df) == pytest.approx(expected, rel=1e-4)
    assert len(run.report.regression.curves) == 2
