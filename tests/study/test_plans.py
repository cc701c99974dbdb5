"""A plan's checks, its costs, and what one yes to it covers."""

import numpy as np
import pytest

from inpp.disclosures.kind import Asked
from inpp.parties.input.gate.dispatch import decide
from inpp.privacy.ledger.entries import ChargeEntry, Entry
from inpp.storage.errors import InputError
from inpp.study import Operator
from inpp.tables import Encoding
from inpp.tables.answers import Question
from inpp.tables.scope import Scope
from inpp.tables.tallies import SumQuestion, TallyLayout
from tests.support.evidence import respond
from tests.support.pages import Page
from tests.support.processes import invoke
from tests.support.study import LocalStudy, set_policy
from tests.support.tables import clinic
from tests.support.tallies import settle, steward

FRAME = clinic(1_500)
OLDER = {"name": "older", "where": {"age": {"min": 60}}}
WARD = {"name": "ward", "outcome": "ward"}


@pytest.fixture
def study(tmp_path):
    with LocalStudy(tmp_path, encoding=Encoding.of()) as running:
        yield running


def plan(*further, **heading):
    return {"title": "Coughs", **heading, "analysis": [{"name": "primary"}, *further]}


def run(study, given, **options):
    return Operator(study.home.folder).run(given, wait_seconds=0, **options)


def put_to(study, home, given):
    run(study, given)
    respond(home)


def question(scope, epsilon, **more):
    terms = Scope(**scope).model_dump_json()
    return Asked(
        Question(id="1" * 32, kind="analysis", record_epsilon=epsilon, terms=terms, **more)
    )


def test_one_message_lists_every_problem_and_nobody_is_asked(study):
    home = study.new_owner("north", FRAME)
    settle(home)
    before = home.ledger.entries(Entry)
    bad = plan(
        {"name": "a", "leave_outs": ["age"], "predictors": ["diagnosis", "height"]},
        {"name": "b", "where": {"age": {"min": 200}, "ward": ["attic"]}},
        {"name": "c", "outcome": "weight", "sites": ["south"]},
        {"name": "d", "where": {"age": 5, "pulse": {}}},
        {"name": "e", "outcome": "ward", "record_epsilon": 6},
        {"name": "e", "mode": "guess"},
        autor="me",
    )
    with pytest.raises(InputError) as caught:
        run(study, bad)
    said = [problem for _, problem in caught.value.found]
    for words in (
        ("`autor`",),
        ("'a'", "`leave_outs`", "`leave_out`"),
        ("'a'", "outcome 'diagnosis'"),
        ("'a'", "'height'"),
        ("'b'", "Nobody"),
        ("'b'", "'east'"),
        ("'c'", "'weight'"),
        ("'c'", "'south'"),
        ("'d'", "`where`"),
        ("'e'", "`mode`"),
        ("'north'", "5 left"),
    ):
        assert any(all(word in problem for word in words) for problem in said), words
    respond(home)
    assert (home.ledger.entries(Entry), study.operator.status().plan) == (before, "")


def test_groups_cannot_give_a_second_outcome(tmp_path):
    with LocalStudy(tmp_path) as study, pytest.raises(InputError, match="preset balanced cannot"):
        run(study, plan(WARD))


@pytest.mark.parametrize("further", [1, 2, 9])
def test_unnamed_costs_fit_a_new_policy_and_the_first_gets_most(study, further):
    ages = [{"name": str(n), "where": {"age": {"min": 30 + n}}} for n in range(further)]
    found = run(study, plan(*ages), check=True).summary
    assert 3.41 < found["epsilon"] < 5
    assert all(0.5 < each["cost"]["epsilon"] < 3 for each in found["plan"]["analyses"][1:])


