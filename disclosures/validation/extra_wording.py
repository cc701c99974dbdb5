"""A validation's existing score and subgroups in tables, for the operator and for a steward."""

from collections.abc import Iterator, Sequence

import numpy as np

from inpp.disclosures.validation import wording
from inpp.disclosures.validation.server.comparison import Comparison
from inpp.disclosures.validation.server.extras import with_extras
from inpp.disclosures.validation.server.validation import SubgroupValidation, Validation
from inpp.rendering.blocks import Block
from inpp.rendering.figures import Grid, written
from inpp.tables.answers import Answer, Bands, Question

_COMPARED = {"auroc": ".3f", "score_auroc": ".3f", "difference": "+.3f"}


def comparison_grid(found: Comparison) -> Grid:
    headers = ["Site", "Rows with a score", "AUROC of the model", "Of the score", "Difference"]
    grid = Grid(headers, stacked=True)
    for site in found.sites:
        cells = (
            written(own, spec) if (own := getattr(site, name)) else "too uncertain"
            for name, spec in _COMPARED.items()
        )
        grid.add(site.name, _rows(site.rows, site.is_noisy), *cells)
    if len(found.sites) > 1:
        pooled = (wording.pooled_cell(getattr(found, n), spec) for n, spec in _COMPARED.items())
        grid.add("Pooled", "", *pooled)
    return grid


def subgroup_grid(subgroups: Sequence[SubgroupValidation]) -> Grid:
    figures = {
        name: each
        for name, each in wording.FIGURES.items()
        if any(getattr(s, name) for s in subgroups)
    }
    grid = Grid(
        ["Subgroup", "Sites", "Rows", *(each.title for each in figures.values())], stacked=True
    )
    for each in subgroups:
        rows = _rows(sum(site.rows for site in each.sites), any(site.noise for site in each.sites))
        grid.add(
            each.name, len(each.sites), rows, *(wording.overall_cell(each, n) for n in figures)
        )
    return grid


def describe_subgroup(subgroup: SubgroupValidation) -> Iterator[str]:
    """Say who is in it, and why any figure or site is not."""
    yield f"{subgroup.name!r} is {subgroup.where}."
    yield from wording.describe_withheld(subgroup.withheld)
    if subgroup.absent:
        yield (
            f"It lacks {', '.join(subgroup.absent)}, where too few people are in it or outside it, "
            "or a column is kept back."
        )


def for_steward(question: Question, answer: Answer) -> Iterator[Block]:
    """Show all that an answer without noise holds beyond its main figures."""
    answers = {"This table": (question, answer)}
    own = with_extras(Validation.of(answers, {}, model=question.model), answers)
    counted = {"risk": answer.performance and answer.performance.bands}
    if own.compared and answer.compared:
        yield f"It would also send the AUROC of {question.compare!r}, and the model's beside it."
        yield comparison_grid(own.compared)
        counted = {
            "risk, with a score": answer.compared.bands,
            "risk, of the rest": counted["risk"],
            repr(question.compare): answer.compared.score_bands,
        }
    if given := [each for each in own.subgroups if each.sites]:
        yield "It would also send the figures of these subgroups."
        for each in given:
            yield f"{each.name!r}, {each.where}:"
            yield wording.site_grid(own.model_copy(update={"sites": each.sites}))
    for title, bands in counted.items():
        if bands:
            yield _band_grid(title, bands)


def _band_grid(title: str, bands: Bands) -> Grid:
    grid = Grid([f"Rows at each mean {title}", "Events among them"])
    for group, events in enumerate(bands.events):
        own = np.flatnonzero(np.equal(bands.groups, group))
        grid.add(", ".join(f"{bands.rows[at]:,} at {bands.means[at]:g}" for at in own), events)
    return grid


def _rows(rows: int, is_noisy: bool) -> str:
    return f"about {rows:,}" if is_noisy else f"{rows:,}"
