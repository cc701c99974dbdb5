"""What `simulate`, `preview` and `demo` do and leave on disk, unless they are told otherwise."""

import json
import os
import stat
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from inpp import study
from inpp.home.owner import OwnerHome
from inpp.study import InputError
from inpp.tables import Schema
from tests.support.processes import invoke
from tests.support.tables import clinic, clinic_schema, save, visits

pytestmark = pytest.mark.usefixtures("forked")

QUICK = {"label": "diagnosis", "owners": 1, "no_baselines": True, "seed": 0}
WHOSE_ROWS = "--person-column.*--one-row-per-person.*protected far less"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    clinic_schema(fine=False).save(Path("coarse.toml"))
    before = os.umask(0o022)  # under which anyone may read a file that is not made private
    yield
    os.umask(before)


def tables_in(folder):
    return [path for path in Path(folder).rglob("*") if path.suffix in (".parquet", ".csv")]


def modes_in(folder):
    return {path.name: stat.S_IMODE(path.stat().st_mode) for path in Path(folder).iterdir()}


def with_a_repeating_id():
    return visits(100, 3)


def with_copies():
    return pd.concat([clinic(150)] * 2)


def of_few_categories():
    """It has 24 possible rows, whose columns depend on each other and on the class."""
    rng = np.random.default_rng(0)
    is_ill = rng.random(600) < 0.3
    has_fever = is_ill ^ (rng.random(600) < 0.1)
    return pd.DataFrame(
        {
            "ward": rng.choice(["east", "north", "south"], 600),
            "fever": np.where(has_fever, "yes", "no"),
            "cough": np.where(has_fever ^ (rng.random(600) < 0.1), "yes", "no"),
            "diagnosis": np.where(is_ill, "flu", "well"),
        }
    )


def test_a_trial_sends_noisy_counts_under_a_cap_and_leaves_no_rows(ask):
    answer = ask("simulate", save(clinic(400), "t.csv"), out="run", **QUICK)
    found = answer.summary
    assert (found["preset"], found["record_epsilon"], found["min_group"]) == ("private", 3, None)
    assert found["accuracy"] > 0.8
    home = OwnerHome(Path(found["homes"][0]))
    assert (home.study.schema.drafted, home.policy.record_epsilon) == ("coarse", 3)
    assert tables_in("run") == []
    assert "hides little" not in answer.notes


def test_a_trial_does_without_each_default_that_it_is_told_to(ask):
    frame = pd.concat([with_a_repeating_id()] * 2)
    test = clinic(50, seed=1).assign(weight=lambda rows: rows["weight"] * 1000)
    options = QUICK | {"out": "run", "test": save(test, "test.csv"), "schema": "coarse.toml"}
    options |= {"one_row_per_person": True, "keep_tables": True, "record_epsilon": 50}
    with pytest.raises(InputError, match=r"(?s)The test table: .*--accept-misfit weight"):
        ask("simulate", save(frame, "t.csv"), **options)
    answer = ask("simulate", "t.csv", accept_misfit="weight", **options)
    (table,) = tables_in("run")
    assert (len(pd.read_parquet(table)), stat.S_IMODE(table.stat().st_mode)) == (600, 0o600)
    assert "At ε = 50 the noise hides little or nothing" in answer.notes


@pytest.mark.parametrize(
    ("options", "left"),
    [
        ({}, 0),
        ({"preset": "balanced", "labels": "sets", "labellers": 1}, 0),
        ({"keep_tables": True}, 1),
    ],
    ids=str,
)
def test_a_trial_that_fails_leaves_rows_only_if_it_was_told_to(options, left):
    def fail(stage, share):
        if len(tables_in("run")) > options.get("labellers", 0):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        study.simulate(
            clinic(200), label="diagnosis", owners=1, out="run", progress=fail, **options
        )
    assert len(tables_in("run")) == left


@pytest.mark.parametrize(
    ("make", "sign"),
    [
        (with_a_repeating_id, "values repeat in 'patient'"),
        (with_copies, "150 rows are exact copies"),
    ],
)
@pytest.mark.parametrize("preset", ["private", "balanced"])
def test_rows_that_look_like_one_persons_are_not_taken_for_several_people(ask, make, sign, preset):
    save(make(), "t.csv")
    preview = {"schema": "coarse.toml", "out": "seen", "preset": preset}
    with pytest.raises(InputError, match=f"{sign}.*{WHOSE_ROWS}"):
        ask("simulate", "t.csv", out="run", preset=preset, **QUICK)
    with pytest.raises(InputError, match=f"{sign}.*{WHOSE_ROWS}"):
        ask("preview", "t.csv", **preview)
    assert sorted(map(str, Path().iterdir())) == ["coarse.toml", "t.csv"]
    ask("preview", "t.csv", one_row_per_person=True, **preview)
    assert Path("seen/report.html").exists()


def test_a_person_column_answers_the_question_and_only_one_answer_is_taken(ask):
    table, preview = save(with_a_repeating_id(), "t.csv"), {"schema": "coarse.toml", "out": "seen"}
    assert ask("preview", table, person_column="patient", **preview).summary["people"] == 100
    for name, options in (("preview", preview), ("simulate", QUICK | {"out": "run"})):
        with pytest.raises(InputError, match="Leave out --one-row-per-person"):
            ask(name, table, person_column="patient", one_row_per_person=True, **options)


def test_copies_that_chance_makes_stop_nothing(ask):
    table = save(frame := of_few_categories(), "t.csv")
    assert frame.duplicated().mean() > 0.95
    assert ask("simulate", table, out="run", **QUICK).summary["auroc"] > 0.8
    found = ask("preview", table, schema="run/parties/schema.toml", out="seen").summary
    assert found["people"] == 600


def test_a_table_fits_the_schema_that_its_trial_drafts_from_it():
    """Two of the wards are too small to be named, and their patients are a tenth of all."""
    frame = clinic(160)
    frame.loc[:7, "ward"], frame.loc[8:15, "ward"] = "annex", "attic"
    result = study.simulate(frame, label="diagnosis", owners=1, baselines=False, seed=0)
    assert not {"annex", "attic"} & {*result.signed.bundle.schema.columns[-1].categories}


def test_a_previews_files_are_private_and_have_counts_only_if_asked(ask):
    options = {"schema": "coarse.toml", "out": "seen"}
    report = {"report.html": 0o600, "report.json": 0o600}
    ask("preview", save(clinic(200), "t.csv"), **options)
    assert modes_in("seen") == report
    ask("preview", "t.csv", counts=True, **options)
    assert modes_in("seen") == report | {"tallies.csv": 0o600}

    options |= {"preset": "balanced", "out": "boxes"}
    with pytest.raises(InputError, match="has no noisy counts"):
        ask("preview", "t.csv", counts=True, **options)
    ask("preview", "t.csv", **options)
    assert modes_in("boxes") == report | {"en.csv": 0o600, "in.csv": 0o600}


def test_the_demo_says_that_its_patients_are_made_up_and_joining_pays():
    shown = invoke("demo", "--out=demo", "--seed=0").stdout
    found = json.loads(Path("demo/result.json").read_text())
    assert "patients are made up" in shown.splitlines()[0]
    assert (found["preset"], found["record_epsilon"]) == ("private", 3)
    assert Schema.load(Path("demo/parties/schema.toml")).drafted == "coarse"
    assert [site["verdict"] for site in found["sites"]] == ["paid"] * 12
    assert tables_in("demo/parties") == []
