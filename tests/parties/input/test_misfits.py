"""Every command that reads a table against a schema gives the check's findings."""

import json
from contextlib import suppress
from functools import partial

import pandas as pd
import pytest

from inpp.federated.plan import PrivateTerms, RegressionTerms
from inpp.privacy.ledger.entries import Entry
from inpp.storage.errors import InputError
from inpp.study.trial.inputs import prepare
from inpp.tables import Encoding
from inpp.tables.reading import InferOptions
from tests.federated.test_consent import plan_for
from tests.support import gate
from tests.support.evidence import describe
from tests.support.gate import accept
from tests.support.outcomes import TIMES, followed
from tests.support.processes import invoke
from tests.support.study import LocalStudy, set_policy
from tests.support.tables import clinic, clinic_schema, save
from tests.support.tallies import steward

pytestmark = pytest.mark.usefixtures("forked")

FRAME = clinic(120)
POUNDS = FRAME.assign(weight=FRAME.weight * 2.2046)
ADVICE = "--scale weight=0.45359237"


def objections(home):
    return " ".join(gate.objections(home))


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

    gate.approve(home)
    set_policy(home, accept_misfits=[])
    assert not objections(home)
    save(clinic(80, 1).merge(FRAME, how="outer").drop(columns=["ward", "weight"]), home.table_path)
    assert "in 'weight'." in objections(home)


def test_a_preview_shows_a_misfit_and_a_trial_stops_at_it(schema, tmp_path):
    schema.save(agreed := tmp_path / "s.toml")
    table = save(POUNDS, tmp_path / "t.csv")
    shown = invoke("preview", table, "--schema", agreed, "--out", tmp_path / "out", "--json")
    assert ADVICE in shown.stderr
    assert [problem["column"] for problem in json.loads(shown.stdout)["problems"]] == ["weight"]

    sites = save(pd.concat([FRAME.assign(site="north"), POUNDS.assign(site="south")]), table)
    with pytest.raises(InputError, match=f"^south: .*{ADVICE}.*\n.*--accept-misfit weight"):
        prepare([sites], InferOptions("diagnosis"), owner_column="site", schema_file=agreed)


def answers_a_question(study, home):
    return describe(study, home).sites


def joins_a_run(study, home, **plan):
    accept(home, plan_for(study, **plan))
    return True


PRIVATE_RUN = PrivateTerms(epsilon=1, learner="linear", least_clients=3)
WAYS_OUT = {
    "boxes": ({}, lambda study, home: steward(home, "approve", "--yes")["approved"]),
    "a summary": ({}, answers_a_question),
    "a noisy summary": ({"record_epsilon": 5.0}, answers_a_question),
    "a run": ({}, joins_a_run),
    "a private run": ({"record_epsilon": 5.0}, partial(joins_a_run, private=PRIVATE_RUN)),
    "a regression": ({}, partial(joins_a_run, regression=RegressionTerms(clients=(*"abc",)))),
}


@pytest.mark.parametrize("way", WAYS_OUT)
def test_the_check_guards_every_way_out(tmp_path, way):
    policy, goes = WAYS_OUT[way]
    willing = {"federated": True, "federated_rows": "exact", "pooled_regression": True}
    with LocalStudy(tmp_path, clinic_schema(fine=False)) as study:
        home = study.owner("a", POUNDS, approval="auto", **willing | policy)
        with suppress(InputError):
            assert not goes(study, home)
        assert not [e for e in home.ledger.entries(Entry) if e.accounts_for() or e.unprotected()]
        assert not any(b"weight" in content for _, content in study.wiretap.received)
        set_policy(home, accept_misfits=["weight"])
        assert goes(study, home)


def test_a_time_in_another_unit_stops_tallies_and_a_policy_cannot_seem_to_keep_it_back(tmp_path):
    frame = followed(120)
    with LocalStudy(tmp_path, TIMES, Encoding.of("private")) as study:
        home = study.new_owner("north", frame.assign(months=frame["months"] * 30))
        with pytest.raises(InputError, match="days at one site and months at another"):
            steward(home, "approve", "--yes")
        save(frame, home.table_path)
        set_policy(home, never_release=["months"])
        with pytest.raises(InputError, match="which the study's outcome is read from"):
            steward(home, "approve", "--yes")
        assert not home.ledger.entries(Entry)
        set_policy(home, never_release=[])
        assert steward(home, "approve", "--yes")["approved"]


def test_tallies_stop_at_a_misfit_until_the_steward_accepts_the_column(private_study):
    home = private_study.new_owner("north", POUNDS)
    with pytest.raises(InputError, match=f"{ADVICE}.*\n.*--accept-misfit weight"):
        steward(home, "approve", "--yes")
    assert ADVICE in steward(home, "status")["misfits"][0]
    assert not home.ledger.entries(Entry)
    assert steward(home, "approve", "--yes", "--accept-misfit=weight")["approved"]
    assert steward(home, "status")["misfits"] == []
