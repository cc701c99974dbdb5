"""Telling the steward, through a stand-in mail server on loopback and through a command."""

import sys
from datetime import timedelta

import pytest
import tomlkit

from inpp.parties.input.notifications.delivery import send_test
from inpp.parties.input.notifications.watcher import Watcher
from inpp.parties.input.steward.steward import Steward
from inpp.privacy.ledger.entries import NoticeEntry
from inpp.protocol.identity import MEMBERSHIP_FILE
from inpp.storage.errors import InppError, InputError
from tests.support.mail import PASSWORD, USER, mail_server
from tests.support.processes import eventually, invoke
from tests.support.tables import clinic, save

STEWARD = "steward@hospital.example"
HOSTILE = "$(touch a);`touch b`\r\nBcc: x@y\n.\n"


def configure(folder, server=None, /, top=None, **email):
    settings = {"format": 1} | (top or {})
    if server:
        usual = {"server": server.address, "from": "inpp@hospital.example", "to": [STEWARD]}
        settings["email"] = usual | {"security": server.security} | email
    (folder / "notifications.toml").write_text(tomlkit.dumps(settings))


def subjects(server):
    return [mail["Subject"] for mail in server.mails]


def look(home):
    """Look as a daemon does that has just started."""
    watcher = Watcher(home.folder)
    for _ in range(3):
        watcher.look()


@pytest.fixture
def mail(tmp_path):
    with mail_server(tmp_path) as server:
        yield server


@pytest.fixture
def owner(private_study):
    return private_study.new_owner("north", clinic(400))


def test_a_daemon_outlasts_a_failing_server_and_tells_once_across_a_restart(
    forked, private_study, owner, mail, daemons
):
    configure(owner.folder, mail, {"footer": "https://inpp.hospital.example"})
    mail.is_failing = True
    daemons.start("north", "input", "serve", "--home=north")
    eventually(lambda: "Cannot send mail" in daemons.log("north"))
    private_study.await_state("north", "awaiting-approval")
    mail.is_failing = False
    eventually(lambda: "Told" in daemons.log("north"))
    assert daemons.stop("north") == 0
    body = mail.mails[0].get_content()
    assert all(text in body for text in ("'test' asks for a release", "input approve", "https://"))

    daemons.start("north", "input", "serve", "--home=north")
    save(clinic(400).drop(columns="ward"), owner.table_path)
    eventually(lambda: mail.mails[1:])
    save(clinic(400), owner.table_path)
    invoke("input", "approve", "--yes", "--home", owner.folder)
    private_study.await_state("north", "released")
    assert subjects(mail) == ["inpp: A request waits for you", "inpp: The table needs attention"]


def test_nothing_is_told_or_stored_until_it_is_configured(owner):
    owner.record(NoticeEntry(state="awaiting-approval", reason=""))
    look(owner)
    assert not list(owner.folder.glob("notifi*"))
    with pytest.raises(InputError, match=r"notifications\.toml"):
        send_test(owner.folder)


def test_a_release_is_told_of_only_while_the_steward_has_to_decide(owner, mail):
    configure(owner.folder, mail)
    look(owner)  # the daemon has yet to find whether the policy alone will do
    owner.record(NoticeEntry(state="awaiting-approval", reason=""))
    Steward(owner).decline("release", "Not now")
    look(owner)
    assert not mail.mails
    Steward(owner).take_back("release")
    look(owner)
    look(owner)
    assert subjects(mail) == ["inpp: A request waits for you"]


def test_a_table_is_told_of_each_time_that_it_stops_fitting_and_never_quoted(owner, mail):
    configure(owner.folder, mail)
    wrong = clinic(400).assign(ward="Mrs Secret")
    for table, told in ((wrong, 1), (wrong[:350], 1), (clinic(400), 1), (wrong, 2)):
        save(table, owner.table_path)
        look(owner)
        assert len(mail.mails) == told
    text = mail.mails[0].get_content().replace(str(owner.folder), "").partition("Sent by")[0]
    assert "does not fit" in text
    assert not any(word in text for word in ("Secret", "ward", *"0123456789"))


