"""A steward's no, from the command to what the operator sees."""

from types import SimpleNamespace

import numpy as np
import pytest

from inpp.federated.plan import RunPlan
from inpp.parties.computation.jobs import tallying
from inpp.parties.computation.store import audit
from inpp.privacy.ledger.entries import ChargeEntry, DeclineEntry, RunEntry
from inpp.privacy.policy import Refusal
from inpp.reports.status import describe_absences, describe_declines
from inpp.storage.errors import InputError
from inpp.tables import Encoding
from tests.support.evidence import describe, put, release, respond
from tests.support.gate import accept
from tests.support.processes import invoke
from tests.support.study import LocalStudy, set_policy
from tests.support.tables import clinic
from tests.support.tallies import settle, steward

pytestmark = pytest.mark.usefixtures("forked")

FRAME, MORE = clinic(60), clinic(60, seed=7)


def operator_sees(study):
    return invoke("compute", "status", "--home", study.home.folder).stdout


def warnings_of_train(study):
    return "\n".join(describe_absences(study.operator.status()))


def test_the_operator_reads_the_reason_and_nothing_leaves_until_the_steward_says_so(study):
    home = study.owner("north", FRAME)
    steward(home, "decline", "--reason", "Ethics meets\n\x1b[2J in [red]May[/red] {0} %s")
    settle(home)
    settle(home)
    reason = "Ethics meets [2J in [red]May[/red] {0} %s"
    assert study.party("north").state == "declined"
    assert f"north: Its steward declined to release: “{reason}”" in operator_sees(study)
    assert reason in warnings_of_train(study)
    assert [e.action for e in audit.events(study.home.database, who="north")][1:] == ["declined"]

    set_policy(home, approval="auto")
    put(home, FRAME, MORE)
    settle(home)
    shown = steward(home, "approve", "--yes")
    assert not shown["approved"]
    assert not study.wiretap.of("Upload")

    assert steward(home, "approve", "--digest", shown["digest"])["approved"]
    settle(home)
    assert (study.party("north").state, study.party("north").reason) == ("released", "")


def test_another_request_waits_for_a_steward_who_has_said_no_even_under_auto(study):
    home = study.owner("north", FRAME, approval="auto")
    steward(home, "decline", "release", "--reason", "Ask for a larger k.")
    study.operator.request(Encoding.of("balanced", k=6))
    settle(home)
    assert (study.party("north").state, study.party("north").reason) == ("awaiting-approval", "")
    steward(home, "decline", "--undo")
    settle(home)
    assert study.party("north").state == "released"


def test_training_warns_of_an_older_release_while_newer_rows_wait_or_are_declined(study):
    home = release(study.owner("north", FRAME))
    settle(home)
    assert not warnings_of_train(study)
    put(home, FRAME, MORE)
    settle(home)
    since = f"the release of 'north' from {study.party('north').release.received} is used, since"
    assert f"{since} a newer one waits" in warnings_of_train(study)
    steward(home, "decline", "--reason", "They have not consented.")
    settle(home)
    assert f"{since} a newer one was declined" in warnings_of_train(study)
    assert study.party("north").release.digest == home.decision.digest


def test_of_tallies_the_operator_hears_nothing_of_new_people_and_no_job_waits_for_a_no(tmp_path):
    with LocalStudy(tmp_path, encoding=Encoding.of("private", record_epsilon=1)) as study:
        home = study.owner("north", FRAME, record_epsilon=5.0, approval="auto")
        settle(home)
        told = study.wiretap.of("ReportState")[-1]
        put(home, FRAME, MORE)
        settle(home)
        assert study.wiretap.of("ReportState")[-1] == told

        study.operator.request(Encoding.of("private", record_epsilon=2))
        home.set_study(study.home.study)
        steward(home, "decline", "--reason", "Too dear.")
        settle(home)
        assert len(home.ledger.entries(ChargeEntry)) == 1
        assert "It is private, ε = 1, δ = 1e-06, and the study now" in warnings_of_train(study)
        with study.home.database.transaction() as connection:
            connection.execute("INSERT INTO score_questions VALUES ('north', ?)", [np.ones(1)])
        assert tallying._Releases(study.home, SimpleNamespace(contributions=())).silent() == []


def test_a_declined_question_is_not_waited_for_and_can_still_be_answered(study):
    home = study.owner("north", FRAME)
    describe(study, home)
    with pytest.raises(InputError, match="Several requests wait: describe, release"):
        steward(home, "decline", "--reason", "No.")
    steward(home, "decline", "describe", "--reason", "Not before the audit.")
    describe(study, home)  # the same question anew
    said, evidence = "declined to send a summary: “Not before the audit.”", study.operator.evidence
    evidence.await_answers("describe", "", 60, lambda stage, share: pytest.fail(stage))
    assert said in evidence.description().absent["north"]
    assert said in operator_sees(study)

    set_policy(home, presets=[])
    steward(home, "approve", "--yes")
    respond(home)
    assert not evidence.description().sites
    invoke("input", "approve", "--home", home.folder, answer="y\n")
    respond(home)
    assert [site.name for site in evidence.description().sites] == ["north"]
    assert said not in operator_sees(study)


def test_a_no_to_federated_runs_covers_each_until_it_is_taken_back(study):
    home = study.owner("north", FRAME, federated=True, presets=[])
    sizes = {"secure": True, "rounds": 4, "local_epochs": 1, "parameters": 10, "loss": "log"}
    plan = RunPlan(run="0" * 32, job=7, schema_hash=study.schema.hash, **sizes)
    steward(home, "decline", "federated", "--reason", "Maintenance.")
    settle(home)
    assert study.party("north").state == "declined"
    assert "Maintenance." in describe_declines(study.operator.status())[0]
    with pytest.raises(Refusal, match="Maintenance"):
        accept(home, plan)
    steward(home, "decline", "--undo")
    accept(home, plan)
    assert home.sent(RunEntry)[-1].plan


def test_a_no_that_cannot_be_meant_is_explained_and_not_recorded(study):
    home = release(study.owner("north", FRAME))
    for words, message in (
        ((), "either --reason TEXT"),
        (("--reason", "No.", "--undo"), "either --reason TEXT"),
        (("--reason", "No."), "No request waits"),
        (("validate", "--reason", "No."), "`validation = false`"),
        (("release", "--reason", " \n"), "has 0 characters"),
        (("release", "--reason", "no " * 200), "at most 500"),
        (("--undo",), "no such no"),
    ):
        with pytest.raises(InputError, match=message):
            steward(home, "decline", *words)
    assert not home.sent(DeclineEntry)
