"""A study's report, as the values that it holds and as one page."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from inpp.disclosures.scores import wording
from inpp.rendering.html import render_page
from inpp.reports.evidence.pages import EVIDENCE
from inpp.reports.explanation import explain
from inpp.reports.federation import regression
from inpp.reports.scores import comparisons, curves
from inpp.reports.study import findings, flow, lacking, privacy, provenance
from inpp.reports.study.analyses import analysis_grid
from inpp.reports.study.facts import StudyFacts
from inpp.reports.study.methods import write_methods
from inpp.reports.study.ways import Account, account_of
from inpp.reports.study.ways.regression import odds_of_positive


@dataclass(frozen=True, eq=False)
class StudyReport:
    facts: StudyFacts

    @cached_property
    def account(self) -> Account:
        return account_of(self.facts)

    @cached_property
    def text(self) -> dict[str, Any]:
        """All that is said in words, as lists of sentences or of named tuples."""
        facts, account = self.facts, self.account
        return {
            "warnings": list(findings.warnings(facts)),
            "summary": list(findings.summarise(facts, account)),
            "performance": list(findings.performance(facts)),
            "missing": list(lacking.missing(facts)),
            "methods": write_methods(facts, account),
            "sent": privacy.sent_grid(facts, account),
            "promised": list(privacy.promised(facts, account)),
            "not_promised": list(privacy.not_promised(facts, account)),
            "steps": flow.flow_steps(facts, account),
            "limitations": list(findings.limitations(facts, account)),
            "to_supply": lacking.to_supply(facts),
        }

    def fields(self) -> dict[str, Any]:
        """For JSON."""
        facts, text = self.facts, self.text
        return {
            "study": facts.card.study,
            "model": facts.card.model,
            "sites": facts.sites,
            "trial": facts.is_trial,
            "summary": " ".join([*text["summary"], *text["performance"]]),
            "methods": "\n\n".join(paragraph.text for paragraph in text["methods"]),
            **{
                name: text[name] for name in ("warnings", "promised", "not_promised", "limitations")
            },
            **{name: [each._asdict() for each in text[name]] for name in ("missing", "to_supply")},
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
        return render_page(
            "study/page.html",
            **self.text,
            facts=self.facts,
            fit=odds_of_positive(self.facts),
            explanation=explain(self.facts.bundle),
            comparisons=comparisons,
            curves=curves,
            evidence=EVIDENCE,
            flow=flow,
            analyses=analysis_grid(self.facts, self.account),
            owners=wording,
            privacy=privacy,
            provenance=provenance,
            regression=regression,
        )
