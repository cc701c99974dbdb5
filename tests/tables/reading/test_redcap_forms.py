"""What a REDCap export shows only by its forms, instruments and codes."""

import numpy as np
import pandas as pd
import pytest

from inpp.storage.errors import InputError
from inpp.study.trial.inputs import write_table
from inpp.tables import Schema
from inpp.tables.reading import bind, read_table
from inpp.tables.reading.dictionary.schema import ImportOptions, import_schema
from inpp.tables.reading.flags import options_of
from inpp.tables.reading.formats.frames import frame_table
from tests.support.advice import options_in
from tests.support.redcap import dictionary
from tests.support.sheets import save_csv
from tests.support.tables import infer, save

RECORD = ("record_id", "intake", "text", "Record ID")
AGE = ("age", "intake", "text", "Age", "", "integer", "18", "110")
DIED = ("died", "intake", "yesno", "Died")
ILLS = ("ills", "history", "checkbox", "Illnesses", "1, Diabetes | 2, COPD")
PACKS = ("packs", "history", "text", "Pack years", "", "integer", "0", "200")
SBP = ("sbp", "bp", "text", "Systolic", "", "integer", "50", "250")
CRP = ("crp", "lab", "text", "CRP", "", "number", "0", "500")
ECOG = ("ecog", "intake", "radio", "ECOG", "1, 0 | 2, 1 | 3, 2")
BOTH_WAYS = pytest.mark.parametrize("row_by_row", [False, True])


@pytest.fixture
def project(tmp_path):
    def importing(*fields, label="died", **options):
        path = dictionary(tmp_path, [RECORD, *fields, DIED])
        return import_schema(path, ImportOptions(label, **options))[0]

    return importing


def table_of(text):
    header, *rows = (line.strip().split(",") for line in text.strip().splitlines())
    return frame_table(pd.DataFrame(rows, columns=header), "t")


def read(table, schema, row_by_row=False, **flags):
    options = options_of(flags)
    return bind(read_table(table, schema, options, row_by_row=row_by_row), schema, options)


def column(records, schema, name):
    """Each row's number or category, or None for a gap."""
    found, at = next((c, at) for c, at in schema.layout() if c.name == name)
    lo, hi = records.boxes.lo[:, at], records.boxes.hi[:, at]
    values = (
        [found.categories[row.argmax()] for row in lo] if found.kind == "category" else lo[:, 0]
    )
    return [value if (a == b).all() else None for value, a, b in zip(values, lo, hi, strict=True)]


@BOTH_WAYS
@pytest.mark.parametrize("labels", [False, True])
def test_boxes_of_a_question_that_was_not_answered_are_missing(project, row_by_row, labels):
    schema = project(AGE, ILLS, PACKS)
    text = """record_id,age,died,intake_complete,ills___1,ills___2,ills___unk,packs,history_complete
        1,50,0,2,1,0,0,,0
        2,50,0,2,0,0,0,,2
        3,50,0,2,0,0,0,10,0
        4,50,0,2,0,0,0,,
        5,50,0,2,0,0,0,,0
        6,50,0,2,0,0,1,10,2"""
    table = table_of(text)
    if labels:
        frame = pd.DataFrame(
            {n: c.to_pylist() for n, c in zip(table.names, table.columns, strict=True)}
        )
        frame.iloc[:, 4:7] = frame.iloc[:, 4:7].replace({"0": "Unchecked", "1": "Checked"})
        frame.iloc[:, [3, 8]] = frame.iloc[:, [3, 8]].replace({"0": "Incomplete", "2": "Complete"})
        boxes = [f"Illnesses (choice={name})" for name in ("Diabetes", "COPD", "Unknown")]
        frame.columns = ["Record ID", "Age", "Died", "Complete?", *boxes, "Pack years", "Complete?"]
        table = frame_table(frame, "t")
    records = read(table, schema, row_by_row)
    assert column(records, schema, "ills___1") == ["Yes", "No", "No", None, None, None]
    assert column(records, schema, "ills___2") == ["No", "No", "No", None, None, None]


def test_the_dictionary_says_which_status_is_a_boxs_wherever_the_columns_stand(project):
    schema = project(AGE, ILLS, PACKS)
    text = """record_id,history_complete,ills___1,ills___2,age,died,packs,intake_complete
        1,0,0,0,50,1,,2
        2,2,0,0,50,1,,"""
    assert column(read(table_of(text), schema), schema, "ills___1") == [None, "No"]


