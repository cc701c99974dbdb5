"""The table of who was in a study, in words, tables and CSV."""

from collections.abc import Iterator, Mapping, Sequence

from inpp.models.evaluation.sites.description import (
    ColumnDescription,
    ColumnFigures,
    Description,
    Difference,
    SiteDescription,
)
from inpp.reports.scores.figures import Cell, Grid
from inpp.storage.errors import plural
from inpp.tables.estimates import Estimate
from inpp.tables.writing import to_csv

CSV_HEADER = ("column", "site", "figure", "category", "value", "low", "high")

_QUARTILES = ("first_quartile", "median", "third_quartile")
_ALL = "All sites"
_MEDIAN = "median (IQR)"
_MOST_CLASSES = 5  # side by side

ASK_AGAIN = "Run it again to take in late answers. One that has not changed costs nothing."


def noun(description: Description) -> str:
    """Rows are called people only where a column said whose they are."""
    by_person = [site.settings.by_person for site in description.sites]
    return "people" if all(by_person) else "people or rows" if any(by_person) else "rows"


def describe_size(description: Description) -> str:
    sites = plural(len(description.sites), "site")
    return f"The summaries cover {_size(description.sites)} {noun(description)} at {sites}."


def describe_method(description: Description) -> list[str]:
    ks = sorted({site.k for site in description.sites if site.k})
    noisy = [site for site in description.sites if site.noise]
    said = [
        "Medians and quartiles are found to a cell of the schema's grid, and interpolated within "
        "it. Shares are of those who have a value."
    ]
    if any(site.settings.by_person for site in description.sites):
        said.append("A person with several rows is described by the first.")
    if ks:
        said.append(
            f"No site sent a count below {ks[0]}, so where one was hidden a count is given as the "
            "range in which it must lie."
        )
    if noisy:
        said.append(
            f"At {plural(len(noisy), 'site')} each count has noise for differential privacy, with "
            f"a standard deviation of up to {max(site.noise for site in noisy):.0f}. Ranges that "
            "include such a site are 95% intervals, and quartiles are rough: the CSV has theirs."
        )
    if partial := [s.name for s in description.sites if s.flow and s.flow.is_partial]:
        said.append(
            f"{', '.join(partial)} left out a few, who would have stood out against its release or "
            "an earlier answer. They may be all its cases of a rare outcome."
        )
    return [*said, *describe_absent(description.earlier, "Only an earlier summary")]


def describe_absent(absent: Mapping[str, str], what: str = "Nothing") -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for site, reason in absent.items():
        by_reason.setdefault(reason, []).append(site)
    return [f"{what} from {', '.join(sites)}. {reason}" for reason, sites in by_reason.items()]


def overall_grid(description: Description) -> Grid:
    grid = Grid(["", "", _ALL, "Missing"])
    if not description.sites:
        return grid
    grid.add(noun(description).capitalize(), "", _size(description.sites), "")
    for column in (description.outcome, *description.columns):
        title, missing = _title(column, description), _missing(column.overall)
        for row, cell in _cells(column.overall, column, with_counts=True).items():
            grid.add(title, row, cell, missing)
            title, missing = "", Cell("", "")
    return grid


def outcome_grid(description: Description) -> Grid:
    """A line for each site, with the outcome's rates unless the classes are many."""
    outcome = description.outcome
    classes = [*((outcome.overall and outcome.overall.shares) or ())]
    classes *= len(classes) <= _MOST_CLASSES
    titles = (f"{outcome.name}: {name}" for name in classes)
    grid = Grid(["Site", noun(description).capitalize(), *titles])
    for site in description.sites:
        cells = _cells(outcome.sites.get(site.name), outcome, with_counts=True)
        grid.add(site.name, _size([site]), *(cells[name] for name in classes))
    return grid


def site_grids(description: Description, sites_at_once: int = 5) -> Iterator[Grid]:
    """A few sites side by side in each."""
    for start in range(0, len(description.sites), sites_at_once):
        sites = description.sites[start : start + sites_at_once]
        grid = Grid(["", "", *(site.name for site in sites)])
        grid.add(noun(description).capitalize(), "", *(_size([site]) for site in sites))
        for column in (description.outcome, *description.columns):
            title, own = _title(column, description), [column.sites.get(s.name) for s in sites]
            cells = [_cells(figures, column) for figures in own]
            for row in cells[0]:
                grid.add(title, row, *(each[row] for each in cells))
                title = ""
            if column.overall and column.overall.missing.high:
                grid.add("", "(missing)", *map(_missing, own))
        yield grid


