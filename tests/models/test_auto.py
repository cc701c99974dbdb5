from functools import cache

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score

from inpp.models import MvIIIEClassifier
from inpp.models.bundle.archive import Bundle
from inpp.models.bundle.card import Training
from inpp.models.examples import Examples
from inpp.models.explanation import contrasts, importances, linear_member
from inpp.models.imputation import impute
from inpp.models.mviiie.joint import train_jointly
from inpp.models.mviiie.local import personalise
from inpp.models.space import Space
from inpp.privacy.encoders import assemble, encode
from inpp.privacy.randomness import Randomness
from inpp.reports.card import write_card
from inpp.tables import Boxes, CategoryColumn, Encoding, LabelSets, NumericColumn, Records, Schema
from tests.support.models import KEY, bundle_of

SCHEMA = Schema(
    label="outcome",
    classes=("died", "lived"),
    columns=(
        NumericColumn(name="age", kind="integer", grid=tuple(range(20, 101, 4))),
        NumericColumn(name="noise", kind="number", grid=tuple(np.linspace(-4, 4, 17))),
        CategoryColumn(name="smoker", categories=("<b>yes", "no")),
    ),
)
PER_YEAR, SMOKING = 0.07, 0.9


def patients(count, seed):
    """And their true risks, of about 10%."""
    rng = np.random.default_rng(seed)
    age, smokes = rng.normal(60, 12, count).round().clip(20, 99), rng.random(count) < 0.3
    risks = expit(-2.8 + PER_YEAR * (age - 60) + SMOKING * smokes)
    rows = np.column_stack([age, rng.normal(size=count).clip(-4, 4), smokes, ~smokes])
    return Records(Boxes.exact(rows), LabelSets.exact((rng.random(count) > risks) * 1, 2)), risks


@cache
def release(seed=0):
    batch = encode(
        patients(2_000, seed)[0], SCHEMA, Encoding.of("balanced"), randomness=Randomness(0)
    )
    return assemble([batch], SCHEMA, Encoding.of("balanced"))


@cache
def trained(**choices):
    training = Training(seed=0, device="cpu", **choices)
    *_, stage = train_jointly([release(0), release(1)], SCHEMA, **training.options())
    return Bundle.open(bundle_of(*stage, training=training).seal(KEY))


UNSEEN, RISKS = patients(20_000, 9)
DIED = UNSEEN.labels.codes == 0


def test_the_default_ranks_a_rare_outcome_nearly_as_its_true_risks_do_and_is_calibrated():
    stated = trained().predict_proba(UNSEEN.boxes)[:, 0]
    assert roc_auc_score(DIED, stated) > roc_auc_score(DIED, RISKS) - 0.01
    slope = sm.Logit(DIED, sm.add_constant(logit(stated))).fit(disp=0).params[1]
    assert 0.8 < slope < 1.25
    assert stated.mean() == pytest.approx(DIED.mean(), abs=0.015)
    assert {view.learner for view in trained().card.fit.views} == {"linear", "boosting", "network"}


def test_the_default_leaves_a_linear_model_out_where_it_cannot_learn():
    rows = np.random.default_rng(0).uniform(-1, 1, (900, 2))
    labels = rows.prod(axis=1) > 0
    model = MvIIIEClassifier("auto", search="none", random_state=0).fit(rows[:600], labels[:600])
    assert linear_member(model.model_) is None
    assert model.score(rows[600:], labels[600:]) > 0.93


def test_personalising_moves_the_risks_toward_the_owners_own():
    own, _ = patients(1_500, 5)
    own = own[(own.labels.codes == 0) | (np.arange(1_500) % 3 == 0)]  # a quarter of these died
    stated = personalise(trained(), own, random_state=0).predict_proba(UNSEEN.boxes)[:, 0]
    assert 0.13 < stated.mean() < 0.25
    assert roc_auc_score(DIED, stated) > roc_auc_score(DIED, RISKS) - 0.02


def test_balanced_classes_give_chances_as_if_they_were_equally_common(tmp_path):
    bundle = trained(learner="linear", balance_classes=True)
    stated = bundle.predict_proba(UNSEEN.boxes)[:, 0]
    assert (stated[DIED].mean() + stated[~DIED].mean()) / 2 == pytest.approx(0.5, abs=0.03)
    write_card(tmp_path / "card.html", bundle)
    assert "They are not risks" in (tmp_path / "card.html").read_text()


def test_a_column_that_tells_nothing_is_the_least_important():
    moved = importances(trained().model)
    assert list(moved) == ["age", "smoker", "noise"]
    assert moved["noise"] < moved["age"] / 5


def test_odds_ratios_are_in_the_users_units(tmp_path):
    model = (bundle := trained(learner="linear")).model
    age, _, smoker = contrasts(model, linear_member(model))
    assert (smoker.before, smoker.after) == ("no", "<b>yes")
    assert smoker.log_odds_ratio(0, 1) == pytest.approx(SMOKING, abs=0.25)
    assert age.log_odds_ratio(0, 1) / (age.after - age.before) == pytest.approx(PER_YEAR, abs=0.015)

    stated = bundle.predict_proba(Boxes.exact(np.array([[at, 0, 0, 1] for at in age[1:3]])))
    assert np.diff(logit(stated[:, 0])) == pytest.approx(age.log_odds_ratio(0, 1), abs=1e-4)
    write_card(tmp_path / "card.html", bundle)
    page = (tmp_path / "card.html").read_text()
    for words in (
        "Against the class “lived”",
        "&lt;b&gt;yes against no",
        "no confidence intervals",
    ):
        assert words in page


def test_imputed_records_lie_in_their_box_and_hold_its_end_cells_and_categories():
    groups = release().finest()
    space = Space.fit(SCHEMA, groups.boxes, groups.counts, measured=False)
    lo, hi = space.place(groups.boxes)
    boxes = Examples(space, 2, lo, hi, groups.labels.codes, 1.0 * groups.counts, groups.counts)
    filled = impute(boxes, 8_000, np.random.default_rng(0))
    assert filled.records.weights.sum() == pytest.approx(2_000)

    _, values, positions = space.axes()[0]
    drawn = {"age": np.interp(filled.records.lo[:, 0], positions, values)}
    by_box = pd.DataFrame(drawn | {"smokes": filled.records.lo[:, 2]}).groupby(filled.boxes)
    ends = np.column_stack([groups.boxes.lo[:, 0], groups.boxes.hi[:, 0]])
    inward = (by_box["age"].agg(["min", "max"]).to_numpy() - ends) * [1, -1]
    assert (inward > 0).all()
    is_tight = (np.diff(ends)[:, 0] > 8) & (np.diff(ends)[:, 0] < 79)  # not widened, and no gap
    assert is_tight.sum() > 20
    assert (inward[is_tight] < 4).all()
    assert (by_box["smokes"].nunique() == groups.boxes.hi[:, 2:].sum(axis=1)).all()
