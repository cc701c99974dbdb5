"""Further outcomes and existing scores are in the schema, and are never predictors."""

import json

import numpy as np
import pandas as pd
import pytest

from inpp.storage.errors import InputError
from inpp.study.trial.inputs import prepare, write_table
from inpp.tables import Schema
from inpp.tables.merge.drafts import merge_drafts
from inpp.tables.reading import InferOptions, ReadOptions, read_records
from inpp.tables.reading.checks.files import check_file
from inpp.tables.reading.dictionary.schema import ImportOptions, import_schema
from tests.support.processes import invoke
from tests.support.tables import infer, save

FURTHER = ["readmitted", "points", "followup_days"]


def patients(rows=300):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "readmitted": rng.integers(0, 2, rows),
            "age": rng.normal(60, 10, rows).round(3),
            "points": rng.integers(0, 9, rows),
            "followup_days": rng.integers(1, 400, rows),
            "diagnosis": rng.choice(["flu", "cold"], rows),
        }
    )


@pytest.fixture
def file(tmp_path):
    return save(patients(), tmp_path / "t.csv")


def test_the_command_sets_outcomes_aside_as_categories_or_numbers(file, tmp_path):
    named = [f"--outcome={name.upper()}" for name in FURTHER]
    out = tmp_path / "schema.toml"
    said = invoke("schema", "infer", file, "--label=diagnosis", *named, f"--out={out}", "--json")
    assert json.loads(said.stdout)["outcomes"] == FURTHER
    schema = Schema.load(out)
    assert schema.names == ["age"]
    assert [each.kind for each in schema.outcomes] == ["category", "integer", "integer"]
    assert schema.outcomes[0].categories == ("0", "1")


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"outcomes": ["diagnosis"]}, "outcome-is-label"),
        ({"outcomes": ["points"], "drop": ["points"]}, "unknown-column"),
        ({"outcomes": ["age", *FURTHER]}, "no-columns"),
    ],
)
def test_an_outcome_that_cannot_be_one_is_refused(file, options, code):
    with pytest.raises(InputError) as caught:
        infer(file, **options)
    assert caught.value.code == code


def test_a_dictionary_gives_outcomes_though_their_form_is_dropped(tmp_path):
    (path := tmp_path / "dictionary.csv").write_text(
        "field_name,form_name,field_type,select_choices_or_calculations,"
        "text_validation_type_or_show_slider_number,text_validation_min,text_validation_max\n"
        "record_id,intake,text,,,,\nage,intake,text,,integer,18,110\ndied,later,yesno,,,,\n"
        "stroke,later,text,,integer,0,1\nrankin,later,text,,integer,0,6\nfell,later,yesno,,,,\n"
    )
    options = ImportOptions("died", drop=["later"], outcomes=["stroke", "rankin"])
    schema, _ = import_schema(path, options)
    assert schema.names == ["age"]
    assert {each.name: each.kind for each in schema.outcomes} == {
        "stroke": "category",
        "rankin": "integer",
    }


def test_a_column_that_any_draft_has_as_an_outcome_is_no_predictor_of_the_merged_schema(file):
    drafts = {"a": infer(file, outcomes=FURTHER)[0], "b": infer(file, outcomes=["points"])[0]}
    merged = merge_drafts(drafts).schema
    assert merged.names == ["age"]
    assert sorted(each.name for each in merged.outcomes) == sorted(FURTHER)


def test_outcomes_are_checked_where_the_file_has_them(file, tmp_path):
    schema, _ = infer(file, outcomes=FURTHER)
    recoded = save(patients().assign(readmitted=["often", "never"] * 150), tmp_path / "b.csv")
    assert [each.column for each in check_file(recoded, schema).misfits] == ["readmitted"]

    bare = save(patients().drop(columns=FURTHER), tmp_path / "c.csv")
    options = ReadOptions(missing={"points": ("-9",)})
    assert check_file(bare, schema, options).misfits == []
    assert read_records(bare, schema, options).boxes.lo.shape == (300, 1)


def test_a_simulations_tables_and_test_rows_keep_each_rows_outcomes(file, tmp_path):
    options = InferOptions("diagnosis", fine=True, outcomes=FURTHER)
    inputs = prepare([file], options, test=file, owners=2, seed=0)
    truth = patients().set_index("age")
    for records in (*inputs.owners.values(), inputs.test):
        write_table(tmp_path / "site.parquet", records, inputs.schema)
        written = pd.read_parquet(tmp_path / "site.parquet").set_index("age")[FURTHER]
        rows = {*truth[FURTHER].itertuples()}
        assert {*written.astype(int).itertuples()} <= rows
        assert len(written) == len(records)
