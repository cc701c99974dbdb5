"""The manual's plan, by each role's own commands and under manual approval."""

import json
import shlex

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from inpp import study
from tests.support.guides import blocks
from tests.support.pages import Page
from tests.support.processes import eventually, invoke

SITES = ("north", "east", "south", "west")
# What north does, every site does.
COMMANDS = """\
schema infer north.csv --label label --positive dead_or_dependent --out schema.toml
compute init --schema schema.toml --study stroke --listen 127.0.0.1:0 --home compute
compute serve --home compute
compute invite north --home compute
compute invite analyst --role results --home compute
join north.invite --home north
input serve north.csv --one-row-per-person --home north
compute run plan.toml --out results --home compute
input approve --allow-regression --home north
compute run plan.toml --out results --home compute
results export --out calculator.html --home compute
join analyst.invite --home analyst
results export "odds ratios" --out equation.csv --home analyst
"""


def patients(rows, seed):
    rng = np.random.default_rng(seed)
    age, is_drowsy = rng.integers(45, 96, rows), rng.random(rows) < 0.3
    hours = rng.integers(1, 48, rows)
    has_infarct = rng.random(rows) < expit((hours - 24) / 6)
    is_poor = rng.random(rows) < expit((age - 70) / 12 + 2 * is_drowsy + 0.5 * has_infarct - 0.5)
    return pd.DataFrame(
        {
            "age": age,
            "hours_since_onset": hours,
            "consciousness": np.where(is_drowsy, "drowsy", "alert"),
            "infarct_visible_on_ct": np.where(has_infarct, "yes", "no"),
            "label": np.where(is_poor, "dead_or_dependent", "independent"),
        }
    )


def test_five_analyses_at_four_sites_take_one_approval_each_and_two_runs(tmp_path, daemons):
    (tmp_path / "plan.toml").write_text(blocks("plans.md", "toml")[0])
    for seed, name in enumerate(SITES):
        patients(900, seed).to_csv(tmp_path / f"{name}.csv", index=False)
    runs, reviews = [], []
    for line in COMMANDS.splitlines():
        is_each = not line.startswith("schema") and "north" in line
        for name in SITES if is_each else SITES[:1]:
            words = shlex.split(line.replace("north", name))
            if words[1] == "serve":
                daemons.start(words[-1], *words)
                eventually(lambda home=words[-1]: "INFO" in daemons.log(home))
            elif words[1] == "approve":
                reviews.append(invoke(*words, cwd=tmp_path, answer="y\n").stderr)
            elif words[1] == "run":
                eventually(lambda: all("Connected" in daemons.log(site) for site in SITES))
                runs.append(json.loads(invoke(*words, "--json", cwd=tmp_path).stdout))
            else:
                invoke(*words, cwd=tmp_path)

    asked, done = runs
    assert (asked["waiting_for"], asked["analyses"]) == (sorted(SITES), [])
    assert [review.count("[y/N]") for review in reviews] == [1] * 4
    assert all(text in reviews[0] for text in ("REC 27/0001", "age is 75 or more", "% of the"))
    assert (done["waiting_for"], [each["problem"] for each in done["analyses"]]) == ([], [None] * 5)

    unseen = patients(3_000, seed=9)
    older, found = unseen[unseen["age"] >= 75], {each["name"]: each for each in done["analyses"]}
    for name, rows, least in (
        ("primary", unseen, 0.8),
        ("without imaging", unseen.drop(columns="infarct_visible_on_ct"), 0.8),
        ("aged 75 or more", older, 0.65),
        ("visible infarct", unseen.drop(columns="label"), 0.85),
        ("odds ratios", unseen, 0.8),
    ):
        assert study.evaluate(found[name]["model"], rows).auroc.value > least
    assert found["aged 75 or more"]["people"] == pytest.approx(3_600 * 21 / 51, rel=0.1)
    assert found["odds ratios"]["people"] == 3_600

    page = Page(tmp_path / "results" / "report.html")
    assert page.is_inert()
    assert all(text in page.text for text in (*found, "REC 27/0001", "Table 1"))
    pooled = json.loads((tmp_path / "results" / "validation.json").read_text())
    assert [each["name"] for each in pooled["subgroups"]] == ["aged 75 or more"]
    assert "consciousness" in (tmp_path / "calculator.html").read_text()
    assert "\nintercept," in (tmp_path / "equation.csv").read_text()

    ledger = json.loads(invoke("input", "ledger", "--home=north", "--json", cwd=tmp_path).stdout)
    assert ledger["spending"]["epsilon"] == pytest.approx(done["epsilon"], abs=0.01)
    assert ledger["spending"]["epsilon"] < 5
    again = json.loads(
        invoke(
            "compute", "run", "plan.toml", "--out=results", "--home=compute", "--json", cwd=tmp_path
        ).stdout
    )
    assert again["analyses"] == done["analyses"]
    after = json.loads(invoke("input", "ledger", "--home=north", "--json", cwd=tmp_path).stdout)
    assert after["spending"] == ledger["spending"]
