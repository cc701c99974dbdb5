"""What keeps two regressions from giving a client, or a few people, away."""

import pytest

from inpp.federated.plan import RegressionTerms
from inpp.models.bundle.card import Training
from inpp.models.bundle.federation import Federation
from inpp.parties.computation.federation import cohorts
from inpp.parties.input.federation.consent import accept
from inpp.parties.input.federation.regression import disclose
from inpp.privacy.ledger.entries import RegressionEntry
from inpp.privacy.policy import Refusal
from inpp.storage.errors import InppError, InputError
from tests.federated.planned import PlannedFederation
from tests.federated.test_consent import plan_for
from tests.support.study import set_policy
from tests.support.tables import clinic, clinic_records, save

WILLING = {"federated": True, "federated_rows": "exact", "pooled_regression": True}
LEFT_OUT = ("temperature (C)", "pulse")  # which all but give the class away


def answer(study, home, run, clients="abcd"):
    plan = plan_for(study, run=run * 32, regression=RegressionTerms(clients=(*clients,)))
    accept(home, home.study, plan)
    return disclose(home, home.study, plan)


def test_homes_enter_the_run_in_their_ledgers_and_sum_held_out_rows_too(study):
    homes = [study.owner(name, clinic(80, n), **WILLING) for n, name in enumerate("abc")]
    run = PlannedFederation(study.folder, homes, study=study, leave_out=LEFT_OUT)
    assert not homes[0].ledger.entries(RegressionEntry)
    run.run()
    assert run.report.regression.rows == 240
    (entry,) = homes[0].ledger.entries(RegressionEntry)
    assert (entry.people, entry.clients) == (80, ("a", "b", "c"))


def test_it_needs_its_own_setting_and_exact_rows_and_labels(study):
    home = study.owner("a", clinic(60), federated=True, labels="hidden")
    with pytest.raises(Refusal, match=r'pooled_regression = true.*"exact".*labels = "exact"'):
        answer(study, home, "0")
    set_policy(home, **WILLING, labels="exact", max_regressions=1)
    answer(study, home, "0"), answer(study, home, "0")
    with pytest.raises(Refusal, match="allows 1 regression, and none is left"):
        answer(study, home, "1")


def test_an_owner_refuses_rows_or_clients_that_differ_by_too_few(study):
    home = study.owner("a", frame := clinic(60), **WILLING)
    answer(study, home, "0")
    with pytest.raises(Refusal, match="would give away the sums of 'd'"):
        answer(study, home, "1", "abc")
    save(frame[1:], home.table_path)
    with pytest.raises(Refusal, match="changed since this run began"):
        answer(study, home, "0")
    with pytest.raises(Refusal, match="by fewer than 5 people"):
        answer(study, home, "2")
    save(frame[5:], home.table_path)
    assert len(answer(study, home, "3", "abcdefg")) == 55
    assert len(home.ledger.entries(RegressionEntry)) == 2


def test_the_server_refuses_clients_that_differ_by_one_unless_they_hide_nothing(study):
    for name in "abcd":
        study.join(name)
    cohorts.record(study.home, Federation(), "first", "abcd")
    fewer = Federation(clients=("a", "b", "c"))
    with pytest.raises(InputError, match="would give away the sums of 'd'"):
        study.operator.submit(Training(learner="linear", federation=fewer))
    with pytest.raises(InputError, match="would give away the sums of 'd'"):
        cohorts.check(study.home, fewer.model_copy(update={"secure": False}), "abc")
    cohorts.note_consent(study.home, "abcd")
    cohorts.check(study.home, fewer, "abc")


def test_no_sum_is_opened_without_one_of_the_clients(tmp_path):
    clients = [clinic_records(40, seed) for seed in range(4)]
    run = PlannedFederation(tmp_path, clients, leave_out=LEFT_OUT)
    run.lose(13, "collect_masked_vectors", 1, for_good=True)
    with pytest.raises(InppError, match="needs 4 clients, and has 3"):
        run.run()
    assert [kind for kind, _ in run.totals] == ["moments"]
