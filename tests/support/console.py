"""A real console's process, and a steward's browser."""

import json
import re
from html.parser import HTMLParser

import httpx
from axe_playwright_python.sync_playwright import Axe

from tests.support.processes import eventually, invoke, invoke_json

PAGES = ("requests", "studies", "patients", "policy", "ledger", "setup")


def start(daemons, home, *options, name="Ann Lee"):
    """Start a console on a free port, and give its first link."""
    words = "--listen=127.0.0.1:0", f"--home={home}", f"--as={name}", "--json", *options
    daemons.start("console", "input", "console", *words)
    return json.loads(eventually(lambda: re.search("^{.*}$", daemons.log("console"), re.M))[0])[
        "url"
    ]


def link(home, name, *options):
    """Ask the console that is serving for another."""
    return invoke_json("input", "console", "--home", home, "--as", name, *options)["url"]


def send_plan(study, home, title):
    (study.folder / "plan.toml").write_text(f"title = '{title}'\n[[analysis]]\nname = 'primary'")
    invoke("compute", "run", "plan.toml", "--out=results", "--home=compute", cwd=study.folder)
    waiting = home / "pending" / "asked-to-plan.question"
    eventually(lambda: waiting.exists() and title in waiting.read_text())


class Client(httpx.Client):
    """Signs in without a browser, and sends a page's forms with the fields that they have."""

    def __init__(self, url, **options):
        origin = url.partition("/sign-in")[0]
        super().__init__(
            base_url=origin, follow_redirects=True, trust_env=False, timeout=120, **options
        )
        self.get(url).raise_for_status()

    def form(self, path, action):
        forms = _Forms()
        forms.feed(self.get(path).text)
        return next(each for each in forms.found if each.get("do") == [action])

    def submit(self, path, action, **fields):
        return self.post(path, data=self.form(path, action) | fields).text


class _Forms(HTMLParser):
    def __init__(self):
        super().__init__()
        self.found = []

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "form":
            self.found.append({})
        elif tag == "input" and (
            given.get("type") not in ("checkbox", "radio") or "checked" in given
        ):
            self.found[-1].setdefault(given["name"], []).append(given.get("value", ""))


def press(page, name, role="button"):
    """Reach a control with the Tab key alone, and press Enter."""
    control = page.get_by_role(role, name=name).first.element_handle()
    for _ in range(60):
        if control.evaluate("control => control === document.activeElement"):
            with page.expect_navigation():
                return page.keyboard.press("Enter")
        page.keyboard.press("Tab")
    raise AssertionError(f"the keyboard does not reach {name}")


def check_accessible(page):
    """At a phone's width and a laptop's, axe-core finds nothing, and nothing scrolls sideways."""
    page.evaluate(Axe().axe_script)
    for width in (360, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("axe.run().then(found => found.violations.map(v => v.help))") == []
        assert page.evaluate("document.documentElement.scrollWidth") <= width