def difference_grid(description: Description) -> Grid:
    grid = Grid(["Column", "Site", "There", "At the other sites"])
    columns = {each.name: each for each in (description.outcome, *description.columns)}
    for found in description.differences:
        column = columns[found.column]
        grid.add(found.column, found.site, *_contrast(found, column))
    return grid


def describe_differences(description: Description) -> str:
    if len(description.sites) < 2:
        return ""
    if not description.differences:
        return "No site differs sharply from the others."
    return (
        "These sites differ sharply from the others. That may be real, but is often a wrong unit "
        "or code, so ask their stewards."
    )


def description_csv(description: Description) -> str:
    """A line for each figure. The site is empty for all of them together."""
    lines = [
        (column.name, site, figure, category, *(f"{end:.10g}" for _, end in estimate))
        for column in (description.outcome, *description.columns)
        for site, figures in {"": column.overall, **column.sites}.items()
        if figures
        for figure, category, estimate in _figures(figures)
    ]
    return to_csv({name: [line[at] for line in lines] for at, name in enumerate(CSV_HEADER)})


def _figures(figures: ColumnFigures) -> Iterator[tuple[str, str, Estimate]]:
    yield "people", "", Estimate(**dict.fromkeys(("value", "low", "high"), figures.people))
    for name in ("missing", *_QUARTILES):
        if estimate := getattr(figures, name):
            yield name, "", estimate
    for name, by_category in (("count", figures.counts), ("share", figures.shares)):
        yield from ((name, *pair) for pair in (by_category or {}).items())


def _size(sites: Sequence[SiteDescription]) -> str:
    return f"{'about ' * any(site.noise for site in sites)}{sum(site.people for site in sites):,}"


def _title(column: ColumnDescription, description: Description) -> str:
    notes = [*[column.unit] * bool(column.unit), *["outcome"] * (column is description.outcome)]
    if column.overall and len(column.sites) < len(description.sites):
        notes.append(plural(len(column.sites), "site"))
    return column.name + f" ({', '.join(notes)})" * bool(notes)


def _cells(
    figures: ColumnFigures | None, column: ColumnDescription, *, with_counts: bool = False
) -> dict[str, Cell]:
    """By the title of each row that the column takes."""
    overall = column.overall
    rows = [*((overall and overall.shares) or ())] or [_MEDIAN * bool(overall and overall.median)]
    if figures and figures.median and not figures.shares:
        return {rows[0]: _quartiles(figures)}
    if not (figures and figures.shares and figures.counts):
        return dict.fromkeys(rows, Cell("-" if figures else "not sent", ""))
    if not with_counts:
        return {row: Cell(_share(figures.shares[row]), "") for row in rows}
    return {
        row: Cell(_count(figures.counts[row]), f"({_share(figures.shares[row])})") for row in rows
    }


def _quartiles(figures: ColumnFigures) -> Cell:
    quartiles = [getattr(figures, name) for name in _QUARTILES]
    (low, high), *others = {(each.low, each.high) for each in quartiles}
    if low < high and not others:  # where in the cell they lie would be a mere guess
        return Cell(f"{_number(low)}–{_number(high)}", "(and its IQR)")
    first, median, third = (_number(each.value) for each in quartiles)
    return Cell(median, f"({first} to {third})")


def _contrast(found: Difference, column: ColumnDescription) -> list[str]:
    both = column.sites[found.site], found.other_sites
    if found.in_their == "gaps" or not all(each.median or each.shares for each in both):
        return [f"{_share(each.missing)} missing" for each in both]
    if not (own := both[0].shares) or not (others := both[1].shares):
        return [f"median {_quartiles(each)}" for each in both]
    name = max(own, key=lambda category: own[category].value - others[category].value)
    return [f"{_share(shares[name])} {name}" for shares in (own, others)]


def _missing(figures: ColumnFigures | None) -> Cell:
    return Cell(_share(figures.missing) if figures else "", "")


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:z.3g}"


def _count(count: Estimate) -> str:
    return "–".join(dict.fromkeys(f"{end:,.0f}" for end in (count.low, count.high)))


def _share(share: Estimate) -> str:
    return "–".join(dict.fromkeys(f"{100 * end:.1f}" for end in (share.low, share.high))) + "%"
