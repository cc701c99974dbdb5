import json

import numpy as np
import pytest

from inpp.storage.errors import InputError
from inpp.tables import CategoryColumn, NumericColumn, Schema
from inpp.tables.merge.drafts import merge_drafts
from tests.support.processes import invoke
from tests.support.tables import clinic, infer, merge_schemas, save


def draft(*columns, classes=("ill", "well"), **fields):
    return Schema(label="outcome", classes=classes, columns=columns, **fields)


def named(*categories, **fields):
    return draft(CategoryColumn(name="x", categories=categories, **fields))


def numbers(*grid, name="x", kind="number", **fields):
    return draft(NumericColumn(name=name, kind=kind, grid=grid, **fields))


def merged(*drafts, **translations):
    return merge_drafts(dict(zip("abc", drafts, strict=False)), translations)


def test_sites_that_agree_give_no_disagreement(tmp_path):
    frames = clinic(200, 1), clinic(300, 2).query("age > 45 and ward != 'west'")
    found = merged(*(infer(save(frame, tmp_path / "t.csv"))[0] for frame in frames))
    assert found.sentences() == []


def test_every_spelling_of_yes_and_no_becomes_two_categories():
    found = merged(numbers(0, 1, 2, kind="integer"), named("No", "Yes"), named("FALSE", "TRUE"))
    column = found.schema.columns[0]
    assert column.categories == ("No", "Yes")
    assert column.codes == {"0": "No", "1": "Yes", "FALSE": "No", "TRUE": "Yes"}
    assert "'TRUE' as 'Yes'" in found.notes[0]
    assert not found.disagreements


def test_yes_and_no_are_joined_beside_a_third_answer_and_in_the_label():
    one = draft(*named("no", "unsure", "yes").columns, classes=("0", "1"))
    other = draft(*named("N", "Y").columns, classes=("no", "yes"))
    schema = merged(one, other).schema
    assert schema.columns[0].categories == ("no", "unsure", "yes")
    assert (schema.classes, schema.class_codes) == (("no", "yes"), {"0": "no", "1": "yes"})


def test_one_and_two_are_not_taken_for_no_and_yes_nor_female_for_false():
    with pytest.raises(InputError, match=r"numbers in a and categories in b.*--category x"):
        merged(numbers(1, 2, 3, kind="integer"), named("No", "Yes"))
    assert merged(named("F", "M"), named("F")).schema.columns[0].categories == ("F", "M")


def test_drafts_that_share_no_category_are_named_with_the_option_that_joins_them(tmp_path):
    files = [tmp_path / "a.toml", tmp_path / "b.toml"]
    for file, schema in zip(files, (named("Female", "Male"), named("F", "M")), strict=True):
        schema.save(file)
    command = "schema", "merge", *files, "--out", tmp_path / "s.toml", "--json"
    (found,) = json.loads(invoke(*command).stdout)["disagreements"]
    assert found["column"] == "x"
    assert "share no category" in found["message"]
    advice = found["message"].partition("merge again with ")[2].rstrip(".").split()
    assert json.loads(invoke(*command, *advice).stdout)["disagreements"] == []
    column = Schema.load(tmp_path / "s.toml").columns[0]
    assert (column.categories, column.codes) == (("Female", "Male"), {"F": "Female", "M": "Male"})


def test_a_translation_of_what_no_draft_has_is_refused():
    with pytest.raises(InputError, match=r"(?s)column 'y'.*no draft has 'Mael' in 'x'"):
        merged(named("Male"), named("M"), x={"Mael": "M"}, y={"a": "b"})


def test_two_units_are_refused_with_their_factor_and_one_unit_is_kept():
    grid = {"name": "creatinine", "unit": "mg/dL"}
    with pytest.raises(InputError, match=r"in umol/L in b.*--scale creatinine=1/88\.4"):
        merged(numbers(0, 9, **grid), numbers(30, 900, name="creatinine", unit="umol/L"))
    schema = merged(numbers(0, 5, name="creatinine"), numbers(0, 9, **grid)).schema
    assert schema.columns[0].unit == "mg/dL"
    assert merged(numbers(0, 9, unit="kg"), numbers(0, 9, unit="Kilograms")).sentences() == []


@pytest.mark.parametrize(
    ("one", "other", "message"),
    [
        (numbers(*np.r_[40:120:5]), numbers(*np.r_[90:260:10]), "hardly overlap"),
        (numbers(0, 1, 2, kind="integer"), numbers(1, 2, 3, kind="integer"), "different numbers"),
        (numbers(1, 9, name="wt (kg)"), numbers(1, 9, name="wt (lb)"), "=0.45359237"),
        (numbers(0, 90, missing=["99"]), numbers(0, 105), "--missing x=99"),
        (named("east", "north"), named("east", "Nroth"), "x:Nroth=north"),
        (named("F", "M", codes={"1": "F"}), named("F", "M", codes={"1": "M"}), "keeps no codes"),
        (named("No", "Yes", codes={"": "No"}), named("No", "Yes"), "--map-value x:=No"),
        (named("a"), draft(*named("a").columns, classes=("dead", "alive")), "share no category"),
    ],
)
def test_a_doubtful_join_is_made_but_not_silently(one, other, message):
    schema, notes = merge_schemas([one, other])
    assert message in notes[-1]
    assert notes[-1].startswith("The drafts disagree on")
    assert not any(getattr(column, "codes", 0) or column.missing for column in schema.columns)


def test_what_a_dictionary_says_survives_a_merge():
    codes = {"1": "none", "2": "mild", "3": "grave"}
    told = named(*codes.values(), codes=codes, ordered=True, missing=["9"], description="Pain")
    assert merged(named("grave", "mild"), told, named("1", "2")).schema.columns == told.columns
    wide = merged(numbers(1, 5, range=(1, 5), missing=["-9"]), numbers(2, 8, range=(2, 8)))
    assert (wide.schema.columns[0].range, wide.schema.columns[0].missing) == ((1, 8), ("-9",))
