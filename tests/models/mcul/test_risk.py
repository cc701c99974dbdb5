import math
from itertools import combinations, product

import numpy as np
import pytest
import torch
from torch.nn import functional

from benchmarks.labels.baselines import forward_correction, gradient_ascent, pairwise_comparison
from inpp.models import log_loss, mcul_risk
from inpp.models.mcul.losses import (
    cross_entropy,
    log_losses,
    record_risks,
    risk_weights,
    size_counts,
)
from inpp.storage.errors import InputError
from inpp.tables import LabelSets

LOSSES = {
    "cross-entropy": cross_entropy,
    "absolute error": lambda logits: 2 - 2 * logits.softmax(dim=1),
    "arbitrary": lambda logits: logits.sin() + logits.sum(dim=1, keepdim=True) ** 2,
}


def random_logits(rows, classes):
    return torch.tensor(np.random.default_rng(0).normal(0, 2, (rows, classes)))


def all_sets(label, size, classes):
    others = [other for other in range(classes) if other != label]
    return [[k in chosen for k in range(classes)] for chosen in combinations(others, size)]


def mixed_sets(rows, classes):
    rng = np.random.default_rng(1)
    sizes = rng.integers(classes, size=(rows, 1))
    return torch.tensor(rng.random((rows, classes)).argsort(axis=1) < sizes)


@pytest.mark.parametrize("loss", LOSSES.values(), ids=LOSSES)
@pytest.mark.parametrize("classes", [2, 3, 4, 5])
def test_over_all_sets_of_a_size_the_risk_averages_to_the_ordinary_one(classes, loss):
    logits = random_logits(1, classes)
    for label, size in product(range(classes), range(1, classes)):
        sets = all_sets(label, size, classes)
        risks = [mcul_risk(logits, torch.tensor([one]), loss=loss) for one in sets]
        assert np.mean(risks) == pytest.approx(loss(logits)[0, label].item())


@pytest.mark.parametrize("loss", LOSSES.values(), ids=LOSSES)
@pytest.mark.parametrize(("gamma", "alpha"), [(0, None), (0.1, None), (1, (5, 0, 2))])
def test_over_all_samples_with_an_unlabelled_row_the_risk_is_unbiased(gamma, alpha, loss):
    """A population of two records. A sample is one draw for each of the sizes 0 to 3."""
    logits, labels = random_logits(2, 4), [0, 3]
    draws = [
        [(row, one) for row, label in enumerate(labels) for one in all_sets(label, size, 4)]
        for size in range(4)
    ]
    risks = []
    for sample in product(*draws):
        rows, sets = map(list, zip(*sample, strict=True))
        risk = mcul_risk(logits[rows], torch.tensor(sets), loss=loss, gamma=gamma, alpha=alpha)
        risks.append(risk)
    assert np.mean(risks) == pytest.approx(loss(logits)[[0, 1], labels].mean().item())


def test_the_risk_is_the_papers_formula_with_its_alpha_and_gamma():
    logits, sets = random_logits(60, 5), mixed_sets(60, 5)
    losses, sizes = cross_entropy(logits), sets.sum(dim=1)
    whole, part = losses.sum(dim=1), (losses * sets).sum(dim=1)
    alpha = {c: (sizes == c).sum().item() / (5 - c) ** 2 for c in range(1, 5)}
    expected = 0.1 * whole[sizes == 0].mean() + sum(
        a / sum(alpha.values()) * (0.9 * whole - 4 / c * part)[sizes == c].mean()
        for c, a in alpha.items()
    )
    torch.testing.assert_close(mcul_risk(logits, sets), expected)


def test_all_but_one_class_ruled_out_is_an_ordinary_label():
    logits, labels = random_logits(20, 6), np.arange(20) % 6
    sets, usual = LabelSets.exact(labels, 6), functional.cross_entropy(logits, torch.tensor(labels))
    torch.testing.assert_close(mcul_risk(logits, torch.tensor(sets.ruled_out)), usual)
    torch.testing.assert_close(log_loss(logits, torch.tensor(sets.log_likelihood())), usual)


