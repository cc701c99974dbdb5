"""The closed forms against numerical integration of the definitions."""

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.optimize import brentq, minimize_scalar

from inpp.models.views import PAPER_VIEWS, View, defuzzify, distinct

RNG = np.random.default_rng(0)
LO = RNG.normal(size=(4, 1))
HI = LO + RNG.uniform(0.5, 6, size=(4, 1))


def fuzzy_number(shape, left, right, beta):
    """Its membership function, its peak, and ends beyond which it is as good as zero."""
    peak = beta * left + (1 - beta) * right
    if shape == "gaussian":
        s1, s2 = LO.std(), HI.std()
        ends = peak - 60 * s1, peak + 60 * s2
        return lambda t: np.exp(-(((t - peak) / (2 * (s1 if t < peak else s2))) ** 2)), peak, ends
    return lambda t: np.interp(t, [left, peak, right], [0, 1, 0]), peak, (left, right)


def by_definition(view, left, right, beta):
    method, _, shape = view.partition("-")
    membership, peak, (start, end) = fuzzy_number(shape, left, right, beta)

    def integral(function):
        return quad(function, start, peak)[0] + quad(function, peak, end)[0]

    def cut_ends(alpha):
        def level(t):
            return membership(t) - alpha

        return brentq(level, start, peak) + brentq(level, peak, end)

    if method == "mom":
        options = {"xatol": 1e-9}
        return minimize_scalar(lambda t: -membership(t), bounds=(start, end), options=options).x
    if method == "cog":
        return integral(lambda t: t * membership(t)) / integral(membership)
    if method == "alc":
        return quad(cut_ends, 0, 1)[0] / 2
    return quad(lambda alpha: alpha * cut_ends(alpha), 0, 1)[0]


@pytest.mark.parametrize("view", PAPER_VIEWS)
@pytest.mark.parametrize("beta", [0.001, 0.3, 0.5, 0.999])
def test_each_view_equals_its_definition(view, beta):
    expected = [by_definition(view, *ends, beta) for ends in zip(LO[:, 0], HI[:, 0], strict=True)]
    np.testing.assert_allclose(defuzzify(LO, HI, view, beta)[:, 0], expected, atol=1e-5)


@pytest.mark.parametrize("view", PAPER_VIEWS)
def test_what_a_learner_sees_differs_from_the_view_only_by_a_shift(view):
    difference = View.of(view, 0.2).apply(LO, HI) - defuzzify(LO, HI, view, 0.2)
    assert np.ptp(difference) < 1e-9


def test_only_distinct_views_are_fitted():
    assert len(distinct([View.of(name, 0.5) for name in PAPER_VIEWS])) == 1
    assert len(distinct([View.of(name, 0.2) for name in PAPER_VIEWS])) == 4
    assert len(distinct([View.of(name, n / 10) for name in PAPER_VIEWS for n in range(11)])) == 29
