"""Between (ε, δ), which people state, and the ρ of zero-concentrated privacy, which adds up."""

import math
from functools import lru_cache

from inpp.privacy.noise.gaussian import Gaussian
from inpp.tables.guarantee import Guarantee

_PRECISION = 1e-9
_OVERFLOWS = 1_000  # a cost beyond any meaning, which a simulation may still ask for


@lru_cache(maxsize=1_024)
def epsilon_of(rho: float, delta: float) -> float:
    """Convert ρ to the ε that holds at `delta`, as OpenDP does.

    >>> round(epsilon_of(0.5, 1e-6), 2)
    5.22
    """
    from opendp.combinators import make_zCDP_to_approxDP

    if rho <= 0:
        return 0.0
    if rho > _OVERFLOWS:
        return rho + 2 * math.sqrt(rho * math.log(1 / delta))
    converted = make_zCDP_to_approxDP(Gaussian(1 / math.sqrt(2 * rho), 1).measurement)
    return float(converted.map(1.0).epsilon(delta))


@lru_cache(maxsize=256)
def rho_of(guarantee: Guarantee) -> float:
    """Find the largest ρ that is within a guarantee.

    Stored tallies and answers are known by digests that cover their noise's scale, so every bit of
    the result must stay as it is. OpenDP's `binary_search` ends on other last digits.
    """
    epsilon, delta = guarantee.epsilon, guarantee.delta
    # The textbook bound, ε = ρ + 2√(ρ ln(1/δ)), is looser than OpenDP's, and so is within it.
    log = math.log(1 / delta)
    within = (epsilon / (math.sqrt(log + epsilon) + math.sqrt(log))) ** 2
    beyond = 2 * within
    while epsilon_of(beyond, delta) <= epsilon:
        within, beyond = beyond, 2 * beyond
    while beyond - within > _PRECISION * within:
        middle = (within + beyond) / 2
        fits = epsilon_of(middle, delta) <= epsilon
        within, beyond = (middle, beyond) if fits else (within, middle)
    return within


def best_auc(rho: float) -> float:
    """Give the best AUC with which any attacker can tell whether a person took part.

    The noise is Gaussian, so the attacker's best statistic is too, and the person moves it by
    √(2ρ) standard deviations. Its AUC is Φ(√ρ).

    >>> best_auc(0), round(best_auc(1), 3)
    (0.5, 0.841)
    """
    return (1 + math.erf(math.sqrt(rho / 2))) / 2
