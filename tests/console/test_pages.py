"""What each page's forms do, without a browser."""

import csv
import io
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from inpp.parties.computation.store import members
from inpp.parties.input.steward import fitting
from inpp.privacy.ledger.entries import (
    AnswerEntry,
    ChargeEntry,
    ConsentEntry,
    ErasureEntry,
    NoticeEntry,
    ReleaseEntry,
)
from inpp.protocol.identity import Role
from inpp.tables import Encoding
from inpp.tables.answers import SCORE_RANGES, Answer, ClassTally, ScoreTally
from tests.support import console
from tests.support.console import Client
from tests.support.study import LocalStudy, set_policy
from tests.support.tables import PEOPLE, clinic, save, visits

pytestmark = pytest.mark.usefixtures("forked")


@pytest.fixture
def home(study):
    return study.new_owner("north", visits(200, each=1), PEOPLE)


@pytest.fixture
def ann(home, daemons):
    return Client(console.start(daemons, "north", "--no-daemon"))


def test_two_stewards_who_approve_at_once_and_twice_draw_once(home, ann):
    bob = Client(console.link(home.folder, "Bob Ray"))
    path = f"/requests/{home.recipient}/release"
    posts = [(each, each.form(path, "approve")) for each in (ann, bob)] * 2
    with ThreadPoolExecutor(4) as pool:
        said = "".join(pool.map(lambda post: post[0].post(path, data=post[1]).text, posts))
    assert len(home.ledger.entries(ChargeEntry)) == 1
    assert (said.count("You approved"), said.count("Nothing more was done")) == (1, 3)


def test_loosening_asks_again_and_keeps_the_files_comments(home, ann):
    before = home.policy_file.read_text()
    for looser in (
        {"approval": "auto"},
        {"record_epsilon": "5.5"},
        {"record_epsilon": "None"},
        {"presets": ["private", "strict"]},
        {"regression": "1"},
    ):
        assert "Let more be sent?" in ann.submit("/policy", "save", **looser)
    for bad in ("", "2,5", "-1", "nan"):
        assert 'role="alert"' in ann.submit("/policy", "save", record_epsilon=bad)
    assert "Nothing changed" in ann.submit("/policy", "save", min_k="2")
    assert home.policy_file.read_text() == before

    ann.submit("/policy", "save", never_release="ward")
    assert "Let more be sent?" in ann.submit("/policy", "save", never_release=[])
    ann.submit("/policy", "save", record_epsilon="8", confirmed="1")
    after = before.replace("never_release = []", 'never_release = ["ward"]')
    assert home.policy_file.read_text() == after.replace("epsilon = 5.0", "epsilon = 8.0")
    recorded = [(each.by, each.summary.split()[0]) for each in home.ledger.entries(ConsentEntry)]
    assert recorded == [("Ann Lee", "tightening"), ("Ann Lee", "loosening")]

    stale = ann.form("/policy", "save")
    set_policy(home, record_epsilon=2.0)
    assert "changed while" in ann.post("/policy", data=stale | {"confirmed": "1"}).text
    assert home.policy.record_epsilon == 2


def test_an_erasure_is_of_those_who_were_shown(home, ann):
    assert "nobody to erase" in ann.get("/patients").text
    ann.submit(f"/requests/{home.recipient}/release", "approve")
    table = visits(200, each=1)
    save(table[2:], home.table_path)
    shown = ann.form("/patients", "erase")
    save(table[:-2], home.table_path)
    assert "changed while" in ann.post("/patients", data=shown).text
    save(table[100:], home.table_path)
    assert "so many must go" in ann.submit("/patients", "erase")
    assert not home.ledger.entries(ErasureEntry)

    assert "The noisy counts stand" in ann.submit("/patients?keep=1", "erase", many="1")
    (entry,) = home.ledger.entries(ErasureEntry)
    assert (entry.people, entry.keeps_counts, entry.by) == (100, True, "Ann Lee")

    save(visits(260, each=1)[100:], home.table_path)
    recount = f"/requests/{home.recipient}/release?count=all"
    assert recount in ann.get("/patients").text
    ann.submit(recount, "approve")
    assert len(home.ledger.entries(ChargeEntry)) == 2


