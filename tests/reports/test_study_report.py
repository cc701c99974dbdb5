"""A study's report says what this run did, and no more."""

import hashlib
import re
from dataclasses import replace
from types import SimpleNamespace

import pytest
from matplotlib.figure import Figure

from inpp.disclosures.summaries.server.description import Description
from inpp.disclosures.validation.server.validation import Validation
from inpp.models.bundle.card import Card
from inpp.parties.computation.evidence.client import SiteRecord
from inpp.privacy.ledger.entries import Entry
from inpp.privacy.policy import Policy
from inpp.protocol.v1.jobs_pb2 import Job
from inpp.protocol.v1.models_pb2 import Model
from inpp.protocol.v1.study_pb2 import Status
from inpp.reports.card import card_document, write_card
from inpp.reports.evidence.forest import paint_forest
from inpp.reports.study.document import StudyReport
from inpp.reports.study.facts import StudyFacts
from inpp.reports.study.privacy import describe_settings
from inpp.reports.study.ways.regression import odds_of_positive
from inpp.storage.notes import Note
from inpp.study import Analyst, InppError, InputError, Operator
from inpp.tables import Encoding
from inpp.tables.answers import Answer, Histogram, Question, Summary
from tests.support.evidence import describe, release
from tests.support.models import clinic_bundle, publish
from tests.support.pages import SCRIPT, Page
from tests.support.processes import invoke_json
from tests.support.tables import clinic, clinic_schema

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


