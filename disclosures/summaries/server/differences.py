"""The sites that differ sharply from the others, and those too small or too noisy to tell."""

from collections.abc import Iterator, Mapping
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np

from inpp.disclosures.summaries.server.column_figures import ColumnFigures, figures_of
from inpp.disclosures.summaries.server.histograms import Counts
from inpp.storage.values import Value
from inpp.tables import NumericColumn
from inpp.tables.columns import Column

# The share of a site's people who would have to change for it to look like the other sites.
_SHARP = 0.4
# Between two sites' rates of an outcome: a difference that is sharp, and a ratio that is if the
# difference is not tiny.
_SHARP_RATES, _SHARP_RATIO, _LEAST_RATES = 0.25, 3.0, 0.05
_FALSE_ALARMS = 0.05  # the chance of any in a study, for each kind of comparison
_CUTS = 4  # as many independent looks as one column's values give

Part = Literal["values", "gaps"]


class Difference(Value):
    """The `site` would look like the others if this share of its people changed `in_their`."""

    column: str
    site: str
    in_their: Part
    share: float
    other_sites: ColumnFigures


class Comparison(NamedTuple):
    """What comparing the sites found.

    At the `unsure` sites, even a sharp difference could pass for chance or noise.
    """

    differences: list[Difference]
    unsure: set[str]


class _Shares(NamedTuple):
    """Shares (sites, cells) of each site's `people`, and their error apart from chance."""

    sites: list[str]
    people: np.ndarray
    shares: np.ndarray
    errors: np.ndarray

    @classmethod
    def of(cls, counts: Mapping[str, Counts], part: Part) -> "_Shares":
        if part == "values":
            own = {s: c for s, c in counts.items() if c.people - c.ends[1][-1] >= 1}
            people, cells = [c.people - max(c.value[-1], 0) for c in own.values()], slice(-1)
        else:
            own = {site: each for site, each in counts.items() if each.people >= 1}
            people, cells = [each.people for each in own.values()], slice(-1, None)
        sizes = np.array(people)[:, None]
        values = np.array([each.value[cells] for each in own.values()], ndmin=2)
        errors = np.array([np.sqrt(each.variance[cells]) for each in own.values()], ndmin=2)
        return cls([*own], sizes, values / sizes, errors / sizes)


def compare(column: Column, counts: Mapping[str, Counts], columns: int) -> Comparison:
    """Compare each site with the median site, so that one odd site does not make the rest odd.

    Of two sites, either may be the odd one. The distance is Kolmogorov's on a grid, and the total
    variation among categories. `columns` are all that the study compares.
    """
    found = Comparison([], set())
    parts: dict[Part, int] = {"values": _CUTS, "gaps": 1}
    for part, looks in parts.items():
        sites, people, shares, errors = _Shares.of(counts, part)
        if len(sites) < 2:
            continue
        errors = np.sqrt(errors**2 + 0.25 / people)
        apart = np.abs(shares - np.median(shares, axis=0)) * (2 if len(sites) == 2 else 1)
        sure = _sure_at(looks * columns * len(sites))
        for at, site in enumerate(sites):
            theirs = np.median(np.delete(errors, at, axis=0), axis=0) / (len(sites) - 1) ** 0.5
            error, share = np.hypot(errors[at], theirs), apart[at].max()
            if part == "values" and not isinstance(column, NumericColumn):
                share = max(share, np.maximum(apart[at] - error, 0).sum() / 2)
            is_weak = sure * errors[at].max() * (len(sites) / (len(sites) - 1)) ** 0.5 > _SHARP
            if share >= _SHARP and (apart[at] > sure * error).any():
                found.differences.append(_difference(column, counts, site, part, share))
            elif is_weak and 2 * people[at, 0] >= counts[site].people:
                found.unsure.add(site)
    return found


def compare_outcome(column: Column, counts: Mapping[str, Counts]) -> Comparison:
    """Compare the sites' outcomes, and name the two whose rates are furthest apart, if sharply so.

    Rates that run from low to high may leave no site far from the median one.
    """
    found = compare(column, counts, 1)
    named = {each.site for each in found.differences}
    if widest := max(_sharp_pairs(counts), default=None):
        gap, *pair = widest
        found.differences.extend(
            _difference(column, counts, site, "values", gap) for site in pair if site not in named
        )
        found.unsure.difference_update(pair)
    return found


def _sharp_pairs(counts: Mapping[str, Counts]) -> Iterator[tuple[float, str, str]]:
    sites, people, shares, errors = _Shares.of(counts, "values")
    if len(sites) < 2:
        return
    sure = _sure_at(max(shares.shape[1] - 1, 1) * len(sites) * (len(sites) - 1) // 2)
    for rates, error in zip(shares.clip(0, 1).T, errors.T, strict=True):
        high, low = rates[:, None], rates[None, :]
        mean, gaps = (high + low) / 2, high - low
        variance = mean * (1 - mean) * (1 / people + 1 / people.T) + error**2 + error[:, None] ** 2
        is_sharp = (gaps >= _SHARP_RATES) | ((gaps >= _LEAST_RATES) & (high >= _SHARP_RATIO * low))
        for one, other in np.argwhere(is_sharp & (gaps**2 > sure**2 * variance)):
            yield gaps[one, other], sites[one], sites[other]


def _sure_at(comparisons: int) -> float:
    """Give the standard errors beyond which chance explains none of so many comparisons."""
    return NormalDist().inv_cdf(1 - _FALSE_ALARMS / 2 / comparisons)


def _difference(
    column: Column, counts: Mapping[str, Counts], site: str, part: Part, share: float
) -> Difference:
    others = figures_of(column, Counts.sum([counts[name] for name in counts if name != site]))
    return Difference(
        column=column.name, site=site, in_their=part, share=min(share, 1), other_sites=others
    )
