import shutil
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inpp.disclosures.summaries.owner.layout import SummaryLayout
from inpp.disclosures.validation.owner.extras import Extras, Scoring
from inpp.disclosures.validation.owner.score_tallies import Tallies, score_spans
from inpp.home.charges import budget_of
from inpp.home.owner import OwnerHome
from inpp.parties.computation.store import members, questions
from inpp.parties.input.continuity import reconcile
from inpp.parties.input.gate import erasures
from inpp.parties.input.gate.withdrawal import withdraw
from inpp.parties.input.steward import erasure
from inpp.privacy.ledger.chain import BrokenLedger
from inpp.privacy.ledger.entries import AnswerEntry, ChargeEntry
from inpp.protocol.channel import connect
from inpp.protocol.client import ask_study
from inpp.protocol.identity import Role
from inpp.protocol.joining import join
from inpp.protocol.v1.evidence_pb2 import SendAnswerRequest
from inpp.protocol.v1.evidence_pb2_grpc import EvidenceServiceStub
from inpp.storage.errors import InputError
from inpp.tables import Encoding
from inpp.tables.answers import described_columns
from inpp.tables.guarantee import Guarantee
from inpp.tables.scope import Scope
from inpp.tables.tallies import STEPS
from tests.support.evidence import describe, put, release, respond
from tests.support.models import clinic_bundle
from tests.support.processes import invoke
from tests.support.study import LocalStudy, set_policy
from tests.support.tables import PEOPLE, as_records, clinic, clinic_schema, visits

FRAME = clinic(200)


def sent(study):
    return [SendAnswerRequest.FromString(each).answer for each in study.wiretap.of("SendAnswer")]


def test_a_policy_that_lacks_the_setting_sends_nothing_and_the_operator_is_told_why(study):
    north = study.owner("north", FRAME)
    north.policy_file.write_text('format = 1\napproval = "auto"\n')
    study.owner("south", FRAME)
    found = describe(study, north)
    assert not found.sites
    assert "`summaries = true`" in found.absent["north"]
    assert "offline" in found.absent["south"]
    assert "`summaries = true`" in north.sent(AnswerEntry)[0].answer.declined


def test_people_are_described_once_each_without_what_the_policy_hides(study):
    frame = visits(150, each=np.r_[300, [2] * 149])
    hiding = {"never_release": ["weight", "patient"], "labels": "hidden", "sensitive": {"ward": 5}}
    north = study.owner("north", frame, PEOPLE, approval="auto", **hiding)
    found = describe(study, north)
    (answer,) = sent(study)
    assert [each.column for each in answer.summary.histograms] == [
        "age",
        "temperature (C)",
        "pulse",
    ]
    assert answer.summary.settings.never_release == ["weight"]
    assert not [n for each in answer.summary.histograms for n in each.counts if 0 < n < 5]
    assert (found.people, found.outcome.overall) == (150, None)
    median = found.columns[0].overall.median
    assert median.low <= frame.drop_duplicates("patient")["age"].median() <= median.high


def test_asking_again_is_free_a_few_newcomers_wait_and_the_limit_keeps_the_last_summary(study):
    north = release(study.owner("north", FRAME, approval="auto", max_summaries=2))
    flow = describe(study, north).sites[0].flow
    boxed = study.party("north").release.rows
    assert (flow.released, flow.held_out, flow.withheld, flow.erased) == (boxed, 200 - boxed, 0, 0)
    put(north, FRAME.sample(frac=1, random_state=0))
    describe(study, north)
    assert sent(study)[0] == sent(study)[1]
    assert len(north.sent(AnswerEntry)) == 1

    put(north, FRAME, clinic(4, seed=1))
    assert describe(study, north).sites[0].flow.is_partial
    assert sent(study)[-1].summary.histograms == sent(study)[0].summary.histograms
    put(north, FRAME, clinic(4, seed=1), clinic(1, seed=2))
    assert describe(study, north).people == 205
    put(north, FRAME, clinic(4, seed=1), clinic(1, seed=2), clinic(9, seed=3))
    found = describe(study, north)
    assert found.people == 205
    assert "`max_summaries` allows 2" in found.earlier["north"]


def test_withheld_people_do_not_follow_from_a_summary_and_the_boxes_in_either_order(study):
    frame = pd.concat([clinic(100, classes=("flu", "well")), clinic(2, classes=("asthma",))])
    early, late = (study.owner(n, frame, approval="auto", holdout_share=0.0) for n in "ab")
    release(early)
    assert [site.people for site in describe(study, early, late).sites] == [100, 100]
    assert study.party("a").release.rows == 100


