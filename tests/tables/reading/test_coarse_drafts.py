"""A default draft holds only what a dictionary would, and still catches a site that differs."""

import numpy as np
import pandas as pd
import pytest

from inpp.tables import NumericColumn
from inpp.tables.merge.drafts import merge_drafts
from inpp.tables.reading import InferOptions, ReadOptions, bind, infer_schema
from inpp.tables.reading.formats.frames import frame_table
from inpp.tables.reading.queries import read_queries
from inpp.tables.records import DoesNotFit

BY_PERSON = ReadOptions(person_column="patient_id")


def site(people=200, seed=0):
    rng = np.random.default_rng(seed)
    pulse = rng.integers(52, 80, people)
    return pd.DataFrame(
        {
            "patient_id": [f"P{number}" for number in range(people)],
            "age": rng.integers(22, 88, people),
            "glucose": rng.normal(115, 22, people).round(1),
            "crp": rng.lognormal(1.5, 1.2, people).round(1),
            "children": rng.choice(["0", "1", "2", "3+"], people),
            "pulse_lo": pulse,
            "pulse_hi": pulse + 12,
            "seen": rng.integers(45_000, 45_700, people),
            "ward": rng.choice(["East", "West"], people),
            "smoker": rng.choice(["yes", "no"], people),
            "asthma": rng.choice(["x", ""], people),
            "drug": rng.choice(["Aspirin", ""], people),
            "spare": "",
            "died": rng.choice(["yes", "no"], people),
        }
    ).astype(str)


def draft(frame, reading=None, seed=0):
    options = InferOptions("died", reading=reading or ReadOptions(), seed=seed)
    return infer_schema([frame_table(frame, "t")], options)[0]


def misfits(frame, schema):
    return {m.column: m.message for m in bind(frame_table(frame, "t"), schema).misfits}


ODD = [
    {"died": "rabies", "ward": "Royal suite", "smoker": "pipe", "asthma": "mild", "drug": "Other"},
    {"died": "TRUE", "smoker": "Y", "asthma": "✓", "ward": "EAST", "drug": "aspirin."},
    {"age": "57.5", "children": "4", "seen": "45100.5", "spare": "7", "asthma": "No"},
    {"age": "400", "glucose": "-9", "crp": "90000", "pulse_hi": "900", "seen": "99"},
    {"age": "057", "children": "1+", "glucose": "90-100", "spare": "word", "ward": "other"},
]


@pytest.mark.parametrize("cells", ODD, ids=lambda cells: " ".join(cells.values()))
@pytest.mark.parametrize(
    ("rows", "reading"),
    [(1, None), (1, BY_PERSON), (300, BY_PERSON), (30, None)],
    ids=["a row", "a person", "a frequent visitor", "a frequent visitor, untold"],
)
def test_one_person_changes_no_field_of_a_draft(cells, rows, reading):
    others = site()
    own = others.loc[[0] * rows].assign(patient_id="odd", **cells)
    assert draft(pd.concat([own, others]), reading) == draft(others, reading)


def test_one_persons_unit_is_not_named_though_they_have_most_rows():
    others = site()
    own = others.loc[[0] * 300].assign(patient_id="odd", glucose="110 mg/dL")
    assert draft(pd.concat([own, others]), BY_PERSON) == draft(others, BY_PERSON)
    assert draft(others.assign(glucose=others.glucose + " mg/dL")).columns[1].unit == "mg/dL"


def test_copies_of_three_people_do_not_name_their_class():
    frame = site().drop(columns="patient_id")
    frame.loc[:2, "died"] = "rabies"
    assert draft(pd.concat([frame] * 5)).classes == ("no", "yes")


def test_both_ends_of_five_peoples_ranges_do_not_count_as_ten_people():
    frame = site()
    frame.loc[:8, ["pulse_lo", "pulse_hi"]] = ["900", "950"]
    assert draft(frame).columns[4].grid[-1] <= 100


