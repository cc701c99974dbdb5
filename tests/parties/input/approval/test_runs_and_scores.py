"""Under manual approval, runs, regressions and scores wait for the steward like all else."""

import pytest

from inpp.disclosures.kind import Asked
from inpp.disclosures.runs.owner.private import PAYMENT
from inpp.federated.plan import PrivateTerms
from inpp.parties.input.daemon.node import begin
from inpp.parties.input.gate.dispatch import decide
from inpp.parties.input.gate.withdrawal import withdraw
from inpp.privacy.ledger.entries import ChargeEntry, ConsentEntry, RegressionEntry
from inpp.privacy.policy import Refusal
from inpp.storage.errors import InppError
from inpp.study import Operator
from inpp.tables.reading import ReadOptions
from tests.federated.regression.fitting import patients, schema_of
from tests.federated.test_consent import plan_for
from tests.support import gate
from tests.support.evidence import release, respond
from tests.support.study import LocalStudy
from tests.support.tables import clinic
from tests.support.tallies import steward

WILLING = {"presets": [], "federated": True, "federated_rows": "exact", "pooled_regression": True}


def test_a_score_waits_and_is_sent_after_the_yes(study):
    home = release(study.owner("north", clinic(300)))
    model = study.train(learner="linear").models[-1]

    def score():
        respond(home)
        return next(m for m in study.operator.status().models if m.id == model).scores[0]

    assert (score().awaits_approval, score().rows) == (True, 0)
    (waiting,) = steward(home, "status")["waiting"]
    assert (waiting["topic"], model in waiting["what"]) == ("scores", True)
    steward(home, "decline", "--reason", "Not yet")
    assert "“Not yet”" in score().declined
    steward(home, "approve", "--digest", steward(home, "approve", "scores")["digest"])
    assert (score().awaits_approval, score().declined, score().rows) == (
        False,
        "",
        pytest.approx(30, abs=2),
    )


def test_a_regression_among_real_daemons_waits_for_each_steward_every_time(tmp_path, daemons):
    frame, homes = patients(300, sites=3), []
    with LocalStudy(tmp_path, schema_of(frame, {"range": (0, 130)})) as study:
        for name, (_, rows) in zip("abc", frame.groupby("site"), strict=True):
            homes.append(study.owner(name, rows, ReadOptions(person_column="patient"), **WILLING))
            daemons.start(name, "input", "serve", "--home", homes[-1].folder)
            study.await_state(name, "federated-only")
        operator = Operator(study.home.folder)

        def fit_in_vain():
            with pytest.raises(InppError, match="inpp input approve"):
                operator.train(mode="regression", wait_seconds=8)

        fit_in_vain()
        assert not study.wiretap.of("Fleet")
        for home in homes:
            assert "regression" in steward(home, "status")["waiting"][0]["what"]
            steward(home, "approve", "--yes", "--as", "steward")
            assert home.ledger.entries(ConsentEntry)[0].by == "steward"
        assert "on 300 rows" in str(operator.train(mode="regression"))
        fit_in_vain()
        assert [len(home.ledger.entries(RegressionEntry)) for home in homes] == [1, 1, 1]


def test_one_yes_pays_for_one_private_run_on_the_terms_that_were_shown(private_study):
    home = private_study.new_owner("north", clinic(200), federated=True)

    def plan(run, epsilon=1):
        terms = PrivateTerms(epsilon=epsilon, learner="linear", least_clients=3)
        return plan_for(private_study, private=terms, run=run * 32)

    def waits(plan):
        return decide(home, "private-run", Asked(plan)).waits

    gate.accept(home, plan("1"))
    assert waits(plan("2", epsilon=2))
    assert not waits(plan("2"))  # the first never began, so the yes holds for the next
    assert not waits(plan("3"))
    begin(home, PAYMENT, Asked(plan("2")))
    gate.accept(home, plan("4"))
    begin(home, PAYMENT, Asked(plan("4")))
    for run in "13":  # though the owner had joined them
        with pytest.raises(Refusal):
            begin(home, PAYMENT, Asked(plan(run)))
    assert len(home.ledger.entries(ChargeEntry)) == 2


def test_a_yes_to_a_run_without_noise_holds_for_one_job_and_ends_with_a_withdrawal(study):
    home = study.owner("north", clinic(200), **WILLING)

    def waits(run, job):
        return decide(home, "run", Asked(plan_for(study, run=run * 32, job=job))).waits

    gate.accept(home, plan_for(study, job=1))
    assert (waits("1", job=1), waits("2", job=2)) == (False, True)
    withdraw(home)
    steward(home, "approve", "--yes")
    assert waits("3", job=1)
