"""Every role runs its own commands from its own home, read straight from the guides."""

import io
import re
from contextlib import chdir

import pandas as pd
import pytest

from inpp.home.owner import OwnerHome
from inpp.tables import Schema
from tests.support.guides import DOCS, blocks, commands
from tests.support.pages import Page
from tests.support.processes import eventually, inpp, invoke
from tests.support.study import set_policy
from tests.support.tables import clinic, save

pytestmark = pytest.mark.usefixtures("forked")

DICTIONARY = """name,type,min,max,values
age,integer,18,90,
temperature (C),number,34,41,
weight,number,30,130,
pulse,interval,40,120,
ward,category,,,east; north; south; west
diagnosis,category,,,asthma; flu; well
"""
# Each turn is a page, and the command at which the next role must take over.
TURNS = [
    ("guides/investigator.md", "status"),
    ("guides/steward.md", "status"),
    ("guides/investigator.md", "revoke"),
    ("plans.md", None),
    ("guides/analyst.md", None),
    ("operations.md", None),
    ("guides/steward.md", "withdraw"),
    ("sites.md", None),
    ("guides/investigator.md", None),
    ("guides/steward.md", None),
]


def in_turn():
    left = {page: commands(page) for page, _ in TURNS}
    for page, end in TURNS:
        while left[page] and left[page][0][1] != end:
            yield left[page].pop(0)
    assert not any(left.values())


def test_a_study_runs_as_the_guides_say(tmp_path, daemons):
    save(clinic(400, seed=1), tmp_path / "north.csv", sep=";", decimal=",")
    save(clinic(300, seed=2).iloc[:, ::-1], tmp_path / "south.csv")
    new = clinic(200, seed=3)
    ids = [f"{number:05}" for number in range(len(new))]
    save(new.drop(columns="diagnosis").assign(id=ids), tmp_path / "new.csv")
    save(new, tmp_path / "labelled.csv")

    (tmp_path / "dictionary.csv").write_text(DICTIONARY)

    said = {}
    for words in in_turn():
        if words[1] == "serve":
            home = words[words.index("--home") + 1]
            daemons.start(home, *words)
            eventually(lambda home=home: re.search("Serving|The study asks for", daemons.log(home)))
            continue
        answer = "n\n" if words[1] == "restore" else "y\n"
        printed = invoke(*words, cwd=tmp_path, answer=answer).stdout
        said.setdefault(" ".join(words[:2]), printed)
        if words[1] == "approve":
            eventually(lambda: "Released" in daemons.log("north"))
        if words[1:3] == ["invite", "south"]:  # a site that only answers questions
            invoke("join", "south.invite", "--home", "south", cwd=tmp_path)
            set_policy(OwnerHome(tmp_path / "south"), presets=[], approval="auto")
            daemons.start(
                "south", "input", "serve", "south.csv", "--one-row-per-person", "--home", "south"
            )
            eventually(lambda: "ready to validate" in daemons.log("south"))
        if words[1] == "export":
            with chdir(tmp_path):
                exec(*blocks("guides/analyst.md", "python"))
        if words[1] == "decline":
            status = ("compute", "status", "--home", "compute")
            eventually(lambda status=status: "in May" in invoke(*status, cwd=tmp_path).stdout)

    assert re.search(r"north +input +released +connected", said["compute status"])
    assert "on the data of north" in said["compute train"]
    assert "job1-model2" in said["results list"]
    for command, least in (("predict model.inpp", 0.9), ("results predict", 0.85)):
        predictions = pd.read_csv(io.StringIO(said[command]))
        assert list(predictions) == ["prediction", "p_asthma", "p_flu", "p_well"]
        assert (predictions["prediction"] == new["diagnosis"]).mean() > least
    assert list(pd.read_csv(tmp_path / "predictions.csv", dtype=str)["id"]) == ids
    assert all(model in said["input personalise"] for model in ("alone", "joint", "personalised"))
    assert "Verified" in said["input ledger"]
    assert "request for a summary" in said["input status"]
    assert all("south" in said[f"compute {name}"] for name in ("describe", "validate"))
    assert Page(tmp_path / "evidence/report.html").is_inert()
    assert re.search(r"analyst +fetched +job1-model2", said["compute audit"])
    assert "The release is deleted" in said["input withdraw"]
    written = (
        "model.html",
        "model.onnx",
        "preview/report.html",
        "restored/models/job1-model2.inpp",
    )
    assert all((tmp_path / name).exists() for name in written)

    assert not (tmp_path / "preview/in.csv").exists()

    invoke("predict", "north/personalised.inpp", "new.csv", cwd=tmp_path)
    assert "revoked" in inpp("results", "list", "--home", "analyst", cwd=tmp_path, code=2).stderr
    assert [daemons.stop(name) for name in ("north", "south", "compute")] == [0, 0, 0]


def test_the_examples_in_the_docs_hold(brief_networks, tmp_path):
    (example,) = blocks("models.md", "python")
    exec(example)
    (schema,) = (block for block in blocks("schemas.md", "toml") if "[[columns]]" in block)
    assert Schema.from_toml(schema, "schemas.md").columns[0].ends[-1] == 110
    (tmp_path / "dictionary.csv").write_text(*blocks("schemas.md", "csv"))
    invoke("schema", "import", "dictionary.csv", "--label=died", "--out=schema.toml", cwd=tmp_path)
    imported = Schema.from_toml((tmp_path / "schema.toml").read_text(), "schemas.md")
    assert list(imported.names) == ["age", "sex", "pain"]


def test_every_link_in_the_manual_leads_to_a_page_and_heading():
    for page in (*DOCS.rglob("*.md"), *DOCS.parent.glob("*.md")):
        text = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
        for name, anchor in re.findall(r"]\(([\w./-]*)(?:#([^)]+))?\)", text):
            target = page.parent / name if name else page
            assert target.exists(), (page.name, name)
            if anchor:
                titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]
                assert anchor in slugs, (page.name, name, anchor)