@BOTH_WAYS
@pytest.mark.parametrize("status", ["history_complete", "other"])
def test_boxes_at_a_later_event_make_no_second_row(project, row_by_row, status):
    schema = project(AGE, ILLS, PACKS)
    text = f"""record_id,redcap_event_name,age,died,ills___1,ills___2,packs,{status}
        1,base,50,,1,0,10,2
        1,m12,,1,0,0,,0"""
    assert column(read(table_of(text), schema, row_by_row), schema, "ills___1") == ["Yes"]


@BOTH_WAYS
@pytest.mark.parametrize("in_schema", [False, True])
def test_a_code_for_missing_at_a_visit_is_no_second_value(project, row_by_row, in_schema):
    flags = {"missing": ["NASK", "-99"]}
    schema = project(SBP, reading=options_of(flags if in_schema else {}))
    text = """record_id,redcap_event_name,sbp,died
        1,base,126,
        1,m6,NASK,-99
        1,m12,-99.0,1"""
    records = read(table_of(text), schema, row_by_row, **{} if in_schema else flags)
    assert (column(records, schema, "sbp"), records.labels.codes.tolist()) == ([126], [1])


REPEATS = """\
    record_id,redcap_event_name,redcap_repeat_instrument,repeat,died,sbp,crp,x
    1,a,,,1,,,
    1,a,bp,2,,122,,
    1,a,bp,1,,121,,
    1,a,bp,3,,123,,
    1,a,lab,1,,,11,
    1,a,lab,2,,,12,
    1,b,bp,1,,131,,
    1,b,lab,1,,,21,
    2,a,,,0,,,
    2,a,lab,1,,,31,
    2,a,lab,2,,,32,
    2,a,drugs,1,,,,p
    2,a,drugs,2,,,,q
    2,a,drugs,3,,,,r""".replace(",repeat,", ",redcap_repeat_instance,")


@BOTH_WAYS
def test_the_repeats_of_two_instruments_are_paired_within_each_event(project, row_by_row):
    schema = project(SBP, CRP)
    records = read(table_of(REPEATS), schema, row_by_row)
    pairs = [*zip(column(records, schema, "sbp"), column(records, schema, "crp"), strict=True)]
    assert pairs == [(122, 12), (121, 11), (123, 12), (131, 21), (None, 31), (None, 32)]
    assert records.labels.codes.tolist() == [1, 1, 1, 1, 0, 0]


@pytest.mark.parametrize("events", [{}, {"redcap_event_name": "base"}])
@pytest.mark.parametrize("fine", [False, True])
def test_a_draft_keeps_a_field_that_ends_in_complete_and_none_of_redcaps_own(
    tmp_path, events, fine
):
    columns = {"record_id": range(60), **events, "redcap_data_access_group": ["a", "b"] * 30}
    columns |= {"chemo_complete": [0, 1, 1] * 20, "died": [0, 1] * 30}
    columns |= {"treatment_complete": [2, 2, 2, 0] * 15, "review_complete": 0}
    path = save(pd.DataFrame(columns), tmp_path / "t.csv")
    assert infer(path, "died", fine=fine)[0].names == ["chemo_complete"]


def graded(ecog, died):
    return frame_table(pd.DataFrame({"ecog": np.resize(ecog, 30), "died": died}), "t")


@pytest.mark.parametrize(
    ("ecog", "died", "meant"),
    [
        ([0, 1, 2], "Yes", "012"),
        ([1, 2, 3], 1, "012"),
        ([1, 2, 2], 1, "011"),
        ([1, 2, 3], "Yes", "012"),
    ],
)
def test_numeric_labels_are_told_from_codes(project, ecog, died, meant):
    schema = project(ECOG)
    records = read(graded(ecog, died), schema)
    assert (column(records, schema, "ecog")[:3], records.misfits) == ([*meant], ())


