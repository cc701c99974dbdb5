"""A pooled regression beside statsmodels on the same rows in one place."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from inpp.federated.server.reporting import bare_fit
from inpp.models.bundle.archive import Bundle
from inpp.models.bundle.onnx_export import export_onnx
from inpp.reports.federation.regression import describe_regression
from inpp.reports.text import lines_of
from inpp.storage.errors import InppError
from inpp.tables import Schema
from inpp.tables.reading import ReadOptions, bind, read_table
from tests.federated.planned import PlannedFederation
from tests.support.models import KEY, bundle_of
from tests.support.tables import save

WARDS = ["east", "north", "west"]
FORMULA = "y ~ age + dose + ward"


def patients(rows=600, classes=2):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "age": rng.normal(60, 12, rows).round(1),
            "dose": rng.lognormal(-6, 0.7, rows).round(6),
            "ward": rng.choice(WARDS, rows),
            "patient": np.arange(rows),
        }
    )
    risk = 0.05 * (frame["age"] - 60) + 150 * frame["dose"] + (frame["ward"] == "west") - 1.5
    chances = risk.to_numpy()[:, None] * np.arange(classes) + rng.gumbel(size=(rows, classes))
    return frame.assign(y=chances.argmax(axis=1))


def regress(folder, frame, **settings):
    """Among three owners. The schema's ends are narrower than the ages."""
    columns = [{"name": "age", "kind": "number", "grid": [40, 50, 55, 80], "unit": "year"}]
    columns += [
        {"name": name, "kind": "number", "grid": [0, 0.002, 0.03 if name == "dose" else 999]}
        for name in frame.columns.difference(["age", "ward", "patient", "y"])
    ]
    columns += [{"name": "ward", "kind": "category", "categories": WARDS, "ordered": True}]
    classes = [str(code) for code in range(max(frame["y"].max() + 1, 2))]
    schema = Schema.model_validate({"label": "y", "classes": classes, "columns": columns})
    options, owners = ReadOptions(person_column="patient"), []
    for _, part in frame.groupby(frame["patient"] % 3):
        table = read_table(save(part, folder / "rows.csv"), schema, options)
        owners.append(bind(table, schema, options, clip=False))
    run = PlannedFederation(folder, owners, schema=schema, **{"secure": False} | settings)
    run.fitted = run.run()
    run.text = " ".join(lines_of(describe_regression(run.report.regression, schema)))
    return run


def check(run, peer, outcome="1", column=slice(None)):
    ours = {
        f"ward[T.{each.category}]" if each.category else each.column or "Intercept": each
        for each in run.report.regression.coefficients
        if each.outcome == outcome
    }
    for field, theirs in (("estimate", peer.params), ("standard_error", peer.bse)):
        theirs = theirs if theirs.ndim == 1 else theirs.iloc[:, column]
        found = {name: getattr(each, field) for name, each in ours.items()}
        assert found == pytest.approx(theirs.to_dict(), rel=1e-4)
    return ours


def logit(frame, formula=FORMULA, **options):
    return smf.logit(formula, frame).fit(disp=False, tol=1e-12, **options)


def test_secure_sums_give_the_pooled_fit_in_the_user_s_units(tmp_path):
    frame = patients()
    run, peer = regress(tmp_path, frame, secure=True), logit(frame)
    age = check(run, peer)["age"]
    assert [age.low, age.high] == pytest.approx(np.exp(peer.conf_int().loc["age"]).tolist())
    assert age.p_value == pytest.approx(peer.pvalues["age"], rel=1e-2)
    assert len(run.report.rounds) < 10
    assert "for each year" in run.text


def test_errors_are_clustered_by_person(tmp_path):
    frame = patients(200)
    frame = frame.loc[frame.index.repeat(1 + frame.index % 5)].sample(frac=1, random_state=0)
    frame["age"] += np.random.default_rng(1).normal(0, 1, len(frame)).round(1)
    run = regress(tmp_path, frame)
    check(run, logit(frame, cov_type="cluster", cov_kwds={"groups": frame["patient"]}))
    assert "clustered by person, of whom there are 200" in run.text


def test_a_gap_takes_the_pooled_mean_and_the_text_says_so(tmp_path):
    frame = patients()
    frame["age"] = frame["age"].mask(frame.index % 4 == 0)
    run = regress(tmp_path, frame)
    check(run, peer := logit(filled := frame.fillna({"age": frame["age"].mean()})))
    assert "filled with the pooled mean" in run.text
    assert run.report.regression.gaps == {"age": 0.25}

    expected = peer.predict(filled.assign(age=filled["age"].clip(40, 80))[::3])
    sealed = Bundle.open(bundle_of(run.fitted, bare_fit(run.fitted, {})).seal(KEY))
    answers = sealed.predict_proba(run.clients[10].boxes)[:, 1]
    assert answers == pytest.approx(expected.to_numpy(), abs=1e-4)
    export_onnx(sealed, double=True)  # which compares its answers, with gaps too


def test_three_classes_give_the_multinomial_fit(tmp_path):
    frame = patients(classes=3)
    run, peer = regress(tmp_path, frame), smf.mnlogit(FORMULA, frame).fit(disp=False, tol=1e-12)
    for column, outcome in enumerate("12"):
        check(run, peer, outcome, column)


def test_collinear_and_constant_columns_are_named_and_the_rest_is_fitted(tmp_path):
    frame = patients()
    run = regress(tmp_path, frame.assign(months=12 * frame["age"], flat=3))
    check(run, logit(frame))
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
    (tmp_path / "again").mkdir()
    check(regress(tmp_path / "again", frame, leave_out=("days",)), logit(frame))


def test_rows_of_one_class_give_no_fit(tmp_path):
    with pytest.raises(InppError, match="all of one class"):
        regress(tmp_path, patients(60).assign(y=0))
