"""Sharing a privacy budget among a plan's analyses, and checking that each site can pay."""

import math
from collections.abc import Iterator, Mapping

from inpp.disclosures.plans.terms import PlanTerms, what_sets_apart
from inpp.disclosures.plans.wording import SOURCES
from inpp.privacy.noise.cost import epsilon_of, rho_of
from inpp.privacy.policy import Policy
from inpp.protocol.messages import read_encoding, read_spending
from inpp.protocol.v1.study_pb2 import Party
from inpp.rendering.blocks import Group
from inpp.rendering.figures import Grid
from inpp.tables import Encoding
from inpp.tables.answers import ANSWER_EPSILON
from inpp.tables.guarantee import USUAL_DELTA, USUAL_EPSILON, Guarantee

_NOISY = ("tallies", "private-run")
_OF_THE_FIRST = 0.75  # the most that a further analysis gets unasked
_LEAST_EPSILON = 0.1


def charges(plan: PlanTerms, request: Encoding, site: str | None = None) -> dict[str, Guarantee]:
    """Give each draw of noise that a plan needs of a site, or of any, by a name for it."""
    found, is_noisy = {}, request.mechanism.is_charged
    if is_noisy and plan.needs_release(site):
        found[f"release {request}"] = request.cost
    if is_noisy and plan.table_1:
        found[f"table 1 {plan.by_outcome}"] = plan.table_1
    for each in plan.analyses:
        if site is None or each.asks(site):
            if each.cost:
                found[f"{each.draw} {each.cost}"] = each.cost
            if is_noisy and each.validation:
                found[f"validation {each.name} {each.compare} {each.subgroups}"] = each.validation
    return found


def with_costs(plan: PlanTerms, request: Encoding, earlier: PlanTerms | None) -> PlanTerms:
    """Settle the costs that a plan does not name. Those of the `earlier` plan stay as they were.

    The rest of a new policy's budget is shared equally, and one share is kept back for later.
    """
    known = {each.draw: each.cost for each in earlier.analyses if each.cost} if earlier else {}
    known |= {each.draw: each.cost for each in plan.analyses if each.cost}
    first = plan.analyses[0]
    if first.source in _NOISY:
        known.setdefault(first.draw, Guarantee.of(USUAL_EPSILON))
    plan = _priced(plan, known)
    if not (unnamed := {e.draw for e in plan.analyses if e.source in _NOISY and not e.cost}):
        return plan
    cap = Policy.from_toml(Policy.template(), "of a new home").cap
    assert cap
    spent = charges(plan, request) | (charges(earlier, request) if earlier else {})
    largest = known.get(first.draw) or (request.cost if request.mechanism.is_charged else cap)
    share = (rho_of(cap) - _total(spent)) / (len(unnamed) + 1)
    epsilon = math.floor(100 * epsilon_of(min(share, _OF_THE_FIRST * rho_of(largest)), cap.delta))
    # A plan that has outgrown such a budget is for sites with a larger one.
    cost = Guarantee.of(epsilon / 100 if epsilon >= 100 * _LEAST_EPSILON else ANSWER_EPSILON)
    return _priced(plan, known | dict.fromkeys(unnamed, cost))


def unaffordable(
    plan: PlanTerms, request: Encoding, earlier: PlanTerms | None, sites: Mapping[str, Party]
) -> Iterator[str]:
    """Name the sites whose budgets cannot pay for what is new in a plan."""
    for name, party in sites.items():
        spending = read_spending(party.spending)
        if spending is None or spending.left is None:
            continue
        paid = charges(earlier, request, name) if earlier else {}
        if party.HasField("release"):
            paid[f"release {read_encoding(party.release.encoding)}"] = Guarantee.of(1)
        new = {key: cost for key, cost in charges(plan, request, name).items() if key not in paid}
        needed = epsilon_of(_total(new), spending.delta)
        if needed > spending.left:
            yield (
                f"It needs ε = {needed:.3g} more of {name!r}, which has {spending.left:.3g} left. "
                "Give its analyses a lower `record_epsilon`, drop one, or list other `sites`."
            )


def total_epsilon(plan: PlanTerms, request: Encoding) -> float:
    return epsilon_of(_total(charges(plan, request)), USUAL_DELTA)


def cost_grid(plan: PlanTerms, request: Encoding) -> Group:
    """Tabulate what each analysis costs a site. The total is less than the sum of the ε."""
    grid, seen = Grid(["Analysis", "What sets it apart", "Made from", "Cost"]), set()
    for each in plan.analyses:
        cost = each.cost
        if each.source == "release" and request.mechanism.is_charged:
            cost = request.cost
        draw = "release" if each.source == "release" else each.draw
        said = f"ε = {cost.epsilon:g}" if cost else "no noise"
        apart = what_sets_apart(each.scope, each.leave_out, each.sites)
        grid.add(each.name, apart or "-", SOURCES[each.source], "free" if draw in seen else said)
        seen.add(draw)
    total = total_epsilon(plan, request)
    said = f"With any Table 1 and validation, a site spends ε = {total:.3g} in all."
    return Group([grid, said if total else None])


def _priced(plan: PlanTerms, costs: Mapping[str, Guarantee]) -> PlanTerms:
    analyses = (each.model_copy(update={"cost": costs.get(each.draw)}) for each in plan.analyses)
    return plan.model_copy(update={"analyses": tuple(analyses)})


def _total(found: Mapping[str, Guarantee]) -> float:
    return sum(map(rho_of, found.values()))