def test_a_table_that_is_being_written_is_no_news_and_a_lost_one_is(owner, mail):
    configure(owner.folder, mail)
    with owner.table_path.open("w"):
        look(owner)
    assert not mail.mails
    owner.table_path.unlink()
    look(owner)
    assert subjects(mail) == ["inpp: The table needs attention"]


def test_a_certificate_is_told_of_two_months_and_one_week_ahead(private_study, owner, mail):
    configure(owner.folder, mail)
    for days, told in ((61, 0), (59, 1), (30, 1), (6, 2), (730, 2)):
        short = private_study.home.authority.renew(owner.membership.certificate, timedelta(days))
        membership = owner.membership.model_copy(update={"certificate": short})
        membership.save(owner.folder / MEMBERSHIP_FILE)
        look(owner)
        assert subjects(mail) == ["inpp: A certificate is about to expire"] * told


def test_a_studys_name_reaches_no_header_and_no_shell(owner, mail, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    owner.membership.model_copy(update={"study": HOSTILE}).save(owner.folder / MEMBERSHIP_FILE)
    owner.table_path.unlink()
    script = 'cat > body; echo "$#|$INPP_EVENTS|$INPP_SUBJECT" > about'
    configure(owner.folder, mail, {"command": ["sh", "-c", script]})
    look(owner)
    (sent,) = mail.mails
    assert not any("touch" in value or "x@y" in value for value in sent.values())
    assert [line for line in mail.heard if b"rcpt" in line] == [f"rcpt TO:<{STEWARD}>\r\n".encode()]
    assert repr(HOSTILE) in sent.get_content()
    assert repr(HOSTILE) in (tmp_path / "body").read_text()
    assert (tmp_path / "about").read_text() == "0|table|inpp: The table needs attention\n"
    assert not list(tmp_path.glob("[ab]"))


def test_one_failing_recipient_neither_stops_nor_repeats_the_others(owner, mail):
    owner.table_path.unlink()
    configure(owner.folder, mail, {"command": ["false"]}, to=["nobody@hospital.example", STEWARD])
    look(owner)
    look(owner)
    assert [each["To"] for each in mail.mails] == [STEWARD]
    assert sum(b"nobody@" in line for line in mail.heard) == 2  # once for each start, not each look


@pytest.mark.parametrize("security", ["starttls", "tls"])
def test_a_password_goes_only_to_a_server_whose_certificate_is_trusted(tmp_path, security):
    with mail_server(tmp_path, security) as server:
        configure(tmp_path, server, user=USER, password=PASSWORD)
        with pytest.raises(InppError, match="ca_file"):
            send_test(tmp_path)
        assert not any(b"AUTH" in line for line in server.heard)
        trusted = {"user": USER, "ca_file": str(server.ca_file)}
        configure(tmp_path, server, password="mistyped", **trusted)
        with pytest.raises(InppError, match="`password`") as refused:
            send_test(tmp_path)
        assert "mistyped" not in str(refused.value)
        configure(tmp_path, server, password=PASSWORD, **trusted)
        assert STEWARD in invoke("input", "notify-test", "--home", tmp_path).stdout
        assert subjects(server) == ["inpp: This is a test"]


@pytest.mark.parametrize(
    ("email", "said"),
    [
        ({"security": "starttls", "user": USER, "password": PASSWORD}, "STARTTLS"),
        ({"user": USER, "password": PASSWORD}, "only sent over TLS"),
        ({"to": ["a@b\nBcc: c@d"]}, "one address"),
        ({"server": "127.0.0.1"}, "HOST:PORT"),
        ({"pasword": PASSWORD}, "spelling"),
    ],
)
def test_unsafe_or_mistyped_settings_send_nothing(tmp_path, mail, email, said):
    configure(tmp_path, mail, **email)
    with pytest.raises(InppError, match=said) as refused:
        send_test(tmp_path)
    assert PASSWORD not in str(refused.value)
    assert not any(b"AUTH" in line or b"rcpt" in line for line in mail.heard)


def test_a_failing_command_is_named_without_its_arguments(tmp_path):
    configure(tmp_path, top={"command": [sys.executable, "-c", "exit(3)", "--token=secret"]})
    with pytest.raises(InppError, match="code 3") as failed:
        send_test(tmp_path)
    assert "secret" not in str(failed.value)
