"""Random-effects meta-analysis of one figure that each site has measured."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from inpp.storage.values import Value
from inpp.tables.answers import Measurement
from inpp.tables.estimates import Estimate, Z

FEWEST_FOR_INTERVAL = 3

_MOST_STEPS = 200
_FARTHEST = 50.0  # on any scale; an interval that wide says nothing, and its exponential is finite


class Scale(NamedTuple):
    """Where a figure is close to normal. `onto` takes a value and its standard error there."""

    name: str
    onto: Callable[[float, float], tuple[float, float]]
    back: Callable[[float], float]


def _onto_logit(value: float, error: float) -> tuple[float, float]:
    """A perfect score has no logit, so it is taken to be one standard error short."""
    if value in (0, 1):
        value = abs(value - min(error, 0.5))
    return float(np.log(value / (1 - value))), error / (value * (1 - value))


PLAIN = Scale("plain", lambda value, error: (value, error), float)
LOG = Scale("log", lambda value, error: (float(np.log(value)), error / value), np.exp)
LOGIT = Scale("logit", _onto_logit, lambda odds: 1 / (1 + np.exp(-odds)))
SHARE = PLAIN._replace(back=lambda value: min(max(value, 0), 1))
BY_NAME = {scale.name: scale for scale in (PLAIN, LOG, LOGIT)}


class SiteFigure(Estimate):
    standard_error: float


class Pooled(Value):
    """The mean over `sites`, with its 95% interval, and the 95% interval for a new site.

    `tau_squared` is the variance between sites, on the `scale`, and `i_squared` the share of the
    figures' variation that chance does not explain. With too few sites there is only a `value`.
    """

    value: float
    low: float | None = None
    high: float | None = None
    new_site_low: float | None = None
    new_site_high: float | None = None
    tau_squared: float | None = None
    i_squared: float | None = None
    sites: int
    scale: str


def with_interval(measured: Measurement, scale: Scale) -> SiteFigure:
    centre, error = scale.onto(measured.value, measured.standard_error)
    low, high = _interval(scale, centre, Z * error)
    return SiteFigure(
        **measured.model_dump(), low=min(low, measured.value), high=max(high, measured.value)
    )


def pool(measured: Sequence[Measurement], scale: Scale) -> Pooled | None:
    """With τ² by Paule and Mandel, and Student's t, since τ² is itself estimated.

    For m sites the mean's interval has m − 1 degrees of freedom. That is Hartung and Knapp's, but
    never narrower than where τ² is 0. A new site's has m − 2, and the variance τ² + se².
    """
    from scipy.special import stdtrit

    if not (sites := len(measured)):
        return None
    values, errors = np.transpose([scale.onto(m.value, m.standard_error) for m in measured])
    between = _variance_between(values, errors**2)
    weights = 1 / (errors**2 + between)
    mean, variance = np.average(values, weights=weights), 1 / weights.sum()
    plain = Pooled(value=scale.back(mean), sites=sites, scale=scale.name)
    if sites < FEWEST_FOR_INTERVAL:
        return plain
    ends = _interval(scale, mean, stdtrit(sites - 1, 0.975) * np.sqrt(variance))
    ends += _interval(scale, mean, stdtrit(sites - 2, 0.975) * np.sqrt(variance + between))
    cochran = np.square((values - np.average(values, weights=errors**-2)) / errors).sum()
    return plain.model_copy(
        update=dict(zip(("low", "high", "new_site_low", "new_site_high"), ends, strict=True))
        | {"tau_squared": between, "i_squared": float(1 - (sites - 1) / max(cochran, sites - 1))}
    )


def _variance_between(values: np.ndarray, variances: np.ndarray) -> float:
    """The τ² at which the weighted sum of squares is as large as chance would make it."""
    between = 0.0
    for _ in range(_MOST_STEPS):
        weights = 1 / (variances + between)
        squares = np.square(values - np.average(values, weights=weights))
        if (excess := weights @ squares - (len(values) - 1)) < 1e-10:
            break
        between += float(excess / (weights**2 @ squares))  # Newton's steps never pass the root
    return between


def _interval(scale: Scale, centre: float, margin: float) -> tuple[float, ...]:
    ends = np.clip([centre - margin, centre + margin], -_FARTHEST, _FARTHEST)
    return tuple(float(scale.back(end)) for end in ends)
