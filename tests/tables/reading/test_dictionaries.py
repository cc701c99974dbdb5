import csv
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inpp.storage.errors import InputError
from inpp.tables import Schema
from inpp.tables.coarse_grid import declared_grid
from inpp.tables.reading import ReadOptions
from inpp.tables.reading.dictionary.schema import ImportOptions, import_schema
from tests.support.processes import invoke
from tests.support.redcap import API_HEADERS, FIELDS, dictionary
from tests.support.tables import public

SHEET = [
    ["Variable", "Label", "Type", "Units", "Min", "Max", "Values", "Missing codes"],
    ["patient_id", "Patient", "integer", "", "1", "99999", "", ""],
    ["seen", "Day of visit", "Date", "", "2020-01-01", "", "", ""],
    ["age", "Age", "Integer", "years", "18", "110", "", "-9; 999"],
    ["glucose", "Glucose (mmol/L)", "numeric", "", "", "", "0.5 to 40", ""],
    ["sex", "Sex", "integer", "", "", "", "1=Male, 2=Female, 9=Missing", ""],
    ["pain", "Pain", "ordinal", "", "", "", "none; mild; grave", ""],
    ["smoker", "Smokes", "yes/no", "", "", "", "", ""],
    ["ward", "Ward", "text", "", "", "", "E = east", ""],
    ["", "", "", "", "", "", "W = west", ""],
    ["grade", "Grade", "category", "", "", "", "1-3", ""],
    ["remark", "Remark", "text", "", "", "", "", ""],
    ["died", "Died", "binary", "", "", "", "0=alive|1=dead", ""],
]


def columns_of(path, label="died", ask=None, **options):
    schema, notes = import_schema(path, ImportOptions(label, **options), ask)
    return {column.name: column for column in schema.columns}, schema, " ".join(notes)


def write(path, rows, **options):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **options).writerows(rows)
    return path


def test_each_kind_of_redcap_field_becomes_its_column(tmp_path):
    found, schema, notes = columns_of(dictionary(tmp_path))
    assert [*found] == [
        *("age", "sex", "weight", "smoker", "drugs___1", "drugs____2", "pain", "creatinine"),
        *("falls", "weight_2"),
    ]
    assert (found["age"].kind, found["age"].range, found["age"].unit) == (
        "integer",
        (18, 110),
        "years",
    )
    assert (found["creatinine"].kind, found["creatinine"].unit) == ("number", "mg/dL")
    assert (found["sex"].codes, found["sex"].description) == ({"1": "Male", "2": "Female"}, "Sex")
    assert found["smoker"].codes == {"0": "No", "1": "Yes"}
    assert found["drugs____2"].description == "Drugs (choice=Statin, any)"
    assert found["pain"].range == (0, 100)
    assert (schema.classes, schema.class_codes["1"], schema.declared) == (
        ("No", "Yes"),
        "Yes",
        True,
    )
    assert "an identifier: 'record_id', 'surname', 'mrn'" in notes
    assert "a date or a time: 'seen'" in notes
    assert "free text: 'remarks'" in notes


def test_the_dictionary_of_the_api_gives_the_same_schema_as_the_download(tmp_path):
    downloaded = columns_of(dictionary(tmp_path))[1]
    assert columns_of(dictionary(tmp_path, headers=API_HEADERS))[1] == downloaded


def test_the_command_says_that_no_row_was_read(tmp_path):
    out = tmp_path / "schema.toml"
    done = invoke("schema", "import", dictionary(tmp_path), "--label=died", "--out", out, "--json")
    assert "No patient's row was read" in done.stderr
    assert "tells nothing of anyone" in done.stderr
    assert json.loads(done.stdout)["hash"] == Schema.load(out).hash


@pytest.fixture
def unbounded(tmp_path):
    more = [
        ("bmi", "visit", "calc", "BMI", "[weight]/4"),
        ("births", "visit", "text", "Births", "", "integer", "0"),
        ("shoe", "visit", "text", "Shoe size"),
    ]
    return dictionary(tmp_path, [*FIELDS, *more])


def test_one_error_lists_every_lacking_range_and_the_flag_mends_it(unbounded, tmp_path):
    with pytest.raises(InputError, match=r"no range for 'bmi', 'births'\..*--range bmi=LOW:HIGH"):
        columns_of(unbounded)
    found = columns_of(unbounded, ranges=["BMI=10:80", "births=:20", "shoe=30 to 50"])[0]
    assert [found[name].range for name in ("bmi", "births", "shoe")] == [
        (10, 80),
        (0, 20),
        (30, 50),
    ]
    assert "pain" not in columns_of(unbounded, drop=["visit"])[0]


def test_a_user_who_is_there_is_asked_until_the_answer_is_a_range(unbounded):
    answers, questions = iter(["wide", "80:10", "10:80", ""]), []
    found, _, notes = columns_of(unbounded, ask=lambda q: questions.append(q) or next(answers))
    assert (found["bmi"].range, "births" in found) == ((10, 80), False)
    assert "'wide' is no range" in questions[1]
    assert "Left out 'births'" in notes


