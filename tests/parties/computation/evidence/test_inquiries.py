"""Answers stay until better ones come, each caller gets its own, and asking is a success."""

import json
import shlex
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from scipy import special

from inpp.disclosures.summaries.server.description import Description
from inpp.home import charges
from inpp.models.bundle.card import Training
from inpp.parties.computation.evidence import inquiries
from inpp.parties.computation.evidence.client import EvidenceClient
from inpp.parties.computation.operator_client import OperatorClient
from inpp.parties.computation.server.status import Attendance
from inpp.parties.computation.store import questions
from inpp.parties.computation.store.home import ComputeHome
from inpp.parties.input.daemon.respondent import Respondent
from inpp.parties.input.gate.withdrawal import withdraw
from inpp.privacy.ledger.entries import AnswerEntry, ChargeEntry
from inpp.protocol.channel import connect
from inpp.protocol.messages import read_value
from inpp.protocol.v1.evidence_pb2 import InquiryReference
from inpp.protocol.v1.releases_pb2 import Assignment
from inpp.study import Analyst, InppError, Operator
from inpp.tables.answers import Question, Summary
from inpp.tables.guarantee import Guarantee
from tests.support.evidence import describe, noisy_clinic, put, release, respond, submit, work
from tests.support.pages import Page
from tests.support.processes import invoke, invoke_json
from tests.support.study import set_policy
from tests.support.tables import clinic
from tests.support.tallies import steward

pytestmark = pytest.mark.usefixtures("forked")

FRAME = clinic(200)
STORED = Path(__file__).parents[3] / "fixtures/release-0.2"


@pytest.fixture
def online(monkeypatch):
    """The owners answer when the test says so, and count as connected meanwhile."""
    monkeypatch.setattr(Attendance, "__contains__", lambda attendance, name: True)


def ask(study, epsilon):
    return study.operator.evidence.ask("describe", Guarantee.of(epsilon))


def trained(study, **policy):
    homes = [
        release(study.owner(name, noisy_clinic(150, seed), **{"approval": "auto"} | policy))
        for seed, name in enumerate(("east", "north", "south"))
    ]
    work(study, study.operator.submit(Training(learner="linear", search="none", seed=0)))
    return homes


@pytest.mark.usefixtures("online")
def test_two_callers_at_once_get_their_own_answers_and_the_report_the_less_noisy(study):
    frame = clinic(600)  # enough for a correction to stand out from the noise
    north = study.owner("north", frame, approval="auto", record_epsilon=5.0)
    evidence, terms = study.operator.evidence, [ask(study, 2), ask(study, 0.5)]
    respond(north)
    sharp, blurred = (evidence.description(each).sites[0].noise for each in terms)
    assert blurred / sharp == pytest.approx(4, rel=0.15)
    assert evidence.description().sites[0].noise == sharp

    refused = ask(study, 5)
    respond(north)
    assert not evidence.description(refused).sites
    assert "beyond the owner's budget" in evidence.description().earlier["north"]
    assert evidence.description().sites[0].noise == sharp

    put(north, frame.assign(ward="east"))  # a noisier answer about a corrected table is better
    assert describe(study, north, epsilon=1).sites[0].noise > sharp


def test_an_owner_that_was_offline_pays_only_for_the_last_question(study):
    north = study.owner("north", FRAME, approval="auto", record_epsilon=5.0)
    first, _ = ask(study, 2), ask(study, 1)
    respond(north)
    assert len(north.ledger.entries(ChargeEntry)) == 1
    assert "took the place" in study.operator.evidence.description(first).absent["north"]


@pytest.mark.usefixtures("online")
def test_a_steward_reviews_only_the_last_question_and_figures_in_flight_are_kept(study):
    north = study.owner("north", FRAME, record_epsilon=5.0, presets=[])
    ask(study, 2), ask(study, 1)
    respond(north)
    (waiting,) = questions.open_to(study.home, "north")
    assert waiting.record_epsilon == 1
    invoke("input", "approve", "--home", north.folder, "--yes")
    ask(study, 0.5)
    with connect(north.membership) as channel:  # its daemon had not heard of the new one
        Respondent(north, channel, None).attend(Assignment(questions=[waiting]))
    assert study.operator.evidence.description().people


def test_a_new_or_refused_validation_takes_no_figure_out_of_the_report(study):
    homes, operator = trained(study), Operator(study.home.folder)
    work(study, submit(study))
    respond(*homes)
    before = operator.report().summary["summary"]
    assert "Tested at 3 sites" in before
    for home in homes[1:]:
        set_policy(home, validation=False)
    for options in ({"positive": "well"}, {"groups": 2}):
        work(study, submit(study, **options))
        assert operator.report().summary["summary"] == before
        respond(*homes)
        found = study.operator.evidence.validation()
        assert (found.positive, len(found.sites)) == ("flu", 3)
    assert "`validation = true`" in "".join(found.earlier.values())


def test_what_left_stays_in_the_ethics_section_after_a_withdrawal(study, tmp_path):
    homes = trained(study)
    describe(study, *homes)
    withdraw(homes[0])
    Operator(study.home.folder).report(out=tmp_path / "report.html")
    text = " ".join(Page(tmp_path / "report.html").text.split())
    assert "Histograms without small counts, and the site's privacy settings3" in text
    assert "Read at 2 of the 3 sites" in text