def validation(left_out, positive="flu", step=0.05):
    """`left_out` has, for each site, the sites that its model lacked."""
    answers = {}
    for number, (site, lacked) in enumerate(left_out.items()):
        figure = {"value": 0.7 + number * step, "standard_error": 0.03}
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
        ["each site was left out in turn", "joined further runs with plain aggregation"],
        ["Of that run, the server saw only sums", "has no validation"],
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
        ["without a penalty", "clustered by person", "weight (11%)", "a Hessian can reveal"],
        ["neural", "Gaussian", "whole range", "k-anonymity"],
    ),
    "sites left out in groups": (
        facts_of(released(), validation=validation(dict.fromkeys(SITES, SITES[:2]), "")),
        ["in groups of up to 2", "means over the classes", "Paule-Mandel"],
        ["each site was left out", "the ratio of observed"],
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
    before, calls = (
        [len(home.ledger.entries(Entry)) for home in (north, south)],
        study.wiretap.received,
    )
    calls.clear()
    said = invoke_json("compute", "report", "--home", study.home.folder, cwd=tmp_path)
    assert {name.rpartition("/")[2] for name, _ in calls} <= {
        *("Fetch", "GetStatus", "GetInquiry", "GetStudy")
    }
    assert before == [len(home.ledger.entries(Entry)) for home in (north, south)]
    counts = {"read": 200, "released": 180, "held_out": 20, "withheld": 0, "erased": 0}
    assert said["flow"] == {"north": counts, "south": counts}
    assert not said["trial"]
    assert said["missing"][0]["what"] == "The summaries of away"
    content = Analyst(study.home.folder).fetch().signed.content
    assert said["digests"]["model"] == hashlib.sha256(content).hexdigest()
    page = Page(tmp_path / "report.html")
    assert page.is_inert()
    for phrase in ("20 held out", "4 records", "5 records", said["methods"].partition("\n")[0]):
        assert phrase in page.text

    with pytest.raises(InputError, match="is not a study's report"):
        operator.report(out=tmp_path / "north.csv")
    with pytest.raises(InputError, match=f"Name {model}"):
        operator.report("job1-model1")


def described(people, noise=0.0, **policy):
    """Each site has `people`, a third of them of each class."""
    counts = Histogram(column="diagnosis", counts=[people / 3] * 3 + [0])
    sizes = {"noise": noise} if noise else {"k": 5, "people": people}
    settings = Policy(**policy).disclosed([], by_person=True)
    summary = Summary(histograms=[counts], settings=settings, **sizes)
    return Description.of(dict.fromkeys(SITES, summary), clinic_schema())


def after_jobs(*jobs):
    return Status(jobs=[Job(id=number, **job) for number, job in enumerate(jobs, 1)])


RUN = {"training": {"federation": {"secure": True}}, "models": ["job1-model2"]}
VALIDATING = {"training": {"federation": {"secure": True}}, "validation": {"model": "job1-model2"}}
PLAIN = {"training": {"federation": {"secure": False}}}


@pytest.mark.parametrize(
    ("second_job", "runs", "said"),
    [
        (VALIDATING, {1}, ""),
        (VALIDATING, {1, 2}, "To validate the model, north joined further runs with plain"),
        (PLAIN, {1}, ""),
        (PLAIN, {1, 2}, "For another model of the study, north joined runs with plain"),
    ],
)
def test_the_server_is_said_to_have_seen_a_site_only_if_it_joined_a_plain_run(
    second_job, runs, said
):
    refused = Validation.of({}, dict.fromkeys(SITES, "No."), model="job1-model2", notes=["A run."])
    facts = build_facts(
        federated(counts=[0, 0, 300]) | {"model": "job1-model2"},
        status=after_jobs(RUN, second_job),
        validation=refused,
        records={"north": SiteRecord(runs=frozenset(runs))},
    )
    fields = StudyReport(facts).fields()
    seen = [line for line in fields["not_promised"] if "each single site" in line]
    assert [line.startswith(said) for line in seen] == ([True] if said else [])
    assert any("saw only sums" in line for line in fields["promised"]) == (not said)


@pytest.mark.parametrize(
    ("changes", "policy", "record", "is_shown"),
    [
        (federated(), {"federated": True}, {}, True),
        (federated(), {"federated": False}, {}, False),
        (federated(secure=False), {"federated": True}, {}, False),
        (
            federated(),
            {"federated": True, "plain_updates": True},
            {"refuses_leaving_out": 1},
            False,
        ),
        (tallied(), {"presets": ["private"], "record_epsilon": 5}, {}, True),
        (tallied(), {"presets": ["private"], "record_epsilon": 3}, {}, False),
        (released(), {"presets": ["private"]}, {}, False),
    ],
)
def test_settings_that_the_record_contradicts_are_left_out(changes, policy, record, is_shown):
    records = dict.fromkeys(SITES, SiteRecord(stated="2031-02-03T04:05:06Z", **record))
    facts = build_facts(changes, description=described(90, **policy), records=records)
    assert ([*facts.settings], facts.outdated) == (([*SITES], []) if is_shown else ([], [*SITES]))
    assert ("on 2031-02-03" in " ".join(describe_settings(facts))) == is_shown


def test_a_report_has_one_estimate_of_its_people_unless_the_table_has_changed(tmp_path):
    facts = build_facts(tallied(), description=described(93, noise=4))
    sizes = re.findall(
        r"about ([\d,]+) (?:people|rec|rows)", read(StudyReport(facts).page(), tmp_path).text
    )
    assert len(sizes) >= 5
    assert {*sizes} == {"279"}
    grown = StudyReport(build_facts(tallied(), description=described(300, noise=4)))
    assert "about 290 people" in grown.fields()["summary"]


def test_an_interval_is_drawn_and_one_that_says_nothing_is_called_that():
    found = validation({site: [site] for site in SITES}, step=0.14)
    assert found.auroc.new_site_high - found.auroc.new_site_low > 0.5
    for pooled in (found.auroc, found.auroc.model_copy(update={"new_site_low": 0, "high": 1})):
        paint_forest(
            axes := Figure().subplots(), found.model_copy(update={"auroc": pooled}), "auroc"
        )
        corners = axes.patches[0].get_xy()[:, 0]
        assert (corners.min(), corners.max()) == (pooled.low, pooled.high)
        assert axes.get_xlim()[0] < pooled.low < pooled.high < axes.get_xlim()[1]
    summary = StudyReport(build_facts(released(), validation=found)).fields()["summary"]
    assert "can expect 0." not in summary
    assert "too wide to say anything" in summary or "do not show what a new one" in summary


# The 52 parts of the checklist's 27 items.
CHECKLIST = {3: "abc", 5: "ab", 6: "abc", 8: "abc", 9: "abc", 12: "abcdefg", 18: "abcdef"}
CHECKLIST |= {20: "abc", 23: "ab", 27: "abc"}


def test_every_item_of_the_checklist_has_a_heading_or_is_left_to_the_authors(tmp_path):
    parts = {f"{item}{part}" for item in range(1, 28) for part in CHECKLIST.get(item, [""])}
    assert len(parts) == 52
    facts = build_facts(released(), description=described(90), validation=EACH_IN_TURN)
    report = StudyReport(facts)
    lists = re.findall(r"<small>items? (.+?)</small>", page := report.page())
    lists += [each["item"] for each in report.fields()["to_supply"]]
    named = {item for each in lists for item in each.split(", ")}
    assert not {part for part in parts if not {part, part.rstrip("abcdefg")} & named}
    text = " ".join(read(page, tmp_path).text.split())
    assert "Development3300 records90, among the 270 who were described" in text
    assert "The sites that were left out in turn gave data for both." in text
    assert "was not updated afterwards" in text


@pytest.mark.parametrize(
    ("changes", "is_covered"),
    [
        (tallied(), True),
        (tallied(SPENT | {"seeded": True}), False),
        (released() | budgets(SPENT), False),
        (tallied() | {"personalised_by": "north"}, False),
    ],
)
def test_a_card_claims_a_guarantee_only_for_a_model_that_has_one(changes, is_covered, tmp_path):
    write_card(tmp_path / "card.html", build_facts(changes).bundle)
    assert ("and so of this model" in Page(tmp_path / "card.html").text) == is_covered


@pytest.mark.parametrize(
    ("changes", "record", "codes"),
    [
        (released(), {}, []),
        (
            released(),
            {"withdrawn": ["east"], "erased": ["west"]},
            ["owner-withdrew", "people-erased"],
        ),
        (federated(counts=[0, 0, 9]) | {"stage": 1}, {}, ["preliminary-model"]),
        (
            tallied(SPENT | {"seeded": True}) | {"personalised_by": "west"},
            {},
            ["seeded", "personalised"],
        ),
    ],
)
def test_a_card_opens_with_what_its_reader_must_know(changes, record, codes):
    facts = build_facts(changes, status=Status(models=[Model(id="job1-model2", **record)]))
    notes = [block.code for block in card_document(facts).blocks if isinstance(block, Note)]
    assert [code for code in notes if code != "contains-boxes"] == codes  # each is of an SVM
