"""A request and a budget, laid out for a steward who reads them in a browser."""

from dataclasses import dataclass
from typing import NamedTuple

from inpp.disclosures.guarantee import percent_used, share_used
from inpp.disclosures.plans import grants
from inpp.disclosures.plans.owner import PLAN, VARIABLES, WHO_ASKS, variables_of
from inpp.disclosures.plans.terms import PlanTerms
from inpp.disclosures.plans.wording import heading_grid
from inpp.home.charges import budget_of
from inpp.home.owner import OwnerHome
from inpp.parties.input.gate import inbox
from inpp.parties.input.steward.steward import Case
from inpp.rendering.blocks import Block, Section, pruned
from inpp.tables.guarantee import Spending

_BEYOND_PLAN = "The plan below was agreed earlier, and that approval does not cover this request."
_NO_PLAN = "No agreed plan says who leads the study, or why. Ask its operator."


class Level(NamedTuple):
    """How much of a budget is used: as a `share` of it, in `words`, and as ε."""

    share: float
    words: str
    epsilon: float
    cap: float


@dataclass(frozen=True)
class Briefing:
    """A case in the order of a steward's questions. `details` are the rest of its review."""

    who: list[Block]
    variables: list[Block]
    before: Level | None
    after: Level | None
    details: list[Block]


def level_of(spending: Spending | None) -> Level | None:
    """Give how much of a budget is used, if it has a limit."""
    if spending is None or spending.cap is None:
        return None
    share = min(share_used(spending) or 0, 1)
    return Level(share, percent_used(spending), spending.epsilon, spending.cap)


def brief(home: OwnerHome, case: Case) -> Briefing:
    """Lay out a case that is open. It reads no row."""
    blocks = pruned(case.review.document.blocks, for_page=True)
    sections = {each.title: each for each in blocks if isinstance(each, Section)}
    plan, budget = plan_in_force(home), budget_of(home)
    earlier: list[Block] = [_BEYOND_PLAN, heading_grid(plan)] if plan else [_NO_PLAN]
    who = sections.get(WHO_ASKS) or Section(WHO_ASKS, earlier)
    variables = sections.get(VARIABLES) or variables_of(home)
    before = after = budget.spending()
    if before and (cost := case.cost):
        spent = max(budget.spent(), budget.spent(cost.batches) + cost.rho)
        after = before.model_copy(update={"epsilon": budget.epsilon(spent)})
    details = [each for each in blocks if each is not who and each is not variables]
    return Briefing([*who.blocks], [*variables.blocks], level_of(before), level_of(after), details)


def plan_in_force(home: OwnerHome) -> PlanTerms | None:
    """Give the last plan that was agreed to."""
    agreed = grants.plans_in_force(home)
    return PlanTerms.model_validate(agreed[-1].plan) if agreed else None


def plan_that_waits(home: OwnerHome) -> PlanTerms | None:
    waiting = inbox.waiting(home).get(PLAN.topic)
    return PlanTerms.model_validate_json(waiting.asked.terms.terms) if waiting else None
