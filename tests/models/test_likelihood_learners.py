import numpy as np
import pytest
import torch
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from inpp.models.ensemble import Member, fuse, temper
from inpp.models.learners import Context
from inpp.models.learners.boosting import BoostingLearner
from inpp.models.learners.linear import LinearLearner
from inpp.models.learners.tabular import Table
from inpp.models.mviiie.mixture import Mixture
from inpp.models.mviiie.validation import Truth
from inpp.models.predictors import BoostedTrees
from inpp.models.predictors.numerics import softmax
from inpp.models.views import View


def context():
    return Context(np.random.default_rng(0), torch.device("cpu"), jobs=1)


def chances(inputs, classes):
    """With a product of two columns, which no linear model can learn."""
    logits = [
        0 * inputs[:, 0],
        inputs[:, 0] + 2 * np.sign(inputs[:, 1] * inputs[:, 2]),
        inputs[:, 3],
    ]
    return softmax(np.column_stack(logits[:classes]).astype(float))


def table(classes, rows=3_000, seed=0):
    rng = np.random.default_rng(seed)
    inputs = rng.normal(size=(rows, 4)).astype(np.float32)
    codes = rng.multinomial(1, chances(inputs, classes)).argmax(axis=1)
    return Table(inputs, codes, rng.uniform(0.5, 2, rows), classes, seed=0)


def test_the_linear_learner_gives_scikit_learns_probabilities():
    rows = table(3)
    ours = LinearLearner(context())._fit(rows, {"C": 0.01}).probabilities(rows.inputs)
    theirs = LogisticRegression(C=0.01, tol=1e-6).fit(rows.inputs, rows.codes, rows.weights)
    np.testing.assert_allclose(ours, theirs.predict_proba(rows.inputs), atol=0.003)


@pytest.mark.parametrize("classes", [2, 3])
def test_boosting_learns_an_interaction_as_well_as_scikit_learn(classes):
    rows, unseen = table(classes), table(classes, seed=1)
    ours = BoostingLearner(context())._fit(rows, {"depth": 4, "rounds": 60})
    theirs = HistGradientBoostingClassifier(max_depth=4, max_iter=60, random_state=0)
    theirs.fit(rows.inputs, rows.codes, rows.weights)
    loss = log_loss(unseen.codes, ours.probabilities(unseen.inputs))
    assert loss < log_loss(unseen.codes, theirs.predict_proba(unseen.inputs)) + 0.02


@pytest.mark.parametrize("classes", [2, 3])
def test_stored_trees_answer_as_they_did_in_the_search(classes):
    rows, learner = table(classes, 500), BoostingLearner(context())
    settings = [{"depth": 3, "rounds": 12}, {"depth": 3, "rounds": 5}]
    for setting, tried in zip(settings, learner._try_all(rows, settings, rows.inputs), strict=True):
        stored = BoostedTrees.from_arrays(learner._fit(rows, setting).to_arrays())
        np.testing.assert_allclose(stored.probabilities(rows.inputs), tried, atol=1e-6)


def test_boosting_on_constant_columns_answers_with_the_classes_shares():
    rows = Table(np.zeros((40, 2), np.float32), np.arange(40) // 30, np.ones(40), 3, seed=0)
    answers = BoostingLearner(context())._fit(rows, {"depth": 3, "rounds": 5})
    np.testing.assert_allclose(answers.probabilities(rows.inputs)[0], [0.75, 0.25, 0], atol=1e-3)


@pytest.mark.parametrize(
    ("kind", "setting"), [(LinearLearner, {"C": 1}), (BoostingLearner, {"depth": 3, "rounds": 30})]
)
def test_fine_tuning_follows_many_new_rows_and_hardly_a_few(kind, setting):
    rows, learner = table(2), kind(context())
    member = Member(View.of("mom"), setting, 0, 1, learner._fit(rows, setting))

    def share_after(count):
        all_first = Table(rows.inputs[:count], np.zeros(count, int), np.ones(count), 2, seed=0)
        return learner._tune(all_first, member).probabilities(rows.inputs)[:, 0].mean()

    assert share_after(2_000) > 0.9
    assert share_after(3) < 0.6


def test_a_mixture_undoes_overconfidence_and_drops_a_useless_member():
    rows = table(3, 6_000)
    true = chances(rows.inputs, 3)
    bold, useless = temper(true, 2), np.random.default_rng(0).dirichlet([0.3] * 3, 6_000)
    truth = Truth(rows.codes, np.ones(6_000), np.arange(6_000), by_log_loss=True, cases=6_000)
    assert Mixture.fit([bold], truth).inverse_temperature == pytest.approx([0.5], abs=0.03)
    mixture = Mixture.fit([bold, useless], truth)
    fused = fuse(list(map(temper, (bold, useless), mixture.inverse_temperature)), mixture.fusion)
    assert np.abs(fused - true).mean() < 0.02
