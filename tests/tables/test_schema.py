from pathlib import Path

import pytest

from inpp.storage.errors import InputError
from inpp.tables import Schema
from tests.support.tables import as_records, clinic, infer, merge_schemas, save

DICTIONARY = (Path(__file__).parents[1] / "fixtures/schema-2.toml").read_text()


def test_a_schema_survives_its_file_and_comments_do_not_change_its_hash(schema, tmp_path):
    (tmp_path / "s.toml").write_text("# a remark\n" + schema.to_toml())
    assert Schema.load(tmp_path / "s.toml").hash == schema.hash


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format = ", "format = 9", "Upgrade inpp"),
        ("format = ", "# ", "format version"),
        ('"flu"', '"well"', "appears twice"),
        ("grid = [", "grid = [1000, ", "must rise"),
        ("label =", "lable =", "check its spelling"),
        ("label =", "label", "not valid TOML"),
    ],
)
def test_a_bad_schema_is_explained(schema, old, new, message):
    with pytest.raises(InputError, match=message):
        Schema.from_toml(schema.to_toml().replace(old, new, 1), "s.toml")


def test_a_stored_schema_of_format_2_opens_whole_and_keeps_its_hash():
    schema = Schema.from_toml(DICTIONARY, "s.toml")
    glucose, pain = schema.columns
    assert (schema.declared, schema.class_codes) == (True, {"0": "alive", "1": "dead"})
    assert (glucose.unit, glucose.range, glucose.missing) == ("mmol/L", (1, 40), ("-9", "999"))
    assert (pain.ordered, pain.codes["2"], pain.description) == (True, "severe", "Worst pain")
    assert schema.hash == "06cfe1fc1d813e6717f8538f7c4882e86d7cdaa0eba12d3acd96794e24eca870"
    assert {Schema.from_toml(schema.to_toml(), "s.toml")} == {schema}
    assert "format = 3" in schema.to_toml()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("range = [1, 40]", "range = [40, 1]", "lower end first"),
        ('2 = "severe"', '2 = "grave"', "stands for 'grave', which is not among the categories"),
        ('1 = "dead"', '1 = "gone"', "not among the classes"),
        ("missing = [8]", "missing = [2]", "'2' cannot be both missing and"),
    ],
)
def test_a_dictionary_that_contradicts_itself_is_explained(old, new, message):
    with pytest.raises(InputError, match=message):
        Schema.from_toml(DICTIONARY.replace(old, new), "s.toml")


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        ("Worst pain", "Pain at its worst", True),
        ('unit = "mmol/L"', "", True),
        ("mmol/L", "mmol / l", True),
        ("ordered = true", "", True),
        ("mmol/L", "mg/dL", False),
        ("[1, 5, 10, 40]", "[1, 6, 10, 40]", False),
        ('"none", "mild"', '"mild", "none"', False),
    ],
)
def test_describing_a_column_leaves_its_cells_as_they_were(old, new, is_same):
    before, after = (Schema.from_toml(t, "s") for t in (DICTIONARY, DICTIONARY.replace(old, new)))
    pairs = zip(before.columns, after.columns, strict=True)
    assert before != after
    assert all(was.has_cells_of(now) for was, now in pairs) == is_same


def test_a_merge_is_declared_only_if_every_draft_is(schema):
    declared = schema.model_copy(update={"declared": True})
    assert merge_schemas([declared, declared])[0].declared
    assert not merge_schemas([declared, schema])[0].declared


def test_inference_finds_each_kind_of_column(schema):
    assert {column.name: column.kind for column in schema.columns} == {
        "age": "integer",
        "temperature (C)": "number",
        "weight": "number",
        "pulse": "interval",
        "ward": "category",
    }


def test_identifiers_dates_and_free_text_are_left_out_with_a_note(tmp_path):
    frame = clinic(200)
    frame["patient_id"] = 7 * frame.index + 1000
    frame["row"] = frame.index + 1
    frame["email"] = [f"p{n}@example.org" for n in frame.index]
    frame["seen"] = [f"2024-03-{n % 28 + 1:02}" for n in frame.index]
    frame["left"] = 45_300 + frame.index % 90
    frame["remark"] = [f"felt unwell for {n} hours" for n in frame.index]
    schema, notes = infer(save(frame, tmp_path / "t.csv"))
    for name in ("patient_id", "row", "email", "seen", "left", "remark"):
        assert name not in schema.names
        assert any(f"Left out column {name!r}" in note for note in notes)
    assert "row" in infer(tmp_path / "t.csv", keep=["row"])[0].names


def test_rare_categories_are_folded_into_other_and_never_named(tmp_path):
    frame = clinic(200)
    frame.loc[:4, "ward"] = ["isolation"] * 4 + ["annex"]
    schema, notes = infer(save(frame, tmp_path / "t.csv"))
    assert schema.columns[-1].categories == ("east", "north", "south", "west", "other")
    assert "isolation" not in schema.to_toml() + " ".join(notes)
    assert as_records(frame, schema).boxes.lo[:4, -1].all()


def test_codes_that_look_like_numbers_can_be_categories(tmp_path):
    frame = clinic(100).assign(zone=["01", "02"] * 50, grade=[1, 2, 3, 4] * 25)
    schema, _ = infer(save(frame, tmp_path / "t.csv"), category=["grade"])
    assert [column.categories for column in schema.columns[-2:]] == [("01", "02"), tuple("1234")]
    assert as_records(frame.assign(grade=2.0), schema).boxes.lo[0, -4:].tolist() == [0, 1, 0, 0]


def test_a_slip_in_a_numeric_column_is_an_error_and_not_a_category(tmp_path):
    frame = clinic(100).astype({"age": object})
    frame.loc[4, "age"] = "4o"
    with pytest.raises(InputError, match="row 6, column 'age': not a number"):
        infer(save(frame, tmp_path / "t.csv"))


def test_merged_drafts_have_every_sites_columns_and_classes(tmp_path):
    north = clinic(200, 1, ["flu", "well"]).drop(columns="weight")
    south = clinic(200, 2, ["asthma", "flu"]).rename(columns=str.upper).iloc[:, ::-1]
    south["DIAGNOSIS"] = south["DIAGNOSIS"].str.title()
    drafts = [infer(save(frame, tmp_path / "t.csv"))[0] for frame in (north, south)]
    merged, notes = merge_schemas(drafts)
    assert merged.classes == ("Asthma", "flu", "well")
    assert merged.names == ["age", "temperature (C)", "pulse", "ward", "WEIGHT"]
    assert "'WEIGHT'" in notes[0]
    assert not any(
        "clipped" in note for f in (north, south) for note in as_records(f, merged).notes
    )


def test_drafts_that_disagree_on_a_kind_are_refused(schema, tmp_path):
    other, _ = infer(save(clinic(100).assign(ward=[1, 2] * 50), tmp_path / "t.csv"))
    with pytest.raises(InputError, match="--category ward"):
        merge_schemas([schema, other])
