"""A plan's analyses side by side."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from inpp.disclosures.plans.terms import AnalysisTerms, PlanTerms, what_sets_apart
from inpp.disclosures.plans.wording import SOURCES, heading_grid
from inpp.disclosures.validation.server.validation import Validation
from inpp.models.bundle.archive import Bundle
from inpp.models.bundle.regression import RegressionReport
from inpp.rendering.blocks import Block, Group, OnPage, Quiet, Section
from inpp.rendering.figures import Grid
from inpp.reports.federation.regression import describe_regression
from inpp.tables.estimates import Estimate

_BASES = {
    "test": "on test rows that no site had",
    "validation": "at sites that the model had not seen",
    "in-sample": "from noisy counts of the very people that it learned from, and so only a guide",
}


@dataclass(frozen=True, eq=False)
class Analysed:
    """An analysis with its model, if it has one. Only a simulation has `tested` it."""

    terms: AnalysisTerms
    bundle: Bundle | None = None
    validation: Validation | None = None
    tested: Estimate | None = None

    @property
    def about(self) -> str:
        return what_sets_apart(self.terms.scope, self.terms.leave_out, self.terms.sites)

    @property
    def regression(self) -> RegressionReport | None:
        run = self.bundle.card.federation if self.bundle else None
        return run.regression if run else None

    @property
    def people(self) -> int | None:
        """How many it learned from. With noise, that is an estimate."""
        if self.bundle is None:
            return None
        card, run = self.bundle.card, self.bundle.card.federation
        if counted := card.tallies or (run and (run.private or run.regression)):
            return counted.people
        return sum(run.counts if run else (each.rows or 0 for each in card.contributions)) or None

    @property
    def auroc_from(self) -> str | None:
        if self.tested:
            return "test"
        if self.validation and self.validation.auroc:
            return "validation"
        tallies = self.bundle.card.tallies if self.bundle else None
        return "in-sample" if tallies and tallies.in_sample_auroc is not None else None

    @property
    def auroc(self) -> float | None:
        if figure := self.tested or (self.validation and self.validation.auroc):
            return figure.value
        tallies = self.bundle.card.tallies if self.bundle else None
        return tallies.in_sample_auroc if tallies else None


def analyses_grid(analyses: Sequence[Analysed]) -> Group:
    grid = Grid(["Analysis", "What sets it apart", "Made from", "People", "AUROC", "Model"])
    for each in analyses:
        model = each.bundle.card.model if each.bundle else "none yet"
        source = SOURCES[each.terms.source]
        grid.add(each.terms.name, each.about or "-", source, _people(each), _auroc(each), model)
    used = {each.auroc_from for each in analyses}
    notes = [Quiet(f"({name}): measured {said}.") for name, said in _BASES.items() if name in used]
    return Group([grid, *notes])


def plan_sections(plan: PlanTerms, analyses: Sequence[Analysed]) -> Iterator[Block]:
    yield OnPage([Section("The plan", [heading_grid(plan)])])
    yield Section("The analyses", [analyses_grid(analyses)])


def further_regressions(analyses: Sequence[Analysed], main: str) -> list[Block]:
    """Give the odds ratios of each regression but `main`, the model that the report is of."""
    return [
        Section(each.terms.name, [*describe_regression(each.regression, each.bundle.schema)])
        for each in analyses
        if each.regression and each.bundle and each.bundle.card.model != main
    ]


def _people(found: Analysed) -> str:
    if found.people is None:
        return "-"
    is_noisy = found.terms.cost or (found.bundle and found.bundle.card.tallies)
    return f"about {round(found.people, -1):,}" if is_noisy else f"{found.people:,}"


def _auroc(found: Analysed) -> str:
    if found.auroc is None:
        return "-"
    figure = found.tested or (found.validation and found.validation.auroc)
    if figure and figure.low is not None and figure.high is not None:
        return f"{found.auroc:.3f}, {figure.low:.3f} to {figure.high:.3f} ({found.auroc_from})"
    return f"{found.auroc:.2f} ({found.auroc_from})"
