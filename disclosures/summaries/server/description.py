"""Who was in a study: each column's figures by site, overall and by outcome."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Self

from inpp.disclosures.summaries.server.column_figures import ColumnFigures, figures_of
from inpp.disclosures.summaries.server.differences import Difference, compare, compare_outcome
from inpp.disclosures.summaries.server.histograms import (
    Counts,
    error_of_people,
    people_in,
    read_by_outcome,
    read_counts,
)
from inpp.storage.values import Value
from inpp.tables import NumericColumn, Schema
from inpp.tables.answers import Flow, OwnerSettings, Summary, described_columns
from inpp.tables.columns import Column
from inpp.tables.statuses import schema_at_horizon


class ColumnDescription(Value):
    """One column of Table 1.

    `sites` are those that described it, and `overall` is theirs together, if there are any.

    `by_outcome` has each class's figures, at the sites that split it.
    """

    name: str
    kind: str
    unit: str
    overall: ColumnFigures | None
    sites: dict[str, ColumnFigures]
    by_outcome: dict[str, ColumnFigures]


class SiteDescription(Value):
    """One site of Table 1.

    `noise` is the standard deviation of each count, and `people_error` that of `people`.

    With noise there is no `flow`.
    """

    name: str
    people: int
    people_error: float
    noise: float
    k: int | None
    is_split: bool
    flow: Flow | None
    settings: OwnerSettings


class Description(Value):
    """Table 1, of each person's first row.

    `unsure` has the columns in which a site is too small or too noisy to be compared. `absent`
    says why each other site is not in it, and `earlier` why some are in it only with a summary
    that they gave before. The sites in `waiting_for` may yet answer.
    """

    asked: str
    people: int
    sites: tuple[SiteDescription, ...]
    outcome: ColumnDescription
    columns: tuple[ColumnDescription, ...]
    differences: tuple[Difference, ...]
    unsure: dict[str, list[str]]
    absent: dict[str, str]
    earlier: dict[str, str]
    waiting_for: tuple[str, ...]

    @classmethod
    def of(
        cls,
        summaries: Mapping[str, Summary],
        schema: Schema,
        silent: Mapping[str, str] | None = None,
        asked: str = "",
        waiting_for: Sequence[str] = (),
    ) -> Self:
        """Describe the sites' summaries.

        `silent` says why some sites have not answered this time.
        """
        schema = schema_at_horizon(schema)
        columns, differences, unsure = [], [], defaultdict(list)
        for column in described_columns(schema):
            is_label = column.name == schema.label
            given = {
                site: summary
                for site, summary in summaries.items()
                if any(each.column == column.name for each in summary.histograms)
            }
            read = read_counts(column, [*given.values()], is_label=is_label) if given else []
            counts = dict(zip(given, read, strict=True))
            columns.append(_describe(column, schema, given, counts))
            if len(counts) < 2:
                continue
            if is_label:
                found = compare_outcome(column, counts)
            else:
                found = compare(column, counts, len(schema.columns))
            differences += found.differences
            for site in found.unsure:
                unsure[site].append(column.name)
        sites = tuple(
            SiteDescription(
                name=name,
                people=round(people_in(summary)),
                people_error=error_of_people(summary),
                noise=summary.noise,
                k=summary.k or None,
                is_split=summary.is_split,
                flow=summary.flow,
                settings=summary.settings,
            )
            for name, summary in summaries.items()
        )
        reasons = (silent or {}).items()
        return cls(
            asked=asked,
            people=sum(site.people for site in sites),
            sites=sites,
            outcome=columns[0],
            columns=tuple(columns[1:]),
            differences=tuple(sorted(differences, key=lambda each: -each.share)),
            unsure={site: unsure[site] for site in summaries if site in unsure},
            absent={site: reason for site, reason in reasons if site not in summaries},
            earlier={site: reason for site, reason in reasons if site in summaries},
            waiting_for=tuple(waiting_for),
        )


def _describe(
    column: Column, schema: Schema, summaries: Mapping[str, Summary], counts: Mapping[str, Counts]
) -> ColumnDescription:
    strata = (read_by_outcome(column, summaries[site], own) for site, own in counts.items())
    by_class = zip(*filter(None, strata), strict=True)
    return ColumnDescription(
        name=column.name,
        kind=column.kind,
        unit=column.unit if isinstance(column, NumericColumn) else "",
        overall=figures_of(column, Counts.sum([*counts.values()])) if counts else None,
        sites={site: figures_of(column, own) for site, own in counts.items()},
        by_outcome={
            name: figures_of(column, Counts.sum(parts))
            for name, parts in zip(schema.classes, by_class, strict=False)
        },
    )
