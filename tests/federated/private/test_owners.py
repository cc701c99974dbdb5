"""What a private run costs real homes, and what they and the server refuse."""

import math
import shutil

import numpy as np
import pandas as pd
import pytest

from inpp.disclosures.kind import Asked
from inpp.disclosures.runs.owner import private
from inpp.federated.plan import PrivateTerms, RegressionTerms, RunPlan
from inpp.federated.private.noise import draws_file
from inpp.models.bundle.card import Training
from inpp.models.bundle.federation import Federation
from inpp.parties.input.daemon.node import begin
from inpp.privacy.ledger.entries import ChargeEntry, PeopleEntry, RunEntry
from inpp.privacy.policy import Refusal
from inpp.storage.errors import InputError
from inpp.storage.files import write_atomically
from inpp.study.options.groups import Job
from tests.federated.planned import PlannedFederation
from tests.federated.test_consent import plan_for
from tests.support.gate import accept
from tests.support.study import LocalStudy, set_policy
from tests.support.tables import PEOPLE, clinic_schema, save, visits
from tests.support.tallies import settle, steward

CAPPED = {"federated": True, "presets": [], "record_epsilon": 3.0}
FRAME = visits(60, each=3)


@pytest.fixture
def study(tmp_path):
    with LocalStudy(tmp_path, clinic_schema(fine=False)) as running:
        yield running


def private_plan(study, epsilon=2, run="0"):
    terms = PrivateTerms(epsilon=epsilon, learner="linear", least_clients=3)
    return plan_for(study, private=terms, run=run * 32)


def pay(home, plan):
    accept(home, plan)
    write_atomically(draws_file(home.run_folder, plan), b"")  # as a node does before it pays
    return begin(home, private.PAYMENT, Asked(plan)).paid_rows()


def test_a_run_is_charged_once_and_shown_before_any_sum_leaves(study):
    homes = [study.owner(name, FRAME, PEOPLE, **CAPPED) for name in ("east", "north", "south")]
    settle(north := homes[1])
    run = PlannedFederation(study.folder, homes, study=study, record_epsilon=2, rounds=1)
    assert not north.ledger.entries(ChargeEntry)

    def restart_a_node(reply):
        if "masked_params" in reply.content["secaggplus_configs"]:
            run.grid.after = lambda reply: None
            run.grid.apps[10] = run.new_app(10)

    run.grid.after = restart_a_node
    run.run()
    assert [len(home.ledger.entries(ChargeEntry)) for home in homes] == [1, 1, 1]
    spent, told = steward(north, "ledger")["spending"], study.party("north").spending
    assert (spent["outside"], spent["seeded"], spent["per_row"]) == ([], False, False)
    assert spent["epsilon"] == told.epsilon == pytest.approx(2, abs=1e-3)
    assert spent["left"] == told.left == pytest.approx(2.1, abs=0.05)

    with pytest.raises(Refusal, match=r"beyond the owner's budget.*Nothing was charged"):
        accept(north, private_plan(study, 2.5))
    shutil.rmtree(north.folder / "federation")
    with pytest.raises(Refusal, match="lost its record of this run's draws"):
        accept(north, run.plan)


def test_an_owner_with_a_cap_declines_any_run_that_is_not_private(study):
    allowed = {"federated_rows": "exact", "plain_updates": True, "pooled_regression": True}
    home = study.owner("north", FRAME, PEOPLE, **CAPPED, **allowed)
    for fields in ({}, {"secure": False}, {"regression": RegressionTerms(clients=("north",))}):
        with pytest.raises(Refusal, match=r"only in private runs|allows no pooled regressions"):
            accept(home, plan_for(study, **fields))
    assert not home.ledger.entries(RunEntry, ChargeEntry)
    assert accept(home, private_plan(study)) is None


def test_without_a_cap_a_private_run_reads_no_more_than_the_policy_allowed_before(study):
    home = study.owner("north", FRAME, PEOPLE, federated=True)
    with pytest.raises(Refusal, match="reads exact rows"):
        accept(home, private_plan(study))
    set_policy(home, federated_rows="exact", labels="hidden")
    with pytest.raises(Refusal, match="only a cap bounds"):
        accept(home, private_plan(study))


def test_hidden_labels_and_columns_stay_hidden_and_the_sets_never_change(study):
    home = study.owner("north", FRAME, PEOPLE, **CAPPED, labels="hidden", never_release=["age"])
    first, second = (pay(home, private_plan(study, 1, run)) for run in "01")
    assert ((first.evidence == 0).sum(axis=1) == 2).all()
    assert (first.evidence == second.evidence).all()
    assert np.ptp(first.inputs[:, 0]) == 0
    assert first.weights.sum() == pytest.approx(60)


def test_new_people_wait_for_the_steward_and_erased_ones_are_not_read(study):
    home = study.owner("north", FRAME, PEOPLE, **CAPPED)
    pay(home, private_plan(study, 1))
    grown = pd.concat([FRAME, visits(20, each=2, seed=1, first=60)])
    save(grown, home.table_path)
    assert pay(home, private_plan(study, 1, "1")).weights.sum() == pytest.approx(60)

    steward(home, "approve", "--yes")
    steward(home, "approve", "--yes", "--new-rows")
    assert [entry.people for entry in home.ledger.entries(PeopleEntry)] == [60, 20]
    assert pay(home, private_plan(study, 1, "1")).weights.sum() == pytest.approx(60)
    assert pay(home, private_plan(study, 1, "2")).weights.sum() == pytest.approx(80)
    assert [entry.batches for entry in home.ledger.entries(ChargeEntry)] == [(0,), (0,), (0, 1)]

    save(grown[grown["patient"] != "P7"], home.table_path)
    steward(home, "erase", "--yes")
    save(grown, home.table_path)
    assert pay(home, private_plan(study, 1, "3")).weights.sum() == pytest.approx(79)


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        *(({"record_epsilon": each}, "finite number") for each in (0, -1, math.inf, math.nan)),
        ({"delta": 0.5}, "--delta must be above 0 and below"),
        ({"no_noise": True}, "--no-noise, has no differential privacy"),
        ({"aggregation": "plain"}, "needs secure aggregation"),
        ({"min_clients": 2}, r"raise --min-clients\.?$"),
        ({"client": ["east", "north"]}, "needs 3 clients, and names 2"),
        ({"start_from": "job1-model2"}, "no use for --start-from.*--no-noise"),
        ({"loss": "unbiased", "momentum": 0.1}, "no use for --loss unbiased or --momentum"),
        ({"learner": "boosting"}, "no use for --learner boosting"),
    ],
)
def test_options_that_would_void_the_guarantee_are_refused(options, reason):
    with pytest.raises(InputError, match=reason):
        _ = Job(**{"mode": "federated", "record_epsilon": 1} | options).training


def test_a_study_of_two_is_refused_at_once_and_a_node_reads_no_plain_private_plan(study):
    study.join("east"), study.join("north")
    with pytest.raises(InputError, match=r"needs 3 clients.*Invite more\.$"):
        study.operator.submit(Training(federation=Federation(record_epsilon=1)))
    sent = private_plan(study).to_json()
    for was, now in (('"secure": true', '"secure": false'), ('clients": 3', 'clients": 2')):
        with pytest.raises(InputError, match="The run's plan"):
            RunPlan.from_json(sent.replace(was, now))
