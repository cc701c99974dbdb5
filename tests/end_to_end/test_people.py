"""A table of visits through real parties, with and without its person column."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from inpp.home.owner import OwnerHome
from tests.support.processes import invoke, invoke_json
from tests.support.tables import save, visits

pytestmark = pytest.mark.usefixtures("forked")

QUICK = ("--learner", "svm", "--search", "none", "--no-baselines", "--owners", "2", "--seed", "0")


def test_in_a_trial_each_owners_boxes_hold_k_people_and_no_id_is_kept(tmp_path):
    frame = visits(100, 6)
    file = save(frame.assign(patient="secret" + frame["patient"]), tmp_path / "visits.csv")
    options = "--label", "diagnosis", "--person-column", "patient", "--out", tmp_path / "run"
    result = invoke_json("simulate", file, *options, "--preset=balanced", "--keep-tables", *QUICK)
    assert result["test_rows"] % 6 == 0
    for folder in map(Path, result["homes"]):
        home, table = OwnerHome(folder), pd.read_parquet(folder / "table.parquet")
        assert table["inpp person"].value_counts().tolist() == [6] * 50
        assert not table["inpp person"].str.contains("secret").any()
        (cohort,) = cohorts = home.cohorts()
        matched, _ = home.read_matched(home.study.schema, home.policy, cohorts)
        boxed = table.iloc[cohort.keys.rows_in(matched.keys)].assign(box=cohort.batch.home)
        assert boxed[boxed["box"] >= 0].groupby("box")["inpp person"].nunique().min() >= 5
        assert not np.isin(table["inpp person"][matched.is_held_out], boxed["inpp person"]).any()


def test_schema_infer_warns_until_it_is_given_the_person_column(tmp_path):
    frame = visits(90, 6)
    frame.loc[:29, "ward"] = "hamlet"  # five people
    schema = tmp_path / "schema.toml"
    infer = "schema", "infer", save(frame, tmp_path / "t.csv"), "--label=diagnosis", "--out", schema
    assert "--person-column patient" in invoke(*infer).stderr
    assert "hamlet" not in schema.read_text()
    assert "--person-column" not in invoke(*infer, "--person-column", "patient").stderr
    assert "hamlet" not in schema.read_text()
