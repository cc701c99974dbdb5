"""Who and what the console lets in."""

import ssl
import time

import httpx
import pytest

from inpp.console.access import Link, Sessions
from inpp.privacy.ledger.entries import Entry
from inpp.protocol.address import Address
from inpp.storage.errors import InppError
from inpp.tables import Encoding
from tests.support import console
from tests.support.console import PAGES, Client
from tests.support.processes import Daemons, invoke
from tests.support.study import LocalStudy
from tests.support.tables import clinic

pytestmark = pytest.mark.usefixtures("forked")


@pytest.fixture(scope="module")
def served(tmp_path_factory, forked):
    """A home whose release waits, and its console's origin."""
    folder = tmp_path_factory.mktemp("guards")
    with LocalStudy(folder, encoding=Encoding.of("private")) as study, Daemons(folder) as daemons:
        home = study.new_owner("north", clinic(200))
        yield home, console.start(daemons, "north", "--no-daemon", "--no-link")
        assert not home.ledger.entries(Entry)
        assert "token" not in daemons.log("console")


def get(url, **options):
    return httpx.get(url, trust_env=False, **options)


def test_a_link_signs_in_once_and_becomes_a_guarded_cookie(served):
    home, _ = served
    url = console.link(home.folder, "Ann Lee", "--hours=2")
    token = url.partition("=")[2]
    kept = [path for path in (home.folder / "console").rglob("*") if path.is_file()]
    assert not [path for path in kept if token in path.name + path.read_text()]
    assert httpx.head(url, trust_env=False).status_code == 403
    cookie = get(url).headers["set-cookie"]
    assert all(part in cookie for part in ("HttpOnly", "SameSite=lax", "Max-Age=7200"))
    assert token not in cookie
    again = get(url)
    assert (again.status_code, "set-cookie" in again.headers) == (403, False)
    assert "already used" in again.text


def test_an_expired_link_and_an_expired_or_ended_session_let_nobody_in(served, monkeypatch):
    home, origin = served
    assert "has expired" in get(console.link(home.folder, "Ann Lee", "--hours=0")).text
    client = Client(console.link(home.folder, "Ann Lee"))
    client.post("/", data=client.form("/policy", "sign-out"))
    assert client.get("/policy").status_code == 401
    for page in (*PAGES, "ledger/ledger.csv", "setup/table"):
        assert get(f"{origin}/{page}").status_code == 401

    sessions, now = Sessions(), time.time()
    cookie = sessions.begin(Link.of("Ann Lee", hours=1))
    assert sessions.find(cookie).name == "Ann Lee"
    monkeypatch.setattr(time, "time", lambda: now + 3_700)
    assert sessions.find(cookie) is None


def test_only_a_post_from_its_own_page_and_session_changes_anything(served):
    home, origin = served
    ann, bob = (Client(console.link(home.folder, name)) for name in ("Ann Lee", "Bob Ray"))
    path = f"/requests/{home.recipient}/release"
    form = ann.form(path, "approve")
    assert ann.get(path, params=form).status_code == 200
    assert ann.put(path, data=form).status_code == 405
    assert ann.post(path, data=form | {"csrf": "é"}).status_code == 403
    assert bob.post(path, data=form).status_code == 403
    for other in ("null", "http://127.0.0.1:1", origin.replace("127.0.0.1", "example.org")):
        assert ann.post(path, data=form, headers={"Origin": other}).status_code == 403
    assert ann.post(path, data=form, headers={"Host": "example.org"}).status_code == 400
    assert ann.post(path, data=form | {"more": "x" * 2_000_000}).status_code == 413
    for digest in ("", "0" * 64, form["digest"][0][:12]):
        assert "Nothing was done" in ann.post(path, data=form | {"digest": digest}).text
    assert not home.ledger.entries(Entry)


def test_every_reply_forbids_framing_and_other_hosts(served):
    home, _ = served
    client = Client(console.link(home.folder, "Ann Lee"))
    replies = [client.get(f"/{page}") for page in (*PAGES, "nowhere", "console.css")]
    assert [each.status_code for each in replies] == [200] * 6 + [404, 200]
    for reply in (*replies, client.get("/", headers={"Host": "example.org"})):
        policy = reply.headers["content-security-policy"]
        assert "default-src 'none'" in policy
        assert "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy
        assert reply.headers["cache-control"] == "no-store"


def test_only_a_table_can_be_named(served):
    home, _ = served
    client = Client(console.link(home.folder, "Ann Lee"))
    for path in (home.folder / "membership.toml", "a\0.csv"):
        assert (
            "is not the name of a table" in client.get("/setup/table", params={"path": path}).text
        )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--url=http://inpp.example.org"], "https://"),
        (["--certificate=absent.pem"], "PEM"),
        (["--as= "], "name"),
        (["--home=compute"], "has not joined"),
    ],
)
def test_unsafe_options_are_refused_before_anything_listens(served, options, cause):
    home, _ = served
    with pytest.raises(InppError, match=cause):
        invoke("input", "console", "--home=north", *options, cwd=home.folder.parent)


@pytest.mark.parametrize("url", [None, "https://inpp.example.org"])
def test_no_other_address_is_served_without_tls(monkeypatch, tmp_path, url):
    monkeypatch.setattr("inpp.console.server.serve", lambda *given: pytest.fail("it would listen"))
    options = ["--url", url] if url else []
    with pytest.raises(InppError, match="not loopback"):
        invoke("input", "console", "--listen=0.0.0.0:0", "--home", tmp_path, *options)


def test_behind_a_proxy_only_its_origin_counts_and_the_cookie_needs_https(tmp_path, daemons):
    public, local = "https://inpp.example.org", Address("127.0.0.1", 0).probe()
    url = console.start(daemons, "new", f"--url={public}/", f"--listen={local}")
    assert url.startswith(f"{public}/sign-in?")
    host = {"Host": "inpp.example.org"}
    reply = get(url.replace(public, f"http://{local}"), headers=host)
    assert "Secure" in reply.headers["set-cookie"]
    headers = host | {"Cookie": reply.headers["set-cookie"].partition(";")[0]}
    csrf = get(f"http://{local}/setup", headers=headers).text.split('"csrf" value="')[1][:43]
    for origin, status in (("http://inpp.example.org", 403), (public, 200)):
        form, sent = {"csrf": csrf, "do": "sign-out"}, headers | {"Origin": origin}
        assert (
            httpx.post(f"http://{local}/", data=form, headers=sent, trust_env=False).status_code
            == status
        )


def test_it_serves_https_with_a_certificate(study, daemons):
    keys = "--certificate=compute/server.crt", "--key=compute/server.key"
    url = console.start(daemons, "new", *keys)
    trust = ssl.create_default_context(cafile=study.home.folder / "ca.crt")
    assert url.startswith("https://127.0.0.1:")
    assert "Join a study" in Client(url, verify=trust).get("/").text