def test_a_second_study_is_joined_and_answered_by_itself(home, ann, tmp_path):
    with LocalStudy(tmp_path / "other", encoding=Encoding.of("private"), name="second") as other:
        for role, said in ((Role.RESULTS, "for the role results"), (Role.INPUT, "Your table fits")):
            invite = {"invite": ("a.invite", members.invite(other.home, role, role).to_toml())}
            assert said in ann.post("/setup", data=ann.form("/setup", "join"), files=invite).text
    second = home.studies()[1]
    assert ann.get("/requests").text.count("Data to train a model") == 2
    path = f"/requests/{second.recipient}/release"
    assert "Not now" in ann.submit(path, "decline", reason="Not now")
    assert [each.study for each in home.ledger.verify()] == ["second"]
    assert "open again" in ann.post(path, data=ann.form("/requests", "take-back")).text


def test_boxes_are_reviewed_with_their_risk_and_exported_as_text(tmp_path, daemons):
    with LocalStudy(tmp_path) as study:
        home = study.owner("north", clinic(120))
    client = Client(console.start(daemons, "north", "--no-daemon", name="=Ann"))
    path = f"/requests/{home.recipient}/release"
    assert "can often tell that they took part" in client.get(path).text
    client.submit(path, "approve")
    (entry,) = home.ledger.entries(ReleaseEntry)
    archive = zipfile.ZipFile(io.BytesIO(client.get(f"/ledger/{entry.number}.zip").content))
    assert {"en.csv", "report.html"} <= {*archive.namelist()}

    home.record(*(NoticeEntry(state="released", reason=f"No. {n}.") for n in range(60)))
    assert "No. 0." not in client.get("/ledger?show=all").text
    assert "No. 0." in client.get("/ledger?show=all&page=2").text
    text = client.get("/ledger/ledger.csv").content.decode("utf-8-sig")
    rows = [*csv.DictReader(io.StringIO(text))]
    assert (len(rows), rows[1]["kind"], rows[1]["by"]) == (62, "release", "'=Ann")

    (home.ledger_folder / "files" / entry.file).write_bytes(b"other")
    assert "fails its check" in client.submit("/ledger", "verify")


def test_a_new_schema_is_shown_before_it_is_accepted(study, home, ann):
    aimed = study.schema.model_copy(update={"classes": (*study.schema.classes, "measles")})
    home.hear(replace(home.study, schema=aimed.without(["ward"])))
    assert "No request waits" not in ann.get("/requests").text
    path = f"/requests/{home.recipient}/schema"
    shown = ann.get(path).text
    assert "measles" in shown
    assert "Not in the study" in shown.partition("<td>ward")[2]
    said = ann.submit(path, "approve")
    assert "The schema is accepted" in said
    assert "It is sent" not in said
    assert "measles" in home.study.schema.classes


def test_what_the_policy_refused_by_itself_is_shown(home, ann):
    home.record(AnswerEntry(topic="plan", answer=Answer(declined="It is beyond the budget.")))
    assert "It is beyond the budget." in ann.get("/requests").text
    home.record(AnswerEntry(topic="plan", answer=Answer(agrees=True)))
    assert "It is beyond the budget." not in ann.get("/requests").text


def test_remedies_add_up_and_are_taken_back(study):
    table = clinic(300).rename(columns={"age": "Alter", "ward": "Station"})
    home = study.new_owner("north", table)
    fitting.apply(home, [fitting.Remedy("map-column", "age", "Alter")])
    assert [each.column for each in fitting.check(home).problems] == ["ward"]
    fitting.apply(home, [fitting.Remedy("map-column", "ward", "Station")])
    assert not fitting.check(home).problems
    fitting.take_back(home)
    assert len(fitting.check(home).problems) == 2


def test_a_word_among_numbers_and_a_range_of_another_name_can_be_mended(study):
    table = clinic(300).rename(columns={"pulse_lo": "hr_lo", "pulse_hi": "hr_hi"})
    home = study.new_owner("north", table.assign(age=["a=old"] * 150 + [40] * 150))
    fit = fitting.check(home)
    offered = [remedy for each in fit.problems for remedy in each.remedies]
    assert [(each.yours, each.theirs) for each in offered if each.flag == "map-value"] == [
        ("a=old", None)
    ]
    assert "hr" in fit.headers


def test_a_site_sees_how_a_model_ranks_its_patients(home, ann):
    assert "No model has been tested" in ann.get("/studies").text
    flat = (2_000 / SCORE_RANGES,) * SCORE_RANGES
    tally = ScoreTally(
        noise=1, classes=[ClassTally(low=-3, high=3, positives=flat, negatives=flat)]
    )
    home.record(AnswerEntry(topic="validate", model="job1-model2", answer=Answer(tally=tally)))
    shown = ann.get("/studies").text
    assert "job1-model2" in shown
    assert "a higher risk 50% (" in shown
