"""A validation's existing score, subgroups and curves, from owners' files to the operator."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from inpp.disclosures.validation.wording import validation_csv
from inpp.home.charges import budget_of
from inpp.models.bundle.archive import Bundle
from inpp.models.bundle.card import Training
from inpp.parties.computation.store import catalogue
from inpp.parties.input.steward.steward import Steward
from inpp.privacy.ledger.entries import AnswerEntry, ChargeEntry
from inpp.rendering.html import page_of
from inpp.reports.evidence.documents import validation_document
from inpp.storage.errors import InputError
from inpp.tables import NumericColumn
from inpp.tables.answers import Subgroup
from inpp.tables.guarantee import Guarantee
from tests.cli.test_compare import delong, net_benefit
from tests.support.evidence import noisy_clinic, release, respond, work
from tests.support.pages import SCRIPT, Page
from tests.support.study import set_policy
from tests.support.tables import as_records, clinic_schema

pytestmark = pytest.mark.usefixtures("forked")

OLD = {"age": {"min": 60}}


@pytest.fixture
def schema():
    health = NumericColumn(name="health", kind="integer", grid=tuple(map(float, range(12))))
    return clinic_schema(fine=False).model_copy(update={"outcomes": (health,)})


def patients(rows, seed):
    """With a score that is lower for flu, and that a tenth of them lack."""
    frame, rng = noisy_clinic(rows, seed), np.random.default_rng(seed + 100)
    health = (rng.normal(6, 2, rows) - (frame["diagnosis"] == "flu")).round().clip(0, 10)
    return frame.assign(health=health.mask(rng.random(rows) < 0.1))


@pytest.fixture
def model(study):
    release(study.owner("teacher", patients(400, 0), approval="auto"))
    work(study, study.operator.submit(Training(learner="linear", search="none", seed=0)))
    return Bundle.load(catalogue.bundle_path(study.home, "job1-model2"))


def guests(study, frames, **policy):
    policy = {"approval": "auto", "presets": []} | policy
    return [study.owner(f"site{n}", frame, **policy) for n, frame in enumerate(frames)]


def validate(study, homes, compare="health", epsilon=1, **subgroups):
    asked = [Subgroup.of(name, where) for name, where in subgroups.items()]
    work(study, study.operator.evidence.submit("", 0, "flu", Guarantee.of(epsilon), compare, asked))
    respond(*homes)
    return study.operator.evidence.validation()


def truth(model, frame):
    return (frame["diagnosis"] == "flu").to_numpy(), model.predict_proba(
        as_records(frame, model.schema).boxes
    )[:, 1]


def last_answer(home):
    return home.sent(AnswerEntry)[-1].answer


def test_without_noise_the_figures_are_those_of_the_raw_rows(study, model, tmp_path):
    frames = [patients(900, seed) for seed in (1, 2, 3)]
    homes = guests(study, frames)
    found = validate(study, homes, **{SCRIPT: OLD})
    assert found.compared.lower_is_riskier
    for frame, site, old in zip(
        frames, found.compared.sites, found.subgroups[0].sites, strict=True
    ):
        both = frame.dropna(subset="health")
        y, chances = truth(model, both)
        ours, theirs, error = delong(y, chances, -both["health"])
        assert site.rows == len(both)
        assert (site.auroc.value, site.score_auroc.value) == pytest.approx((ours, theirs), abs=6e-4)
        assert site.difference.standard_error == pytest.approx(error, rel=0.03)
        expected = roc_auc_score(*truth(model, frame[frame["age"] >= 60]))
        assert old.auroc.value == pytest.approx(expected, abs=6e-4)
    assert found.compared.difference.low > 0

    y, chances = truth(model, pd.concat(frames))
    for each in found.curves.net_benefit:
        assert each.model.value == pytest.approx(net_benefit(y, chances, each.threshold), abs=0.01)
    points = found.curves.calibration
    assert sum(each.rows * each.observed.value for each in points) == pytest.approx(y.sum())
    assert sum(e.rows * e.predicted for e in points) == pytest.approx(chances.sum(), rel=1e-3)

    (path := tmp_path / "page.html").write_text(page_of(validation_document(found)))
    assert Page(path).is_inert()
    assert SCRIPT in Page(path).text
    assert "difference | beside health" in validation_csv(found)

    # Asked plainly afterwards, the report still has the fuller answers.
    assert validate(study, homes, compare="").compared == found.compared


def with_a_few_apart():
    """Two lack a score, two are just under 60, and one with flu is under 30."""
    frame = patients(300, 1).fillna({"health": 5})
    frame["age"] = np.where(frame["age"].between(59, 61), 70, frame["age"])
    flu, rest = (frame.index[(frame["diagnosis"] == "flu") == each] for each in (True, False))
    frame.loc[[flu[0], rest[0]], "health"] = np.nan
    frame.loc[rest[:2], "age"] = 59
    frame.loc[frame["age"] < 30, "age"] = 30
    frame.loc[[flu[1], *rest[2:22]], "age"] = 25
    return frame


def test_without_noise_a_compared_score_shows_no_count_of_fewer_than_k(study, model):
    (home,) = guests(study, [with_a_few_apart()])
    validate(study, [home])

    answer, k = last_answer(home), 6  # one more than min_k, among three classes
    whole, scored = answer.performance, answer.compared.performance
    assert (whole.events - scored.events, whole.rows - scored.rows) == (k, 2 * k)
    for bands in (whole.bands, answer.compared.bands, answer.compared.score_bands):
        rows = np.bincount(bands.groups, bands.rows)
        assert min(*bands.rows, *bands.events, *(rows - bands.events)) >= k


def test_without_noise_no_two_subgroups_differ_by_fewer_than_k(study, model):
    (home,) = guests(study, [with_a_few_apart()])
    subgroups = {"old": OLD, "nearly": {"age": {"min": 59}}, "most": {"age": {"min": 30}}}
    validate(study, [home], compare="", **subgroups, young={"age": {"max": 29}})

    answer = last_answer(home)
    given = {each.name: each.performance for each in answer.subgroups}
    assert "most" not in given  # all its events but one
    assert (given["young"].events, given["young"].too_few) == (None, "events")
    assert given["nearly"].rows == given["old"].rows  # the two aged 59 are left out

    # A later question is held to the parts of this one.
    validate(study, [home], compare="", later={"age": {"min": 58.5}})
    assert last_answer(home).subgroups[0].performance.rows == given["old"].rows


def test_with_noise_it_is_one_charge_at_the_stated_cost_and_the_truth_is_near(study, model):
    frames = [patients(2_500, seed) for seed in (1, 2, 3)]
    homes = guests(study, frames, record_epsilon=3.0)
    found = validate(study, homes, old=OLD)
    for _ in range(2):
        assert len(homes[0].ledger.entries(ChargeEntry)) == 1
        assert budget_of(homes[0]).spent() == pytest.approx(0.02436, rel=0.01)  # of ε = 1
        validate(study, homes, old=OLD)
    assert last_answer(homes[0]).noise == pytest.approx(np.sqrt(4 / 2 / 0.02436), rel=0.01)

    everyone = pd.concat(frames)
    both = everyone.dropna(subset="health")
    ours, theirs, _ = delong(*truth(model, both), -both["health"])
    assert found.compared.lower_is_riskier
    assert found.compared.difference.value == pytest.approx(ours - theirs, abs=0.09)
    expected = roc_auc_score(*truth(model, everyone[everyone["age"] >= 60]))
    assert found.subgroups[0].auroc.value == pytest.approx(expected, abs=0.09)
    y, chances = truth(model, everyone)
    at_30 = next(each for each in found.curves.net_benefit if each.threshold == 0.3)
    assert at_30.model.value == pytest.approx(net_benefit(y, chances, 0.3), abs=0.025)


@pytest.mark.parametrize("policy", [{}, {"record_epsilon": 3.0}], ids=["exact", "noisy"])
def test_a_site_that_keeps_the_columns_back_gives_its_plain_answer_again(study, model, policy):
    (home,) = guests(study, [patients(300, 1)], never_release=["health", "age"], **policy)
    validate(study, [home], compare="")
    found = validate(study, [home], old=OLD)
    assert len({each.subject for each in home.sent(AnswerEntry)}) == 1
    assert (found.compared.absent, found.subgroups[0].absent) == (("site0",), ("site0",))


def test_without_noise_a_sensitive_column_is_neither_compared_nor_a_subgroup(study, model):
    homes = guests(study, [patients(300, 1)], sensitive={"health": 2, "age": 2})
    found = validate(study, homes, old=OLD)
    assert found.auroc
    assert (found.compared.absent, found.subgroups[0].absent) == (("site0",), ("site0",))


def test_a_steward_sees_the_score_and_the_subgroups_before_they_are_sent(study, model):
    (home,) = guests(study, [patients(300, 1)])
    set_policy(home, approval="manual")
    assert validate(study, [home], old=OLD).waiting_for == ("site0",)
    shown = page_of(Steward.of(home.folder).review("validate").review.document)
    assert "Rows with a score" in shown
    assert "age is 60 or more" in shown


@pytest.mark.parametrize(
    ("asked", "named"),
    [
        ({"compare": "wealth"}, "wealth"),
        ({"compare": "ward"}, "ward"),
        ({"odd": {"height": {"min": 1}}}, "height"),
        ({"odd": {"diagnosis": "flu"}}, "diagnosis"),
    ],
)
def test_what_no_site_could_answer_is_refused_before_any_is_asked(study, model, asked, named):
    with pytest.raises(InputError, match=named):
        validate(study, [], **asked)
