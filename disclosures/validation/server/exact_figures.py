"""What the figures of sites without noise add to the pooled ones, and each site's own intervals."""

from collections.abc import Sequence

import numpy as np

from inpp.disclosures.validation.server import meta_analysis
from inpp.disclosures.validation.server.meta_analysis import (
    SiteFigure,
    Source,
    Terms,
    with_interval,
)
from inpp.tables.answers import Measurement, Performance
from inpp.tables.estimates import Z

_LEAST_SHARE = 1e-4
_LEAST_TOLD = 0.02  # of a count's variance, where only its bound is likely to be known
_FEWEST_LIKELY, _LIKELY_SHARE = 4.0, 0.25  # of sites, to give a count if the model is right
_LIKELY_ABOVE_BOUND, _FAR_ABOVE_BOUND = 1.6, 3  # times the bound, for an expected and a real count
_PLAIN_SLOPE_FROM = 25  # effective people, at which the plain slope is 4% too steep
_SHARES = np.linspace(0, 1, 2_001)[1:-1]


def events_of(site: Performance) -> float | None:
    """Give the people of the class. An answer of release 0.2 shows them by its ratio's error."""
    if site.events is not None:
        return site.events * site.people / site.rows
    if ratio := site.observed_expected:
        events = 1 / ((ratio.standard_error / ratio.value) ** 2 + 1 / site.people)
        return min(events, site.people - 0.5)
    return None


def auroc_source(sites: Sequence[Performance]) -> Source | None:
    return by_size([(site, site.auroc) for site in sites if site.auroc])


def slope_source(sites: Sequence[Performance]) -> Source | None:
    """Gather the slopes. Release 0.2 sent only the plain one, which will do for a large site."""
    slopes = []
    for site in sites:
        if site.firth_slope:
            slopes.append((site, site.firth_slope))
        elif site.calibration_slope and _size(site) >= _PLAIN_SLOPE_FROM:
            slopes.append((site, site.calibration_slope))
    return by_size(slopes)


def by_size(figures: Sequence[tuple[Performance, Measurement]]) -> Source | None:
    """Weigh figures by size: a variance is the same multiple of one over it at every site.

    The sizes of the classes say nothing of these figures. So neither the weights nor the sites
    that give no figure bias the mean.
    """
    if not figures:
        return None
    values, errors, sizes = np.transpose(
        [(figure.value, figure.standard_error, _size(site)) for site, figure in figures]
    )
    variances = np.average(errors**2 * sizes, weights=sizes) / sizes
    return lambda value, between: Terms(values, variances, np.zeros(len(values)))


def _size(site: Performance) -> float:
    """Give n₁n₀/n, for n₁ people of the class and n₀ others."""
    events = events_of(site) or site.people / 2
    return events * (1 - events / site.people)


