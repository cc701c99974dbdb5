"""A steward's whole work, in Chromium and against real daemons."""

import pytest
from playwright.sync_api import expect

from inpp.home.owner import OwnerHome
from inpp.privacy.ledger.entries import ChargeEntry, ErasureEntry, PlanEntry
from inpp.tables import Encoding
from tests.support import console
from tests.support.console import check_accessible, press, send_plan
from tests.support.pages import SCRIPT
from tests.support.processes import invoke
from tests.support.study import LocalStudy
from tests.support.tables import PEOPLE, clinic, infer, save

pytestmark = pytest.mark.usefixtures("forked")
expect.set_options(timeout=60_000)


@pytest.fixture
def open_page(browser):
    """Each page is in a browser of its own. None may raise an error, or break the page's policy."""
    events, contexts = [], []

    def open_page(url):
        contexts.append(browser.new_context())
        page = contexts[-1].new_page()
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: events.append(error))
        page.on("dialog", lambda dialog: events.append(dialog.message) or dialog.dismiss())
        page.on("console", lambda said: "Security Policy" in said.text and events.append(said.text))
        page.on("request", lambda sent: "MRN" in sent.url and events.append(sent.url))
        page.goto(url)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not events


def shows(page, text):
    expect(page.locator("main")).to_contain_text(text)


def patients(rows):
    return clinic(rows, seed=1).assign(patient=[f"MRN{number:05}" for number in range(rows)])


def test_from_an_invite_to_an_erasure_without_a_terminal(tmp_path, daemons, open_page):
    draft = save(clinic(900, seed=99).rename(columns={"ward": SCRIPT}), tmp_path / "all.csv")
    own = patients(600).rename(columns={"ward": SCRIPT, "age": "Alter"})
    own = own.replace({SCRIPT: {"east": "Ost"}, "diagnosis": {"flu": "Grippe"}})
    own.loc[:59, "weight"] = 999
    save(own, tmp_path / "north.csv")
    with LocalStudy(tmp_path, infer(draft, fine=False, seed=0)[0], Encoding.of("private")) as study:
        invoke("compute", "invite", "north", "--home=compute", cwd=tmp_path)
        page = open_page(console.start(daemons, "north"))
        check_accessible(page)
        page.get_by_label("Invite file").set_input_files(draft)
        press(page, "Join the study")
        shows(page, "The invite all.csv is not valid")
        page.get_by_label("Invite file").set_input_files(tmp_path / "north.invite")
        press(page, "Join the study")
        check_accessible(page)
        press(page, "north.csv", "link")
        page.get_by_label("Column that identifies the patient").select_option(label="patient")
        check_accessible(page)
        press(page, "Use this table")

        shows(page, "4 problems")
        check_accessible(page)
        page.get_by_label("Its name in your table", exact=True).select_option("Alter")
        page.get_by_role("checkbox", name="“999” means that it is not known").check()
        page.locator("label", has_text="“Ost”").get_by_role("combobox").select_option("east")
        page.locator("label", has_text="“Grippe”").get_by_role("combobox").select_option("flu")
        press(page, "Apply and check again")
        shows(page, "600 rows can be used")

        send_plan(study, tmp_path / "north", SCRIPT)
        press(page, "See what the study asks for", "link")
        shows(page, SCRIPT)
        check_accessible(page)
        press(page, "Review", "link")
        shows(page, f"pulse, {SCRIPT}.")
        shows(page, "50% if you approve")
        assert page.locator(".sentences li").count() == 3
        check_accessible(page)
        page.emulate_media(media="print")
        expect(page.get_by_text("Signature and date")).to_be_visible()
        expect(page.get_by_role("button", name="Approve")).to_be_hidden()
        page.emulate_media(media="screen")
        press(page, "Approve")
        study.await_state("north", "released")
        home = OwnerHome(tmp_path / "north")
        assert [entry.by for entry in home.sent(PlanEntry)] == ["Ann Lee"]

        press(page, "Studies", "link")
        shows(page, "Noisy counts, to train a model")
        shows(page, "Connected")
        check_accessible(page)

        save(own[3:], tmp_path / "north.csv")
        press(page, "Patients", "link")
        shows(page, "They also count 597 other people")
        check_accessible(page)
        assert not home.ledger.entries(ErasureEntry)
        press(page, "Erase 3 people")
        shows(page, "The study has deleted what stood for them")
        study.await_state("north", "awaiting-approval")

        press(page, "Requests", "link")
        press(page, "Review", "link")
        page.get_by_label("Reason for declining").fill("Our board meets in May")
        press(page, "Decline")
        assert "Our board meets in May" in study.await_state("north", "declined").reason

        press(page, "Policy", "link")
        check_accessible(page)
        page.get_by_label("Privacy budget", exact=True).fill("8")
        press(page, "Save the policy")
        check_accessible(page)
        press(page, "Loosen the policy")
        press(page, "Ledger", "link")
        press(page, "Verify the ledger")
        for text in ("Verified", "Approved a plan", "Erased patients", "Declined", "5.0 to 8.0"):
            shows(page, text)
        check_accessible(page)

        press(page, "Studies", "link")
        press(page, "Withdraw from this study", "link")
        check_accessible(page)
        press(page, "Withdraw")
        study.await_state("north", "withdrawn")
    assert daemons.stop("console") == 0
    assert "MRN" not in daemons.log("console")
    assert "not running" in invoke("input", "status", "--home", home.folder).stdout


