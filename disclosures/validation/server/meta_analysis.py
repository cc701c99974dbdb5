"""Random-effects meta-analysis of one figure that each site has measured.

The sites' mean is taken on the figure's own scale, with weights that do not follow a site's own
luck. The usual way, on a logit or log scale with each site's own error, is biased for small sites.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from inpp.storage.values import Value
from inpp.tables.answers import Measurement
from inpp.tables.estimates import Estimate, Z

FEWEST_FOR_INTERVAL = 3

_MOST_STEPS = 200
_FARTHEST = 50.0  # on any scale; an interval that wide says nothing, and its exponential is finite
_QUANTILES = (np.arange(200) + 0.5) / 200


class Scale(NamedTuple):
    """A scale on which a figure is close to normal. `onto` takes a value and its error there."""

    name: str
    onto: Callable[[float, float], tuple[float, float]]
    back: Callable[[float], float]
    limits: tuple[float, float]


def _onto_logit(value: float, error: float) -> tuple[float, float]:
    """Take the logit. A perfect score has none, so counts as one standard error short."""
    if value in (0, 1):
        value = abs(value - min(error, 0.5))
    return float(np.log(value / (1 - value))), error / (value * (1 - value))


PLAIN = Scale("plain", lambda value, error: (value, error), float, (-_FARTHEST, _FARTHEST))
LOG = Scale("log", lambda value, error: (float(np.log(value)), error / value), np.exp, (1e-3, 1e9))
LOGIT = Scale("logit", _onto_logit, lambda odds: 1 / (1 + np.exp(-odds)), (0, 1))
SHARE = PLAIN._replace(back=lambda value: min(max(value, 0), 1), limits=(0, 1))
RATIO = PLAIN._replace(back=lambda value: max(value, 0), limits=(0, 1e9))


class SiteFigure(Estimate):
    standard_error: float


class Pooled(Value):
    """The mean over `sites`, with its 95% interval, and the 95% interval for a new site.

    The intervals are even about it on the `scale`. `tau_squared` is the variance between sites
    there, `i_squared` the share of the figures' variation that chance does not explain, and
    `sites_differ` whether Cochran's test rejects chance. Too few sites give only a `value`.
    """

    value: float
    low: float | None = None
    high: float | None = None
    new_site_low: float | None = None
    new_site_high: float | None = None
    tau_squared: float | None = None
    i_squared: float | None = None
    sites_differ: bool = False
    sites: int
    scale: str


class Terms(NamedTuple):
    """Each site's unbiased value, its variance, and an error that all sites may share.

    Where a site has no figure of its own, its value is a step from the pooled one.
    """

    values: np.ndarray
    variances: np.ndarray
    slack: np.ndarray


# Gives some sites' terms at a pooled value and a variance between sites. That is below 0 where the
# sites agree better than chance would have it: cut off at 0, it would be too high on average.
Source = Callable[[float, float], Terms]


def with_interval(measured: Measurement, scale: Scale) -> SiteFigure:
    low, high = _interval(scale, measured.value, measured.standard_error, Z)
    return SiteFigure(**measured.model_dump(), low=low, high=high)


def pool(sources: Sequence[Source], scale: Scale, start: float) -> Pooled:
    """Find the value at which the sites' terms have that very mean, starting from `start`."""
    value, between = start, 0.0
    for step in range(_MOST_STEPS):
        parts = zip(*(source(value, between) for source in sources), strict=True)
        terms = Terms(*map(np.concatenate, parts))
        found = float(_variance_between(terms, np.array([len(terms.values) - 1]))[0])
        weights = 1 / (terms.variances + found)
        mean = np.average(terms.values, weights=weights)
        excess = weights @ (terms.values - mean) ** 2 - (len(weights) - 1)
        signed = found or excess / weights.sum()
        move = float(np.clip(mean, *scale.limits)) - value
        if abs(move) < 1e-4 and abs(signed - between) < 1e-6 + 1e-2 * abs(signed):
            break
        pace = 1 / (1 + step // 8)  # so that it cannot swing to and fro for ever
        value, between = value + pace * move, between + pace * (signed - between)
    return _with_intervals(terms, value + move, found, scale)


def _with_intervals(terms: Terms, value: float, between: float, scale: Scale) -> Pooled:
    """Add the intervals. For m sites the mean's has Student's t with m − 1 degrees of freedom.

    That is Hartung and Knapp's, but never narrower than where τ² is 0.
    """
    from scipy.special import chdtri, stdtrit

    sites = len(terms.values)
    if sites < FEWEST_FOR_INTERVAL:
        return Pooled(value=value, sites=sites, scale=scale.name)
    weights = 1 / (terms.variances + between)
    error, slack = weights.sum() ** -0.5, np.average(terms.slack, weights=weights)
    margin = np.hypot(stdtrit(sites - 1, 0.975) * error, Z * slack)
    reach = max(np.hypot(_reach_of_a_new_site(terms, value), Z * slack), margin)
    low, high = _interval(scale, value, error, margin / error)
    new_site_low, new_site_high = _interval(scale, value, error, reach / error)
    fixed = np.average(terms.values, weights=1 / terms.variances)
    cochran = np.sum((terms.values - fixed) ** 2 / terms.variances)
    return Pooled(
        value=value,
        low=low,
        high=high,
        new_site_low=new_site_low,
        new_site_high=new_site_high,
        tau_squared=between * (scale.onto(value, error)[1] / error) ** 2,
        i_squared=1 - (sites - 1) / max(cochran, sites - 1),
        sites_differ=bool(cochran > chdtri(sites - 1, 0.05)),
        sites=sites,
        scale=scale.name,
    )


def _reach_of_a_new_site(terms: Terms, value: float) -> float:
    """Give the distance from `value` within which a new site's true figure lies 19 times in 20.

    It averages over every τ² that the sites leave plausible. Taking the estimate for known would
    be too sure, since small sites often give 0 where sites do differ.
    """
    from scipy.optimize import brentq
    from scipy.special import chdtri, ndtr

    between = _variance_between(terms, chdtri(len(terms.values) - 1, _QUANTILES))
    weights = 1 / (terms.variances + between[:, None])
    offsets = weights @ terms.values / weights.sum(axis=1) - value
    spreads = np.sqrt(between + 1 / weights.sum(axis=1))

    def excess(reach: float) -> float:
        return (
            np.mean(ndtr((reach - offsets) / spreads) - ndtr((-reach - offsets) / spreads)) - 0.95
        )

    return brentq(excess, 0, np.max(np.abs(offsets) + 3 * spreads))


def _variance_between(terms: Terms, targets: np.ndarray) -> np.ndarray:
    """Give the τ² at which the weighted sum of squares is each target, such as m − 1."""
    between = np.zeros(len(targets))
    if len(terms.values) < 2:
        return between
    for _ in range(_MOST_STEPS):
        weights = 1 / (terms.variances + between[:, None])
        means = weights @ terms.values / weights.sum(axis=1)
        squares = weights * (terms.values - means[:, None]) ** 2
        excess = np.maximum(squares.sum(axis=1) - targets, 0)
        if (excess < 1e-8 * targets).all():
            break
        between += excess / (weights * squares).sum(axis=1)  # Newton's steps never pass the root
    return between


def _interval(scale: Scale, value: float, error: float, errors: float) -> tuple[float, float]:
    centre, spread = scale.onto(value, error)
    ends = np.clip([centre - errors * spread, centre + errors * spread], -_FARTHEST, _FARTHEST)
    return min(float(scale.back(ends[0])), value), max(float(scale.back(ends[1])), value)
