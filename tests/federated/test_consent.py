import json

import pytest

from inpp.federated.plan import RunPlan
from inpp.models.bundle.card import Training
from inpp.models.bundle.federation import Federation
from inpp.privacy.ledger.entries import (
    RunEntry,
)
from inpp.privacy.policy import Refusal
from inpp.storage.errors import InputError
from inpp.study.options.groups import Job
from tests.support.gate import accept
from tests.support.study import set_policy
from tests.support.tables import clinic


def plan_for(study, **fields):
    usual = {"run": "0" * 32, "job": 7, "schema_hash": study.schema.hash, "loss": "log"}
    sizes = {"secure": True, "rounds": 4, "local_epochs": 1, "parameters": 10}
    return RunPlan(**usual | sizes | fields)


def test_an_owner_accepts_only_what_its_policy_allows_and_records_the_run_once(study):
    home = study.owner("north", clinic(100))
    with pytest.raises(Refusal, match="federated = true"):
        accept(home, plan_for(study))
    set_policy(home, federated=True, federated_rows="exact", holdout_share=0.0)
    with pytest.raises(Refusal, match="plain_updates = true"):
        accept(home, plan_for(study, secure=False))
    with pytest.raises(Refusal, match="schema"):
        accept(home, plan_for(study, schema_hash="f" * 64))
    assert not home.ledger.entries(RunEntry)

    for _ in range(2):
        assert len(accept(home, plan_for(study))) == 100
    (entry,) = home.ledger.entries(RunEntry)
    assert entry.summary.startswith("Job 7: 4 rounds of the log loss on 100 exact rows")
    with pytest.raises(Refusal, match="not the one that the owner accepted"):
        accept(home, plan_for(study, rounds=400))


def test_a_plan_from_a_newer_inpp_or_out_of_bounds_is_refused(study):
    fields = plan_for(study).to_fields()
    for change, reason in (({"format": 3}, "Upgrade"), ({"run": "../x"}, "run: ")):
        with pytest.raises(InputError, match=reason):
            RunPlan.from_json(json.dumps(fields | change))


def test_a_job_that_could_only_fail_is_refused_at_once(study):
    study.join("north")
    for settings, reason in (
        ({}, r"needs 3 clients, and the study has 1 owner: 'north'"),
        ({"secure": False, "clients": ("south",)}, "no owner 'south'"),
        ({"secure": False, "start_from": "job9-model2"}, "no model with that id"),
    ):
        with pytest.raises(InputError, match=reason):
            study.operator.submit(Training(federation=Federation(**settings)))
    assert not study.operator.status().jobs


def test_the_options_default_to_secure_and_explain_a_wrong_mix():
    exact = {"mode": "federated", "no_noise": True}
    given = {}, {"mode": "federated"}, exact, exact | {"aggregation": "plain"}
    assert [Job(**each).training.federation for each in given] == [
        None,
        Federation(secure=True, record_epsilon=3),
        Federation(secure=True),
        Federation(secure=False),
    ]
    for options, reason in (
        ({"rounds": 3}, "--rounds.*--mode federated"),
        ({"mode": "federated", "aggregation": "plain"}, "needs secure aggregation.*--no-noise"),
        ({"mode": "federated", "min_clients": 2}, "secure aggregation needs 3 clients"),
        ({"mode": "federated", "client": ["a", "b"]}, "needs 3 clients, and names 2"),
    ):
        with pytest.raises(InputError, match=reason):
            _ = Job(**options).training
