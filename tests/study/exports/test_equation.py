"""A model's equation, applied as docs/models.md says, beside `inpp predict`."""

import csv
import json
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest

from inpp.models.ensemble import Recalibration
from inpp.models.recalibration import recalibrated
from inpp.storage.errors import InputError
from inpp.study import Analyst
from tests.federated.regression.fitting import POOLED, logit, patients, regress
from tests.study.exports import samples
from tests.study.exports.samples import changed, export, predicted, rows_for, stored, trained
from tests.support.models import KEY, clinic_bundle
from tests.support.outcomes import MEASUREMENTS, TIMES

MODELS = {
    "linear": trained("linear"),
    "two views of ranges": samples.two_views,
    "private linear": samples.private_run("linear"),
    "recalibrated splines": samples.recalibrated(samples.regression(**samples.TERMS)),
    "splines": samples.regression(**samples.TERMS),
    "regression of three classes": samples.regression(
        classes=3, spline=["age"], interaction=["dose:ward"]
    ),
    "0.2 groups": stored("release-0.2/groups/compute/models/job1-model2.inpp"),
}


def read(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def value_of(row, patient, earlier):
    if row["kind"] == "intercept":
        return 1
    if row["kind"] == "product":
        return earlier[row["first"]] * earlier[row["second"]]
    cell = patient[row["column"]]
    if cell == "":
        return float(row["if_missing"])
    if row["kind"] == "category":
        return cell == row["category"]
    ends = np.clip(
        [float(end) for end in cell.split(" to ")], float(row["low"]), float(row["high"])
    )
    if row["kind"] == "spline":
        own, (first, *_, before, last) = float(row["knot"]), json.loads(row["knots"])
        a, b, c = (max(ends.mean() - knot, 0) ** 3 for knot in (own, before, last))
        return (a + (c * (before - own) - b * (last - own)) / (last - before)) / (last - first) ** 2
    if row["knot"]:
        ends = np.maximum(ends - float(row["knot"]), 0)
    return ends[-1] - ends[0] if row["kind"] == "width" else ends.mean()


def by_hand(equation, patient, classes):
    scores = defaultdict(lambda: np.zeros(len(classes)))
    weights, values = defaultdict(lambda: np.ones(len(classes))), {}
    for row in equation:
        code, coefficient = classes.index(row["class"]), float(row["coefficient"])
        if row["kind"] == "weight":
            weights[row["part"]][code] = coefficient
        else:
            values[row["term"]] = value_of(row, patient, values)
            scores[row["part"]][code] += coefficient * values[row["term"]]
    totals = sum(weights[part] * np.exp(s) / np.exp(s).sum() for part, s in scores.items())
    return totals / totals.sum()


@pytest.mark.parametrize("name", MODELS)
def test_applied_by_hand_it_gives_the_answers_of_predict(name, tmp_path):
    bundle = MODELS[name](tmp_path)
    out, rows = export(bundle, tmp_path / "e.csv"), rows_for(bundle.schema, 200, beyond=0.1)
    equation, classes = read(out), bundle.schema.classes
    found = [by_hand(equation, patient, classes) for patient in rows.to_dict("records")]
    assert np.abs(found - predicted(out, rows)).max() < 1e-5


@pytest.mark.parametrize("schema", [TIMES, MEASUREMENTS], ids=["time", "measurement"])
def test_by_hand_it_gives_the_risks_or_the_value_and_range_of_predict(schema, tmp_path):
    bundle = samples.of_outcome(schema, spline={"age": [45, 58, 72]})(tmp_path)
    out, rows = export(bundle, tmp_path / "e.csv"), rows_for(schema, 100, beyond=0.1)
    last = [row for row in read(out) if row["kind"] in ("baseline", "margin")]
    terms, ends = read(out)[: -len(last)], np.array([float(row["coefficient"]) for row in last])
    scores = np.array(
        [
            [sum(float(row["coefficient"]) * value_of(row, patient, {}) for row in terms)]
            for patient in rows.to_dict("records")
        ]
    )
    found = 1 - np.exp(-ends * np.exp(scores)) if schema.time else scores + ends * [0, -1, 1]
    assert found == pytest.approx(samples.forecast(out, rows, schema), abs=1e-5, rel=1e-5)
    with pytest.raises(InputError, match="no equation"):
        export(samples.of_ranges(schema)(tmp_path), tmp_path / "none.csv")


def test_a_recalibrated_model_of_several_parts_ends_with_its_powers_and_factors(tmp_path):
    joint = clinic_bundle("linear")
    two = replace(
        joint.model, members=joint.model.members[:1] * 2, fusion=np.tile(np.eye(3), (2, 1))
    )
    own = recalibrated(two, Recalibration(np.array([0.4, -1, 0]), 0.7))
    out, rows = export(replace(joint, model=own), tmp_path / "e.csv"), rows_for(joint.schema, 20)
    parts = read(out)
    power, factor = np.reshape([float(row["coefficient"]) for row in parts[-6:]], (3, 2)).T
    chances = [by_hand(parts[:-6], each, joint.schema.classes) for each in rows.to_dict("records")]
    found = factor * np.power(chances, power)
    assert np.abs(found / found.sum(axis=1, keepdims=True) - predicted(out, rows)).max() < 1e-4


def test_a_regressions_rows_are_the_coefficients_of_statsmodels(tmp_path):
    frame = patients()
    run = regress(tmp_path, frame, site_terms=False)
    bundle = samples.bundle_from(run)
    rows = {row["term"]: row for row in read(export(bundle, tmp_path / "e.csv"))}
    intercept, north, west, age, dose = logit(frame, POOLED).params
    expected = {"intercept": intercept, "age": age, "dose": dose}
    expected |= {"ward=east": 0, "ward=north": north, "ward=west": west}
    found = {term: float(row["coefficient"]) for term, row in rows.items()}
    assert found == pytest.approx(expected, rel=1e-4)
    assert float(rows["age"]["if_missing"]) == pytest.approx(frame["age"].mean())
    assert {row["class"] for row in rows.values()} == {"1"}


def test_splines_and_interactions_have_the_terms_and_coefficients_of_the_report(tmp_path):
    run = regress(tmp_path, patients(), **samples.TERMS)
    bundle = samples.bundle_from(run)
    rows = read(export(bundle, tmp_path / "e.csv"))
    found = {row["term"]: float(row["coefficient"]) for row in rows}
    assert found.pop("ward=north") == 0
    assert found == {
        ":".join(map(str, each.factors)) or "intercept": pytest.approx(each.estimate, rel=1e-5)
        for each in run.report.regression.coefficients
    }
    assert {row["knots"] for row in rows} == {"", "[45, 55, 64, 75]", "[0.001, 0.003, 0.008]"}


def test_users_text_is_no_formula_in_a_spreadsheet(tmp_path):
    bundle = clinic_bundle("linear")
    age, *others, ward = bundle.schema.columns
    columns = (
        age.model_copy(update={"name": "=1+1"}),
        *others,
        ward.model_copy(update={"name": "@ward", "categories": ("+a", "-b", 'c,"', "d\n=e")}),
    )
    schema = {"columns": columns, "classes": ("a", "=b", "-c")}
    rows = read(export(changed(bundle, schema), tmp_path / "e.csv"))
    assert {"'+a", "'-b", 'c,"', "d\n=e"} <= {row["category"] for row in rows}
    for row in rows:
        for name in ("term", "class", "column", "category", "first", "second", "meaning"):
            assert not row[name].startswith(tuple("=+-@"))


@pytest.mark.parametrize(
    ("learner", "options", "code"),
    [
        ("boosting", {"out": "e.csv"}, "no-equation"),
        ("linear", {"out": "e.xlsx"}, "unknown-ending"),
        ("linear", {"out": "e"}, "unknown-ending"),
        ("linear", {"out": "e.html", "double": True}, "unused-option"),
    ],
)
def test_what_cannot_be_written_is_refused(learner, options, code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "m.inpp").write_bytes(clinic_bundle(learner).seal(KEY))
    with pytest.raises(InputError, match=r"\.onnx") as refusal:
        Analyst(tmp_path).export("m.inpp", **options)
    assert refusal.value.code == code
    assert [path.name for path in tmp_path.iterdir()] == ["m.inpp"]


@pytest.mark.parametrize("name", ["e.CSV", "c.html"])
def test_an_earlier_export_is_replaced_and_a_users_file_is_not(name, tmp_path):
    bundle, out = clinic_bundle("linear"), tmp_path / name
    first = export(bundle, out).stat().st_ino
    assert export(bundle, out).stat().st_ino != first
    out.write_text("term,coefficient\n")
    with pytest.raises(InputError, match="--overwrite"):
        export(bundle, out)


def test_a_personalised_models_export_is_for_its_user_alone(tmp_path):
    out = export(changed(clinic_bundle("linear"), personalised_by="north"), tmp_path / "e.csv")
    assert out.stat().st_mode & 0o077 == 0
