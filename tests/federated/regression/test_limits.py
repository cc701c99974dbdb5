"""What keeps two regressions from giving a client, or a few people, away."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inpp.federated.plan import RegressionTerms
from inpp.federated.regression.differencing import choose_people
from inpp.models.bundle.card import Training
from inpp.models.bundle.federation import Federation
from inpp.parties.computation.federation.cohorts import Cohorts, note_consent
from inpp.privacy.ledger.entries import RegressionEntry, RunEntry
from inpp.privacy.policy import Refusal
from inpp.storage.errors import InppError, InputError
from tests.federated.planned import PlannedFederation
from tests.federated.test_consent import plan_for
from tests.support.gate import accept, disclose
from tests.support.study import set_policy
from tests.support.tables import clinic, clinic_records, save

WILLING = {"regression": True}
LEFT_OUT = ("temperature (C)", "pulse")  # which all but give the class away


def regression_plan(study, run, clients="abcd", **terms):
    return plan_for(study, run=run * 32, regression=RegressionTerms(clients=(*clients,), **terms))


def answer(study, home, run, clients="abcd"):
    plan = regression_plan(study, run, clients)
    accept(home, plan)
    return disclose(home, plan)


def test_homes_enter_the_run_in_their_ledgers_and_sum_held_out_rows_too(study):
    homes = [study.owner(name, clinic(80, n), **WILLING) for n, name in enumerate("abc")]
    run = PlannedFederation(study.folder, homes, study=study, leave_out=LEFT_OUT)
    assert not homes[0].ledger.entries(RegressionEntry)
    run.run()
    assert run.report.regression.rows == 240
    (entry,) = homes[0].ledger.entries(RegressionEntry)
    assert (entry.people, entry.clients) == (80, ("a", "b", "c"))


def test_it_needs_its_own_setting_and_exact_labels(study):
    home = study.owner("a", clinic(60), federated=True, pooled_regression=True)
    with pytest.raises(Refusal, match="inpp input approve --allow-regression"):
        answer(study, home, "0")
    set_policy(home, **WILLING, labels="hidden")
    with pytest.raises(Refusal, check=lambda refusal: refusal.code == "hidden-labels"):
        answer(study, home, "0")
    set_policy(home, labels="exact", max_regressions=1)
    answer(study, home, "0"), answer(study, home, "0")
    with pytest.raises(Refusal, match="allows 1 regression, and none is left"):
        answer(study, home, "1")


def test_an_owner_refuses_clients_that_differ_by_too_few_and_rows_that_change_in_a_run(study):
    home = study.owner("a", frame := clinic(60), **WILLING)
    answer(study, home, "0")
    with pytest.raises(Refusal, match="would give away the sums of 'd'"):
        answer(study, home, "1", "abc")
    save(frame[1:], home.table_path)
    with pytest.raises(Refusal, match="changed since this run began"):
        answer(study, home, "0")
    save(frame[5:], home.table_path)
    assert len(answer(study, home, "3", "abcdefg")) == 55
    assert len(home.ledger.entries(RegressionEntry)) == 2


def edited(frame):
    return frame.assign(age=frame["age"].mask(frame.index == 7, 33))


def with_more(count):
    return lambda frame: pd.concat([frame, clinic(count, seed=9)])


@pytest.mark.parametrize(
    ("change", "gone", "come", "left_out"),
    [
        (lambda frame: frame[1:], 5, 0, "4 people"),
        (edited, 5, 0, "5 people"),
        (with_more(1), 0, 0, "1 person"),
        (with_more(5), 0, 5, None),
    ],
)
def test_after_a_small_change_the_rows_differ_by_k_people_or_by_none(
    study, caplog, change, gone, come, left_out
):
    def rows_in(run):
        return {row.tobytes() for row in answer(study, home, run).boxes.lo}

    home = study.owner("a", frame := clinic(60), **WILLING)
    first = rows_in("0")
    save(change(frame), home.table_path)
    second = rows_in("1")
    assert (len(first - second), len(second - first)) == (gone, come)
    for said in (home.ledger.entries(RunEntry)[-1].summary, caplog.text):
        assert (f"Left out {left_out}" in said) if left_out else ("Left out" not in said)
    assert rows_in("1") == rows_in("2") == second


def test_an_owner_with_too_few_people_to_hide_a_change_says_so(study):
    home = study.owner("a", frame := clinic(9), **WILLING)
    answer(study, home, "0")
    save(frame[1:], home.table_path)
    with pytest.raises(Refusal, match="too few people to differ by 5"):
        answer(study, home, "1")


@given(st.lists(st.sets(st.integers(0, 59), max_size=8), min_size=2, max_size=6), st.integers(2, 5))
def test_no_sum_or_difference_of_regressions_covers_fewer_than_k(absences, k):
    fits = []
    for absent in absences:
        table = np.array([person for person in range(60) if person not in absent])
        fits.append(choose_people(table, fits, k))
        assert set(fits[-1]) <= set(table)
    assert len(fits[0]) == 60 - len(absences[0])
    histories = Counter(tuple(person in fit for fit in fits) for person in np.unique(np.r_[*fits]))
    assert min(histories.values()) >= k


def test_fits_that_once_differed_by_fewer_than_k_are_not_approached_again():
    earlier = [np.arange(40), np.arange(3, 40)]
    chosen = set(choose_people(np.arange(40), earlier, 5))
    assert len(chosen) >= 30
    assert all(len(chosen ^ set(before)) not in range(1, 5) for before in earlier)


def test_the_server_refuses_clients_that_differ_by_one_unless_they_hide_nothing(study):
    for name in "abcd":
        study.join(name)
    Cohorts(study.home).record("first", "abcd")
    fewer = Federation(clients=("a", "b", "c"))
    with pytest.raises(InputError, match="would give away the sums of 'd'"):
        study.operator.submit(Training(learner="linear", federation=fewer))
    with pytest.raises(InputError, match="would give away the sums of 'd'"):
        Cohorts(study.home, secure=False).check("abc")
    note_consent(study.home, "abcd")
    Cohorts(study.home).check("abc")


def test_no_sum_is_opened_without_one_of_the_clients(tmp_path):
    clients = [clinic_records(40, seed) for seed in range(4)]
    run = PlannedFederation(tmp_path, clients, leave_out=LEFT_OUT)
    run.lose(13, "collect_masked_vectors", 1, for_good=True)
    with pytest.raises(InppError, match="needs 4 clients, and has 3"):
        run.run()
    assert "moments" in run.saved.arrays
    assert not run.saved.state.rounds
