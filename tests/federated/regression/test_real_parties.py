"""Regressions among real daemons, in a study and in a simulation."""

import pytest

from inpp.home.owner import OwnerHome
from inpp.parties.computation.federation.cohorts import Cohorts
from inpp.storage.errors import InppError, InputError
from inpp.study import Operator, simulate
from inpp.tables.reading import ReadOptions
from tests.federated.regression.fitting import logit, patients, schema_of
from tests.federated.regression.test_extreme_values import with_typo
from tests.federated.regression.test_limits import WILLING, answer
from tests.support.pages import Page
from tests.support.processes import inpp_json, invoke
from tests.support.study import LocalStudy, set_policy
from tests.support.tables import save


def test_simulate_adjusts_for_site_clips_as_declared_and_lists_the_coefficients(tmp_path):
    frame = with_typo().drop(columns="patient")
    table = save(frame, tmp_path / "all.csv")
    schema_of(frame, {"range": (18, 110)}).save(tmp_path / "schema.toml")
    flags = "--label=y", "--owner-column=site", "--mode=regression", "--no-baselines", "--out=run"
    done = inpp_json(
        "simulate", table, *flags, f"--test={table}", "--schema=schema.toml", cwd=tmp_path
    )
    peer = logit(frame.assign(age=frame["age"].clip(18, 110)))
    ours = {each["term"]: each for each in done["coefficients"]}
    for term, name in (("age", "age"), ("dose", "dose"), ("ward=west", "ward[T.west]")):
        found = ours[term]["estimate"], ours[term]["standard_error"]
        assert found == pytest.approx((peer.params[name], peer.bse[name]), rel=1e-4)
    card = Page(tmp_path / "run" / "model.html").text
    assert "are adjusted for site" in card
    assert "not adjusted" not in card

    with pytest.raises(InputError, match="'age' has 1 value over 20 times as far"):
        simulate(table, label="y", owner_column="site", mode="regression")


def test_a_study_refits_after_an_erasure_and_names_only_an_owner_that_declines(tmp_path, daemons):
    frame = patients(400, sites=4)
    with LocalStudy(tmp_path, schema_of(frame, {"range": (0, 130)})) as study:
        for name, (_, rows) in zip("abcd", frame.groupby("site"), strict=True):
            reading = ReadOptions(person_column="patient")
            home = study.owner(name, rows, reading, presets=[], approval="auto", **WILLING)
            answer(study, home, "0")  # an earlier regression, without the cost of running it
            daemons.start(name, "input", "serve", "--home", home.folder)
        Cohorts(study.home).record("0" * 32, "abcd")
        operator, a = Operator(study.home.folder), OwnerHome(tmp_path / "a")
        regression = {"mode": "regression", "client": [*"abcd"]}

        save(frame[frame["site"] == 0][1:], a.table_path)
        invoke("input", "erase", "--home", a.folder, answer="y\n")
        assert "on 395 rows" in str(operator.train(**regression))
        assert "Left out 4 people" in daemons.log("a")
        assert "Left out 4 people" in invoke("input", "ledger", "--home", a.folder).stdout
        assert not any(b"Left out" in content for _, content in study.wiretap.received)

        set_policy(a, max_regressions=2)
        with pytest.raises(
            InppError, match=r"'a' is missing: The owner's `max_regressions`"
        ) as end:
            operator.train(**regression)
        assert str(end.value).count("is missing") == 1
        set_policy(OwnerHome(tmp_path / "b"), regression=False, federated=True)
        with pytest.raises(InppError, match=r"'a' declined: .*'b' declined: .*--allow-regr") as end:
            operator.train(**regression)
        assert not any(f"'{name}'" in str(end.value) for name in "cd")
