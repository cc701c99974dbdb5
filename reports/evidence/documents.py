"""A description and a validation as documents, in parts that the card and the report share."""

from collections.abc import Iterator
from functools import partial

from inpp.disclosures.summaries import wording as summaries
from inpp.disclosures.summaries.server.description import Description
from inpp.disclosures.validation import wording as validations
from inpp.disclosures.validation.server.validation import Validation
from inpp.rendering.blocks import (
    Beside,
    Block,
    Details,
    Document,
    Finding,
    OnPage,
    Picture,
    Quiet,
    Section,
)
from inpp.reports.evidence.extras import extra_sections
from inpp.reports.evidence.forest import forest_plot


def description_document(found: Description, by_outcome: bool = False) -> Document:
    """Write who is in the study. `by_outcome` says that a split by the outcome was asked for."""
    blocks = [*table_1(found)]
    if by_outcome and not summaries.classes_split(found):
        blocks.append(f"No summary is split by the outcome. {summaries.WHY_NOT_SPLIT}")
    if len(found.sites) > 1:
        blocks.append(Section("By site", [*by_site(found)]))
        blocks.append(Section("Sites that differ", [*differences(found)]))
    return Document("Who is in the study", [*blocks, OnPage([Quiet(f"Asked at {found.asked}.")])])


def table_1(found: Description) -> Iterator[Block]:
    """Describe the people of all sites together."""
    yield summaries.describe_size(found)
    yield from summaries.describe_absent(found.absent)
    yield summaries.overall_grid(found)
    yield Quiet(" ".join(summaries.describe_method(found)))


def by_site(found: Description) -> Iterator[Block]:
    """Give each site's size and outcomes, and on a page every column."""
    yield summaries.outcome_grid(found)
    grids = list(summaries.site_grids(found))
    for grid in grids:
        title = f"Every column at {', '.join(grid.headers[2:])}"
        yield Details(title, [grid], is_open=len(grids) == 1)


def differences(found: Description) -> Iterator[Block]:
    """Say which sites differ sharply from the others."""
    yield summaries.describe_differences(found)
    yield summaries.difference_grid(found)
    yield summaries.describe_unsure(found)


def validation_document(found: Validation) -> Document:
    """Write how a model did at sites that it never saw."""
    figures = validations.figures_in(found)
    return Document(
        f"Validation of {found.model}",
        [
            *pooled_figures(found),
            *(Section(each.title, [forest(found, name)]) for name, each in figures.items()),
            Section("All the figures", [validations.site_grid(found)]),
            *extra_sections(found),
            OnPage([Quiet(f"Asked at {found.asked}.")]),
        ],
    )


def pooled_figures(found: Validation) -> Iterator[Block]:
    """Give the figures of all sites together, with their limits and their method."""
    yield validations.describe_subject(found)
    yield from validations.describe_doubts(found)
    yield OnPage([Beside([_pooled(found, name) for name in validations.figures_in(found)])])
    yield from validations.describe_limits(found)
    yield from summaries.describe_absent(found.absent)
    yield Quiet(" ".join(validations.describe_method(found)))


def _pooled(found: Validation, figure: str) -> Finding:
    pooled, wording = getattr(found, figure), validations.FIGURES[figure]
    expected = ""
    if pooled and pooled.low is not None:
        expected = f"New site: {validations.new_site_range(pooled, wording)}"
    return Finding(wording.title, validations.overall_cell(found, figure), remedy=expected)


def forest(found: Validation, figure: str) -> Picture | None:
    """Plot one figure at each site, if any has it."""
    if figure not in validations.figures_in(found):
        return None
    pooled, wording = getattr(found, figure), validations.FIGURES[figure]
    caption = wording.meaning
    if pooled and pooled.i_squared is not None:
        caption += (
            f" Of the variation between sites, about {pooled.i_squared:.0%} is beyond chance (I²)."
        )
    description = f"{wording.title} at each site, and pooled"
    return Picture(partial(forest_plot, found, figure), description, caption)
