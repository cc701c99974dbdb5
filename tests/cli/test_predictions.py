"""Predictions that can be joined back."""

import csv
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from inpp.models.bundle.archive import Bundle
from inpp.models.bundle.card import Training
from inpp.models.mviiie.joint import train_jointly
from inpp.parties.computation.store.catalogue import bundle_path
from inpp.protocol.identity import Role
from inpp.storage.errors import InputError
from tests.support.models import KEY, bundle_of, publish
from tests.support.processes import invoke
from tests.support.study import LocalStudy
from tests.support.tables import as_records, clinic, infer, release_of, save

pytestmark = pytest.mark.usefixtures("forked")

MODEL = Path(__file__).parents[1] / "fixtures" / "format-1" / "svm.inpp"
OURS = ["prediction", "p_asthma", "p_flu", "p_well"]
HEADER = "id,age,temperature (C),weight,pulse_lo,pulse_hi,ward\n"
VALUES = "40,37.5,70,65,80,east"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


def predict(content, *options, model=MODEL):
    """The rows that are printed, and what is said beside them."""
    Path("new.csv").write_text(content if isinstance(content, str) else content.to_csv(index=False))
    done = invoke("predict", model, "new.csv", *options)
    return json.loads(done.stdout) if "--json" in options else rows_of(done.stdout), done.stderr


def column(rows, name):
    return [row[name] for row in rows]


def test_the_new_options_only_add_columns_and_keys():
    frame, options = clinic(5).assign(id=list("abcde")), ("--keep=id", "--row-numbers", "--notes")
    (plain, _), (full, _) = predict(frame), predict(frame, *options)
    assert (list(plain[0]), list(full[0])) == (OURS, ["row", "id", *OURS, "notes"])
    assert plain == [{name: row[name] for name in OURS} for row in full]
    (plain, _), (full, _) = predict(frame, "--json"), predict(frame, *options, "--json")
    assert list(plain) == ["classes", "predictions", "probabilities"]
    assert plain.items() <= full.items()
    assert (full["kept"], full["row_numbers"]) == ({"id": list("abcde")}, [2, 3, 4, 5, 6])


@pytest.mark.parametrize("writer", ["to_csv", "to_parquet", "to_excel"])
def test_kept_columns_keep_their_text(writer):
    ids = ["00042", "1e5", "1.50", "NA", 'Zoë "Z", jr']
    frame = clinic(5).assign(id=ids, nhs=[9434765919123.0, 1.0, 2.0, 3.0, 4.0])
    name = "new.xlsx" if writer == "to_excel" else "new"
    getattr(frame, writer)(name, index=False)
    rows = rows_of(invoke("predict", MODEL, name, "--keep=id", "--keep=nhs").stdout)
    assert column(rows, "id") == ids
    assert rows[0]["nhs"].removesuffix(".0") == "9434765919123"


def test_kept_text_is_no_formula_in_csv_and_unchanged_in_json():
    frame = clinic(2).assign(**{"=name": ["=1+1", "@cmd"]})
    assert column(predict(frame, "--keep", "=name")[0], "'=name") == ["'=1+1", "'@cmd"]
    assert predict(frame, "--keep", "=name", "--json")[0]["kept"] == {"=name": ["=1+1", "@cmd"]}


def test_a_kept_column_gives_way_to_ours_and_is_not_lost():
    own = {"Prediction": "a", "row": "b", "notes": "c", "input_notes": "d", "p_flu": "e"}
    keep = [f"--keep={name}" for name in own]
    (row,), said = predict(clinic(1).assign(**own), *keep, "--notes", "--row-numbers")
    headers = ["input_Prediction", "input_row", "input_input_notes", "input_notes", "input_p_flu"]
    assert list(row) == ["row", *headers, *OURS, "notes"]
    assert [row[header] for header in headers] == list("abcde")
    assert "'row' is headed 'input_row'" in said


def test_a_kept_column_is_found_in_any_spelling_or_the_error_names_it():
    content = f"{HEADER.replace('age', 'Years')}7,{VALUES}\n"
    (row,), _ = predict(content, "--keep=ID", "--keep=id", "--keep=years", "--map-column=Years=age")
    assert list(row.items())[:2] == [("id", "7"), ("Years", "40")]
    with pytest.raises(InputError, match="no column 'mrn' for --keep"):
        predict(f"{HEADER}7,{VALUES}\n", "--keep=mrn")