@pytest.mark.parametrize(
    ("ecog", "died", "row_by_row"),
    [([1, 2, 2], "Yes", False), ([0, 1, 2], 1, False), ([0, 1, 2], "Yes", True)],
)
def test_where_labels_cannot_be_told_from_codes_the_table_stops(project, ecog, died, row_by_row):
    schema = project(ECOG)
    (misfit,) = read(graded(ecog, died), schema, row_by_row).misfits
    said = options_in(misfit.message)[1::2]
    records = read(graded(ecog, died), schema, row_by_row, map_value=said)
    assert (column(records, schema, "ecog")[:3], records.misfits) == ([*map(str, ecog)], ())


@BOTH_WAYS
def test_one_slip_does_not_turn_codes_into_labels(project, row_by_row):
    schema = project(ECOG)
    records = read(graded([0] + [1] * 29, 1), schema, row_by_row)
    assert (column(records, schema, "ecog"), records.misfits) == (["0"] * 30, ())


def test_a_simulations_table_reads_back_as_it_was(project, tmp_path):
    schema = project(ECOG)
    records = read(graded([0, 1], "Yes"), schema)
    write_table(tmp_path / "t", records, schema)
    again = read(tmp_path / "t", schema)
    assert (column(again, schema, "ecog")[:2], again.misfits) == (["0", "1"], ())


def test_bars_and_angles_stay_in_a_label(project):
    choices = "1, Radial | 2, Femoral |or| brachial, left|3, <LLN or >ULN | UNK, <b>Not</b> told"
    bmi = ("bmi", "intake", "text", "BMI (kg/m<sup>2</sup>)", "", "number", "10", "80")
    access, mass = project(("access", "intake", "radio", "Access", choices), bmi).columns
    assert access.codes == {
        **{"1": "Radial", "2": "Femoral |or| brachial, left"},
        **{"3": "<LLN or >ULN", "UNK": "Not told"},
    }
    assert (mass.description, mass.unit) == ("BMI (kg/m²)", "kg/m²")


@pytest.mark.parametrize("values", ["1=A|B; 2=C", "1=A|B | 2=C", "1=A|B\n2=C"])
def test_a_bar_stays_in_a_label_of_a_plain_sheet(tmp_path, values):
    rows = [("name", "type", "values"), ("x", "category", values), ("y", "yes/no", "")]
    schema = import_schema(save_csv(rows, tmp_path / "d.csv"), ImportOptions("y"))[0]
    assert schema.columns[0].codes == {"1": "A|B", "2": "C"}


@BOTH_WAYS
def test_a_validation_type_gives_a_columns_decimal_mark(project, tmp_path, row_by_row):
    sg = ("sg", "lab", "text", "Gravity", "", "number_3dp_comma_decimal", "1", "2")
    schema = Schema.from_toml(project(sg, CRP).to_toml(), "s")
    rows = [("sg", "crp", "died"), ("1,020", "27.3", 1), ("1,005", "4.1", 0)]
    records = read(save_csv(rows, tmp_path / "t.csv"), schema, row_by_row)
    assert records.boxes.lo.tolist() == [[1.02, 27.3], [1.005, 4.1]]


def test_a_calculated_field_can_be_the_label(project):
    picked = ("poor", "intake", "calc", "Poor", 'if([mrs] = "", "", if([mrs] > 2, 1, 0))')
    assert project(AGE, picked, label="poor").classes == ("0", "1")
    summed = ("poor", "intake", "calc", "Poor", "max([a], [b])")
    with pytest.raises(InputError, match="--range poor=0:1"):
        project(AGE, summed, label="poor")
    assert project(AGE, summed, label="poor", ranges=["poor=0:1"]).classes == ("0", "1")


def test_a_dictionarys_follow_up_time_is_no_predictor(project):
    days = ("t1", "intake", "text", "Time to death (days)", "", "integer", "0", "999")
    assert project(AGE, days).names == ["age"]
    assert project(AGE, days, keep=["t1"]).names == ["age", "t1"]


def test_too_much_for_a_schema_is_refused_in_our_own_words(project):
    many = ("icd", "intake", "dropdown", "ICD", " | ".join(f"{n}, c{n}" for n in range(1_001)))
    with pytest.raises(InputError, match=r"'icd' has 1,001 categories.*holds 1,000.*--drop"):
        project(many)
    with pytest.raises(InputError, match="'icd' has 1,001 classes"):
        project(many, label="icd")
    with pytest.raises(InputError, match=r"2,001 columns.*--drop"):
        project(*((f"q{n}", "intake", "yesno", "") for n in range(2_001)))