def test_an_erasure_or_a_withdrawal_takes_the_summary_back_and_the_next_differs_by_k(study):
    frame = visits(200, each=2)
    north = release(study.owner("north", frame, PEOPLE, approval="auto"))
    describe(study, north)
    (cohort,) = north.cohorts()
    is_held_out = north.match(
        as_records(frame, options=PEOPLE), cohort.schema, [cohort]
    ).is_held_out
    put(north, frame[frame["patient"] != frame["patient"][is_held_out].iloc[0]])
    erasure.record_erasure(north, erasure.plan_erasure(north))
    with connect(north.membership) as channel:
        erasures.deliver_erasures(north, channel)
    assert "erased people since" in study.operator.evidence.description().absent["north"]
    (site,) = describe(study, north).sites
    assert (site.people, site.flow.erased) == (195, None)

    withdraw(north)
    assert not study.operator.evidence.description().sites
    assert "histograms" not in "".join(study.stored()[0])


def test_another_study_gets_no_other_grid_no_higher_k_and_no_nearly_equal_people(study, tmp_path):
    north = study.owner("north", FRAME, approval="auto", presets=[])
    describe(study, north)
    age, *others = study.schema.columns
    moved = age.model_copy(update={"grid": (age.grid[0], *(c + 0.0 for c in age.grid[2:]))})
    with LocalStudy(
        tmp_path / "2", study.schema.model_copy(update={"columns": (moved, *others)})
    ) as two:
        (north.folder / "membership.toml").unlink()
        join(members.invite(two.home, "north", Role.INPUT), north.folder)
        (north := OwnerHome(north.folder)).set_study(two.home.study)
        put(north, FRAME[1:])
        found = describe(two, north)
        assert found.people == 195
        assert [column.name for column in found.columns if not column.overall] == ["age"]
        two.operator.request(Encoding.of("balanced", k=6))
        north.set_study(two.home.study)
        assert "keep the earlier k" in describe(two, north).earlier["north"]


def test_under_manual_approval_the_steward_sees_the_figures_before_they_leave(study):
    north = study.owner("north", FRAME, presets=[])
    assert "waits for its steward" in describe(study, north).absent["north"]
    assert "Its summary waits for its steward" in study.party("north").reason
    shown = invoke("input", "approve", "--home", north.folder, answer="n\n").stderr
    assert f"{100 * (FRAME['ward'] == 'east').mean():.1f}%" in shown
    respond(north)
    assert not any(answer.HasField("summary") for answer in sent(study))

    invoke("input", "approve", "--home", north.folder, "--yes")
    respond(north)
    assert study.operator.evidence.description().people == 200
    assert not describe(study, north).earlier
    assert not list(north.folder.glob("pending/*"))
    assert "6 histograms, of 200" in invoke("input", "ledger", "--home", north.folder).stdout


def test_a_home_from_before_an_answer_stops_until_its_ledger_is_back(study, tmp_path):
    north = study.owner("north", FRAME, approval="auto", presets=[])
    shutil.copytree(north.folder, tmp_path / "copy")
    describe(study, north)
    copy = OwnerHome(tmp_path / "copy")
    with connect(copy.membership) as channel:
        reconcile(copy, ask_study(channel))
    with pytest.raises(BrokenLedger, match="1 answer to a question"):
        copy.check_ledger()
    describe(study, copy)
    assert len(sent(study)) == 1


def test_under_a_cap_only_noise_leaves_is_charged_once_and_is_refused_beyond_it(study):
    north = study.owner("north", FRAME, approval="auto", record_epsilon=1.2)
    tiny = study.owner("tiny", FRAME[:2], approval="auto", record_epsilon=1.2)
    describe(study, north, tiny)
    for answer in sent(study):
        assert {field.name for field, _ in answer.summary.ListFields()} == {
            *("noise", "histograms", "settings")
        }
        assert not any(each.hidden or each.HasField("host") for each in answer.summary.histograms)
    # Six histograms at ε = 1 and δ = 1e-6 need at least this by the exact curve of the Gaussian.
    assert 4.22 * np.sqrt(6) < sent(study)[0].summary.noise < 4.6 * np.sqrt(6)
    describe(study, north)
    assert sent(study)[-1] == sent(study)[0]
    assert "beyond the owner's budget" in describe(study, north, epsilon=0.9).earlier["north"]
    spending = budget_of(north).spending()
    assert (spending.epsilon, spending.outside) == (pytest.approx(1, abs=1e-3), ())


def test_an_owner_that_is_asked_for_tallies_adds_noise_without_a_cap_and_only_after_a_yes(
    private_study,
):
    study = private_study
    north = study.owner("north", FRAME, approval="auto")
    assert "waits for its steward" in describe(study, north).absent["north"]
    assert not north.ledger.entries(ChargeEntry)
    assert (
        "costs ε = 1" in invoke("input", "approve", "--home", north.folder, answer="y\nn\n").stderr
    )
    study.operator.request(Encoding.of("balanced"))
    north.set_study(study.home.study)
    assert describe(study, north).sites[0].noise


