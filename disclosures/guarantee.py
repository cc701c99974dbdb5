"""What owners have spent, and what that does and does not cover."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from inpp.models.bundle.card import Card
from inpp.privacy.noise.cost import rho_of
from inpp.rendering.blocks import Block, OnPage, Quiet
from inpp.rendering.figures import Grid
from inpp.storage.notes import Note
from inpp.tables import Schema
from inpp.tables.guarantee import Guarantee, Spending, cautions

SEEDED = Note("The noise came from a seed, as in a simulation, so no guarantee holds.", "seeded")

_LEGEND = Quiet(
    "A smaller ε is a stronger guarantee. Each figure is the most that any one of an owner's "
    "people has been charged, over all its studies. “Still fits” is the ε of the dearest request "
    "within the limit; costs add up more slowly than their ε do."
)


def describe_schema(drafted: str | None, *, declared: bool) -> list[str]:
    """Say what a schema that was made from rows tells, since it lies outside the guarantee."""
    if declared:
        return []
    if drafted == "coarse":
        return [
            "The schema was drafted from rows, and lies outside the guarantee. It holds only round "
            "ranges, and names that ten or more people hold."
        ]
    return [
        "The schema may hold the quantiles of real rows. They lie outside the guarantee, and can "
        "show that one person is in a table."
    ]


def share_used(spending: Spending) -> float | None:
    """Return the share of the cap that is spent, if there is a cap.

    It is a share of ρ, which adds up over requests as ε does not.

    >>> round(share_used(Spending(epsilon=3.41, delta=1e-6, cap=5)), 2)
    0.5
    """
    if spending.cap is None:
        return None
    if not spending.epsilon:
        return 0.0
    spent, cap = (
        rho_of(Guarantee.model_construct(epsilon=epsilon, delta=spending.delta))
        for epsilon in (spending.epsilon, spending.cap)
    )
    return spent / cap


def describe_budget(spending: Spending) -> str:
    """Say how much of an owner's privacy budget is used.

    >>> describe_budget(Spending(epsilon=3.41, delta=1e-6, cap=5))
    '50% of the privacy budget is used (ε = 3.41, limit 5).'
    """
    spent = f"ε = {spending.epsilon:.3g}"
    if spending.cap is None:
        return f"The privacy budget has no limit, and {spent} is used."
    return (
        f"{percent_used(spending)} of the privacy budget is used ({spent}, limit {spending.cap:g})."
    )


def percent_used(spending: Spending) -> str:
    """Write the share used. Rounding never turns some into none, or most into all."""
    share = share_used(spending)
    if share is None:
        return "-"
    if 0 < share < 0.01:
        return "Under 1%"
    return "Over 99%" if share > 0.99 and spending.left else f"{share:.0%}"


def describe_spending(owners: Mapping[str, Spending]) -> Iterator[Block]:
    """Tabulate each owner's budget, and say what its figures do not cover."""
    if not owners:
        return
    grid = Grid(["Owner", "Budget used", "ε spent", "Limit", "Still fits", "δ", "For each"])
    for name, each in owners.items():
        cap, left = ("none", "-") if each.cap is None else (f"{each.cap:g}", f"{each.left:.3g}")
        unit = "row" if each.per_row else "person"
        grid.add(
            name, percent_used(each), f"{each.epsilon:.3g}", cap, left, f"{each.delta:g}", unit
        )
    yield grid
    yield OnPage([_LEGEND])
    yield from exceptions(owners)


def exceptions(owners: Mapping[str, Spending]) -> Iterator[Note]:
    """Name all that keeps the owners' budgets from covering everything."""
    if any(each.seeded for each in owners.values()):
        yield SEEDED
    for caution in cautions(max((each.epsilon for each in owners.values()), default=0)):
        yield Note(caution, "weak-epsilon")
    outside = defaultdict(list)
    for name, each in owners.items():
        outside[", ".join(each.outside)].append(name)
    for kinds, names in outside.items():
        if kinds:
            text = f"Sent without noise by {', '.join(names)}, and outside the guarantee: {kinds}."
            yield Note(text, "sent-without-noise")
    if uncapped := [name for name, each in owners.items() if each.cap is None]:
        text = f"No cap stops {', '.join(uncapped)} from sending more, with or without noise."
        yield Note(text, "no-cap")


def most_spent(owners: Mapping[str, Spending]) -> dict[str, float | None]:
    """Give a guarantee that holds at every owner, for JSON."""
    return {
        "record_epsilon": max((each.epsilon for each in owners.values()), default=None),
        "delta": max((each.delta for each in owners.values()), default=None),
    }


def describe_guarantee(card: Card, schema: Schema) -> list[str]:
    """Say what the owners had spent when a model was made, if any had been charged."""
    most = most_spent(card.privacy)
    if not most["record_epsilon"]:
        return []
    unit = "row" if any(each.per_row for each in card.privacy.values()) else "person"
    spent = f"at most ε = {most['record_epsilon']:.3g} for each {unit}, at δ = {most['delta']:g}"
    opening = f"Differential privacy: the owners have spent {spent}."
    of_schema = describe_schema(schema.drafted, declared=schema.declared)
    return [opening, *exceptions(card.privacy), *of_schema]
