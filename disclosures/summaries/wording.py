"""Table 1, of who was in a study, in words, tables and CSV."""

from collections.abc import Iterator, Mapping, Sequence

from inpp.disclosures.summaries.server.column_figures import QUARTILES, ColumnFigures, Quantile
from inpp.disclosures.summaries.server.description import (
    ColumnDescription,
    Description,
    SiteDescription,
)
from inpp.disclosures.summaries.server.differences import Difference
from inpp.rendering.figures import Cell, Grid
from inpp.storage.errors import plural, quoted
from inpp.storage.notes import Note
from inpp.tables.answers import MOST_SPLIT_CLASSES
from inpp.tables.estimates import Estimate
from inpp.tables.writing import to_csv

CSV_HEADER = ("column", "site", "figure", "category", "value", "low", "high")
WHY_NOT_SPLIT = "A site cannot split it if it hides its outcomes, or has too few people of a class."

_MEDIAN = "median (IQR)"


def noun(description: Description) -> str:
    """Call rows people only where a column said whose they are."""
    by_person = [site.settings.by_person for site in description.sites]
    return "people" if all(by_person) else "people or rows" if any(by_person) else "rows"


def describe_size(description: Description) -> str:
    sites = plural(len(description.sites), "site")
    return f"The summaries cover {_size(description.sites)} {noun(description)} at {sites}."


def describe_method(description: Description) -> list[str]:
    sites = description.sites
    said = [
        "A median or quartile is given as the range in which it lies, unless its very value is "
        "known. A value beyond the schema's range counts at its end. Shares are of those who have "
        "a value."
    ]
    if any(site.settings.by_person for site in sites):
        said.append("A person with several rows is described by the first.")
    if ks := [site.k for site in sites if site.k]:
        said.append(
            f"Without noise no site sent a count below {min(ks)}, so where one was hidden a count "
            "is given as the range in which it must lie."
        )
    if noisy := [site.noise for site in sites if site.noise]:
        said.append(
            f"At {plural(len(noisy), 'site')} each count has noise for differential privacy, with "
            f"a standard deviation of up to {max(noisy):.0f}. Ranges that include such a site are "
            "95% intervals."
        )
    whole = [site.name for site in sites if not site.is_split]
    if 0 < len(whole) < len(sites):
        said.append(
            f"The figures by outcome lack {', '.join(whole)}, whose summary is not split. "
            f"{WHY_NOT_SPLIT}"
        )
    if partial := [site.name for site in sites if site.flow and site.flow.is_partial]:
        said.append(
            f"{', '.join(partial)} left out a few, who would have stood out against its release or "
            "an earlier answer. They may be all its cases of a rare outcome."
        )
    return [*said, *describe_absent(description.earlier, "Only an earlier summary from")]


def describe_absent(absent: Mapping[str, str], opening: str = "Nothing from") -> list[Note]:
    """Name the sites that gave no answer, together where their reason is the same."""
    by_reason: dict[str, list[str]] = {}
    for site, reason in absent.items():
        by_reason.setdefault(reason, []).append(site)
    return [
        Note(f"{opening} {', '.join(sites)}. {reason}", "site-absent")
        for reason, sites in by_reason.items()
    ]


def classes_split(description: Description) -> dict[str, int]:
    """Give each class's people at the sites that split their summary, if any did."""
    sizes: dict[str, int] = {}
    for column in description.columns:
        for name, figures in column.by_outcome.items():
            sizes[name] = max(figures.people, sizes.get(name, 0))
    return sizes


def overall_grid(description: Description, everyone: str = "All sites") -> Grid:
    classes, label = classes_split(description), description.outcome.name
    headers = ["", "", everyone, *(f"{label}: {name}" for name in classes), "Missing"]
    grid = Grid(headers, stacked=bool(classes))
    if not description.sites:
        return grid
    split = [site for site in description.sites if site.is_split]
    sizes = (_size(split, people) for people in classes.values())
    grid.add(noun(description).capitalize(), "", _size(description.sites), *sizes, "")
    for column in (description.outcome, *description.columns):
        title, missing = _title(column, description), _missing(column.overall)
        parts = [column.overall, *(column.by_outcome.get(name) for name in classes)]
        cells = [_cells(figures, column, with_counts=True) for figures in parts]
        if column is description.outcome:
            cells[1:] = [dict.fromkeys(cells[0], Cell(""))] * len(classes)
        for row in cells[0]:
            grid.add(title, row, *(each[row] for each in cells), missing)
            title, missing = "", Cell("")
    return grid


def outcome_grid(description: Description) -> Grid:
    """Give each site a line, with the outcome's rates unless the classes are many."""
    outcome = description.outcome
    classes = [*((outcome.overall and outcome.overall.shares) or ())]
    if len(classes) > MOST_SPLIT_CLASSES:
        classes = []
    titles = (f"{outcome.name}: {name}" for name in classes)
    grid = Grid(["Site", noun(description).capitalize(), *titles])
    for site in description.sites:
        cells = _cells(outcome.sites.get(site.name), outcome, with_counts=True)
        grid.add(site.name, _size([site]), *(cells[name] for name in classes))
    return grid