def test_a_noisy_split_has_the_same_cost_and_the_same_noise_whatever_classes_a_site_has(study):
    policy = {"approval": "auto", "record_epsilon": 3.0}
    north, south = study.owner("north", FRAME, **policy), study.owner("south", FRAME[:1], **policy)
    describe(study, north)
    found = describe(study, north, south, by_outcome=True)
    whole, *split = (answer.summary for answer in sent(study))
    assert {whole.noise} == {each.noise for each in split}
    assert len({charge.rho for charge in north.ledger.entries(ChargeEntry)}) == 1
    shapes = [
        [(h.column, h.outcome, len(h.counts), len(h.ties)) for h in s.histograms] for s in split
    ]
    assert shapes[0] == shapes[1]
    assert [*found.columns[0].by_outcome] == ["asthma", "flu", "well"]


def test_without_event_counts_an_exact_split_waits_for_the_steward_and_repeats_the_unsplit_counts(
    study,
):
    policy = {"approval": "auto", "presets": [], "sensitive": {"weight": 2}}
    north = study.owner("north", FRAME, **policy)
    rare = pd.concat([clinic(100, classes=("flu", "well")), clinic(2, classes=("asthma",))])
    south = study.owner("south", rare, **policy)
    describe(study, north)
    set_policy(north, event_counts=False)
    found = describe(study, north, south, by_outcome=True)
    assert found.waiting_for == ("north",)
    assert not any(site.is_split for site in found.sites)
    shown = invoke("input", "approve", "--home", north.folder, "--yes").stderr
    assert "diagnosis: flu" in shown
    respond(north)
    whole, split = sent(study)[0].summary, sent(study)[-1].summary
    assert [h.counts for h in whole.histograms] == [h.counts for h in split.histograms]
    assert [h.column for h in split.histograms if not h.groups] == ["diagnosis", "weight"]
    assert min(n for h in split.histograms for group in h.groups for n in group.counts) > 5
    assert describe(study, north).sites[0].is_split  # asked for less, the fuller answer stands


@settings(max_examples=5)
@given(st.integers(0, 29))
def test_one_person_moves_each_noisy_table_by_at_most_one(person):
    frame, bundle = visits(30, each=np.arange(30) % 7 * 5 + 1), clinic_bundle("forest")
    frame.loc[::2, "diagnosis"], frame.loc[::3, "age"] = "flu", 0  # several classes, and a floor
    both = [as_records(f, options=PEOPLE) for f in (frame, frame[frame["patient"] != f"P{person}"])]
    for column, by_outcome in product(described_columns(clinic_schema()), (False, True)):
        layout = SummaryLayout(clinic_schema(), [column], by_outcome)
        assert np.abs(layout.count(both[0]) - layout.count(both[1])).sum() == 1
    spans = score_spans(bundle.model, [0, 1, 2])
    tallies = Tallies(bundle, [0, 1, 2], spans, Extras(Scope(), None, {}))
    first, second = (tallies.count(Scoring(records, None, {})) for records in both)
    moved = np.abs(first - second).sum(axis=(1, 2))
    assert ((moved > 0.99 * STEPS) & (moved <= STEPS)).all()


def test_the_server_refuses_an_answer_that_does_not_fit_and_stores_nothing(study):
    north = study.owner("north", FRAME, approval="auto")
    describe(study, north)
    study.operator.evidence.ask("describe", Guarantee.of(1))
    before, question = study.stored(), questions.open_to(study.home, "north")[0].id
    for spoil in (
        lambda answer: answer.summary.histograms[0].counts.append(0),
        lambda answer: answer.summary.histograms[0].hidden.append(99),
        lambda answer: answer.summary.histograms.append(answer.summary.histograms[0]),
        lambda answer: setattr(answer.summary, "noise", float("nan")),
        lambda answer: setattr(answer.summary, "people", 7),
        lambda answer: setattr(answer, "agrees", True),
        lambda answer: answer.summary.histograms[1].ties.append(5),
        lambda answer: answer.summary.histograms[1].groups.add(cells=[0], counts=[5, 5, 5]),
        lambda answer: setattr(answer.summary.histograms[1], "outcome", "flu"),
        lambda answer: answer.Clear(),
    ):
        spoil(answer := sent(study)[0])
        with pytest.raises(InputError, match="The answer"), connect(north.membership) as channel:
            EvidenceServiceStub(channel).SendAnswer(
                SendAnswerRequest(question=question, answer=answer)
            )
    assert study.stored() == before
