"""The person column, as the reader and the inferred schema take it."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inpp.storage.errors import InputError
from inpp.tables import NumericColumn
from inpp.tables.grid import infer_grid
from inpp.tables.reading import InferOptions, ReadOptions, infer_schema, read_records, read_table
from tests.support.tables import PEOPLE, as_records, clinic, clinic_schema, infer, save, visits


def people_of(ids):
    return as_records(clinic(len(ids)).assign(patient=ids), options=PEOPLE)


@pytest.mark.parametrize(
    "ids",
    [
        ["AB 12", "ab12", " Ab\u00a012 ", "AB12"],
        ["42", "42.0", "00042", "42,0", "'042", '="0042"', "42.000", "4.2e+01"],
        ["1234567", "1,234,567", "1.234.567", "1 234 567"],
        ["100000", "1e+05"],
    ],
)
def test_one_id_in_several_spellings_is_one_person_and_the_user_is_told(ids):
    records = people_of([*ids, "43"])
    assert records.person_numbers().tolist() == [0] * len(ids) + [1]
    (note,) = (note for note in records.notes if "one person's" in note)
    assert "'patient'" in note
    assert "rows 2, 3" in note
    assert ids[0] not in note.split(": ")[1]


def test_ids_that_really_differ_stay_apart():
    ids = ["1-23", "12-3", "123", "1230", "1,000", "1,001", "1", "12e45", "0", "é", "e"]
    assert people_of(ids).count_people() == len(ids)


def test_a_person_is_the_same_in_every_format(tmp_path):
    numbers = [0, 42, 42, 10**10, 123_456_789_012]
    frame = clinic(5).assign(patient=numbers)
    save(frame.assign(patient=[f"{n:05}" for n in numbers]), tmp_path / "text.csv")
    frame.to_excel(tmp_path / "sheet.xlsx", index=False)
    frame.to_parquet(tmp_path / "whole.parquet")
    frame.astype({"patient": float}).to_parquet(tmp_path / "float.parquet")
    decimals = [Decimal(f"{n}.0000000000") for n in numbers]
    frame.assign(patient=decimals).to_parquet(tmp_path / "decimal.parquet")
    for path in tmp_path.iterdir():
        people = read_records(path, clinic_schema(), PEOPLE).people
        assert people.tolist() == [str(n).encode() for n in numbers], path.name


@pytest.mark.parametrize("blank", ["", " ", "NA", "n/a", "?", "-", "Unknown"])
def test_a_blank_id_is_refused_with_its_row(blank):
    with pytest.raises(InputError, match="row 3, column 'patient': the person's id is blank"):
        people_of(["a", blank, "c"])


def test_ids_that_a_spreadsheet_rounded_are_refused():
    with pytest.raises(InputError, match=r"rows 2, 3.*rounded number.*as text"):
        people_of(["1.23457E+11", "1.23457E+11", "7"])


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ("patiend", "no column 'patiend' for --person-column. Is it 'patient'"),
        ("Diagnosis", "is the label"),
        ("ward", "names 4 people, fewer than k = 5"),
    ],
)
def test_a_wrong_person_column_is_explained(tmp_path, column, message):
    with pytest.raises(InputError, match=message):
        infer(save(visits(30), tmp_path / "t.csv"), reading=ReadOptions(person_column=column))


@given(st.integers(0, 999), st.integers(2, 7), st.sampled_from([0, 3]), st.sampled_from([1, 500]))
def test_k_people_stand_behind_every_cell_and_at_or_near_each_end(seed, k, digits, most):
    rng = np.random.default_rng(seed)
    rows = np.append(rng.integers(1, 7, rng.integers(2 * k, 120)), most)
    people = np.repeat(np.arange(len(rows)), rows)
    values = rng.lognormal(2, 1, len(rows))[people] + rng.normal(0, 1, len(people))
    values = np.round(values, digits)
    grid = infer_grid(values, integer=not digits, k=k, people=people)
    column = NumericColumn(name="x", kind="number" if digits else "integer", grid=grid)
    frame = pd.DataFrame({"value": values, "cell": column.cells_of(values, values)[0], "p": people})
    behind = frame.groupby("cell")["p"].nunique()
    assert len(behind) == column.cells
    assert behind.min() >= k
    low = frame.groupby("p")["value"].min().nsmallest(k).max()
    high = frame.groupby("p")["value"].max().nlargest(k).min()
    slack = max(2, (high - low or abs(high)) / 2)
    assert min(low, high) - slack <= column.starts[0]
    assert column.ends[-1] <= max(low, high) + slack


def test_nothing_of_one_frequent_visitor_shows_in_the_schema(tmp_path):
    frame = visits(60, [300] + [3] * 59)
    own = frame["patient"] == "P0"
    frame.loc[own, ["ward", "age", "pulse_hi"]] = "hamlet", 117, 400
    frame.loc[own, "temperature (C)"] = np.linspace(50, 60, 300)
    frame["dose"] = np.where(own, 3.5, np.nan)
    frame.loc[own, "diagnosis"] = "gout"
    schema, notes = infer(save(frame, tmp_path / "t.csv"), reading=PEOPLE)
    age, temperature, _, pulse, ward = schema.columns
    assert age.grid[-1] <= 101
    assert temperature.grid[-1] < 42
    assert pulse.grid[-1] < 150
    assert temperature.cells >= 8
    assert ward.categories == ("east", "north", "south", "west")
    assert any("1 class with fewer than 5 people" in note for note in notes)
    assert any("'dose': fewer than 5 people" in note for note in notes)


def test_a_person_in_two_files_or_under_two_spellings_counts_once(tmp_path):
    frame, tables = visits(60, 1), []
    for spelling in ("Hamlet", "hamlet"):
        frame.loc[:2, "ward"] = spelling
        tables.append(read_table(save(frame, tmp_path / "t.csv"), ["diagnosis"]))
    schema, _ = infer_schema(tables, InferOptions("diagnosis", reading=PEOPLE, fine=True))
    assert schema.columns[-1].categories == ("east", "north", "south", "west")


@pytest.mark.parametrize(("reading", "each"), [(PEOPLE, 3), (ReadOptions(), 1)])
@pytest.mark.parametrize(("rare", "other"), [(4, None), (5, "other")])
def test_other_exists_only_if_k_stand_behind_it(tmp_path, reading, each, rare, other):
    frame = visits(80, each)
    is_rare = frame.index < rare * each
    frame.loc[is_rare, "ward"] = [f"hut {n}" for n in range(rare * each)]
    schema, notes = infer(save(frame, tmp_path / "t.csv"), reading=reading)
    assert schema.columns[-1].other == other
    assert ("other" in schema.columns[-1].categories) == bool(other)
    assert "hut" not in schema.to_toml() + " ".join(notes)


def test_a_second_id_and_the_names_stay_out_beside_the_person_column(tmp_path):
    frame = visits(30, 6)
    number = frame.index // 6
    frame = frame.assign(chart=number + 700, surname=[f"Name{n % 5}" for n in number])
    schema, notes = infer(save(frame, tmp_path / "t.csv"), reading=PEOPLE)
    assert schema.names == clinic_schema().names
    assert not any("--person-column" in note for note in notes)
