"""Runs with an outcome or a subgroup of their own."""

from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from inpp.disclosures.kind import Asked
from inpp.disclosures.runs.owner.regression import REGRESSION
from inpp.federated.plan import PrivateTerms, RegressionTerms
from inpp.federated.regression.differencing import Summed, choose_rows
from inpp.models.bundle.card import Training
from inpp.models.bundle.federation import Federation
from inpp.parties.input.gate.admission import examine
from inpp.privacy.policy import Refusal
from inpp.storage.errors import InputError
from inpp.study.options.groups import Job
from inpp.tables.reading import ReadOptions
from inpp.tables.scope import Scope
from tests.federated.planned import PlannedFederation
from tests.federated.private.test_owners import pay
from tests.federated.regression.fitting import check, logit, patients, schema_of
from tests.federated.test_consent import plan_for
from tests.support.gate import accept, disclose
from tests.support.study import LocalStudy
from tests.support.tables import save

PATIENT = ReadOptions(person_column="patient")
OLDER = Scope(where={"age": {"min": 50}})
DIED = Scope(outcome="died")


def cohort(rows=600):
    frame = patients(rows)
    died = np.random.default_rng(1).random(rows) < 0.2 + 0.3 * (frame["ward"] == "north")
    return frame.assign(died=np.where(died, "yes", "no"))


@pytest.fixture
def study(tmp_path):
    schema = schema_of(cohort(), {"grid": [0, 50, 55, 120]}).setting_aside(["died"])
    with LocalStudy(tmp_path, schema) as running:
        yield running


def plan_of(study, run, scope):
    terms = RegressionTerms(clients=(*"abc",))
    return plan_for(study, run=run * 32, regression=terms, scope=scope)


def summed(study, home, run, scope=None):
    plan = plan_of(study, run, scope or Scope())
    accept(home, plan)
    return disclose(home, plan)


def test_a_regression_of_another_outcome_in_a_subgroup_is_that_of_the_pooled_rows(study):
    frame, scope = cohort(), Scope(outcome="died", where=OLDER.where)
    homes = [
        study.owner(name, rows, PATIENT, regression=True, plain_updates=True)
        for name, (_, rows) in zip("abc", frame.groupby("site"), strict=True)
    ]
    within = Training(scope=scope)
    run = PlannedFederation(study.folder, homes, study=study, within=within, secure=False)
    run.run()
    check(run, logit(frame[frame["age"] >= 50].assign(y=1 * (frame["died"] == "yes"))), "yes")
    review = examine(homes[0], REGRESSION, Asked(run.plan)).review()
    assert "the outcome 'died', where age is 50 or more" in review.document.blocks[0]


def test_a_subgroup_differs_from_everyone_by_k_people_or_by_none(study):
    frame = cohort(60).assign(age=[45, *range(51, 110)])
    home = study.owner("a", frame, PATIENT, regression=True)
    assert [len(summed(study, home, *each)) for each in (("0",), ("1", OLDER))] == [60, 55]
    with pytest.raises(Refusal, check=lambda refusal: refusal.code == "too-few-people"):
        summed(study, home, "2", Scope(where={"age": {"min": 106}}))


def test_one_persons_edited_outcome_takes_k_people_out(study):
    home = study.owner("a", frame := cohort(60), PATIENT, regression=True)
    assert len(summed(study, home, "0", DIED)) == len(summed(study, home, "1")) == 60
    frame.loc[7, "died"] = "no" if frame.loc[7, "died"] == "yes" else "yes"
    save(frame, home.table_path)
    with pytest.raises(Refusal, check=lambda refusal: refusal.code == "rows-changed"):
        summed(study, home, "0", DIED)
    rows = summed(study, home, "2", DIED)
    assert len(rows) == 55
    assert frame.loc[7, "dose"] not in rows.boxes.lo[:, 1]


@given(st.integers(0, 10**6), st.integers(2, 5))
def test_no_combination_of_filters_leaves_rows_of_fewer_than_k_people(seed, k):
    rng = np.random.default_rng(seed)
    person, value = rng.integers(80, size=160).astype("<u8"), rng.random(160)
    table = Summed(person, np.arange(160, dtype="<u8"), np.zeros(160, "<u8"))
    fits, masks = [], []
    for in_scope in rng.permutation([value >= 0, value < 0.5, value > 0.51, value > 0.02]):
        rows, fit = choose_rows(table, in_scope, fits, k)
        assert not (rows & ~in_scope).any()
        if rows.any():
            fits.append(Summed.from_bytes(fit.to_bytes(), by_row=True, outcome=""))
            masks.append(rows)
    people = defaultdict(set)
    for who, history in zip(person, zip(*masks, strict=True), strict=True):
        people[history].add(who)
    assert all(len(whose) >= k for history, whose in people.items() if any(history))


def test_a_private_run_reads_the_scope_and_leaves_columns_out(study):
    frame = cohort(90)
    home = study.owner("a", frame, PATIENT, federated=True, presets=[], record_epsilon=5.0)
    terms = PrivateTerms(epsilon=2, learner="linear", least_clients=3)
    scope = Scope(outcome="died", where=OLDER.where)
    rows = pay(home, plan_for(study, private=terms, scope=scope, leave_out=("age",)))
    assert (rows.schema.label, rows.schema.names) == ("died", ["dose", "ward"])
    assert rows.evidence.argmax(axis=1).tolist() == [*(frame["died"] == "yes")[frame["age"] >= 50]]


def test_a_run_without_noise_leaves_columns_out_and_takes_no_scope(study):
    home = study.owner("a", cohort(90), PATIENT, federated=True, federated_rows="exact")
    training = Job(mode="federated", no_noise=True, leave_out="ward").training
    assert accept(home, plan_for(study, leave_out=training.leave_out)).boxes.features == 2
    with pytest.raises(Refusal, match="--mode regression"):
        accept(home, plan_for(study, run="1" * 32, scope=OLDER))
    with pytest.raises(InputError, match="--mode regression"):
        study.operator.submit(Training(federation=Federation(), scope=OLDER))