@pytest.mark.parametrize("padding", ["", ",,,,,,"])
@pytest.mark.parametrize(
    "ids",
    [
        ("00041", "00042", "00043"),
        ("P1", "P2", "P3"),
        ("#1", "#2", "#3"),
        ("MRN 001", "MRN 002", "MRN 003"),
        ("Bo O'Hara", "Ann Lee", "Maria de la Cruz"),
    ],
)
def test_a_patient_with_only_an_id_keeps_a_line_and_a_footer_gets_none(ids, padding):
    lines = [ids[0] + padding, f"{ids[1]},{VALUES}", ids[2] + padding]
    content = HEADER + "\n".join([*lines, "Exported by the ward" + padding]) + "\n"
    rows, said = predict(content, "--keep=id", "--notes")
    assert column(rows, "id") == list(ids)
    assert column(rows, "notes") == ["blank: every column", "", "blank: every column"]
    assert "every value is blank in 2 rows (rows 2, 4)" in said
    assert "(row 5)" in said
    assert len(predict(content)[0]) == 3


def test_every_line_has_a_row_number_or_is_counted_aloud():
    record = f"7,{VALUES}\n"
    content = f"Ward list\n{HEADER}{record}\n,,,,,,\n{HEADER}# checked\n{record}Total,{VALUES}\n"
    rows, said = predict(content, "--row-numbers")
    assert column(rows, "row") == ["3", "8"]
    assert all(said.count(f"(row {number})") == 1 for number in (1, 4, 5, 6, 7, 9))


def test_notes_say_what_was_wrong_with_each_row():
    expected = {
        VALUES: "",
        "630,37.5,70,65,80,east": "beyond the range: age",
        "65+,NA,,65,80,EAST": "blank: temperature (C), weight",
        "40,37.5,70,65,,moon": "one end blank: pulse; unknown category: ward",
        "40,-1,70,,,?": "blank: pulse, ward; beyond the range: temperature (C)",
    }
    rows, _ = predict(HEADER + "".join(f"7,{cells}\n" for cells in expected), "--notes")
    assert column(rows, "notes") == list(expected.values())
    lacking = clinic(1).assign(weight=70).drop(columns="ward")
    assert predict(lacking, "--notes", "--allow-missing-columns")[0][0]["notes"] == "blank: ward"


def test_earlier_predictions_are_replaced_whatever_they_kept_but_not_a_users_copy():
    frame = clinic(3).assign(id=list("abc"), notes="x")
    for options in (["--keep=id", "--keep=notes", "--row-numbers", "--notes"], [], ["--keep=ward"]):
        predict(frame, *options, "--out=p.csv")
    mine = pd.read_csv("p.csv", dtype=str)
    mine.insert(0, "my verdict", "agree")
    save(mine, "p.csv")
    with pytest.raises(InputError, match="--overwrite"):
        predict(frame, "--out=p.csv")


def one_in_four(rare, common):
    return clinic(300, classes=[rare, common, common, common])


@pytest.mark.parametrize(("rare", "common"), [("flu", "well"), ("well", "flu")])
def test_a_threshold_is_for_the_class_that_was_rarer_in_training(rare, common):
    """The model does not record that class, and every new patient is of it."""
    frame = one_in_four(rare, common)
    schema = infer(save(frame, Path("train.csv")))[0]
    release = release_of(as_records(frame, schema), schema)
    *_, stage = train_jointly([release], schema, learner="svm", search="none", random_state=0)
    Path("m.inpp").write_bytes(bundle_of(*stage).seal(KEY))
    new = clinic(40, seed=1, classes=[rare])
    chances = np.array(column(predict(new, model="m.inpp")[0], f"p_{rare}"), float)
    cut = float(np.sort(chances)[9:11].mean())

    found, said = predict(new, "--threshold", cut, "--json", model="m.inpp")
    assert (found["positive"], found["threshold"]) == (rare, cut)
    assert found["predictions"] == [rare if chance > cut else common for chance in chances]
    assert f"called {rare!r}" in said
    rows, _ = predict(new, "--threshold=0", "--positive", common.upper(), model="m.inpp")
    assert set(column(rows, "prediction")) == {common}

    with pytest.raises(InputError, match="'cold' is not a class"):
        predict(new, "--threshold=0.1", "--positive=cold", model="m.inpp")
    Path("m.inpp").write_bytes(bundle_of(*stage, training=Training(balance_classes=True)).seal(KEY))
    with pytest.raises(InputError, match="--positive CLASS"):
        predict(new, "--threshold=0.1", model="m.inpp")


