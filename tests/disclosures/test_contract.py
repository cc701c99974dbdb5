"""What every kind of disclosure must do. A new kind adds one line to `CASES`."""

import hashlib
import shutil
from dataclasses import replace
from typing import NamedTuple

import pytest

from inpp.disclosures.kind import Asked
from inpp.disclosures.registry import KINDS
from inpp.disclosures.scores.owner import ScoreRequest
from inpp.federated.plan import PrivateTerms, RegressionTerms
from inpp.home import declines
from inpp.home.owner import OwnerHome
from inpp.parties.computation.store import catalogue
from inpp.parties.input.gate import admission
from inpp.parties.input.gate.dispatch import Gate
from inpp.privacy.ledger.chain import BrokenLedger
from inpp.privacy.ledger.entries import (
    AnswerEntry,
    ChargeEntry,
    Entry,
    WithdrawalEntry,
)
from inpp.privacy.policy import Refusal
from inpp.protocol.channel import connect
from inpp.rendering.text import lines_of
from inpp.storage.errors import InppError, InputError
from inpp.tables import Encoding
from inpp.tables.answers import Answer, Question
from tests.federated.test_consent import plan_for
from tests.support import gate
from tests.support.evidence import release
from tests.support.study import ALLOWS_GROUPS, LocalStudy, set_policy
from tests.support.tables import clinic, clinic_schema

pytestmark = pytest.mark.usefixtures("toy", "forked")

NOISY = {"record_epsilon": 5.0, "missing_counts": True, "federated": True}
EXACT = ALLOWS_GROUPS | {"federated": True, "federated_rows": "exact", "pooled_regression": True}
PLAN = '{"analyses": [{"name": "a", "source": "regression"}], "table_1": {"epsilon": 1}}'
PRIVATE = PrivateTerms(epsilon=2, learner="linear", least_clients=3)


class Case(NamedTuple):
    name: str
    policy: dict
    ask: object


def question(kind, **about):
    return lambda study, bundle: Asked(Question(id="1" * 32, kind=kind, **about))


def validation(study, bundle):
    digest = hashlib.sha256(bundle).hexdigest()
    return Asked(Question(id="1" * 32, kind="validate", model="m", bundle=digest), bundle)


def run(**fields):
    return lambda study, bundle: Asked(plan_for(study, **fields))


CASES = {
    "boxes": Case("boxes", EXACT, None),
    "tallies": Case("tallies", NOISY, None),
    "exact summary": Case("describe", EXACT, question("describe")),
    "noisy summary": Case("describe", NOISY, question("describe")),
    "exact validation": Case("validate", EXACT, validation),
    "noisy validation": Case("validate", NOISY, validation),
    "scores": Case("scores", EXACT, lambda study, bundle: Asked(ScoreRequest(model="m"), bundle)),
    "run": Case("run", EXACT, run()),
    "private run": Case("private-run", NOISY, run(private=PRIVATE)),
    "regression": Case("regression", EXACT, run(regression=RegressionTerms(clients=("a",)))),
    "analysis": Case("analysis", NOISY, question("analysis", terms='{"outcome": "ward"}')),
    "plan": Case("plan", NOISY, question("plan", terms=PLAN)),
    "toy": Case("missing", NOISY, question("missing")),
}


@pytest.fixture(scope="module")
def trained(tmp_path_factory, forked):
    """A study, and a model that none of the owners below has taught."""
    with LocalStudy(tmp_path_factory.mktemp("study"), clinic_schema(fine=False)) as study:
        release(study.owner("teacher", clinic(200)))
        model = study.train(learner="linear").models[-1]
        yield study, catalogue.bundle_path(study.home, model).read_bytes()


@pytest.fixture(params=CASES)
def asked(request, trained):
    """A new owner under manual approval, a kind, and a request of that kind."""
    (study, bundle), case = trained, CASES[request.param]
    name = f"site{len([*study.folder.glob('*.csv')])}"
    home = study.new_owner(name, clinic(200, seed=1), **case.policy)
    if case.name == "tallies":
        home.set_study(replace(home.study, encoding=Encoding.of("private")))
    if case.name == "scores":
        gate.approve(home)
    return home, KINDS[case.name], case.ask(study, bundle) if case.ask else Asked(home.study)


