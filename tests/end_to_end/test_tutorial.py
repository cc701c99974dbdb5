"""The tutorial, by its own commands on its own tables."""

import re
import shlex
import shutil

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from tests.support.guides import DOCS, blocks
from tests.support.pages import Page
from tests.support.processes import eventually, invoke

pytestmark = pytest.mark.usefixtures("forked")

SITES = ("north", "east", "south")


def test_the_tutorial_goes_from_three_tables_to_the_report(tmp_path, daemons, brief_networks):
    setup, *steps, stop = blocks("tutorial.md", "sh")
    assert "cp -r docs/tutorial " in setup
    assert stop == "kill $(jobs -p)\n"
    shutil.copytree(DOCS / "tutorial", tmp_path, dirs_exist_ok=True)
    assert blocks("tutorial.md", "toml") == [(tmp_path / "plan.toml").read_text()]

    said = []
    for line in "".join(steps).replace(":7443", ":0").splitlines():
        if daemon := re.fullmatch(r"inpp (.*) 2> (\w+)\.log &", line):
            daemons.start(daemon[2], *shlex.split(daemon[1]))
            eventually(lambda name=daemon[2]: re.search("Serving|Connected", daemons.log(name)))
        else:
            program, *words = shlex.split(line)
            assert program == "inpp"
            said.append(invoke(*words, cwd=tmp_path, answer="y\n").output)

    assert "".join(said).count("[y/N]") == len(SITES)
    report = Page(tmp_path / "results" / "report.html")
    assert all(text in report.text for text in (*SITES, "Table 1", "without blood tests"))
    patients = pd.read_csv(tmp_path / "new.csv").merge(pd.read_csv(tmp_path / "predictions.csv"))
    assert len(patients) == 600
    assert roc_auc_score(patients["died"] == "yes", patients["p_yes"]) > 0.78
    assert all((tmp_path / f"{page}.html").exists() for page in ("evaluation", "calculator"))
    assert [daemons.stop(name) for name in (*SITES, "compute")] == [0] * 4