def test_the_card_and_the_status_lead_with_the_validation(study, tmp_path):
    homes = trained(study)
    work(study, submit(study))
    respond(*homes)
    auroc = f"{study.operator.evidence.validation().auroc.value:.3f}"
    Analyst(study.home.folder).download(out=tmp_path / "model.inpp")
    card, status = Page(tmp_path / "model.html").text, repr(Operator(study.home.folder).status())
    for text in (card, status):
        assert text.index(auroc) < text.index("Accuracy")


@pytest.mark.parametrize("command", ["describe", "validate"])
def test_having_asked_the_stewards_is_a_success_that_says_what_to_run_next(
    study, tmp_path, monkeypatch, command
):
    homes, out = trained(study), tmp_path / "my paper"
    monkeypatch.setattr(OperatorClient, "follow", lambda _, job, progress: work(study, job) or job)
    for home in homes:
        set_policy(home, approval="manual")
    words = "compute", command, "--home", study.home.folder, "--out", out, "--record-epsilon", 2
    invoke(*words)
    respond(*homes)
    said = invoke_json(*words)
    assert (said["waiting_for"], said["sites"], said["files"]) == (
        ["east", "north", "south"],
        [],
        [],
    )
    assert said["next"] in invoke(*words).stdout
    result = getattr(Operator(study.home.folder), command)(out=out, record_epsilon=2)
    assert (result.waiting_for, result.next) == (("east", "north", "south"), said["next"])
    assert not out.exists()

    for home in homes:
        respond(home)
        invoke("input", "approve", "--home", home.folder, "--yes")
        respond(home)
    done = invoke_json(*shlex.split(said["next"])[1:])
    assert (len(done["sites"]), len(done["files"])) == (3, 3)


def test_a_question_that_every_site_refuses_is_an_error(study, monkeypatch):
    north, south = study.owner("north", FRAME, summaries=False), study.owner("south", FRAME)
    describe(study, south)
    steward(south, "decline", "describe", "--reason", "Not this year.")
    monkeypatch.setattr(EvidenceClient, "await_answers", lambda *_: respond(north, south))
    with pytest.raises(InppError, match=r"(?s)No site has sent.*summaries = true.*Not this year"):
        Operator(study.home.folder).describe()


def test_the_summaries_that_release_0_2_stored_are_still_used(tmp_path):
    home = ComputeHome(shutil.copytree(STORED / "counts/compute", tmp_path / "counts"))
    found = inquiries.inquiry(home, InquiryReference(kind="describe"), ())
    given = {s.owner: read_value(Summary, s.summary, "") for s in found.sites if s.answered}
    assert given["east"].histograms[0].counts == (52.394, 66.981, 32.264, 3.394)
    assert [site.name for site in Description.of(given, home.schema).sites] == ["east", "west"]
    assert {r.owner: [*r.answered] for r in found.records if r.answered} == {
        "east": ["noisy"],
        "west": ["noisy"],
    }
    assert len(questions.open_to(home, "lost")) == 1

    home = ComputeHome(shutil.copytree(STORED / "groups/compute", tmp_path / "groups"))
    records = inquiries.inquiry(home, InquiryReference(kind="describe"), ()).records
    assert [(r.owner, *r.answered) for r in records if r.answered] == [("north", "")]


def test_a_validation_that_release_0_2_stored_is_still_used(tmp_path):
    folder = shutil.copytree(STORED / "counts/compute", tmp_path / "compute")
    question = Question(id="1" * 32, kind="validate", model="job2-model2", positive="flu")
    figures = {"rows": 90, "people": 90, "auroc": {"value": 0.81, "standard_error": 0.04}}
    with closing(sqlite3.connect(folder / "state.db")) as old, old:
        old.execute("INSERT INTO inquiries VALUES ('validate', 'job2-model2', 'then', 'flu', '[]')")
        old.execute(
            "INSERT INTO questions "
            "VALUES ('validate', 'job2-model2', 'east', ?, 0, '', 3, ?, NULL)",
            (
                question.model_dump_json(exclude={"by_outcome"}),
                json.dumps({"performance": figures}),
            ),
        )
    found = inquiries.inquiry(ComputeHome(folder), InquiryReference(kind="validate"), ())
    assert (found.positive, found.sites[0].scored.answer.performance.auroc.value) == ("flu", 0.81)
    assert found.records[0].answered == ["exact"]


def test_a_tally_that_release_0_2_drew_keeps_the_ranges_that_it_was_counted_in(study, monkeypatch):
    trained(study)
    guest = study.owner("guest", FRAME, approval="auto", record_epsilon=5.0)
    prepare = charges.prepare
    monkeypatch.setattr(charges, "prepare", lambda *arguments, **kept: prepare(*arguments))
    work(study, submit(study))
    respond(guest)
    model = Analyst(study.home.folder).fetch().signed.bundle.model
    odds = special.logit(model.predict_proba(model.space.typical_rows(2_000))[:, 1].astype(float))
    (tally,) = guest.sent(AnswerEntry)[-1].answer.tally.classes
    assert tally.high - tally.low == pytest.approx(2 * 2.8 * odds.std(), rel=1e-3)
