"""A study's report says what this run did, and no more."""

import hashlib
import re
from dataclasses import replace
from types import SimpleNamespace

import pytest

from inpp.models.bundle.card import Card
from inpp.models.evaluation.sites.validation import Validation
from inpp.protocol.v1.study_pb2 import Status
from inpp.reports.study.facts import StudyFacts
from inpp.reports.study.page import StudyReport
from inpp.reports.study.ways.regression import odds_of_positive
from inpp.study import Analyst, InppError, InputError, Operator
from inpp.tables import Encoding
from inpp.tables.answers import Answer, Question
from tests.support.evidence import describe, release
from tests.support.models import clinic_bundle, publish
from tests.support.pages import SCRIPT, Page
from tests.support.processes import invoke_json
from tests.support.tables import clinic

SITES = ("east", "north", "west")
ROUNDS = [{"clients": SITES, "seconds": 1, "attempts": 1}] * 7
SPENT = {"epsilon": 3.4, "delta": 1e-6, "cap": 5, "left": 1}
LABELS = dict.fromkeys(("matched", "unmatched", "contradictions", "narrowed"), 0)
LABELS |= {"records": 300, "unlabelled": 20, "randomised": 0, "labellers": (), "warnings": ()}
ODDS = {"outcome": "flu", "column": "age", "category": None, "reference": None, "estimate": 0.1}
ODDS |= {"standard_error": 0.05, "odds_ratio": 1.105, "low": 1.002, "high": 1.219, "p_value": 0.046}
FIT = {"rows": 300, "people": 120, "clustered": True, "reference_class": "well", "omitted": ()}
FIT |= {"log_likelihood": -1, "coefficients": [ODDS], "gaps": {"weight": 0.11}}
NOISE = {"epsilon": 2, "delta": 1e-7, "least_clients": 3, "people": 290, "lost_sums": 0}
NOISE |= {"signal": 20}


def released(preset="balanced", least=5, rows=100, **settings):
    each = {"encoding": Encoding.of(preset, **settings), "digest": "0" * 64, "rows": rows}
    each |= {"en_boxes": 9, "in_boxes": 9, "min_group": least}
    return {"contributions": [{"owner": site, **each} for site in SITES]}


def federated(**run):
    return {"contributions": (), "federation": {"clients": SITES, "rounds": ROUNDS, **run}}


def tallied(spent=SPENT, answered=SITES):
    fields = {"tallies": {"people": 290, "noise": 9, "answered": answered}}
    return released("private", 0, None, record_epsilon=2) | fields | budgets(spent)


def budgets(spent):
    return {"privacy": dict.fromkeys(SITES, spent)}


def facts_of(*arguments, **keywords):
    """Put off, so that collecting the tests trains nothing."""
    return lambda: build_facts(*arguments, **keywords)


def build_facts(changes, schema=None, **facts):
    bundle = clinic_bundle("svm")
    card = Card.model_validate(bundle.card.model_dump() | {"training": {}} | changes)
    space = replace(bundle.model.space, schema=bundle.schema.model_copy(update=schema or {}))
    bundle = replace(bundle, card=card, model=replace(bundle.model, space=space))
    return StudyFacts(bundle, "f" * 64, **{"status": Status(protocol=2)} | facts)


def validation(left_out, positive="flu"):
    """`left_out` has, for each site, the sites that its model lacked."""
    answers = {}
    for number, (site, lacked) in enumerate(left_out.items()):
        figure = {"value": 0.7 + number / 20, "standard_error": 0.03}
        figures = {"rows": 100, "people": 100, "auroc": figure, "calibration_slope": figure}
        question = Question(id="0" * 32, kind="validate", left_out=lacked)
        answers[site] = question, Answer(performance=figures)
    return Validation.of(answers, {}, model="job1-model2", positive=positive)


def read(page, tmp_path):
    (tmp_path / "page.html").write_text(page)
    return Page(tmp_path / "page.html")