def test_a_study_records_its_rarer_class_and_a_remote_threshold_uses_it(tmp_path):
    frame = one_in_four("flu", "well")
    schema = infer(save(frame, Path("train.csv")))[0]
    with LocalStudy(tmp_path, schema) as study:
        study.upload(study.join("north"), release_of(as_records(frame, schema), schema))
        model = study.train(learner="svm").models[-1]
        study.join("analyst", Role.RESULTS)
        options = "--home=analyst", "--remote", "--threshold=0", "--json"
        found = json.loads(invoke("results", "predict", "train.csv", *options).stdout)
        assert Bundle.load(bundle_path(study.home, model)).card.rarer_class == "flu"
    assert set(found["predictions"]) == {"flu"}


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--threshold=0.1", "is for two classes"),
        ("--threshold=10", "from 0 to 1"),
        ("--threshold=nan", "from 0 to 1"),
        ("--positive=flu", "Add --threshold"),
    ],
)
def test_a_threshold_that_cannot_apply_is_refused(option, cause):
    with pytest.raises(InputError, match=cause):
        predict(clinic(1), option)


def test_results_predict_names_its_model_and_sends_nothing_that_is_kept(study):
    publish(study, "svm")
    newest = publish(study, "svm")
    study.join("analyst", Role.RESULTS)
    save(clinic(3).assign(id=["00041", "00042", "00043"]), "new.csv")
    command = "results", "predict", "new.csv", "--home=analyst"
    joining = "--keep=id", "--keep=age", "--row-numbers", "--notes"

    local = invoke(*command, *joining)
    assert f"Predicted with {newest}" in local.stderr
    assert "box" not in local.stderr
    with pytest.raises(InputError, match="for --keep"):
        invoke(*command, "--remote", "--keep=mrn")
    assert not study.wiretap.of("Predict")

    assert json.loads(invoke(*command, "--remote", "--json").stdout)["model"] == newest
    bare = study.wiretap.of("Predict")
    remote = invoke(*command, "--remote", *joining)
    assert study.wiretap.of("Predict") == bare * 2
    assert "for a box of ranges around the row, and not for the patient" in remote.stderr
    assert column(rows_of(remote.stdout), "id") == column(rows_of(local.stdout), "id")


def test_a_file_that_is_written_in_parts_is_the_same(monkeypatch):
    frame = clinic(7).assign(id=list("abcdefg"), weight=[70, None] * 3 + [70])
    options = "--keep=id", "--row-numbers", "--notes"
    whole, _ = predict(frame, *options)
    monkeypatch.setattr("inpp.study.predictions._ROWS_AT_ONCE", 3)
    assert predict(frame, *options)[0] == whole
    predict(frame, *options, "--out=out.csv")
    assert rows_of(Path("out.csv").read_text()) == whole


def test_a_failure_after_the_first_part_leaves_the_earlier_file(monkeypatch):
    predict(clinic(2), "--out=out.csv")
    before, answer = Path("out.csv").read_bytes(), Bundle.predict_proba

    def failing(bundle, boxes):
        if len(boxes) == 2:
            raise MemoryError
        return answer(bundle, boxes)

    monkeypatch.setattr("inpp.study.predictions._ROWS_AT_ONCE", 5)
    monkeypatch.setattr(Bundle, "predict_proba", failing)
    with pytest.raises(MemoryError):
        predict(clinic(7), "--out=out.csv")
    assert Path("out.csv").read_bytes() == before
    assert sorted(path.name for path in Path().iterdir()) == ["new.csv", "out.csv"]
