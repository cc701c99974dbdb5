"""Columns that give people away, in tables that come without a person column."""

import shlex

import numpy as np
import pytest

from inpp.storage.errors import InputError
from inpp.tables.reading import ReadOptions, read_table
from inpp.tables.reading.whose.identifiers import find_identifiers
from tests.support.tables import (
    PEOPLE,
    as_records,
    clinic,
    clinic_schema,
    infer,
    public,
    save,
    visits,
)

LETTERS = np.array(list("bcdfghjklmnpqrstvwxz"))
WRITTEN = {
    "number": lambda n: 5000 + n,
    "serial": lambda n: 4_000_000 + n * 7919,
    "code": lambda n: f"K-{n * 37 % 101:04}",
    "name": lambda n: f"{LETTERS[n % 20].upper()}ara {LETTERS[n // 20].upper()}olm",
}


def with_ids(header, kind, people=30, each=6):
    frame = visits(people, each).rename(columns={"patient": header})
    frame[header] = [WRITTEN[kind](int(text[1:])) for text in frame[header]]
    return frame.sample(frac=1, random_state=0)


@pytest.mark.parametrize("header", ["Patient ID", "subjectNo", "MRN", "name", "kdnr"])
@pytest.mark.parametrize("kind", WRITTEN)
def test_a_repeating_id_or_name_is_left_out_with_a_warning_that_quotes_none(tmp_path, header, kind):
    frame = with_ids(header, kind)
    schema, notes = infer(save(frame, tmp_path / "t.csv"))
    assert schema.names == clinic_schema().names
    said = " ".join(notes).replace(str(tmp_path), "")
    assert f"--person-column {shlex.quote(header)}" in said
    assert not any(str(value) in said for value in frame[header])


def test_the_warning_stands_if_the_column_is_dropped_or_kept(tmp_path):
    path = save(with_ids("patient_id", "number"), tmp_path / "t.csv")
    for options in ({"drop": ["patient_id"]}, {"keep": ["patient_id"]}):
        schema, notes = infer(path, **options)
        assert ("patient_id" in schema.names) == ("keep" in options)
        assert any("--person-column patient_id" in note for note in notes)
    notes = as_records(with_ids("patient_id", "number"), schema).notes
    assert any("The schema lists 'patient_id' as a feature" in note for note in notes)


def test_reading_for_a_release_warns_unless_the_person_column_is_given():
    def warns(frame, options=None):
        return any("--person-column" in note for note in as_records(frame, options=options).notes)

    assert warns(visits(30))
    assert warns(visits(300, [1] * 299 + [2]))
    assert not warns(visits(30), PEOPLE)
    assert not warns(visits(300, 1))


def test_ordinary_columns_raise_no_alarm(tmp_path):
    frame, rng = clinic(600), np.random.default_rng(0)
    site = rng.integers(0, 25, 600)
    frame = frame.assign(
        hospital_id=site,
        beds=rng.integers(50, 900, 25)[site],
        teaching=rng.choice(["yes", "no"], 25)[site],
        drug_name=rng.choice([f"drug {letter}" for letter in LETTERS], 600),
        patient_age=frame["age"],
        born=2020 - frame["age"],
        decade=frame["age"] // 10,
        retired=frame["age"] > 65,
        patient=rng.choice(["inpatient", "outpatient"], 600),
        subject=rng.choice(["maths", "art", "music"], 600),
    )
    table = read_table(save(frame, tmp_path / "t.csv"), ["diagnosis"])
    assert find_identifiers(table, "diagnosis", ReadOptions()) == []


@pytest.mark.parametrize(
    "name",
    ["adult.csv.gz", "cardiotocography.csv", "heart_4sites.csv", "wine_quality.csv.gz"],
)
def test_public_tables_raise_no_alarm(name):
    assert find_identifiers(read_table(public(name), ["label"]), "label", ReadOptions()) == []


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (np.round(np.random.default_rng(0).normal(6, 3, 100), 1), "nearly one for each row"),
        ([f"case {n}" for n in range(100)], "nearly one for each row"),
        (np.round(np.random.default_rng(0).normal(6, 3, 900), 1), "looks like a measurement"),
        ([0] * 200 + list(range(1000, 1100)), "looks like a measurement"),
    ],
)
def test_a_label_that_is_a_measurement_is_refused(tmp_path, labels, message):
    path = save(clinic(len(labels)).assign(diagnosis=labels), tmp_path / "t.csv")
    with pytest.raises(InputError, match=f"{message}.*--measured"):
        infer(path)


def test_a_label_that_differs_for_each_person_is_refused(tmp_path):
    frame = visits(30, 6)
    with pytest.raises(InputError, match="nearly one for each person"):
        infer(save(frame.assign(diagnosis=frame.index // 6), tmp_path / "t.csv"), reading=PEOPLE)


def test_many_numeric_classes_pass_if_they_are_well_filled_or_declared(tmp_path):
    frame = clinic(600)
    path = save(frame.assign(diagnosis=frame.index % 50 + 0.5), tmp_path / "t.csv")
    assert len(infer(path)[0].classes) == 50
    path = save(frame.assign(diagnosis=np.maximum(frame.index // 5, 60)), tmp_path / "t.csv")
    assert len(infer(path, category=["diagnosis"])[0].classes) == 60