EACH_IN_TURN = validation({site: [site] for site in SITES})
WAYS = {
    "groups": (
        facts_of(released("strict")),
        ["at least 11 similar records with the same outcome", "inferred from records", "50%"],
        ["noise", "federated", "similar people", "random seed", "cross-validation"],
    ),
    "windows": (
        facts_of(released("paper", 1, None)),
        ["some of them around a single record", "gives no anonymity"],
        ["k-anonymity", "stands for at least"],
    ),
    "label sets": (
        facts_of(released() | {"labels": LABELS}),
        ["For 300 records the site sent no exact outcome", "MCUL", "Of 20, nothing was known"],
        ["same outcome", "Mv-IIIE", "without an outcome were not used", "was randomised"],
    ),
    "balanced classes": (
        facts_of(released() | {"training": {"balance_classes": True, "seed": 4}}),
        ["weighted equally", "not risks", "The server's choices came from the random seed 4"],
        ["No correction", "the sites' too"],
    ),
    "tallies": (
        facts_of(tallied(), {"declared": True}),
        ["each person differential privacy with ε = 2 and δ = 10⁻⁶", "at most ε = 3.4"],
        ["k-anonymity", "inferred", "known seed", "not calibrated"],
    ),
    "tallies by row, without a second step, beside exact answers": (
        facts_of(tallied(SPENT | {"per_row": True, "outside": ["summaries"]}, ())),
        ["each record differential", "not calibrated", "without noise: summaries", "inferred"],
        ["each person", "later sent"],
    ),
    "seeded tallies": (
        facts_of(tallied(SPENT | {"seeded": True}) | {"training": {"seed": 0}}, is_trial=True),
        ["We simulated", "no guarantee holds", "nominal cost", "the sites' too"],
        ["This gave each", "Training had differential privacy"],
    ),
    "federated": (
        facts_of(federated(counts=[0, 0, 300], inverse_temperature=0.8)),
        ["7 rounds of 5 passes", "only sums over at least 3 sites", "by 0.80", "300 records"],
        ["k-anonymity", "Gaussian", "single site sent", "not calibrated", "rule out"],
    ),
    "federated in the clear, on sets": (
        facts_of(federated(counts=[10, 290, 0], secure=False)),
        ["Aggregation was plain", "For 290 records", "10 records without", "not calibrated"],
        ["only sums", "secure aggregation"],
    ),
    "federated, and validated by plain runs": (
        facts_of(federated(counts=[0, 0, 300]), validation=EACH_IN_TURN),
        ["each site was left out in turn", "single site sent in the runs that validated"],
        ["Of that run, the server saw only sums", "has not been validated"],
    ),
    "federated, going on from boxes": (
        facts_of(federated(counts=[0, 0, 300], started_from="job1-model2") | released()),
        ["k-anonymity", "and from released ranges", "starting from the earlier model job1-model2"],
        ["Gaussian"],
    ),
    "federated, going on from tallies": (
        facts_of(federated(counts=[0, 0, 300], started_from="job1-model2") | tallied()),
        ["The report of job1-model2 says what was sent", "This is not differential privacy"],
        ["ranges in place of", "released ranges", "This gave each"],
    ),
    "private federated": (
        facts_of(federated(private=NOISE) | budgets(SPENT), validation=validation({"south": []})),
        ["clipped", "ε = 2 and δ = 10⁻⁷", "7 steps", "at 1 site that had no part", "no pooled"],
        ["MCUL", "passes", "left out in turn", "not differential privacy: the sums"],
    ),
    "regression": (
        facts_of(federated(regression=FIT)),
        ["without a penalty", "clustered by person", "“weight” (up to 11%", "a Hessian can reveal"],
        ["neural", "Gaussian", "whole range", "k-anonymity"],
    ),
    "sites left out in groups": (
        facts_of(released(), validation=validation(dict.fromkeys(SITES, SITES[:2]), "")),
        ["in groups of up to 2", "means over the classes", "Paule-Mandel"],
        ["each site was left out", "the ratio on the log scale"],
    ),
}


@pytest.mark.parametrize(("facts", "said", "unsaid"), WAYS.values(), ids=WAYS)
def test_the_report_says_what_this_run_did_and_nothing_of_other_ways(facts, said, unsaid):
    fields = StudyReport(facts()).fields()
    text = " ".join([fields["summary"], fields["methods"], *fields["promised"]])
    text += " ".join([*fields["not_promised"], *fields["limitations"]])
    assert [phrase for phrase in said if phrase not in text] == []
    assert [phrase for phrase in unsaid if phrase in text] == []