class Ratios:
    """Observed over expected at some sites, of which a few may have told only a bound."""

    def __init__(self, sites: Sequence[Performance]) -> None:
        sites = [site for site in sites if site.too_few or site.observed_expected]
        self._people = np.array([site.people for site in sites], float)
        self._events = np.array([events_of(site) or np.nan for site in sites])
        self._expected = np.array([expected_of(site) for site in sites])
        self._least = np.array([site.least for site in sites], int)
        self._lacks_others = np.array([site.too_few == "others" for site in sites], bool)
        counted = [(site, site.observed_expected) for site in sites if site.observed_expected]
        # People whose risks differ vary less than a binomial count does.
        found = sum((ratio.standard_error * expected_of(site)) ** 2 for site, ratio in counted)
        binomial = sum(_size(site) for site, _ in counted)
        self._dispersion = found / binomial if counted else 1.0

    def __len__(self) -> int:
        return len(self._people)

    @property
    def can_stand_alone(self) -> bool:
        """Whether enough sites are likely to give a count, judged by what the model expects.

        Judged by which sites did, a ratio would be shown only when chance had raised it.
        """
        if np.isnan(self._events).all():
            return False
        rarer = np.nan_to_num(np.minimum(self._events, self._people - self._events))
        if rarer.sum() >= _FAR_ABOVE_BOUND * self._least.sum():
            return True
        expected, variances = self._moments(1)
        likely = np.sum(1 - self._bounded(expected, variances)[0].sum(axis=0))
        return bool(likely >= max(min(_FEWEST_LIKELY, 0.9 * len(self)), _LIKELY_SHARE * len(self)))

    def __call__(self, ratio: float, between: float) -> Terms:
        """Give the sites' terms. A count that is only bounded stands at its mean within the bound.

        Such a count follows the true ratio less closely, by the share of its variance that is told.
        """
        likely, variances = self._moments(ratio)
        totals = np.maximum(variances + between * self._expected**2, variances / 4)
        chances, means, spreads = self._bounded(likely, totals)
        told = np.maximum(1 - (chances * spreads).sum(axis=0) / totals, _LEAST_TOLD)
        bounded = np.where(self._lacks_others, self._people - means[1], means[0])
        events = np.where(np.isnan(self._events), bounded, self._events)
        values = ratio + (events / self._expected - ratio) / told
        within = (variances + totals * (1 / told - 1)) / self._expected**2
        return Terms(values, within, np.zeros(len(self)))

    def _moments(self, ratio: float) -> tuple[np.ndarray, np.ndarray]:
        shares = np.clip(ratio * self._expected / self._people, _LEAST_SHARE, 1 - _LEAST_SHARE)
        return self._people * shares, self._dispersion * self._people * shares * (1 - shares)

    def _bounded(self, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
        """Return (3, 2, sites): the chance, mean and variance of too few events, and of others.

        The counts follow Katz's family: binomial, Poisson or negative binomial, by their variance.
        """
        means = np.array([means, self._people - means])[..., None]
        excess = 1 - means / variances[:, None]
        excess = np.where(np.abs(excess) < 1e-9, 1e-9, excess)
        counts = np.arange(max(self._least.max(), 1))
        rises = np.maximum(means * (1 - excess) + excess * (counts - 1), 1e-12)
        steps = np.where(counts > 0, np.log(rises / np.maximum(counts, 1)), 0)
        logs = means * (1 - excess) / excess * np.log1p(-excess) + steps.cumsum(axis=-1)
        logs = np.where(counts < np.maximum(self._least, 1)[:, None], logs, -np.inf)
        weights = np.exp(logs - logs.max(axis=-1, keepdims=True))
        weights /= weights.sum(axis=-1, keepdims=True)
        within = weights @ counts
        chances = np.minimum(np.exp(logs).sum(axis=-1), 1) * (self._least > 0)
        return np.array([chances, within, weights @ counts**2 - within**2])


def expected_of(site: Performance) -> float:
    ratio, events = site.observed_expected, events_of(site)
    return events / ratio.value if ratio and events else site.expected


def own_figures(site: Performance) -> dict[str, SiteFigure]:
    """Give a site's figures. With few events their own errors are too rough to go by alone."""
    found, events = {}, events_of(site)
    if site.auroc:
        found["auroc"] = with_interval(site.auroc, meta_analysis.LOGIT)
        if events:
            found["auroc"] = _widened(found["auroc"], _auroc_ends(site.auroc.value, events, site))
    slope = site.calibration_slope
    if site.firth_slope and not (slope and events and _size(site) >= _PLAIN_SLOPE_FROM):
        slope = site.firth_slope
    if slope:
        found["calibration_slope"] = with_interval(slope, meta_analysis.PLAIN)
    if site.observed_expected and events and not _is_lucky(site):
        own = with_interval(site.observed_expected, meta_analysis.LOG)
        found["observed_expected"] = _widened(own, _event_ends(events, site) / expected_of(site))
    return found


def _is_lucky(site: Performance) -> bool:
    """Tell whether the site may have reached `least` by chance, which would raise its ratio."""
    expected = expected_of(site)
    return min(expected, site.people - expected) < _LIKELY_ABOVE_BOUND * site.least


def _auroc_ends(value: float, events: float, site: Performance) -> np.ndarray:
    """Give the AUROCs whose own variance, by Hanley and McNeil's formula, reaches `value`.

    A handful that happen to rank high also look alike, which makes DeLong's error too small.
    """
    pairs, area = events * (site.people - events), _SHARES
    shape = (1 - area) / (2 - area) + area / (1 + area)
    variance = area * (1 - area) * (1 + (site.people / 2 - 1) * shape) / pairs
    return area[(area - value) ** 2 <= Z**2 * variance]


def _event_ends(events: float, site: Performance) -> np.ndarray:
    """Give the mean counts that fit a count which is shown only because it reached `least`."""
    from scipy.special import bdtr

    people, rarer = site.people, round(min(events, site.people - events))
    if not site.least or rarer >= _FAR_ABOVE_BOUND * site.least:
        return np.empty(0)
    # In terms of those who are not of the rarer kind, so that small chances keep their digits.
    reached, at_least, beyond = (
        bdtr(people - count, people, 1 - _SHARES) for count in (site.least, rarer, rarer + 1)
    )
    mid_p = (at_least + beyond) / 2 / np.maximum(reached, 1e-300)
    means = people * _SHARES[(mid_p > 0.025) & (mid_p < 0.975)]
    return means if events <= people / 2 else people - means


def _widened(figure: SiteFigure, values: np.ndarray) -> SiteFigure:
    low, high = values.min(initial=figure.low), values.max(initial=figure.high)
    return figure.model_copy(update={"low": float(low), "high": float(high)})
