from itertools import permutations

import numpy as np
import pytest
import torch

from inpp.models.mcul import propagation
from inpp.models.mcul.batches import EvidenceSampler, FixedInputs
from inpp.models.mcul.evidence import Evidence
from inpp.models.mcul.losses import cross_entropy, mcul_risk
from inpp.models.mcul.methods import Risk
from inpp.models.mcul.problem import LearningProblem
from inpp.privacy.label_sets import uniform_sets
from inpp.privacy.randomness import Randomness
from inpp.tables import LabelSets
from inpp.tables.geometry import squared_distances

CPU = torch.device("cpu")


def evidence_of(codes, classes, size):
    sets = uniform_sets(LabelSets.exact(codes, classes), np.full(len(codes), size), Randomness(0))
    return Evidence.of(np.arange(len(codes)), sets.log_likelihood(), np.ones(len(codes)))


@pytest.mark.parametrize(
    "pattern",
    [(0, 0, 0, -np.inf), (0, 0, -np.inf, -np.inf), (0, -1, -1, -1), (0, -1, -3, -np.inf)],
    ids=["one class", "two classes", "randomised", "merged"],
)
@pytest.mark.parametrize(("predicted", "accuracy"), [(0, 1), (2, 0)])
def test_over_all_sets_the_estimated_accuracy_is_the_true_one(pattern, predicted, accuracy):
    rows = np.array(list(permutations(pattern)), np.float32)
    evidence = Evidence.of(np.arange(24), rows, np.exp(rows[:, 0]))  # the true class is 0
    estimate = evidence.accuracy(np.full(len(evidence), predicted))
    assert estimate.value == pytest.approx(accuracy, abs=1e-6)


def test_class_shares_are_found_from_many_sets_and_not_imagined_from_few():
    rng, shares = np.random.default_rng(0), [0.6, 0.25, 0.1, 0.05]
    many = evidence_of(rng.choice(4, 5_000, p=shares), 4, size=2)
    np.testing.assert_allclose(many.class_shares(), shares, atol=0.03)
    np.testing.assert_allclose(evidence_of(np.arange(60) % 4, 4, size=2).class_shares(), 0.25)


def test_records_are_drawn_by_weight_and_together_with_their_own_box():
    box_of, weights = np.array([0, 0, 0, 2, 2, 5]), np.array([1.0, 2, 1, 3, 1, 2])
    evidence = Evidence.of(box_of, LabelSets.exact(np.arange(6), 6).log_likelihood(), weights)
    torch.manual_seed(0)
    boxes, drawn = EvidenceSampler(evidence, CPU).draw(5_000)
    records = drawn.argmax(dim=2).numpy()
    assert (box_of[records] == boxes.numpy()[:, None]).all()
    np.testing.assert_allclose(np.bincount(records.ravel()) / records.size, weights / 10, atol=0.02)


def test_batches_of_the_unbiased_objective_estimate_the_whole_risk():
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(40, 4)).astype(np.float32)
    sets = LabelSets(rng.random((40, 4)).argsort(axis=1) < np.arange(40)[:, None] % 4)
    risk = Risk(cross_entropy, 0.4, None, absolute=False)
    problem = LearningProblem.of(
        FixedInputs(logits, CPU), np.arange(40), sets.log_likelihood(), np.ones(40), risk
    )
    torch.manual_seed(0)
    method = problem.method("gamma", None)
    estimate = method.loss(*method.draw(torch.nn.Identity(), 100_000))
    whole = mcul_risk(torch.tensor(logits), torch.tensor(sets.ruled_out), gamma=0.4)
    assert estimate.item() == pytest.approx(whole.item(), abs=0.02)


def test_whole_boxes_are_held_out():
    labels = LabelSets.exact(np.arange(500) % 3, 3).log_likelihood()
    inputs = FixedInputs(np.zeros((100, 1), np.float32), CPU)
    problem = LearningProblem.of(inputs, np.arange(500) % 100, labels, np.ones(500), None)
    part, held_out = problem.split(np.random.default_rng(0))
    assert (len(part.evidence), len(held_out)) == (400, 100)
    assert not set(part.evidence.box_of) & set(held_out.box_of)


def test_the_search_by_blocks_finds_nearly_all_the_nearest_rows():
    points = np.random.default_rng(0).normal(size=(1_800, 6)).astype(np.float32)
    found, _ = propagation.nearest(points, 5, np.random.default_rng(0))
    true = squared_distances(points[:300], points).argsort(axis=1)[:, 1:6]
    assert (true[:, :, None] == found[:300, None]).any(axis=2).mean() > 0.95
    assert (np.diff(np.sort(found, axis=1), axis=1) > 0).all()


def test_a_table_too_large_for_the_graph_keeps_its_labelled_rows_in_it(monkeypatch):
    monkeypatch.setattr(propagation, "_MOST_BOXES", 200)
    classes = np.arange(2_000) % 3
    points = np.random.default_rng(0).normal(10 * classes[:, None], 1, (2_000, 2))
    evidence = evidence_of(np.where(np.arange(2_000) < 30, classes, -1), 3, size=1)
    spreading = propagation.Propagation(points, np.ones(2_000), evidence.box_of, seed=0)
    chances, weights = spreading.guess(evidence)
    assert weights.sum() == 200
    assert weights[:30].all()
    assert (chances.argmax(axis=1) == classes)[weights > 0].all()