@pytest.mark.parametrize("way", ["seeded tallies", "regression", "private federated"])
def test_a_page_has_no_empty_table_and_no_raw_markup(way, tmp_path):
    text = read(StudyReport(WAYS[way][0]()).page(), tmp_path).text  # which checks its tables
    assert not re.search(r"`|\bNone\b|\bnan\b", text)
    assert ("1.00 to 1.22" in text) == (way == "regression")


def test_odds_ratios_of_two_classes_are_of_the_class_that_was_validated():
    facts = build_facts(federated(regression=FIT), validation=validation({"south": []}, "well"))
    two = SimpleNamespace(**vars(facts), card=facts.card, positive=facts.positive)
    two.schema = facts.schema.model_copy(update={"classes": ("flu", "well")})
    fit = odds_of_positive(two)
    (age,) = fit.coefficients
    assert (age.outcome, fit.reference_class) == ("well", "flu")
    assert (age.odds_ratio, age.low) == pytest.approx((1 / 1.105, 1 / 1.219), rel=1e-3)
    assert odds_of_positive(facts).reference_class == "well"  # of three, it is left as it is


def test_users_names_stay_text(tmp_path):
    names = SCRIPT, "flu", "well"
    facts = build_facts(
        released() | {"study": SCRIPT},
        {"label": "<b>$x$</b>", "classes": names},
        validation=validation({site: [site] for site in SITES}, names[0]),
    )
    page = read(StudyReport(facts).page(), tmp_path)
    assert page.is_inert()
    assert f"The outcome was “<b>$x$</b>”, with the classes “{names[0]}”" in page.text


@pytest.mark.parametrize(
    ("facts", "remedy"),
    [
        (WAYS["groups"][0], "Run `inpp compute validate job1-model2`."),
        (WAYS["federated"][0], "If every site allows `plain_updates`"),
        (facts_of(federated(private=NOISE)), "Invite a site that did not train"),
        (WAYS["seeded tallies"][0], "`--validate`"),
    ],
)
def test_what_is_missing_comes_with_the_command_that_can_supply_it(facts, remedy):
    described, validated = StudyReport(facts()).fields()["missing"]
    assert "participants" in described["what"]
    assert remedy in validated["remedy"]


def test_an_operator_gets_the_flow_that_sites_disclosed_and_asks_them_nothing(study, tmp_path):
    operator = Operator(study.home.folder)
    with pytest.raises(InppError, match="inpp compute train"):
        operator.report()
    frame = clinic(200).assign(diagnosis=["flu", "well"] * 100)
    north = release(study.owner("north", frame, approval="auto"))
    south = release(study.owner("south", frame.assign(age=50), approval="auto", min_k=4))
    study.owner("away", frame)
    model = publish(study, "svm", ["north"])
    (mark := tmp_path / ".inpp-trial").touch()  # as beside the homes that `simulate` leaves
    assert "We simulated" in operator.report().methods
    mark.unlink()

    assert describe(study, north, south).people == 400
    before, calls = [len(home.ledger.entries()) for home in (north, south)], study.wiretap.received
    calls.clear()
    said = invoke_json("compute", "report", "--home", study.home.folder, cwd=tmp_path)
    assert {name.rpartition("/")[2] for name, _ in calls} <= {
        *("Fetch", "GetStatus", "GetInquiry", "GetStudy")
    }
    assert before == [len(home.ledger.entries()) for home in (north, south)]
    counts = {"read": 200, "released": 180, "held_out": 20, "withheld": 0, "erased": 0}
    assert said["flow"] == {"north": counts, "south": counts}
    assert not said["trial"]
    assert said["missing"][0]["what"] == "The summaries of away"
    content = Analyst(study.home.folder).fetch().signed.content
    assert said["digests"]["model"] == hashlib.sha256(content).hexdigest()
    page = Page(tmp_path / "report.html")
    assert page.is_inert()
    for phrase in ("40 held out", "4 records", "5 records", said["methods"].partition("\n")[0]):
        assert phrase in page.text

    with pytest.raises(InputError, match="is not a study's report"):
        operator.report(out=tmp_path / "north.csv")
    with pytest.raises(InputError, match=f"Name {model}"):
        operator.report("job1-model1")
