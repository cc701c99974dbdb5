"""A kind that is only in the registry works through the wire and a steward's commands."""

import numpy as np
import pytest

from inpp.tables import Encoding
from inpp.tables.guarantee import Guarantee
from tests.support.evidence import respond
from tests.support.processes import invoke
from tests.support.study import LocalStudy
from tests.support.tables import clinic
from tests.support.tallies import steward

FRAME = clinic(2_000)


@pytest.fixture
def study(tmp_path):
    with LocalStudy(tmp_path, encoding=Encoding.of()) as running:
        yield running


def ask(study, home):
    study.operator.evidence.ask("missing", Guarantee.of(2))
    return heard(study, home)


def heard(study, home):
    respond(home)
    return study.operator.evidence.inquiry("missing", "").sites[0].answer


def test_it_shows_in_status_decline_approve_and_the_ledger(toy, study):
    home = study.new_owner("north", FRAME, missing_counts=True)
    assert ask(study, home).awaits_approval
    assert [each["topic"] for each in steward(home, "status")["waiting"]] == ["release", "missing"]

    steward(home, "decline", "missing", "--reason", "Why?", "--as", "deputy")
    assert "“Why?”" in heard(study, home).declined
    assert steward(home, "status")["declined"][0]["what"] == "a count of missing values"

    shown = invoke("input", "approve", "missing", "--as=chief", "--home", home.folder, answer="y\n")
    assert "how many people have a missing value in each column" in shown.stderr
    counts = heard(study, home).counts
    truth = [FRAME["weight"].isna().sum() if name == "weight" else 0 for name in study.schema.names]
    assert 0 < np.abs(np.subtract(counts.values, truth)).max() < 6 * counts.noise < truth[2] / 2

    ledger = steward(home, "ledger")
    decided = [(e["kind"], e["body"]["by"]) for e in ledger["entries"] if "by" in e["body"]]
    assert {("decline", "deputy"), ("charge", "chief"), ("answer", "chief")} <= {*decided}
    assert ledger["spending"]["epsilon"] == pytest.approx(2, abs=0.001)
    assert steward(home, "status")["sent"][0]["kind"] == "count of missing values"


def test_a_policy_without_its_key_declines_it(toy, study):
    home = study.new_owner("north", FRAME, approval="auto")
    assert "`missing_counts = true`" in ask(study, home).declined


def test_an_owner_that_lacks_the_kind_says_so(study):
    assert "upgrade" in ask(study, study.new_owner("north", FRAME, approval="auto")).declined