def test_a_changed_plan_keeps_its_costs_and_shows_only_what_is_new(study):
    home = study.new_owner("north", FRAME)
    put_to(study, home, plan(OLDER))
    assert [each["topic"] for each in steward(home, "status")["waiting"]] == ["plan"]
    first = steward(home, "approve", "--yes")
    assert (first["has_release"], len(first["new"])) == (True, 3)
    put_to(study, home, plan(OLDER, {"name": "no age", "leave_out": "age"}))
    assert study.operator.evidence.inquiry("plan", "").sites[0].answer.agrees
    put_to(study, home, plan(OLDER, WARD))
    second = steward(home, "approve")
    assert (second["has_release"], [each["analysis"] for each in second["new"]]) == (
        False,
        ["ward"],
    )
    assert second["plan"]["analyses"][1]["cost"] == first["plan"]["analyses"][1]["cost"]
    put_to(study, home, plan(OLDER, purpose="Selling it"))
    assert steward(home, "approve")["pending"]


def test_a_yes_covers_what_was_listed_once_and_nothing_else(study):
    home = study.new_owner("north", FRAME, record_epsilon=9.0)
    put_to(study, home, plan(OLDER | {"record_epsilon": 2}))
    steward(home, "approve", "--yes", "--as", "chief")
    for scope, epsilon in (({"where": {"age": {"min": 89}}}, 2), ({"where": OLDER["where"]}, 2.5)):
        assert decide(home, "analysis", question(scope, epsilon)).waits
    listed = question({"where": OLDER["where"]}, 2)
    entry = decide(home, "analysis", listed).entry
    counts = np.reshape(entry.answer.counts.values, TallyLayout(study.schema).shape)
    ages = counts[: TallyLayout(study.schema).starts[1]]
    assert entry.by == "chief"
    assert ages.sum() == pytest.approx((FRAME["age"] >= 60).sum(), abs=30 * entry.answer.noise)
    assert np.abs(ages[:3]).max() < 6 * entry.answer.noise < ages.max()

    FRAME[1:].to_csv(home.table_path, index=False)
    steward(home, "erase", "--yes")
    charges = home.ledger.entries(ChargeEntry)
    assert decide(home, "analysis", listed).waits  # since it would be drawn a second time
    assert home.ledger.entries(ChargeEntry) == charges


def test_the_sums_of_an_analysis_are_drawn_once_and_only_after_its_counts(study):
    home, scope = study.new_owner("north", FRAME, approval="auto"), {"outcome": "ward"}
    layout = TallyLayout(Scope(**scope).schema_in(study.schema))
    size = SumQuestion.sizes(layout)[0]
    vectors = [[0.0] * (size - 1) + [share] for share in (0.5, 1.0)]
    assert decide(home, "analysis", question(scope, 2, vector=vectors[0])).entry.answer.declined
    decide(home, "analysis", question(scope, 2))
    one, other = (decide(home, "analysis", question(scope, 2, vector=v)).entry for v in vectors)
    assert one == other
    assert steward(home, "ledger")["spending"]["epsilon"] == pytest.approx(2, abs=0.001)


def test_the_review_names_what_the_policy_will_decline_and_does_not_cover_it(study):
    home = study.new_owner("north", FRAME, never_release=["ward"])
    set_policy(home, further_analyses=True)
    put_to(study, home, plan(WARD, {"name": "odds", "mode": "regression"}))
    shown = steward(home, "approve", "--yes")
    ward, odds = shown["not_allowed"]
    assert ("never_release" in ward, "--allow-regression" in odds) == (True, True)
    assert {each["analysis"] for each in shown["new"]} == {"primary", "Table 1"}


def test_an_earlier_policy_allows_no_analysis_of_its_own(study):
    home = study.new_owner("north", FRAME, approval="auto")
    home.policy_file.write_text(home.policy_file.read_text().replace("further_analyses = true", ""))
    assert (
        "further_analyses"
        in decide(home, "analysis", question({"outcome": "ward"}, 1)).entry.answer.declined
    )


def test_a_plans_text_stays_text(study):
    home = study.new_owner("north", FRAME)
    put_to(study, home, plan(title="<script>alert(1)</script>", purpose="\x1b[2J"))
    shown = invoke("input", "approve", "--home", home.folder)
    page = Page(home.folder / "review" / "plan.html")
    assert (page.is_inert(), "<script>alert(1)" in page.text) == (True, True)
    assert "\x1b" not in shown.stderr
