"""Every command that reads a table against a schema gives the check's findings."""

import json
from pathlib import Path

import pandas as pd
import pytest

from inpp.parties.input.approval import proposals
from inpp.parties.input.approval.reviews import review_objections
from inpp.study.trial.inputs import prepare
from inpp.tables.reading import InferOptions
from tests.support.processes import invoke
from tests.support.study import set_policy
from tests.support.tables import clinic, save

pytestmark = pytest.mark.usefixtures("forked")

STORED = Path(__file__).parents[2] / "fixtures/format-1"
FRAME = clinic(120)
POUNDS = FRAME.assign(weight=FRAME.weight * 2.2046)
ADVICE = "--scale weight=0.45359237"


def objections(home):
    return " ".join(review_objections(home, proposals.propose(home, home.study)))


def test_under_automatic_approval_a_misfit_waits_and_the_operator_hears_no_reason(study, daemons):
    home = study.owner("north", POUNDS, approval="auto")
    daemons.start("north", "input", "serve", "--home", home.folder)
    assert study.await_state("north", "awaiting-approval").reason == ""
    assert "does not fit the study's schema in 'weight'" in daemons.log("north")
    assert not any(b"weight" in content for _, content in study.wiretap.received)

    checks = json.loads(invoke("doctor", "--home", home.folder, "--json").stdout)
    assert ADVICE in str(checks)
    shown = invoke("input", "approve", "--home", home.folder, "--json")
    assert ADVICE in shown.stderr
    assert json.loads(shown.stdout)["fits"] is False
    assert study.wiretap.of("Upload") == []

    save(FRAME, home.table_path)
    study.await_state("north", "released")


def test_only_new_rows_wait_and_only_for_a_column_that_leaves_and_is_not_accepted(study):
    home = study.owner("north", FRAME.drop(columns=["ward", "weight"]), approval="auto")
    assert "in 'weight', 'ward'." in objections(home)
    set_policy(home, never_release=["ward"])
    assert "in 'weight'." in objections(home)
    set_policy(home, accept_misfits=["Weight"])
    assert not objections(home)

    set_policy(home, accept_misfits=[])
    proposals.approve(home, proposals.propose(home, home.study))
    assert not objections(home)
    save(clinic(80, 1).merge(FRAME, how="outer").drop(columns=["ward", "weight"]), home.table_path)
    assert "in 'weight'." in objections(home)


def test_preview_predict_evaluate_and_a_trial_warn_and_go_on(schema, tmp_path):
    schema.save(agreed := tmp_path / "s.toml")
    table = save(POUNDS, tmp_path / "t.csv")
    shown = invoke("preview", table, "--schema", agreed, "--out", tmp_path / "out", "--json")
    assert ADVICE in shown.stderr
    assert [problem["column"] for problem in json.loads(shown.stdout)["problems"]] == ["weight"]

    model = STORED / "svm.inpp"
    assert ADVICE in invoke("predict", model, table).stderr
    assert ADVICE in invoke("evaluate", model, table).stderr

    sites = pd.concat([FRAME.assign(site="north"), POUNDS.assign(site="south")])
    inputs = prepare(
        [save(sites, table)], InferOptions("diagnosis"), owner_column="site", schema_file=agreed
    )
    assert [note.partition(":")[0] for note in inputs.notes if ADVICE in note] == ["south"]