@pytest.mark.parametrize(("people", "named"), [(9, {False}), (12, {False, True}), (14, {True})])
def test_a_name_needs_ten_people_and_a_borderline_one_is_drawn(people, named):
    frame = site(60)[["age", "ward", "died"]]
    frame.loc[: people - 1, ["ward", "died"]] = "rare"
    drafts = [draft(frame, seed=seed) for seed in range(12)]
    assert {"rare" in each.classes for each in drafts} == named
    assert {"rare" in each.columns[1].categories for each in drafts} == named


def test_rare_ways_of_writing_yes_are_still_read_as_yes():
    frame = site()[["age", "died"]]
    frame.loc[:2, "died"] = ["Y", "TRUE", "rabies"]
    records = bind(frame_table(frame, "t"), draft(frame))
    assert (len(records), records.labels.codes[:2].tolist()) == (199, [1, 1])
    assert "left out 1 row whose class the schema lacks (row 2)" in records.notes[0]


@pytest.mark.parametrize("people", [50, 80, 200])
def test_a_table_fits_its_own_draft(people):
    for seed in range(4):
        frame = site(people, seed).drop(columns=["asthma", "drug"])
        frame.loc[:8, ["ward", "children", "died"]] = ["North", "1.5", "unsure"]
        assert misfits(frame, draft(frame, seed=seed)) == {}


def test_one_very_ill_patient_gets_a_prediction_and_one_in_another_unit_does_not():
    schema, patient = draft(site()), site()[:1]
    queries = read_queries(frame_table(patient.assign(crp="350"), "t"), schema, ReadOptions())
    assert "beyond the range: crp" in queries.row_notes()[0]
    with pytest.raises(DoesNotFit, match="--scale glucose=18"):
        read_queries(frame_table(patient.assign(glucose="6.1"), "t"), schema, ReadOptions())


def in_mmol(frame):
    return frame.assign(glucose=(frame.glucose.astype(float) / 18).round(1).astype(str))


@pytest.mark.parametrize("people", [25, 200])
def test_glucose_in_the_other_unit_is_caught_either_way(people):
    north, south = site(), site(people, seed=1)
    assert "--scale glucose=18" in misfits(in_mmol(south), draft(north))["glucose"]
    assert "--scale glucose=1/18" in misfits(south, draft(in_mmol(north)))["glucose"]


def test_merged_drafts_stay_coarse_and_cover_each_site():
    north, south = site(), site(seed=1).assign(age=np.arange(200) // 2 + 60, ward="South")
    merged = merge_drafts({"north": draft(north), "south": draft(south.astype(str))})
    age = merged.schema.columns[0]
    assert merged.schema.drafted == "coarse"
    assert (age.starts[0], age.ends[-1]) == (20, 200)
    assert len(set(np.diff(age.grid[1:-1]))) == 1
    assert misfits(north, merged.schema) == misfits(south.astype(str), merged.schema) == {}


def test_a_merge_names_another_unit_and_the_merged_schema_still_catches_it():
    south = in_mmol(site(seed=1))
    merged = merge_drafts({"north": draft(site()), "south": draft(south)})
    assert [column for column, _ in merged.disagreements] == ["glucose"]
    assert "--scale glucose=18" in misfits(south, merged.schema)["glucose"]


def test_a_merge_is_as_fine_as_its_finest_draft():
    fine = infer_schema([frame_table(site(), "t")], InferOptions("died", fine=True))[0]
    assert not merge_drafts({"a": draft(site()), "b": fine}).schema.is_coarse


def test_a_dictionarys_wide_range_in_a_merge_makes_no_site_look_small():
    wide = NumericColumn(name="age", kind="integer", range=(0, 999), grid=(0, 100, 1000))
    own = draft(site())
    told = own.model_copy(update={"declared": True, "drafted": None, "columns": (wide,)})
    schema = merge_drafts({"a": own, "b": told}).schema
    assert schema.is_coarse
    assert misfits(site(), schema) == {}
