import json

import pytest

from inpp.disclosures.boxes.owner.risk_reports import recorded_report, risk_report
from inpp.parties.input.gate.withdrawal import withdraw
from inpp.privacy.ledger.chain import BrokenLedger
from inpp.privacy.ledger.entries import ReleaseEntry
from inpp.privacy.policy import Policy
from inpp.storage.errors import InputError
from inpp.tables import Encoding
from tests.support import gate
from tests.support.pages import Page
from tests.support.processes import invoke
from tests.support.study import set_policy
from tests.support.tables import PEOPLE, clinic, save, visits

pytestmark = pytest.mark.usefixtures("forked")

FRAME = clinic(240)


def approve(home, *options):
    return json.loads(invoke("input", "approve", "--home", home.folder, "--json", *options).stdout)


def preview(study, table, *options):
    study.schema.save(study.folder / "s.toml")
    words = (
        table,
        "--schema",
        study.folder / "s.toml",
        "--out",
        study.folder / "preview",
        "--preset=balanced",
    )
    return json.loads(invoke("preview", *words, "--json", *options).stdout)


def test_the_page_that_was_read_is_approved_kept_and_can_be_got_out_again(study):
    home = study.owner("north", FRAME)
    shown, page = approve(home), home.folder / "review" / "report.html"
    read = page.read_bytes()
    assert "From north to the study “test”" in Page(page).text
    set_policy(home, max_membership=0.6)
    assert approve(home, "--digest", shown["digest"]) == shown | {
        "release": shown["digest"],
        "approved": True,
        "pending": False,
    }
    assert page.read_bytes() == read
    assert not (home.folder / "pending").exists()

    (entry,), out = home.sent(ReleaseEntry), study.folder / "again"
    invoke("input", "ledger", "--home", home.folder, "--export", entry.number, "--out", out)
    for name in ("report.html", "report.json", "en.csv", "in.csv"):
        assert (out / name).read_bytes() == page.with_name(name).read_bytes()

    # The same boxes again, from a table whose trial would now differ.
    withdraw(home)
    save(clinic(242).iloc[-2:].merge(FRAME, how="outer"), home.table_path)
    again = approve(home)
    assert again.pop("since_last_approval")["was_withdrawn"]
    assert again | {"since_last_approval": None} == shown
    assert page.read_bytes() == read

    (home.ledger_folder / "files" / entry.report).write_text("{}")
    with pytest.raises(BrokenLedger, match="changed or gone"):
        home.ledger.verify()


def test_a_page_that_may_have_been_read_is_set_aside_for_that_of_another_release(study):
    home = study.owner("north", FRAME)
    first, review = approve(home), home.folder / "review"
    read = (review / "report.html").read_bytes()
    save(FRAME[9:], home.table_path)
    assert approve(home, "--yes")["digest"] != first["digest"]
    assert [path.read_bytes() for path in review.glob("report-*.html")] == [read]


def test_preview_counts_the_rows_that_approve_does(study):
    home = study.owner("north", FRAME)
    assert preview(study, home.table_path)["rows"] == approve(home)["rows"]
    set_policy(home, holdout_share=0.25)
    counted = preview(study, home.table_path, "--policy", home.policy_file, "--seed=1")["rows"]
    assert counted["held_out"] == pytest.approx(60, abs=2)
    assert counted == approve(home)["rows"]


def test_a_previews_figures_follow_from_its_digest_whatever_the_order_of_the_rows(study):
    frame, options = visits(80), ("--seed=1", "--person-column=patient", "--known=PULSE_lo")
    first, second = (
        preview(study, save(rows, study.folder / "t.csv"), *options)
        for rows in (frame, frame[::-1])
    )
    assert first == second
    assert (first["people"], first["risk"]["members"], first["known"]) == (80, 80, ["pulse"])
    assert "at least 5 people" in Page(study.folder / "preview" / "report.html").text
    with pytest.raises(InputError, match="--known names 'agee', which the schema does not have"):
        preview(study, study.folder / "t.csv", "--known=agee")


def test_a_release_above_a_ceiling_waits_even_under_automatic_approval(study, daemons):
    home = study.owner("north", FRAME, approval="auto", max_membership=0.55, max_box_found=1.0)
    daemons.start("north", "input", "serve", "--home", home.folder)
    assert study.await_state("north", "awaiting-approval").reason == ""
    shown = approve(home)
    assert shown["above_ceilings"] == ["membership"]
    assert f"above it, at {shown['risk']['membership']['value']:.3f}" in daemons.log("north")
    assert study.wiretap.of("Upload") == []

    set_policy(home, max_membership=0.99)
    assert study.await_state("north", "released").release.digest == shown["digest"]
    kept = recorded_report(home.ledger, shown["digest"])
    assert kept.page == (home.folder / "review" / "report.html").read_text()

    set_policy(home, max_membership=0.55)
    study.operator.request(Encoding.of("balanced", q=1))
    study.await_state("north", "awaiting-approval")
    finer = approve(home, "--yes")["digest"]
    assert study.await_state("north", "released").release.digest == finer != shown["digest"]


def test_boxes_that_were_made_of_rows_are_measured_as_such_once_people_are_named(study):
    home = study.owner("north", visits(60, each=2))
    gate.approve(home)
    home.use_table(save(visits(60, each=2), home.table_path), PEOPLE)
    assessment = risk_report(gate.propose(home)).assessment
    assert (assessment.by_rows, assessment.people, assessment.risk.controls) == (True, 60, 60)
    assert assessment.risk.linkage.value > 1 / 5  # what groups of five alike people would allow


def test_a_risk_that_cannot_be_measured_counts_as_above_any_ceiling(study):
    home = study.owner("north", clinic(5, classes=("flu",)), max_singling_out=1.0)
    (objection,) = gate.objections(home)
    assert "too few people to measure it" in objection
    assert approve(home)["risk"] is None
    page = Page(home.folder / "review" / "report.html")
    assert "Treat it as high" in page.text
    assert "Measured" not in page.text


@pytest.mark.parametrize("line", ["max_membership = 0.3", "max_box_found = 90"])
def test_a_ceiling_that_is_no_such_figure_is_refused_by_name(line):
    with pytest.raises(InputError, match=line.split()[0]):
        Policy.from_toml(f"format = 1\n{line}", "policy.toml")
