"""One decision allows regressions, and under a cap each still waits for the steward."""

import pytest

from inpp.disclosures.kind import Asked
from inpp.disclosures.runs.owner.regression import REGRESSION
from inpp.home.charges import budget_of
from inpp.models.bundle.formula import Formula
from inpp.parties.input.gate import admission, inbox
from inpp.parties.input.steward.overview import survey
from inpp.privacy.ledger.entries import ConsentEntry, RegressionEntry
from inpp.privacy.policy import Policy, Refusal
from inpp.storage.errors import InputError
from inpp.tables import Encoding
from tests.federated.planned import PlannedFederation
from tests.federated.regression.test_limits import LEFT_OUT, answer, regression_plan
from tests.federated.test_consent import plan_for
from tests.study.test_plans import plan, put_to, run
from tests.support.gate import accept
from tests.support.processes import invoke
from tests.support.study import LocalStudy
from tests.support.tables import clinic, save
from tests.support.tallies import settle, steward


@pytest.fixture
def study(tmp_path):
    with LocalStudy(tmp_path, encoding=Encoding.of("private")) as running:
        yield running


def test_the_older_setting_allows_no_more_than_it_did():
    older = {"pooled_regression": True, "federated": True, "federated_rows": "exact"}
    assert Policy(**older).allows_regression
    for change in ({"federated": False}, {"federated_rows": "intervals"}, {"record_epsilon": 5.0}):
        assert not Policy(**older | change).allows_regression


def test_one_flag_allows_it_and_the_review_says_what_that_gives_up(study):
    home, plan = study.new_owner("a", clinic(80), approval="auto"), regression_plan(study, "0")
    with pytest.raises(Refusal, match="inpp input approve --allow-regression"):
        admission.admit(home, REGRESSION, Asked(plan))
    inbox.keep(home, "regression", Asked(plan))
    before = home.policy_file.read_text()
    flags = "--allow-regression", "--as=Ann", "--home", home.folder
    shown = invoke("input", "approve", "federated", *flags, answer="n\n")
    assert "outside your guarantee" in " ".join(shown.stderr.split())
    assert home.policy_file.read_text() == before.replace("regression = false", "regression = true")
    assert [entry.by for entry in home.sent(ConsentEntry)] == ["Ann"]

    assert admission.admit(home, REGRESSION, Asked(plan)).waits
    invoke("input", "approve", "federated", "--yes", *flags)
    assert admission.admit(home, REGRESSION, Asked(plan)).entry
    with pytest.raises(Refusal, match="federated = true"):
        accept(home, plan_for(study, run="1" * 32))


def test_under_a_cap_the_study_learns_nothing_of_the_rows_before_a_yes(study):
    home = study.new_owner("a", clinic(3), approval="auto", regression=True)
    assert admission.admit(home, REGRESSION, Asked(regression_plan(study, "0"))).waits


def test_afterwards_the_owner_and_the_study_say_that_it_was_outside_the_guarantee(study):
    homes = [study.new_owner(name, clinic(80, n), regression=True) for n, name in enumerate("abc")]
    settle(homes[0])
    PlannedFederation(study.folder, homes, study=study, leave_out=LEFT_OUT).run()
    assert homes[0].sent(RegressionEntry)
    for spending in (budget_of(homes[0]).spending(), study.party("a").spending):
        assert [*spending.outside] == ["sums for pooled regressions"]
    found = survey(homes[0])
    assert (found.problem, found.refusal, len(found.waiting)) == (None, None, 1)

    steward(homes[0], "approve", "--yes")
    save(clinic(80, 0)[1:], homes[0].table_path)
    invoke("input", "erase", "--home", homes[0].folder, answer="y\n")
    assert len(answer(study, homes[0], "1", "abc")) == 75


def test_a_plan_names_its_knots_and_a_yes_covers_no_others(study):
    home = study.new_owner("a", clinic(80))
    odds = {"name": "odds", "mode": "regression", "spline": {"age": [30, 50, 70]}}
    with pytest.raises(InputError, match=r"'odds'.*--interaction 'age:height'"):
        run(study, plan(odds | {"interaction": ["age:height"]}))
    put_to(study, home, plan(odds))
    shown = steward(home, "approve", "--allow-regression", "--yes")
    assert any("knots at 30, 50, 70" in part["what"] for part in shown["new"])
    for number, knots, waits in (("0", (30, 50, 80), True), ("1", (30, 50, 70), False)):
        asked = Asked(regression_plan(study, number, formula=Formula(knots={"age": knots})))
        assert admission.admit(home, REGRESSION, asked).waits == waits
