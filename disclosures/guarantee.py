"""What owners have spent, and what that does and does not cover."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from inpp.models.bundle.card import Card
from inpp.rendering.figures import Grid
from inpp.tables import Schema
from inpp.tables.guarantee import Spending, cautions

SEEDED = "The noise came from a seed, as in a trial, so no guarantee holds."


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


def spending_grid(owners: Mapping[str, Spending]) -> Grid:
    grid = Grid(["Owner", "ε spent", "Cap", "Still fits", "δ", "For each"])
    for name, each in owners.items():
        cap, left = ("none", "-") if each.cap is None else (f"{each.cap:g}", f"{each.left:.3g}")
        unit = "row" if each.per_row else "person"
        grid.add(name, f"{each.epsilon:.3g}", cap, left, f"{each.delta:g}", unit)
    return grid


def exceptions(owners: Mapping[str, Spending]) -> Iterator[str]:
    """All that keeps the figures of `spending_grid` from covering everything."""
    if any(each.seeded for each in owners.values()):
        yield SEEDED
    yield from cautions(max((each.epsilon for each in owners.values()), default=0))
    outside = defaultdict(list)
    for name, each in owners.items():
        outside[", ".join(each.outside)].append(name)
    for kinds, names in outside.items():
        if kinds:
            yield f"Sent without noise by {', '.join(names)}, and outside the guarantee: {kinds}."
    if uncapped := [name for name, each in owners.items() if each.cap is None]:
        yield f"No cap stops {', '.join(uncapped)} from sending more, with or without noise."


def most_spent(owners: Mapping[str, Spending]) -> dict[str, float | None]:
    """For JSON: a guarantee that holds at every owner."""
    return {
        "record_epsilon": max((each.epsilon for each in owners.values()), default=None),
        "delta": max((each.delta for each in owners.values()), default=None),
    }


def describe_guarantee(card: Card, schema: Schema) -> list[str]:
    """Nothing, unless an owner had been charged when the model was made."""
    most = most_spent(card.privacy)
    if not most["record_epsilon"]:
        return []
    unit = "row" if any(each.per_row for each in card.privacy.values()) else "person"
    spent = f"at most ε = {most['record_epsilon']:.3g} for each {unit}, at δ = {most['delta']:g}"
    opening = f"Differential privacy: the owners have spent {spent}."
    of_schema = describe_schema(schema.drafted, declared=schema.declared)
    return [opening, *exceptions(card.privacy), *of_schema]