def test_one_class_ruled_out_is_the_single_complementary_label_estimator():
    logits, wrong = random_logits(20, 6), torch.arange(20) % 6
    expected = cross_entropy(logits).sum(dim=1).mean() - 5 * functional.cross_entropy(logits, wrong)
    torch.testing.assert_close(mcul_risk(logits, functional.one_hot(wrong).bool()), expected)


def test_the_correction_turns_a_negative_risk_around():
    logits, sets = torch.tensor([[-9.0, 0, 0]]), torch.tensor([[True, False, False]])
    assert mcul_risk(logits, sets) == -mcul_risk(logits, sets, absolute=True) < 0


def test_parts_under_global_weights_add_up_to_the_whole_risk():
    logits, sets = random_logits(60, 5), mixed_sets(60, 5)
    parts = sets.sum(dim=1).argsort().split(25)  # each holds different sizes
    weights = risk_weights(sum(size_counts(sets[rows]) for rows in parts))
    total = sum(record_risks(cross_entropy(logits[r]), sets[r], weights).sum() for r in parts)
    torch.testing.assert_close(total, mcul_risk(logits, sets))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
@pytest.mark.parametrize("size", [1e4, 3e38, math.inf])
def test_saturated_logits_give_finite_losses_and_gradients(size, dtype):
    sets = mixed_sets(40, 4)
    logits = (random_logits(40, 4).sign() * size).to(dtype).requires_grad_()
    for loss in (mcul_risk(logits, sets), log_loss(logits, torch.where(sets, -math.inf, 0))):
        assert loss.isfinite()
        assert torch.autograd.grad(loss, logits)[0].isfinite().all()


def test_unlabelled_and_contradicted_rows_alone_teach_nothing():
    logits = random_logits(3, 4).requires_grad_()
    constant = torch.tensor([[0.0], [-2], [-math.inf]]).expand(3, 4)
    for loss in (log_loss(logits, constant), mcul_risk(logits, torch.zeros(3, 4, dtype=bool))):
        assert loss == 0
        assert (torch.autograd.grad(loss, logits)[0] == 0).all()


def test_a_randomised_set_discounts_the_classes_that_it_rules_out():
    logits = torch.tensor([[0.2, 0.3, 0.5]]).log()
    loss = log_losses(logits, torch.tensor([[-1.0, -3.0, -math.inf]]))
    assert loss.item() == pytest.approx(-math.log(0.2 + 0.3 * math.exp(-2)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gamma": 2}, "from 0 to 1"),
        ({"alpha": [1, 1]}, "each set size from 1 to 3"),
        ({"alpha": [1, -1, 1]}, "none negative"),
        ({"loss": lambda logits: logits.sum(dim=1)}, "same shape"),
        ({"ruled_out": torch.zeros(5, 4)}, "boolean"),
    ],
)
def test_bad_arguments_are_explained(options, message):
    with pytest.raises(InputError, match=message):
        mcul_risk(random_logits(5, 4), **{"ruled_out": mixed_sets(5, 4)} | options)


def test_the_benchmarks_baselines_follow_their_definitions():
    logits, sets = torch.tensor([[0.2, 0.3, 0.5]]).log(), torch.tensor([[True, False, False]])
    assert pairwise_comparison(logits, sets).item() == pytest.approx(0.2 / 0.5 + 0.2 / 0.7)
    assert forward_correction(logits, sets).item() == pytest.approx(-math.log(0.8 / 2))
    assert gradient_ascent(logits, sets, sets.float()).item() == pytest.approx(-math.log(0.2))
    logits, sets = torch.zeros(3, 3), torch.eye(3, dtype=bool)  # no part is negative
    shares = torch.full((1, 3), 1 / 3)
    torch.testing.assert_close(gradient_ascent(logits, sets, shares), mcul_risk(logits, sets))
