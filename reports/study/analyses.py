"""A plan's analyses side by side."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from inpp.disclosures.plans.terms import AnalysisTerms, PlanTerms, what_sets_apart
from inpp.disclosures.plans.wording import SOURCES, heading_grid
from inpp.disclosures.validation.server.meta_analysis import Pooled
from inpp.disclosures.validation.server.validation import Validation
from inpp.models.bundle.archive import Bundle
from inpp.models.bundle.regression import RegressionReport
from inpp.rendering.blocks import Block, Group, OnPage, Quiet, Section
from inpp.rendering.figures import Grid, titles
from inpp.reports.federation.regression import describe_regression
from inpp.tables import Schema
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
    def figure(self) -> str:
        """The name of the figure that says how well it tells people apart."""
        return merit_of(self.bundle.schema) if self.bundle else "auroc"

    @property
    def measured(self) -> Estimate | Pooled | None:
        """That figure on the test rows, or else pooled over the sites."""
        return self.tested or getattr(self.validation, self.figure, None)

    @property
    def basis(self) -> str | None:
        if self.measured:
            return "test" if self.tested else "validation"
        return None if self.value is None else "in-sample"

    @property
    def value(self) -> float | None:
        if self.measured:
            return self.measured.value
        tallies = self.bundle.card.tallies if self.bundle else None
        return tallies.in_sample_auroc if tallies and self.figure == "auroc" else None

    @property
    def fields(self) -> dict[str, object]:
        """The figure and its basis, for JSON."""
        own = {self.figure: self.value, f"{self.figure}_from": self.basis}
        return {"auroc": None, "auroc_from": None, **own}


def merit_of(schema: Schema) -> str:
    """Name the figure that says how well a model of this outcome tells people apart."""
    return "c_index" if schema.time else "r2" if schema.measured else "auroc"


def analyses_grid(analyses: Sequence[Analysed]) -> Group:
    figures = dict.fromkeys(each.figure for each in analyses if each.bundle) or ["auroc"]
    grid = Grid(
        ["Analysis", "What sets it apart", "Made from", "People", *titles([*figures]), "Model"]
    )
    for each in analyses:
        model = each.bundle.card.model if each.bundle else "none yet"
        cells = (_figure(each) if each.figure == name else "-" for name in figures)
        source = SOURCES[each.terms.source]
        grid.add(each.terms.name, each.about or "-", source, _people(each), *cells, model)
    used = {each.basis for each in analyses}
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


def _figure(found: Analysed) -> str:
    if found.value is None:
        return "-"
    figure = found.measured
    if figure and figure.low is not None and figure.high is not None:
        return f"{found.value:.3f}, {figure.low:.3f} to {figure.high:.3f} ({found.basis})"
    return f"{found.value:.2f} ({found.basis})"
