"""Who was in a study: each column's figures by site and overall, and the sites that stand out."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, Self, TypeVar

import numpy as np

from inpp.models.evaluation.sites.histograms import Counts, people_in, read_counts
from inpp.storage.values import Value
from inpp.tables import NumericColumn, Schema
from inpp.tables.answers import Flow, OwnerSettings, Summary, described_columns
from inpp.tables.columns import Column
from inpp.tables.estimates import Estimate, Z

# The share of a site's people who would have to change for it to look like the other sites.
_SHARP = 0.4
_MOST_CODES = 5

Part = Literal["values", "gaps"]
_T = TypeVar("_T")


class ColumnFigures(Value):
    """`missing` is a share of the `people`, and all else is of those who have a value.

    Each figure surely lies from its `low` to its `high`, or with noise does so 19 times in 20.
    They are equal for a count or a share that is known. A quartile's are the ends of its cell, or
    of the few in which it may lie, and its `value` is interpolated. A column of a few whole
    numbers, such as 0 and 1, has `counts` and `shares` as well.
    """

    people: int
    missing: Estimate
    first_quartile: Estimate | None = None
    median: Estimate | None = None
    third_quartile: Estimate | None = None
    counts: dict[str, Estimate] | None = None
    shares: dict[str, Estimate] | None = None


class ColumnDescription(Value):
    """`sites` are those that described it, and `overall` is theirs together, if there are any."""

    name: str
    kind: str
    unit: str
    overall: ColumnFigures | None
    sites: dict[str, ColumnFigures]


class SiteDescription(Value):
    """`noise` is the standard deviation of each count. With it, there is no `flow`."""

    name: str
    people: int
    noise: float
    k: int | None
    flow: Flow | None
    settings: OwnerSettings


class Difference(Value):
    """The `site` would look like the others if this share of its people changed `in_their`."""

    column: str
    site: str
    in_their: Part
    share: float
    other_sites: ColumnFigures


class Description(Value):
    """Of each person's first row.

    `absent` says why each other site is not in it, and `earlier` why some are in it only with the
    summary that they gave before.
    """

    asked: str
    people: int
    sites: tuple[SiteDescription, ...]
    outcome: ColumnDescription
    columns: tuple[ColumnDescription, ...]
    differences: tuple[Difference, ...]
    absent: dict[str, str]
    earlier: dict[str, str]

    @classmethod
    def of(
        cls,
        summaries: Mapping[str, Summary],
        schema: Schema,
        silent: Mapping[str, str] | None = None,
        asked: str = "",
    ) -> Self:
        """`silent` says why some sites have not answered this time."""
        reasons = (silent or {}).items()
        given = {site: {h.column: h for h in each.histograms} for site, each in summaries.items()}
        columns, differences = [], list[Difference]()
        for column in described_columns(schema):
            names = [site for site in summaries if column.name in given[site]]
            pairs = [(summaries[site], given[site][column.name]) for site in names]
            read = read_counts(column, pairs, is_label=column.name == schema.label) if names else []
            counts = dict(zip(names, read, strict=True))
            columns.append(
                ColumnDescription(
                    name=column.name,
                    kind=column.kind,
                    unit=column.unit if isinstance(column, NumericColumn) else "",
                    overall=_figures(column, Counts.sum([*counts.values()])) if counts else None,
                    sites={site: _figures(column, each) for site, each in counts.items()},
                )
            )
            differences += _differences(column, counts)
        sites = tuple(
            SiteDescription(
                name=name,
                people=round(people_in(summary)),
                noise=summary.noise,
                k=summary.k or None,
                flow=summary.flow,
                settings=summary.settings,
            )
            for name, summary in summaries.items()
        )
        return cls(
            asked=asked,
            people=sum(site.people for site in sites),
            sites=sites,
            outcome=columns[0],
            columns=tuple(columns[1:]),
            differences=tuple(sorted(differences, key=lambda each: -each.share)),
            absent={site: reason for site, reason in reasons if site not in summaries},
            earlier={site: reason for site, reason in reasons if site in summaries},
        )


def _figures(column: Column, counts: Counts) -> ColumnFigures:
    people, (low, high) = counts.people, counts.ends
    value = np.clip(counts.value, low, high)
    missing = _estimate(value[-1] / people, low[-1] / people, high[-1] / people)
    figures = ColumnFigures(people=round(people), missing=missing)
    present, fewest, most = people - value[-1], people - high[-1], people - low[-1]
    if fewest < 1:
        return figures
    if not isinstance(column, NumericColumn):
        return figures.model_copy(update=_by_name(column.categories, counts))
    if column.cells <= _MOST_CODES and np.array_equal(column.starts, column.ends):
        codes = [f"{code:.0f}" for code in column.starts]
        figures = figures.model_copy(update=_by_name(codes, counts.cell_by_cell()))

    def cell_of(place: float, below: np.ndarray) -> int:
        """Of the person at this place in the order, counted from 0."""
        return int(np.argmax(np.r_[below[:-2] > place, True]))

    def quantile(share: float) -> Estimate:
        first = cell_of(np.floor(share * (fewest - 1)), high)
        last = cell_of(np.ceil(share * (most - 1)), low)
        place = share * (present - 1) + 0.5
        cell = int(np.clip(cell_of(place, value), first, max(first, last)))
        passed, (start, end) = np.r_[0, value][cell], column.grid[cell : cell + 2]
        inside = start + (end - start) * np.clip(
            (place - passed) / max(value[cell] - passed, 1), 0, 1
        )
        inside = min(np.floor(inside) if column.kind == "integer" else inside, column.ends[cell])
        return _estimate(inside, column.starts[first], column.ends[last])

    quartiles = {"first_quartile": 0.25, "median": 0.5, "third_quartile": 0.75}
    return figures.model_copy(update={name: quantile(q) for name, q in quartiles.items()})


def _by_name(names: Sequence[str], counts: Counts) -> dict[str, dict[str, Estimate]]:
    low, high = counts.ends
    value = np.clip(counts.value, low, high)
    fewest, most = counts.people - high[-1], counts.people - low[-1]
    shares = value[:-1] / max(value[:-1].sum(), 1), low / most, np.minimum(high / fewest, 1)
    return {
        figure: dict(zip(names, map(_estimate, *parts), strict=False))
        for figure, parts in (("counts", (value, low, high)), ("shares", shares))
    }


def _estimate(value: float, low: float, high: float) -> Estimate:
    return Estimate(value=value, low=min(low, value), high=max(high, value))


def _differences(column: Column, counts: Mapping[str, Counts]) -> Iterator[Difference]:
    """Against the median site, so that one odd site does not make the rest look odd.

    Of two sites, either may be the odd one. The distance is Kolmogorov's on a grid, and the total
    variation among categories. What chance and noise could explain, at that site or at the others,
    does not count towards the threshold.
    """
    present = {s: c.people - c.value[-1] for s, c in counts.items() if c.ends[1][-1] < c.people}
    sizes: dict[Part, dict[str, float]] = {
        "values": present,
        "gaps": {site: each.people for site, each in counts.items()},
    }
    for part, people in sizes.items():
        if len(people) < 2:
            continue
        cells = slice(-1) if part == "values" else slice(-1, None)
        is_sum = part == "values" and not isinstance(column, NumericColumn)
        # Half the absolute noise of a cell is 0.4 of its standard deviation, on average.
        reach = Z + 0.4 * column.cells * is_sum
        shares = {site: counts[site].value[cells] / n for site, n in people.items()}
        chance = {
            site: n**-0.5 + reach * np.sqrt(counts[site].variance.max()) / n
            for site, n in people.items()
        }
        middle = np.median([*shares.values()], axis=0)
        for site, own in shares.items():
            by = np.abs(own - middle) * (2 if len(shares) == 2 else 1)
            share, theirs = by.sum() / 2 if is_sum else by.max(), _but(chance, site)
            if share - np.hypot(chance[site], np.median(theirs) / len(theirs) ** 0.5) >= _SHARP:
                yield Difference(
                    column=column.name,
                    site=site,
                    in_their=part,
                    share=min(share, 1),
                    other_sites=_figures(column, Counts.sum(_but(counts, site))),
                )


def _but(by_site: Mapping[str, _T], site: str) -> list[_T]:
    return [each for name, each in by_site.items() if name != site]
