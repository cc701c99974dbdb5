"""The kind of question that puts a plan to a steward. A changed plan shows only what is new."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property

from inpp.disclosures import in_short
from inpp.disclosures.guarantee import describe_budget
from inpp.disclosures.kind import Asked, Cost, Proposal, Review, digest_of
from inpp.disclosures.plans import grants
from inpp.disclosures.plans.parts import Part, parts_of
from inpp.disclosures.plans.terms import PlanTerms, what_sets_apart
from inpp.disclosures.plans.wording import SOURCES, heading_grid
from inpp.disclosures.questions.proposals import answer_entry, question_kind
from inpp.disclosures.releases.kinds import release_kind
from inpp.disclosures.releases.proposals import ReleaseProposal
from inpp.home import declines
from inpp.home.charges import budget_of
from inpp.home.owner import OwnerHome
from inpp.home.population import hidden_columns
from inpp.privacy.ledger.entries import Approval, Entry, PlanEntry
from inpp.privacy.policy import Refusal
from inpp.rendering.blocks import Alert, Block, Document, Items, OnPage, Section, Summary
from inpp.rendering.figures import Grid
from inpp.storage.errors import quoted
from inpp.tables import Schema
from inpp.tables.answers import Answer, Question
from inpp.tables.guarantee import USUAL_DELTA

TITLE = "What this plan asks for"
WHO_ASKS, VARIABLES = "Who asks, and why", "The variables"


class PlanProposal(Proposal):
    """The parts of a plan that are new to this owner, with the study's release if that waits."""

    def __init__(self, home: OwnerHome, asked: Asked[Question]) -> None:
        try:
            self._plan = PlanTerms.model_validate_json(asked.terms.terms)
        except ValueError:
            raise Refusal(
                "The owner's inpp cannot read the plan. It may need an upgrade."
            ) from None
        self._home, self._asked = home, asked
        earlier, self._new = grants.announced(home), list[Part]()
        for part in parts_of(self._plan, home):
            earlier[part.key] -= 1
            if earlier[part.key] < 0:
                self._new.append(part)
        self._release, self._why_no_release = self._propose_release()

    def _propose_release(self) -> tuple[ReleaseProposal | None, str]:
        home = self._home
        if not self._plan.needs_release(home.membership.name):
            return None, ""
        if declines.standing(home, declines.RELEASE, declines.request_of(home.study)):
            return None, "You have declined it."
        try:
            asked = Asked(home.study, seed=self._asked.seed, by_steward=self._asked.by_steward)
            proposal = release_kind(home.study).propose(home, asked)
        except Refusal as refusal:
            return None, str(refusal)
        return (None if proposal.recorded() else proposal), ""

    @property
    def digest(self) -> str:
        keys = [part.key for part in self._allowed]
        release = self._release and self._release.digest
        return digest_of(self._plan.model_dump(mode="json"), keys, release)

    @cached_property
    def cost(self) -> Cost | None:
        rho = sum(part.rho(self._home) for part in self._new)
        if self._release and self._release.cost:
            rho += self._release.cost.rho
        return Cost(rho, USUAL_DELTA) if rho else None

    @property
    def is_approved(self) -> bool:
        """Say whether the same people asked for all of it before, for the same purpose.

        What the policy declined in this very plan is asked again only once the policy allows it.
        """
        agreed = [e.plan for e in grants.plans_in_force(self._home) if e.heading == self._heading]
        new = self._allowed if self._plan.model_dump(mode="json") in agreed else self._new
        return bool(agreed) and not (new or self._release)

    def objections(self) -> list[str]:
        """Object to a plan whose parts the policy alone would not let through."""
        if self._release and (objections := self._release.objections()):
            return objections
        if self._home.policy.is_capped and any(not part.cost for part in self._new):
            return ["The plan asks for figures without noise."]
        return []

    def commit(self, approval: Approval) -> list[Entry]:
        agreement = answer_entry(self._asked.terms, Answer(agrees=True))
        if self.is_approved:
            return [agreement]
        parts = self._allowed if approval == "manual" else self._new
        entry = PlanEntry(
            heading=self._heading,
            plan=self._plan.model_dump(mode="json"),
            grants=tuple(part.key for part in parts),
        )
        # Under "auto", the daemon puts the release and each part to the policy as they come.
        released = self._release.commit(approval) if self._release and approval == "manual" else ()
        return [*released, entry, agreement]

    def tidy(self) -> None:
        if self._release and self._release.recorded():
            self._release.tidy()

    def review(self) -> Review:
        from inpp.rendering.html import page_of  # it is slow to load

        release = self._release.review() if self._release else None
        document = Document(TITLE, [*self._blocks(release)])
        fields = {
            "plan": self._plan.model_dump(mode="json"),
            "new": [{"analysis": part.name, "what": part.what} for part in self._allowed],
            "has_release": release is not None,
            "not_allowed": self._not_allowed(),
        }
        return Review(
            document,
            question="Approve the plan?",
            outcome="The daemon answers each of its requests as it comes.",
            fields=fields,
            files={"plan.html": page_of(document), **(release.files if release else {})},
            notes=release.notes if release else (),
            misfits=release.misfits if release else (),
            in_short=self._in_short(),
        )

    def _in_short(self) -> tuple[str, ...]:
        what = "counts and sums over its patients, for the analyses of this plan"
        if self._has_boxes:
            return in_short.of_boxes(what if self._allowed else "")
        if not (self._release or self._allowed):
            return ("The plan asks your site for nothing new.",)
        if all(part.cost for part in self._allowed):
            return in_short.of_figures(what, in_short.NOISY)
        has_some = self._release or any(part.cost for part in self._allowed)
        return in_short.of_figures(what, in_short.PARTLY_NOISY if has_some else in_short.EXACT)

    @property
    def _has_boxes(self) -> bool:
        return self._release is not None and not self._home.study.encoding.mechanism.is_charged

    @property
    def _heading(self) -> str:
        return digest_of(self._plan.heading)

    @cached_property
    def _refusals(self) -> list[str]:
        return [part.refusal(self._home) for part in self._new]

    @property
    def _allowed(self) -> list[Part]:
        return [
            part for part, refusal in zip(self._new, self._refusals, strict=True) if not refusal
        ]

    def _not_allowed(self) -> list[str]:
        pairs = zip(self._new, self._refusals, strict=True)
        said = [f"{part.name}: {refusal}" for part, refusal in pairs if refusal]
        return [f"The release: {self._why_no_release}", *said] if self._why_no_release else said

    def _blocks(self, release: Review | None) -> Iterator[Block]:
        is_change = bool(grants.plans_in_force(self._home))
        yield Section(WHO_ASKS, [heading_grid(self._plan)])
        if is_change:
            yield "You have agreed to an earlier plan of this study. Only what is new is listed."
        else:
            used = {name for each in self._plan.analyses for name in each.columns}
            yield variables_of(self._home, used)
            yield Section("The analyses", [self._analyses()])
        yield Section("What you would send", [self._parts(), *self._without_noise()])
        yield Section("What your policy will decline", [Items(self._not_allowed())])
        if release:
            details = release.document.blocks
            yield Section("The study's release", details if self._has_boxes else [OnPage(details)])
        yield Summary("The whole cost", [*self._whole_cost()])

    def _analyses(self) -> Grid:
        grid = Grid(["Analysis", "What sets it apart", "Made from"])
        for each in self._plan.analyses:
            if each.asks(self._home.membership.name):
                apart = what_sets_apart(each.scope, each.leave_out, each.sites)
                grid.add(each.name, apart or "-", SOURCES[each.source])
        return grid

    def _parts(self) -> Grid:
        grid = Grid(["For", "What is sent", "Cost"])
        if self._release:
            request = release_kind(self._home.study).request(self._home.study)
            encoding = self._home.study.encoding
            cost = f"ε = {encoding.cost.epsilon:g}" if encoding.mechanism.is_charged else "No noise"
            grid.add("The study's release", request.what, cost)
        for part in self._allowed:
            grid.add(
                part.name, part.what, f"ε = {part.cost.epsilon:g}" if part.cost else "No noise"
            )
        return grid

    def _without_noise(self) -> Iterator[Block]:
        if any(not part.cost for part in self._allowed):
            yield Alert(
                [
                    "What has no noise is outside differential privacy, and outside the budget. "
                    "Its figures do not exist yet, so you will not see them before they are sent."
                ]
            )

    def _whole_cost(self) -> Iterator[str]:
        budget = budget_of(self._home)
        if (before := budget.spending()) and self.cost:
            after = before.model_copy(
                update={"epsilon": budget.epsilon(budget.spent() + self.cost.rho)}
            )
            yield f"Now: {describe_budget(before)}"
            yield f"After the whole plan: {describe_budget(after)}"
        elif self.cost:
            yield f"ε = {budget.epsilon(self.cost.rho):.3g} in all. The policy sets no limit."
        else:
            yield "Nothing is charged to a privacy budget."
        yield "Your yes covers each of these once. Anything else waits for you again."


def variables_of(home: OwnerHome, used: Collection[str] = ()) -> Section:
    """List the study's variables, with those of its further outcomes that are `used`."""
    schema = home.study.schema
    hidden = hidden_columns(home, schema)
    lines = [
        f"The outcome: {schema.label}, {_kind_of_outcome(schema)}.",
        f"Predictors: {', '.join(name for name in schema.names if name not in hidden)}.",
    ]
    if further := [each.name for each in schema.outcomes if each.name in used]:
        lines.append(f"Further outcomes and scores: {', '.join(further)}.")
    if hidden:
        lines.append(f"Your policy keeps back: {', '.join(hidden)}.")
    return Section(VARIABLES, lines)


def _name(question: Question) -> tuple[str, str]:
    try:
        title = PlanTerms.model_validate_json(question.terms).title
    except ValueError:
        title = ""
    return digest_of(question.terms), f"its plan {title!r}" if title else "its plan"


PLAN = replace(question_kind("plan", "a plan", PlanProposal), name=_name)


def _kind_of_outcome(schema: Schema) -> str:
    if schema.time:
        return f"with the time to it or to censoring ({schema.time.column.name})"
    return "a measurement" if schema.measured else f"which is one of {quoted(schema.classes)}"