def test_nothing_is_sent_twice_or_unseen(study, daemons, open_page):
    home = study.new_owner("north", patients(400), PEOPLE)
    daemons.start("north", "input", "serve", "--home=north")
    study.await_state("north", "awaiting-approval")
    ann = open_page(console.start(daemons, "north"))
    bob = open_page(console.link(home.folder, "Bob Ray"))
    send_plan(study, home.folder, "The first title")
    for page in (ann, bob):
        press(page, "Requests", "link")
        press(page, "Review", "link")

    send_plan(study, home.folder, "The second title")
    press(ann, "Approve")
    shows(ann, "changed while you were reading")
    shows(ann, "The second title")
    bob.get_by_label("Reason for declining").fill("No")
    press(bob, "Decline")
    shows(bob, "changed while you were reading")

    bob.get_by_label("Reason for declining").fill("Not yet")
    press(bob, "Decline")
    press(ann, "Approve")
    shows(ann, "Bob Ray declined a request")
    shows(ann, "“Not yet” Approving it takes that back.")
    assert not home.ledger.entries(ChargeEntry)

    daemons.stop("north")
    ann.get_by_role("button", name="Approve").dblclick()
    shows(ann, "It is sent once this site is connected")
    shows(ann, "The daemon is not running")
    ann.go_back()
    shows(ann, "There is nothing to decide")
    check_accessible(ann)
    assert study.party("north").state != "released"

    press(ann, "Start the daemon")
    study.await_state("north", "released")
    assert [entry.by for entry in home.ledger.entries(ChargeEntry)] == ["Ann Lee"]
    assert len(study.wiretap.of("Upload")) == 2  # a header, and one chunk

    # A reply without content leaves the page as it is while it waits for another.
    bob.route("**/patients", lambda route: route.fulfill(status=204))
    bob.get_by_role("link", name="Patients").click()
    expect(bob.get_by_role("progressbar")).to_be_visible()


def test_an_expired_link_and_a_request_for_groups_are_accessible(tmp_path, daemons, open_page):
    with LocalStudy(tmp_path) as study:
        home = study.owner("north", clinic(120))
    url = console.start(daemons, "north", "--no-daemon")
    page = open_page(console.link(home.folder, "Ann Lee", "--hours=0"))
    shows(page, "This link has expired")
    check_accessible(page)
    page.goto(url)
    press(page, "Review", "link")
    shows(page, "can often tell that they took part")
    check_accessible(page)
