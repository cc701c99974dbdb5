"""Every role runs its own commands from its own home, read straight from the guide."""

import io
import re
import shlex
from pathlib import Path

import pandas as pd

from inpp.tables import Schema
from tests.support.processes import eventually, inpp, inpp_json
from tests.support.tables import clinic, save

DOCS = Path(__file__).resolve().parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def test_a_study_runs_as_the_guide_says(tmp_path, daemons):
    save(clinic(300, seed=1), tmp_path / "north.csv")
    save(clinic(300, seed=2).iloc[:, ::-1], tmp_path / "south.csv", sep=";", decimal=",")
    new = clinic(200, seed=3)
    save(new.drop(columns="diagnosis"), tmp_path / "new.csv")

    said = {}
    for line in "".join(blocks("running-a-study.md", "sh")).splitlines():
        words = shlex.split(line.replace(":7443", ":0"))[1:]
        home = words[words.index("--home") + 1] if "--home" in words else None
        if words[1] == "serve":
            daemons.start(home, *words)
            eventually(lambda home=home: re.search("Serving|is ready", daemons.log(home)))
            continue
        said[" ".join(words[:2])] = inpp(*words, cwd=tmp_path, answer="y\n").stdout
        if words[1] == "approve":
            eventually(lambda home=home: "Released" in daemons.log(home))

    assert said["compute status"].count("released") == 2
    assert re.search(r"all +\d+ +(9\d|100)\.\d%", said["compute train"])
    assert "job1-model2" in said["results list"]
    for command, least in (("predict model.inpp", 0.9), ("results predict", 0.85)):
        predictions = pd.read_csv(io.StringIO(said[command]))
        assert list(predictions) == ["prediction", "p_asthma", "p_flu", "p_well"]
        assert (predictions["prediction"] == new["diagnosis"]).mean() > least
    assert all(model in said["input personalise"] for model in ("alone", "joint", "personalised"))
    assert "Verified" in said["input ledger"]
    assert all(
        (tmp_path / name).exists() for name in ("model.html", "model.onnx", "preview/in.csv")
    )

    local = inpp("results", "predict", "new.csv", "--home", "north", cwd=tmp_path).stdout
    assert local == said["predict model.inpp"]
    inpp("predict", "north/personalised.inpp", "new.csv", cwd=tmp_path)
    assert "revoked" in inpp("results", "list", "--home", "analyst", cwd=tmp_path, code=2).stderr
    assert "role" in inpp("compute", "train", "--home", "north", cwd=tmp_path, code=2).stderr
    status = inpp_json("compute", "status", "--home", "compute", cwd=tmp_path)
    assert {party["name"]: party["state"] for party in status["parties"]} == {
        "operator": "joined",
        "north": "awaiting-approval",
        "south": "withdrawn",
        "analyst": "revoked",
    }
    assert [daemons.stop(name) for name in ("north", "compute", "south")] == [0, 0, 0]


def test_the_examples_in_the_docs_hold():
    (example,) = blocks("models.md", "python")
    exec(example)
    assert Schema.from_toml(blocks("tables.md", "toml")[0], "tables.md").columns[0].ends[-1] == 110
