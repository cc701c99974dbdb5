"""A study's report, as fields for JSON and as a document."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from inpp.rendering.blocks import Alert, Block, Document, Items, OnPage, Panel, Quiet, Section
from inpp.rendering.figures import Cell, Grid
from inpp.rendering.html import page_of
from inpp.reports.study import findings, flow, lacking, privacy, provenance
from inpp.reports.study.analyses import further_regressions, plan_sections
from inpp.reports.study.facts import StudyFacts
from inpp.reports.study.methods import write_methods
from inpp.reports.study.phrases import checklist
from inpp.reports.study.results import result_sections, survival
from inpp.reports.study.ways import Account, account_of


@dataclass(frozen=True, eq=False)
class StudyReport:
    """The report of a study's final model."""

    facts: StudyFacts

    @cached_property
    def account(self) -> Account:
        return account_of(self.facts)

    def fields(self) -> dict[str, Any]:
        """Give what the report says, for JSON."""
        facts, account = self.facts, self.account
        return {
            "study": facts.card.study,
            "model": facts.card.model,
            "sites": facts.sites,
            "trial": facts.is_trial,
            "summary": " ".join(
                [*findings.summarise(facts, account), *findings.performance(facts)]
            ),
            "methods": "\n\n".join(each.text for each in write_methods(facts, account)),
            "warnings": list(findings.warnings(facts)),
            "promised": list(privacy.promised(facts, account)),
            "not_promised": list(privacy.not_promised(facts, account)),
            "limitations": list(findings.limitations(facts, account)),
            "missing": [each._asdict() for each in lacking.missing(facts)],
            "to_supply": [each._asdict() for each in lacking.to_supply(facts)],
            "flow": flow.flow_counts(facts),
            "software": facts.card.software,
            "digests": {
                "model": facts.digest,
                "schema": facts.schema.hash,
                "signer": facts.bundle.signer,
                "releases": {each.owner: each.digest for each in facts.card.contributions},
            },
        }

    def page(self) -> str:
        """Render the report as a page."""
        return page_of(self.document)

    @cached_property
    def document(self) -> Document:
        """The report, of which a terminal shows the warnings and the summary."""
        facts, account, card = self.facts, self.account, self.facts.card
        subtitle = Quiet(
            f"For the model {card.title}, trained on {card.created[:10]}. This page follows the "
            "order of the TRIPOD+AI checklist, whose item numbers stand beside the headings that "
            "speak to them. It ends with what they still lack. Making it asked nothing of any site."
        )
        missing = [f"Missing: {each.what}. {each.remedy}" for each in lacking.missing(facts)]
        summary = [
            " ".join(findings.summarise(facts, account)),
            " ".join(findings.performance(facts)),
        ]
        subject = "a simulation" if facts.is_trial else card.study
        return Document(
            f"Study report: {(facts.plan and facts.plan.title) or subject}",
            [
                OnPage([subtitle]),
                *findings.warnings(facts),
                Section("Summary", [*summary, survival(facts), Alert(missing)], checklist("2")),
                *(plan_sections(facts.plan, facts.analyses) if facts.plan else ()),
                OnPage([*self._sections()]),
            ],
        )

    def _sections(self) -> Iterator[Block]:
        facts, account = self.facts, self.account
        methods = [
            Section(each.title, [each.text], checklist(each.items))
            for each in write_methods(facts, account)
        ]
        opening = Quiet(
            "These paragraphs are written from the records of this run, for you to adapt."
        )
        yield Section("Methods", [opening, Panel(methods), provenance.variables(facts)])
        yield Section("Privacy, for an ethics board", [*privacy.privacy_blocks(facts, account)])
        yield Section("Versions and digests", [*provenance.versions_and_digests(facts)])
        yield Section("Results", [*result_sections(facts, account)])
        yield Section("Further analyses", further_regressions(facts.analyses, facts.card.model))
        limitations = Items([*findings.limitations(facts, account)])
        yield Section("Limitations that the run shows", [limitations], checklist("26"))
        grid = Grid(["Items", "Topic", "What only you know"])
        for each in lacking.to_supply(facts):
            grid.add(Cell(each.item), each.topic, each.what)
        closing = Quiet("Go through the checklist itself before you submit: most items have parts.")
        yield Section("What the authors must still supply", [grid, closing])
