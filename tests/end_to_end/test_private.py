"""A private study by each role's own commands, with real processes and manual approval."""

from pathlib import Path

import pandas as pd
import pytest

from inpp.models.bundle.archive import Bundle
from tests.support.processes import eventually, invoke
from tests.support.processes import invoke_json as run
from tests.support.tables import clinic, save

pytestmark = pytest.mark.usefixtures("forked")

SITES = ("north", "south")


def test_a_study_with_no_privacy_option_from_invites_to_predictions(daemons, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tables = [save(clinic(400, seed), Path(f"{name}.csv")) for seed, name in enumerate(SITES)]
    run("schema", "infer", tables[0], "--label=diagnosis", "--out=schema.toml")
    run("compute", "init", "--schema=schema.toml", "--listen=127.0.0.1:0", "--home=node")
    daemons.start("node", "compute", "serve", "--home=node")
    eventually(lambda: daemons.log("node"))

    def status():
        return run("compute", "status", "--home=node")

    def states():
        return {p["state"] for p in status()["parties"] if p["role"] == "input"}

    for name in (*SITES, "analyst"):
        role = "results" if name == "analyst" else "input"
        run("compute", "invite", name, f"--role={role}", "--home=node")
        run("join", f"{name}.invite", f"--home={name}")
    for name, table in zip(SITES, tables, strict=True):
        daemons.start(name, "input", "serve", table, "--one-row-per-person", f"--home={name}")
    eventually(lambda: states() == {"awaiting-approval"})
    for name in SITES:
        assert run("input", "approve", "--yes", f"--home={name}")["approved"]
    eventually(lambda: states() == {"released"})

    # One owner is away for the second step. The job says so, and goes on without it.
    daemons.stop("south")
    run("compute", "train", "--no-wait", "--wait-seconds=600", "--seed=1", "--home=node")
    eventually(lambda: status()["jobs"][0]["stage"].endswith("second upload of 'south'"))
    run("compute", "cancel", "1", "--home=node")
    run("compute", "train", "--wait-seconds=0", "--home=node")
    run("results", "fetch", "--out=early.inpp", "--home=analyst")
    assert "went on without the second upload of south" in (tmp_path / "early.html").read_text()

    # It answers when it is back, with no second approval, and the next job takes that.
    daemons.start("south", "input", "serve", "--home=south")
    run("compute", "train", "--wait-seconds=600", "--home=node")
    run("results", "fetch", "--out=model.inpp", "--home=analyst")
    card = Bundle.load(tmp_path / "model.inpp").card
    assert (card.tallies.answered, card.tallies.silent) == (SITES, ())
    for spent in (*card.privacy.values(), *(run("input", "ledger", "--home=north")["spending"],)):
        spent = dict(spent)
        assert (spent["epsilon"], spent["cap"], spent["seeded"]) == (3, 5, False)
        assert 3.5 < spent["left"] < 4  # the ρ of ε = 5 is 0.463, and that of ε = 3 is 0.185
    page = (tmp_path / "model.html").read_text()
    assert "Accuracy about" in page
    assert "schema was drafted from rows" in page
    assert "no guarantee holds" not in page
    assert "ε spent" in invoke("compute", "status", "--home=node").stdout

    unseen = clinic(200, seed=9)
    invoke("predict", "model.inpp", save(unseen, tmp_path / "new.csv"), "--out=answers.csv")
    assert (pd.read_csv("answers.csv")["prediction"] == unseen["diagnosis"]).mean() > 0.9

    # The same tallies train another learner on fewer columns, and the budget stays as it was.
    left_out = unseen.columns[0]
    run(
        "compute",
        "train",
        "--learner=linear",
        "--search=none",
        f"--leave-out={left_out}",
        "--home=node",
    )
    fewer = save(unseen.drop(columns=left_out), tmp_path / "fewer.csv")
    invoke("results", "predict", fewer, "--remote", "--out=answers.csv", "--home=analyst")
    assert (pd.read_csv("answers.csv")["prediction"] == unseen["diagnosis"]).mean() > 0.7
    assert run("input", "ledger", "--home=north")["spending"]["epsilon"] == 3
