"""The cost of noise, beside formulas that share no code with it."""

import math

import numpy as np
import pytest
from scipy import optimize, stats
from sklearn.metrics import roc_auc_score

from inpp.privacy.noise.cost import best_auc, epsilon_of, rho_of
from inpp.privacy.noise.gaussian import DrawnAhead, Gaussian
from inpp.privacy.policy import Policy
from inpp.storage.errors import InputError
from inpp.tables import Encoding
from inpp.tables.guarantee import Guarantee

GUARANTEES = [(0.1, 1e-5), (1, 1e-6), (3, 1e-6), (8, 1e-9)]


def exact_delta(epsilon, sigma):
    """Of the Gaussian mechanism at sensitivity 1 (Balle and Wang, 2018, theorem 8)."""
    a, b = 1 / (2 * sigma), epsilon * sigma
    return stats.norm.cdf(a - b) - math.exp(epsilon) * stats.norm.cdf(-a - b)


def renyi_epsilon(rho, delta):
    """Canonne, Kamath and Steinke, 2020, corollary 13."""

    def at(order):
        return order * rho + math.log1p(-1 / order) - math.log(delta * order) / (order - 1)

    return optimize.minimize_scalar(at, bounds=(1.001, 2_000), method="bounded").fun


@pytest.mark.parametrize(("epsilon", "delta"), GUARANTEES)
def test_the_noise_for_a_guarantee_meets_it_and_wastes_little(epsilon, delta):
    rho = rho_of(Guarantee.of(epsilon, delta))
    sigma = Gaussian.costing(rho, sensitivity=1_000).scale / 1_000
    assert exact_delta(epsilon, sigma) <= delta < exact_delta(epsilon, sigma / 1.15)
    assert renyi_epsilon(rho, delta) == pytest.approx(epsilon, rel=1e-4)
    assert epsilon_of(rho, delta) <= epsilon


@pytest.mark.parametrize(
    ("epsilon", "delta", "charged"),
    [
        (1, 1e-6, 0.024355970347168014),
        (3, 1e-6, 0.1850698406160917),
        (5, 1e-6, 0.46306499005502977),
        (1e-3, 1e-30, 4.429514918777314e-09),
        (1e-3, 9e-4, 2.8114408346098667e-06),
    ],
)
def test_a_guarantee_costs_to_the_bit_what_it_did_in_release_0_2(epsilon, delta, charged):
    assert rho_of(Guarantee.of(epsilon, delta)) == charged


def test_the_sampler_adds_whole_numbers_with_the_variance_that_is_charged_for():
    noise, exact = Gaussian.costing(rho=0.02, sensitivity=300), np.arange(4_000).reshape(2, -1)
    added = (noise.add(exact) - exact).ravel()
    assert added.dtype == np.int64
    assert noise.rho <= 0.02
    assert stats.kstest(added, stats.norm(0, 1_500).cdf).pvalue > 1e-7  # 300 / √(2 × 0.02)
    assert added.std() == pytest.approx(1_500, rel=0.07)
    assert (noise.add(exact[0, :50]) != noise.add(exact[0, :50])).any()


def test_noise_that_is_drawn_ahead_is_as_large_and_never_added_twice():
    ahead, exact = DrawnAhead(Gaussian(scale=1e9, sensitivity=1), 500), np.arange(500) * 10**10
    added = np.concatenate([ahead.add(exact) - exact for _ in range(4)])
    assert stats.kstest(added, stats.norm(0, 1e9).cdf).pvalue > 1e-7
    assert len(np.unique(added)) >= len(added) - 2


def test_the_best_auc_is_that_of_the_likelihood_ratio():
    noise, took_part = Gaussian.costing(rho=0.3, sensitivity=500), np.arange(100_000) % 2
    sums = noise.add(500 * took_part, seed=0)
    assert roc_auc_score(took_part, sums) == pytest.approx(best_auc(0.3), abs=0.005)


@pytest.mark.parametrize("epsilon", [0, -1, math.inf, math.nan])
def test_an_epsilon_that_means_nothing_is_refused(epsilon):
    with pytest.raises(InputError, match="--record-epsilon must be a finite number"):
        Encoding.of("private", record_epsilon=epsilon)
    with pytest.raises(InputError, match="record_epsilon"):
        Policy.from_toml(f"format = 1\nrecord_epsilon = {epsilon}", "of the test")


@pytest.mark.parametrize("delta", [0, -1e-6, 0.01, 1, math.nan])
def test_so_is_such_a_delta(delta):
    with pytest.raises(InputError, match="--delta must be"):
        Encoding.of("private", delta=delta)
    with pytest.raises(InputError, match="delta"):
        Policy.from_toml(f"format = 1\ndelta = {delta}", "of the test")


def test_boxes_cannot_be_asked_for_with_an_epsilon():
    with pytest.raises(InputError, match="use --preset private"):
        Encoding.of("balanced", record_epsilon=1)
