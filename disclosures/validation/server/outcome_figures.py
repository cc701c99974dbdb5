"""Pooling the figures that only times and measurements have, from sites with noise and without."""

from collections.abc import Mapping
from typing import NamedTuple, TypeVar

import numpy as np

from inpp.disclosures.validation.server import exact_figures, meta_analysis, noisy_quotients
from inpp.disclosures.validation.server.meta_analysis import Pooled, SiteFigure, with_interval
from inpp.disclosures.validation.server.noisy_figures import NOISE, NoisySites
from inpp.disclosures.validation.server.noisy_quotients import Quotient
from inpp.tables.answers import Answer, Measurement

_F = TypeVar("_F", Pooled, SiteFigure)

_AT_MOST_ONE = meta_analysis.PLAIN._replace(back=lambda value: min(value, 1), limits=(-50, 1))
_SCALES = {
    "c_index": meta_analysis.SHARE,
    "brier": meta_analysis.SHARE,
    "r2": _AT_MOST_ONE,
    "rmse": meta_analysis.RATIO,
    "calibration_slope": meta_analysis.PLAIN,
}
_NONE = "No site has enough people to give it."


class Found(NamedTuple):
    """A figure at each site that has it, and pooled. In place of that, why none would be sound."""

    sites: dict[str, SiteFigure]
    pooled: Pooled | str


def of_times(answers: Mapping[str, Answer], noisy: NoisySites | None) -> dict[str, Found]:
    """Give the C-index and the Brier score. `noisy` has the tallies among the answers."""
    tallies = [each.tally for each in answers.values() if each.tally]
    quotients = noisy_quotients.of_times(tallies, noisy) if noisy else {}
    return {
        name: _pool(name, answers, _exact(answers, name), quotients.get(name))
        for name in ("c_index", "brier")
    }


def of_measurements(answers: Mapping[str, Answer]) -> dict[str, Found]:
    """Give R², the RMSE and the slope. Errors are pooled as squares, in a unit that suits them."""
    counts = [each.counts for each in answers.values() if each.counts]
    exact = {name: _exact(answers, name) for name in ("r2", "rmse", "calibration_slope")}
    errors = [each.vector[1] for each in counts] + [each.value for each in exact["rmse"].values()]
    unit = max(errors, default=0) or 1
    for site, own in exact["rmse"].items():
        root, error = own.value / unit, own.standard_error / unit
        exact["rmse"][site] = Measurement(value=root**2, standard_error=2 * root * error + 1e-9)
    quotients = noisy_quotients.of_measurements(counts, unit) if counts else {}
    found = {name: _pool(name, answers, own, quotients.get(name)) for name, own in exact.items()}
    sites, pooled = found["rmse"]
    sites = {site: _root(own, unit) for site, own in sites.items()}
    return found | {
        "rmse": Found(sites, pooled if isinstance(pooled, str) else _root(pooled, unit))
    }


def _exact(answers: Mapping[str, Answer], figure: str) -> dict[str, Measurement]:
    given = {site: getattr(each.performance, figure, None) for site, each in answers.items()}
    return {site: own for site, own in given.items() if own}


def _pool(
    figure: str,
    answers: Mapping[str, Answer],
    exact: Mapping[str, Measurement],
    noisy: Quotient | None,
) -> Found:
    scale, measured = _SCALES[figure], dict(exact)
    sizes = {site: each.performance for site, each in answers.items() if each.performance}
    sources = [exact_figures.by_size([(sizes[site], own) for site, own in exact.items()])]
    if noisy:
        sources.append(noisy.terms)
        names = [site for site in answers if site not in sizes]
        for site, own in zip(names, noisy.own_figures(), strict=True):
            if own:
                measured[site] = own.model_copy(update={"value": np.clip(own.value, *scale.limits)})
    sites = {site: with_interval(own, scale) for site, own in measured.items()}
    if not exact and not (noisy and noisy.is_clear):
        return Found(sites, NOISE if noisy else _NONE)
    return Found(sites, meta_analysis.pool([*filter(None, sources)], scale, start=0.5))


def _root(squared: _F, unit: float) -> _F:
    """Turn a mean squared error and its intervals into the RMSE's."""
    ends = {
        name: unit * value**0.5
        for name, value in squared
        if name.endswith(("value", "low", "high")) and value is not None
    }
    if isinstance(squared, SiteFigure):
        ends["standard_error"] = unit * squared.standard_error / (2 * squared.value**0.5 or 1)
    return squared.model_copy(update=ends)
