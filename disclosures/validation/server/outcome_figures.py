"""Pooling the figures that only times and measurements have, from sites with noise and without."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar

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


@dataclass(frozen=True, eq=False)
class Figure:
    """One figure, in the sites' `answers`. `noisy` gives it from those that have noise.

    An RMSE is pooled as a mean square, in the square of a `unit` that suits the errors.
    """

    name: str
    answers: Mapping[str, Answer]
    noisy: Quotient | None
    unit: float | None = None

    def by_site(self) -> dict[str, SiteFigure]:
        """Give it at each site that has enough people."""
        scale, measured = _SCALES[self.name], self._exact()
        if self.noisy:
            names = [site for site, each in self.answers.items() if not each.performance]
            for site, own in zip(names, self.noisy.own_figures(), strict=True):
                if own:
                    inside = {"value": float(np.clip(own.value, *scale.limits))}
                    measured[site] = own.model_copy(update=inside)
        return {site: self._root(with_interval(own, scale)) for site, own in measured.items()}

    def pooled(self) -> Pooled | str:
        """Give it for all the sites, or why none would be sound."""
        exact = self._exact()
        if not exact and not (self.noisy and self.noisy.is_clear):
            return NOISE if self.noisy else _NONE
        sizes = {site: each.performance for site, each in self.answers.items() if each.performance}
        sources = [exact_figures.by_size([(sizes[site], own) for site, own in exact.items()])]
        sources.append(self.noisy.terms if self.noisy else None)
        found = meta_analysis.pool([*filter(None, sources)], _SCALES[self.name], start=0.5)
        return self._root(found)

    def _exact(self) -> dict[str, Measurement]:
        given = _exact(self.answers, self.name)
        if self.unit:
            for site, own in given.items():
                root, error = own.value / self.unit, own.standard_error / self.unit
                given[site] = Measurement(value=root**2, standard_error=2 * root * error + 1e-9)
        return given

    def _root(self, found: _F) -> _F:
        """Turn a mean square and its intervals into the RMSE's."""
        if not self.unit:
            return found
        ends = {
            name: self.unit * value**0.5
            for name, value in found
            if name.endswith(("value", "low", "high")) and value is not None
        }
        if isinstance(found, SiteFigure):
            ends["standard_error"] = self.unit * found.standard_error / (2 * found.value**0.5 or 1)
        return found.model_copy(update=ends)


def of_times(answers: Mapping[str, Answer], noisy: NoisySites | None) -> list[Figure]:
    """Give the C-index and the Brier score. `noisy` has the tallies among the answers."""
    tallies = [each.tally for each in answers.values() if each.tally]
    quotients = noisy_quotients.of_times(tallies, noisy) if noisy else {}
    return [Figure(name, answers, quotients.get(name)) for name in ("c_index", "brier")]


def of_measurements(answers: Mapping[str, Answer]) -> list[Figure]:
    """Give R², the RMSE and the slope."""
    counts = [each.counts for each in answers.values() if each.counts]
    errors = [each.value for each in _exact(answers, "rmse").values()]
    unit = max([*errors, *(each.vector[1] for each in counts)], default=0) or 1
    quotients = noisy_quotients.of_measurements(counts, unit) if counts else {}
    return [
        Figure(name, answers, quotients.get(name), unit if name == "rmse" else None)
        for name in ("r2", "rmse", "calibration_slope")
    ]


def _exact(answers: Mapping[str, Answer], figure: str) -> dict[str, Measurement]:
    given = {site: getattr(each.performance, figure, None) for site, each in answers.items()}
    return {site: own for site, own in given.items() if own}