def entries(home):
    return home.ledger.entries(Entry)


def say_yes(home, kind, request):
    digest = admission.examine(home, kind, request).digest
    return admission.approve(home, kind, request, digest, "ward sister")


def code_of(call, *arguments):
    with pytest.raises(InputError) as caught:
        call(*arguments)
    return caught.value.code


def test_every_kind_in_the_registry_has_a_case():
    assert {case.name for case in CASES.values()} == {*KINDS} - {"leave-out"}


def test_it_waits_unrecorded_for_a_yes_that_names_it_and_is_then_recorded_once(asked):
    home, kind, request = asked
    before = entries(home)
    verdict = admission.admit(home, kind, request)
    assert (verdict.waits, verdict.entry) == (True, None)
    assert lines_of(verdict.proposal.review().document.blocks)
    assert code_of(admission.approve, home, kind, request, "0" * 64, "ward sister") == "changed"
    assert entries(home) == before

    say_yes(home, kind, request)
    assert {entry.by for entry in entries(home)[len(before) :]} == {"ward sister"}
    first, after = admission.admit(home, kind, request).entry, entries(home)
    assert first in after
    assert admission.admit(home, kind, request).entry == first
    assert entries(home) == after


def test_only_a_steward_can_end_a_no(asked):
    home, kind, request = asked
    set_policy(home, approval="auto")
    declines.decline(home, kind.topic, kind.request(request.terms).key, "Not now", "ward sister")
    verdict = admission.admit(home, kind, request)
    assert (verdict.entry, verdict.no.reason, verdict.no.by) == (None, "Not now", "ward sister")
    say_yes(home, kind, request)
    assert admission.admit(home, kind, request).entry


def test_the_policy_a_withdrawal_and_a_lost_ledger_each_stop_it(asked):
    home, kind, request = asked
    set_policy(home, approval="auto")
    policy, before = home.policy_file.read_text(), entries(home)
    if kind.setting:
        set_policy(home, **{kind.setting: False})
        assert code_of(admission.admit, home, kind, request) == "policy"
    if kind.quota:
        home.policy_file.write_text(policy)
        set_policy(home, **{kind.quota.setting: 0})
        assert code_of(admission.admit, home, kind, request) == "quota"
    home.policy_file.write_text(policy)
    if home.policy.is_capped:
        set_policy(home, record_epsilon=0.5)
        assert code_of(admission.admit, home, kind, request) == "budget"
    assert entries(home) == before
    home.record(WithdrawalEntry())
    assert code_of(admission.admit, home, kind, request) == "withdrawn"
    shutil.rmtree(home.ledger_folder)
    with pytest.raises(BrokenLedger):
        admission.admit(OwnerHome(home.folder), kind, request)


def test_under_a_cap_it_is_charged_or_refused(asked):
    home, kind, request = asked
    was_capped = home.policy.is_capped
    set_policy(home, approval="auto", record_epsilon=5.0)
    try:
        proposal = admission.examine(home, kind, request)
    except Refusal:
        assert not was_capped
        return
    assert proposal.cost.rho > 0
    admission.admit(home, kind, request)
    if kind.topic not in (declines.RUNS, "plan"):  # which pay when their sums are asked for
        assert 0 < sum(e.rho for e in home.ledger.entries(ChargeEntry)) <= proposal.cost.rho


def test_the_outbox_takes_only_what_the_ledger_holds(trained):
    study, _ = trained
    home = study.owner("forger", clinic(99))
    (real,) = home.record(AnswerEntry(topic="describe", answer=Answer(declined="No.")))
    other = real.model_copy(update={"answer": Answer(declined="A patient's name")})
    with connect(home.membership) as channel:
        for forged in (other, real.model_copy(update={"number": 2})):
            with pytest.raises(InppError) as caught:
                Gate(home, channel).tell(forged, "1" * 32)
            assert caught.value.code == "unrecorded"
    assert not study.wiretap.of("SendAnswer")