def test_a_range_does_not_bring_in_an_identifier(tmp_path):
    assert "mrn" not in columns_of(dictionary(tmp_path), ranges=["mrn=0:9"])[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "deid"}, "no column 'deid' for --label. Is it 'died'"),
        ({"label": "weight"}, "the label 'weight' is a measurement"),
        ({"ranges": ["sex=1:2"]}, "holds categories"),
        ({"ranges": ["age=0:1,000"]}, "thousands or decimals"),
        ({"drop": ["nothing"]}, "no column 'nothing' for --drop"),
    ],
)
def test_a_wrong_option_is_explained(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        columns_of(dictionary(tmp_path), **options)


def test_a_plain_sheet_is_read_as_people_write_it(tmp_path):
    found, schema, notes = columns_of(write(tmp_path / "d.csv", SHEET))
    assert [*found] == ["age", "glucose", "sex", "pain", "smoker", "ward", "grade"]
    assert (found["age"].unit, found["age"].missing) == ("years", ("-9", "999"))
    assert (found["glucose"].range, found["glucose"].unit) == ((0.5, 40), "mmol/L")
    assert (found["sex"].categories, found["sex"].missing[0]) == (("Male", "Female"), "9")
    assert (found["pain"].categories, found["pain"].ordered) == (("none", "mild", "grave"), True)
    assert found["smoker"].codes == {"0": "No", "1": "Yes"}
    assert found["ward"].codes == {"E": "east", "W": "west"}
    assert found["grade"].categories == ("1", "2", "3")
    assert schema.class_codes == {"0": "alive", "1": "dead"}
    assert "an identifier: 'patient_id'" in notes


def test_a_codebook_with_a_row_for_each_code_is_read(tmp_path):
    rows = [
        ["Column name", "Data type", "Range", "Code", "Value label"],
        ["sex", "numeric", "1-2", "1", "Male"],
        ["sex", "numeric", "", "2", "Female, or other"],
        ["bmi", "float", "10-80", "998", "Refused"],
        ["", "", "", "999", "Unknown"],
        ["pain", "int", "0-10", "0", "None"],
        ["", "", "", "10", "Worst"],
        ["died", "int", "0-1", "", ""],
    ]
    found, schema, _ = columns_of(write(tmp_path / "d.csv", rows))
    assert found["sex"].codes == {"1": "Male", "2": "Female, or other"}
    assert (found["bmi"].range, found["bmi"].missing) == ((10, 80), ("998", "999"))
    assert (found["pain"].grid, schema.classes) == (tuple(range(12)), ("0", "1"))


def test_a_code_that_is_said_to_be_missing_is_no_category(tmp_path):
    reading = ReadOptions(missing={"*": ["-9"], "falls": ["3"]})
    found, schema, _ = columns_of(dictionary(tmp_path), reading=reading)
    assert (found["falls"].categories, found["falls"].missing) == (
        ("0", "1"),
        ("-9", "3", "2 or more"),
    )
    assert found["age"].missing == schema.label_missing == ("-9",)


def test_a_sheet_gives_one_schema_in_any_format(tmp_path):
    frame = pd.DataFrame(SHEET[1:], columns=SHEET[0])
    frame.to_parquet(tmp_path / "d.parquet")
    frame.replace({"18": 18, "110": 110}).to_excel(tmp_path / "d.xlsx", index=False, startrow=2)
    european = [["Codebook"], *([cell.replace("0.5", "0,5") for cell in row] for row in SHEET)]
    write(tmp_path / "semicolons.csv", european, delimiter=";")
    expected = columns_of(write(tmp_path / "d.csv", SHEET))[1]
    for name in ("d.parquet", "d.xlsx", "semicolons.csv"):
        assert columns_of(tmp_path / name)[1] == expected


def test_all_that_is_wrong_with_a_sheet_is_listed(tmp_path):
    rows = [["name", "type", "range"], ["a", "blob", ""], ["b", "number", "wide"]]
    with pytest.raises(InputError, match=r"(?s)row 2: the type of 'a'.*row 3: the range of 'b'"):
        columns_of(write(tmp_path / "d.csv", rows))


def test_a_table_of_records_is_not_taken_for_a_dictionary(tmp_path):
    rows = [["name", "age", "died"], ["Ann Lee", "40", "no"]]
    with pytest.raises(InputError, match="not a data dictionary") as refusal:
        columns_of(write(tmp_path / "d.csv", rows))
    assert "Ann" not in str(refusal.value)


def test_real_redcap_dictionaries_are_read():
    found, schema, _ = columns_of(public("as-found/redcap-dictionary-small.csv"), "gender")
    assert ([*found], schema.classes) == (
        ["ethnicity", "race", "height", "weight"],
        ("Female", "Male"),
    )
    path = public("as-found/redcap-dictionary-longitudinal.csv")
    found = columns_of(path, "complete_study", lambda question: "0:100")[0]
    assert {"gym___0", "meds___5", "specify_mood", "bmi", "cpq13"} <= {*found}
    assert not {"study_id", "dob", "ec_phone", "next_of_kin_contact_name"} & {*found}


def test_a_declared_grid_is_round_and_finest_where_values_are_small():
    assert {*range(50, 95, 5)} <= {*declared_grid(0, 120, integer=True)}
    assert {0.6, 0.8, 1, 1.2, 5, 10} <= {*declared_grid(0.1, 20, integer=False)}
    assert declared_grid(-5, 5, integer=False) == tuple(np.arange(-5, 5.5, 0.5))


@given(st.integers(-10_000, 10_000), st.integers(1, 10**7), st.integers(-6, 3), st.booleans())
def test_a_declared_grid_spans_its_range_in_a_few_dozen_cells(start, width, exponent, integer):
    low, high = (float(f"{n}e{0 if integer else exponent}") for n in (start, start + width))
    grid = declared_grid(low, high, integer=integer)
    assert (grid[0], grid[-1]) == (low, high + integer)
    assert (np.diff(grid) > 0).all()
    assert min(16, width + 1 if integer else 16) <= len(grid) - 1 <= 56
