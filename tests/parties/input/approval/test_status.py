"""`inpp input status`, and what a second approval shows."""

import pandas as pd
from filelock import FileLock

from inpp.home.owner import OwnerHome
from inpp.parties.lifetime import sole_daemon
from inpp.privacy.ledger.entries import Entry
from inpp.tables import Encoding
from tests.support import gate
from tests.support.evidence import describe, put, release
from tests.support.pages import Page
from tests.support.processes import invoke
from tests.support.study import LocalStudy, set_policy
from tests.support.tables import PEOPLE, clinic, visits
from tests.support.tallies import settle, steward

FRAME, MORE = clinic(100), clinic(60, seed=7)


def commands(found):
    return [step["command"].partition(" --home")[0] for step in found["next"]]


def held_back(found):
    return {each["cause"]: each["rows"] for each in found["rows"]["held_back"]}


def test_it_follows_a_home_from_joining_to_withdrawing_and_records_nothing(study):
    study.join("fresh")
    fresh = OwnerHome(study.folder / "fresh")
    assert commands(steward(fresh, "status")) == ["inpp input serve FILE"]

    home = study.owner("north", FRAME, holdout_share=0.0)
    found = steward(home, "status")
    assert (found["sent"], found["rows"]["pending"]) == ([], 100)
    assert commands(found) == ["inpp input approve", "inpp input serve"]
    assert not home.ledger.entries(Entry)

    gate.approve(home)
    assert home.decision.digest == found["waiting"][0]["digest"]
    assert steward(home, "status")["sent"][0]["is_on_its_way"]
    settle(home)
    with sole_daemon(home.folder):
        found = steward(home, "status")
    assert (found["state"], found["next"], found["rows"]["released"]) == ("released", [], 100)
    assert not found["sent"][0]["is_on_its_way"]

    steward(home, "withdraw", "--yes")
    found = steward(home, "status")
    assert [each["kind"] for each in found["sent"]] == ["release", "withdrawal"]
    assert found["has_withdrawn"]


def test_offline_it_says_which_rows_are_held_back_and_why(study):
    home = release(study.owner("north", FRAME))
    describe(study, home)
    study.close()
    put(home, FRAME, MORE[:1])
    found = steward(home, "status")
    assert held_back(found) == {"held_out": 100 - found["rows"]["released"], "withheld": 1}
    assert found["rows"]["held_back"][-1]["numbers"] == [102]  # the header is row 1
    assert [each["topic"] for each in found["waiting"]] == ["describe"]

    put(home, FRAME[1:], MORE)
    found = steward(home, "status")
    assert held_back(found)["waiting"] == 60
    assert {"inpp input approve --new-rows", "inpp input erase"} <= {*commands(found)}
    shown = invoke("input", "status", "--home", home.folder).stdout
    assert "may be edits of released rows" in shown
    assert "Summaries: 3 of 3 left" in shown


def test_a_later_visit_is_held_back_beside_the_rows_of_the_same_person_that_left(study):
    frame = visits(60, each=2)
    home = release(study.owner("north", frame, PEOPLE, holdout_share=0.0))
    put(home, frame, frame[:1].assign(age=frame["age"].iloc[0] + 1))
    found = steward(home, "status")
    assert (found["rows"]["released"], held_back(found)) == (len(frame), {"later": 1})


def test_what_is_known_is_shown_whatever_else_is_wrong(study, monkeypatch):
    home = release(study.owner("north", FRAME))
    monkeypatch.setattr("inpp.parties.input.steward.overview._PATIENCE_SECONDS", 0)
    with FileLock(home.folder / "decisions.lock"):
        busy = steward(home, "status")
    set_policy(home, min_k=9)
    refused = steward(home, "status")
    set_policy(home, min_k=5)
    home.table_path.unlink()
    broken = steward(home, "status")
    assert busy["is_busy"]
    assert "`min_k` of 9" in refused["refusal"]
    assert "north.csv" in broken["problem"]
    assert commands(broken)[0] == "inpp doctor"
    assert busy["sent"] == refused["sent"] == broken["sent"] != []


def test_of_tallies_it_gives_the_budget_and_the_people_who_were_never_counted(tmp_path):
    frame = visits(90, each=2)
    early = frame[PEOPLE.person_column].isin(frame[PEOPLE.person_column].unique()[:60])
    with LocalStudy(tmp_path, encoding=Encoding.of("private", record_epsilon=3)) as study:
        home = study.owner("north", frame[early], PEOPLE, record_epsilon=5.0)
        assert steward(home, "approve", "--yes")["since_last_approval"] is None
        settle(home)
    put(home, frame)
    found = steward(home, "status")
    assert (found["rows"]["released"], found["waiting"]) == (early.sum(), [])
    assert held_back(found) == {"never_counted": (~early).sum()}
    assert found["spending"]["cap"] == 5 > found["spending"]["left"] > 2

    set_policy(home, federated=True, presets=[])
    assert steward(home, "status")["rows"] == found["rows"]
    set_policy(home, federated=False, presets=["private"])

    since = steward(home, "approve", "--new-rows")["since_last_approval"]
    assert (since["new_rows"], since["recounted_rows"]) == ((~early).sum(), 0)
    assert [*since["parts"].values()] == [{"same": 1, "new": 1, "gone": 0}]
    assert "1 the same, 1 new, 0 gone" in Page(home.folder / "review/report.html").text


def test_a_second_approval_shows_what_has_changed_since_the_first(study):
    home = study.owner("north", FRAME, holdout_share=0.0)
    first = steward(home, "approve", "--yes")
    before = pd.read_csv(home.folder / "review/en.csv")
    put(home, FRAME, MORE)
    set_policy(home, max_scores=5)
    study.operator.request(Encoding.of("balanced", q=1))
    home.set_study(study.home.study)

    said = invoke("input", "approve", "--home", home.folder).stderr
    added = len(pd.read_csv(home.folder / "review/en.csv")) - len(before)
    page = Page(home.folder / "review/report.html").text
    for line in (
        f"That was {first['digest'][:12]}",
        "and is now balanced, k = 5, q = 1.",
        "was 20, and is now 5.",
        "for the first time: 60.",
        f"coarse boxes: {len(before)} the same, {added} new, 0 gone.",
    ):
        assert line in said
        assert line in page