def site_grids(description: Description, sites_at_once: int = 5) -> Iterator[Grid]:
    """Give every column of each site, with a few sites side by side in each table."""
    for start in range(0, len(description.sites), sites_at_once):
        sites = description.sites[start : start + sites_at_once]
        grid = Grid(["", "", *(site.name for site in sites)], stacked=True)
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
    if description.differences:
        return (
            "These sites differ sharply from the others. That may be real, but is often a wrong "
            "unit or code, so ask their stewards."
        )
    if description.unsure:
        return "No sharp difference between the sites was found, but one cannot be ruled out."
    return "No site differs sharply from the others in what they described."


def describe_unsure(description: Description) -> str:
    unsure = description.unsure
    if not unsure:
        return ""
    columns = dict.fromkeys(column for own in unsure.values() for column in own)
    is_noisy = any(site.noise for site in description.sites)
    cause = "too few people for the noise" if is_noisy else "too few people"
    return (
        f"The check is too weak to tell at {', '.join(unsure)}, with {cause}. Even a sharp "
        f"difference could be missed there, in {quoted(columns)}."
    )


def description_csv(description: Description) -> str:
    """Write a line for each figure. The site is empty for all of them together.

    A figure of one class has that after its name, as in `median | died`. A noisy number of
    people has no ends, since equal ones would call it exact.
    """
    lines, noisy = [], {site.name for site in description.sites if site.noise}
    for column in (description.outcome, *description.columns):
        parts = [(site, "", own) for site, own in {"": column.overall, **column.sites}.items()]
        parts += [("", f" | {name}", own) for name, own in column.by_outcome.items()]
        for site, given, figures in parts:
            is_noisy = site in noisy if site else bool(noisy)
            for figure, category, values in _figures(figures, is_noisy) if figures else ():
                ends = ("" if end is None else f"{end:.10g}" for end in values)
                lines.append((column.name, site, figure + given, category, *ends))
    return to_csv({name: [line[at] for line in lines] for at, name in enumerate(CSV_HEADER)})


def _figures(
    figures: ColumnFigures, is_noisy: bool
) -> Iterator[tuple[str, str, tuple[float | None, ...]]]:
    """Give each figure's name, its category, and its value with both ends."""
    end = None if is_noisy else figures.people
    yield "people", "", (figures.people, end, end)
    for name in ("missing", *QUARTILES):
        if estimate := getattr(figures, name):
            yield name, "", (estimate.value, estimate.low, estimate.high)
    for name, by_category in (("count", figures.counts), ("share", figures.shares)):
        for category, estimate in (by_category or {}).items():
            yield name, category, (estimate.value, estimate.low, estimate.high)


def _size(sites: Sequence[SiteDescription], people: int | None = None) -> str:
    """Give the people of some sites, or `people` of them."""
    size = f"{sum(site.people for site in sites) if people is None else people:,}"
    return f"about {size}" if any(site.noise for site in sites) else size


def _title(column: ColumnDescription, description: Description) -> str:
    notes = [column.unit] if column.unit else []
    if column is description.outcome:
        notes.append("outcome")
    if column.overall and len(column.sites) < len(description.sites):
        notes.append(plural(len(column.sites), "site"))
    return f"{column.name} ({', '.join(notes)})" if notes else column.name


def _cells(
    figures: ColumnFigures | None, column: ColumnDescription, *, with_counts: bool = False
) -> dict[str, Cell]:
    """Give a column's cells, by the title of each row that it takes."""
    known = [each for each in (column.overall, *column.sites.values()) if each]
    rows = next(([*each.shares] for each in known if each.shares), None)
    rows = rows or [_MEDIAN if any(each.median for each in known) else ""]
    if figures and figures.median and not figures.shares:
        return {rows[0]: _quartiles(figures)}
    if not (figures and figures.shares and figures.counts):
        return dict.fromkeys(rows, Cell("-" if figures else "not sent"))
    if not with_counts:
        return {row: Cell(_share(figures.shares[row])) for row in rows}
    return {
        row: Cell(written_count(figures.counts[row]), f"({_share(figures.shares[row])})")
        for row in rows
    }


def _quartiles(figures: ColumnFigures) -> Cell:
    first, median, third = (_quantile(getattr(figures, name)) for name in QUARTILES)
    if first == third and figures.median and figures.median.value is None:
        return Cell(median, "(and its IQR)")
    return Cell(median, f"({first} to {third})")


def _quantile(quantile: Quantile) -> str:
    """Write a quantile or its range, with no dash running into a minus sign."""
    ends = dict.fromkeys(f"{end:z,.10g}" for end in (quantile.low, quantile.high))
    return ("–" if quantile.low >= 0 else " – ").join(ends)


def _contrast(found: Difference, column: ColumnDescription) -> list[str]:
    both = column.sites[found.site], found.other_sites
    if found.in_their == "gaps" or not all(each.median or each.shares for each in both):
        return [f"{_share(each.missing)} missing" for each in both]
    own, others = (each.shares for each in both)
    if not (own and others):
        return [f"median {_quartiles(each)}" for each in both]
    name = max(own, key=lambda category: own[category].value - others[category].value)
    if len(own) == 2:  # the same one for every site, so that their lines can be compared
        name = [*own][-1]
    return [f"{_share(shares[name])} are {name!r}" for shares in (own, others)]


def _missing(figures: ColumnFigures | None) -> Cell:
    return Cell(_share(figures.missing) if figures else "")


def written_count(count: Estimate) -> str:
    return "–".join(dict.fromkeys(f"{end:,.0f}" for end in (count.low, count.high)))


def _share(share: Estimate) -> str:
    return "–".join(dict.fromkeys(f"{100 * end:.1f}" for end in (share.low, share.high))) + "%"
