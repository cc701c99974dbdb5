"""An owner that has only the libraries of the light install."""

import json
import re

import httpx
import pytest

from tests.study.exports.samples import of_outcome
from tests.support.light import light_install
from tests.support.models import KEY
from tests.support.outcomes import MEASUREMENTS, followed
from tests.support.pages import Page
from tests.support.processes import eventually, inpp, invoke_json
from tests.support.study import LocalStudy, set_policy
from tests.support.tables import clinic, save

SITES = ["north", "south"]
TWO_CLASSES = ("flu", "well")
ADDS_THE_REST = "`pip install .`"


@pytest.fixture(scope="module")
def light(tmp_path_factory):
    return light_install(tmp_path_factory.mktemp("light"))


def every_page(browser):
    """Follow each of the console's links, and give the pages' text."""
    paths, pages = ["/"], []
    for path in paths:
        pages.append(browser.get(path).raise_for_status().text)
        paths += {*re.findall(r'<a [^>]*href="(/[^"]*)"', pages[-1])} - {*paths}
    assert not any("light install" in page or "a bug in inpp" in page for page in pages)
    return " ".join(pages)


def test_it_takes_part_in_a_default_study_to_the_report(light, tmp_path, daemons):
    def steward(*words):
        return inpp(*words, cwd=tmp_path, command=light)

    def operator(*words):
        return invoke_json("compute", *words, "--home=compute", cwd=tmp_path)

    for seed, name in enumerate(SITES):
        save(clinic(900, seed, TWO_CLASSES), tmp_path / f"{name}.csv")
    (tmp_path / "plan.toml").write_text('title = "Flu"\n[[analysis]]\nname = "primary"\n')
    steward("schema", "infer", "north.csv", "--label=diagnosis", "--out=schema.toml")
    operator("init", "--schema=schema.toml", "--listen=127.0.0.1:0")
    daemons.start("compute", "compute", "serve", "--home=compute")
    eventually(lambda: "Serving" in daemons.log("compute"))
    for name in SITES:
        operator("invite", name)
        steward("join", f"{name}.invite", f"--home={name}")
        serve = "input", "serve", f"{name}.csv", "--one-row-per-person", f"--home={name}"
        daemons.start(name, *serve, command=light)
    console = "input", "console", "--listen=127.0.0.1:0", "--no-daemon", "--home=north"
    daemons.start("console", *console, command=light)
    link = eventually(lambda: re.search(r"(http://\S+)/sign-in\S+\n", daemons.log("console")))
    browser = httpx.Client(base_url=link[1], follow_redirects=True, trust_env=False, timeout=60)
    browser.get(link[0].strip())
    eventually(lambda: all("Connected" in daemons.log(name) for name in SITES))
    assert operator("run", "plan.toml", "--out=results")["waiting_for"] == SITES
    assert "Who asks, and why" in every_page(browser)
    for name in SITES:
        steward("input", "approve", "--yes", f"--home={name}")
    done = operator("run", "plan.toml", "--out=results")

    assert (done["waiting_for"], done["analyses"][0]["problem"]) == ([], None)
    assert done["analyses"][0]["auroc"] > 0.8
    report = Page(tmp_path / "results" / "report.html").text
    assert "Table 1" in report
    assert "no validation" not in report
    status = json.loads(steward("input", "status", "--json", "--home=north").stdout)
    assert {each["kind"] for each in status["sent"]} >= {"tallies", "summary", "validation"}
    assert "A coin toss would give 50%" in every_page(browser)
    assert "Wrote" in steward("input", "personalise", "--recalibrate", "--home=north").stdout
    assert "light install" in steward("doctor", "--home=north").stdout
    assert "ERROR" not in daemons.log("north")


def test_what_it_cannot_do_is_declined_with_the_command_that_adds_the_rest(
    light, tmp_path, daemons
):
    with LocalStudy(tmp_path) as study:
        home = study.owner("north", clinic(400), approval="auto", federated=True)
        set_policy(home, plain_updates=True)
        daemons.start("north", "input", "serve", "--home=north", command=light)
        assert ADDS_THE_REST in study.await_state("north", "refused").reason
        run = "compute", "train", "--mode=federated", "--no-noise", "--aggregation=plain"
        said = inpp(*run, "--home=compute", cwd=tmp_path, code=1).stderr
        assert "lacks the libraries for federated runs" in said
    tuning = inpp("input", "personalise", "--home=north", cwd=tmp_path, command=light, code=1)
    assert ADDS_THE_REST in tuning.stderr


def test_it_predicts_a_measurement(light, tmp_path):
    (tmp_path / "model.inpp").write_bytes(of_outcome(MEASUREMENTS)(tmp_path).seal(KEY))
    table = save(followed(30), tmp_path / "rows.csv")
    said = inpp("predict", "model.inpp", table, cwd=tmp_path, command=light).stdout
    assert said.startswith("prediction,low,high\n")
