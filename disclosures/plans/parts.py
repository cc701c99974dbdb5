"""The requests that a plan announces to one owner, each of which its steward's yes covers once."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from inpp.disclosures.analyses.owner import ANALYSIS
from inpp.disclosures.kind import Asked, Kind
from inpp.disclosures.plans.terms import AnalysisTerms, PlanTerms, what_sets_apart
from inpp.disclosures.plans.wording import SOURCES
from inpp.disclosures.questions.proposals import adds_noise
from inpp.disclosures.runs.owner.plain import PLAIN_RUN
from inpp.disclosures.runs.owner.private import PRIVATE_RUN
from inpp.disclosures.runs.owner.regression import REGRESSION
from inpp.disclosures.scores.owner import SCORES, ScoreRequest
from inpp.disclosures.summaries.owner.kind import SUMMARY
from inpp.disclosures.validation.owner.kind import VALIDATION
from inpp.federated.plan import PrivateTerms, RegressionTerms, RunPlan
from inpp.home.owner import OwnerHome
from inpp.models.bundle.federation import FEWEST_SECURE
from inpp.privacy.noise.cost import rho_of
from inpp.privacy.policy import Refusal
from inpp.tables.answers import Question
from inpp.tables.guarantee import Guarantee

_NO_ID = "0" * 32


class Part(NamedTuple):
    """One request to come, with `terms` like its own, and in a steward's words.

    One that `needs_model` cannot be examined yet. It has a `cost` if it will get noise.
    """

    name: str
    what: str
    kind: Kind[Any, Any]
    terms: Any
    cost: Guarantee | None = None
    needs_model: bool = False

    @property
    def key(self) -> str:
        return self.kind.grant_for(self.terms)

    def rho(self, home: OwnerHome) -> float:
        """Give what it has yet to pay. No row is read."""
        if not self.cost or self.refusal(home):
            return 0.0
        if self.needs_model:
            return rho_of(self.cost)
        cost = self.kind.propose(home, Asked(self.terms)).cost
        return cost.rho if cost else 0.0

    def refusal(self, home: OwnerHome) -> str:
        """Say why it would be declined, if that is known. Without a `cost`, this may read rows."""
        try:
            self.kind.check_setting(home.policy)
            if not self.needs_model:
                self.kind.propose(home, Asked(self.terms))
        except Refusal as refusal:
            return str(refusal)
        return ""


def parts_of(plan: PlanTerms, home: OwnerHome) -> list[Part]:
    """List all that a plan will ask of this owner, but for the study's release."""
    parts, drawn = list[Part](), set[str]()
    for analysis in plan.analyses:
        if analysis.asks(home.membership.name):
            if analysis.draw not in drawn:
                parts += _training(analysis, home)
            drawn.add(analysis.draw)
            parts += _testing(analysis, home)
    if plan.table_1:
        what = "a histogram of each column" + (", split by the outcome" if plan.by_outcome else "")
        question = _question("describe", plan.table_1, by_outcome=plan.by_outcome)
        parts.append(Part("Table 1", what, SUMMARY, question, _noise(home, plan.table_1)))
    return parts


def _training(analysis: AnalysisTerms, home: OwnerHome) -> Iterator[Part]:
    name, scope, cost = analysis.name, analysis.scope, analysis.cost
    what = "; ".join(filter(None, [SOURCES[analysis.source], what_sets_apart(scope, ())]))
    if analysis.source == "tallies" and cost:
        question = _question("analysis", cost, terms=scope.model_dump_json())
        yield Part(name, what, ANALYSIS, question, cost)
    elif analysis.source == "private-run" and cost:
        terms = PrivateTerms(**cost.model_dump(), learner="network", least_clients=FEWEST_SECURE)
        yield Part(name, what, PRIVATE_RUN, _run(analysis, home, private=terms), cost)
    elif analysis.source == "regression":
        fit = RegressionTerms(
            clients=(home.membership.name,), leave_out=analysis.leave_out, formula=analysis.formula
        )
        if terms_added := " ".join(analysis.formula.describe()):
            what += f". {terms_added}"
        yield Part(name, what, REGRESSION, _run(analysis, home, regression=fit))
    elif analysis.source == "run":
        yield Part(name, what, PLAIN_RUN, _run(analysis, home))


def _testing(analysis: AnalysisTerms, home: OwnerHome) -> Iterator[Part]:
    of_boxes = analysis.source == "release" and home.study.encoding.mechanism.payload == "boxes"
    has_classes = not analysis.scope.schema_in(home.study.schema).axis
    if (of_boxes or analysis.source == "run") and has_classes and home.policy.allows_scoring:
        what = "how many held-out people its model gets right"
        yield Part(analysis.name, what, SCORES, ScoreRequest(model=""), needs_model=True)
    if cost := analysis.validation:
        what = "how well its model does here"
        if analysis.compare:
            what += f", beside {analysis.compare!r}"
        what += "".join(f"; and for {each.scope}" for each in analysis.subgroups)
        if analysis.source == "regression":
            what += "; as part of the regression, and so outside any guarantee"
        question = _question(
            "validate", cost, compare=analysis.compare, subgroups=analysis.subgroups
        )
        yield Part(analysis.name, what, VALIDATION, question, _noise(home, cost), needs_model=True)


def _noise(home: OwnerHome, cost: Guarantee) -> Guarantee | None:
    return cost if adds_noise(home) else None


def _question(kind: str, cost: Guarantee, **about: Any) -> Question:
    return Question(id=_NO_ID, kind=kind, record_epsilon=cost.epsilon, delta=cost.delta, **about)


def _run(analysis: AnalysisTerms, home: OwnerHome, **terms: Any) -> RunPlan:
    sizes: dict[str, Any] = {"job": 0, "rounds": 1, "local_epochs": 1, "parameters": 1}
    return RunPlan(
        run=_NO_ID,
        schema_hash=home.study.schema.hash,
        loss="log",
        secure=analysis.secure,
        scope=analysis.scope,
        **sizes | terms,
    )
