"""The event is chosen once, in the schema, and every figure follows it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import recall_score

from inpp import study
from inpp.parties.input.steward.steward import Steward
from inpp.storage.errors import InputError
from inpp.tables import Schema
from tests.federated.regression.fitting import check, logit, patients, regress, schema_of
from tests.support.evidence import release, respond, submit, work
from tests.support.pages import Page
from tests.support.processes import invoke, invoke_json
from tests.support.study import LocalStudy, set_policy
from tests.support.tables import merge_schemas, save

pytestmark = pytest.mark.usefixtures("forked")


def strokes(rows=600, seed=0, poor="Yes", good="No"):
    """Two in three have a poor outcome, so the event is the commoner class."""
    rng = np.random.default_rng(seed)
    age = rng.integers(40, 95, rows)
    is_poor = rng.random(rows) < 1 / (1 + np.exp(-(age - 58) / 9))
    weight = rng.normal(75, 10, rows).round(1)
    return pd.DataFrame({"age": age, "weight": weight, "outcome": np.where(is_poor, poor, good)})


def drafted(folder, frame, **options):
    return study.infer_schema(frame, label="outcome", out=folder / "schema.toml", **options)


@pytest.mark.parametrize(
    ("poor", "good"), [("Yes", "No"), ("true", "false"), ("1", "0"), ("1", "-1"), ("Y", "unknown2")]
)
def test_yes_true_and_1_are_the_event_though_they_are_the_commoner(tmp_path, poor, good):
    result = drafted(tmp_path, strokes(poor=poor, good=good))
    assert result.summary["positive"] == poor
    assert f"The event is {poor!r}" in str(result)


def test_a_schema_keeps_the_class_that_was_chosen(tmp_path):
    assert "--positive" in str(drafted(tmp_path, strokes(poor="dead", good="alive")))
    drafted(tmp_path, strokes(), positive="no")
    schema = Schema.load(tmp_path / "schema.toml")
    assert schema.classes[schema.event] == "No"
    with pytest.raises(InputError, match="'maybe' is not a class of 'outcome'"):
        drafted(tmp_path, strokes(), positive="maybe")
    with pytest.raises(InputError, match="`positive` must be one of the classes"):
        Schema.from_toml(schema.to_toml().replace('positive = "No"', 'positive = "?"'), "typed")

    assert merge_schemas([schema.model_copy(update={"positive": None}), schema])[0].positive == "No"
    with pytest.raises(InputError, match="different events"):
        merge_schemas([schema, schema.with_event("Yes")])


def test_a_dictionarys_event_is_its_code_1_or_the_one_that_is_named(tmp_path):
    (tmp_path / "d.csv").write_text(
        'name,type,min,max,values\nage,integer,18,90,\noutcome,category,,,"0, Alive | 1, Dead"\n'
    )
    words = "schema", "import", "d.csv", "--label", "outcome", "--out", "s.toml"
    assert invoke_json(*words, cwd=tmp_path)["positive"] == "Dead"
    for name in ("alive", "0"):
        assert invoke_json(*words, "--positive", name, cwd=tmp_path)["positive"] == "Alive"


@pytest.mark.parametrize(("options", "event"), [((), "Yes"), (("--positive", "No"), "No")])
def test_the_terminal_the_card_the_report_and_later_commands_follow_it(tmp_path, options, event):
    save(strokes(1500), tmp_path / "t.csv")
    save(new := strokes(300, seed=1), tmp_path / "new.csv")
    words = "simulate", "t.csv", "--label=outcome", "--out=run", "--no-baselines", "--validate"
    assert f"The event is {event!r}" in invoke(*words, *options, cwd=tmp_path).stdout
    other = {"Yes": "No", "No": "Yes"}[event]
    assert f"The event is “{event}”" in Page(tmp_path / "run/model.html").text
    report = Page(tmp_path / "run/report.html").text
    assert f"“{event}”" in report
    assert f"for “{other}”" not in report

    called = study.predict(tmp_path / "run/model.inpp", new, threshold=0.2).frame
    assert ((called["prediction"] == event) == (called[f"p_{event}"] >= 0.2)).all()
    found = study.evaluate(tmp_path / "run/model.inpp", new, threshold=0.2).summary
    assert found["positive"] == event
    sensitivity = recall_score(new["outcome"], called["prediction"], pos_label=event)
    assert found["sensitivity"]["value"] == pytest.approx(sensitivity)


def test_the_stewards_review_and_the_owners_scores_name_it(tmp_path):
    schema = drafted(tmp_path, strokes()).schema
    with LocalStudy(tmp_path, schema) as local:
        homes = [release(local.owner(n, strokes(400, seed))) for seed, n in enumerate("ab")]
        local.train(learner="linear")
        work(local, submit(local, positive=""))
        set_policy(homes[0], approval="manual")
        respond(homes[0])
        assert "'Yes'" in Steward(homes[0]).review("validate").review.document.blocks[0]
        assert local.operator.status().models[-1].event == "Yes"


def test_a_regression_gives_the_odds_of_the_event_though_it_is_the_commoner(tmp_path):
    frame = patients().drop(columns="ward")
    frame["y"] = frame["y"] if frame["y"].mean() > 0.5 else 1 - frame["y"]
    run = regress(tmp_path, frame, schema_of(frame))
    check(run, logit(frame, "y ~ age + dose + C(site)"))
