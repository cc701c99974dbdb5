"""Telling, before anything is spent, that the noise would drown a table."""

import math

from inpp.privacy.noise.cost import rho_of
from inpp.storage.errors import plural
from inpp.storage.notes import Note
from inpp.tables import Schema
from inpp.tables.guarantee import Guarantee
from inpp.tables.tallies import TallyLayout

# In standard deviations: the most noise in a class's mean of one column, and of all together.
_WORST_IN_ONE, _WORST_IN_ALL = 0.25, 2
_WORTH_SAYING = 500  # people, where nobody knows yet how many there are


def people_needed(schema: Schema, cost: Guarantee, owners: int = 1) -> int:
    """Give the fewest people whose classes, if equally common, show through their owners' noise."""
    share, root = TallyLayout(schema).second_share, math.sqrt(len(schema.columns))
    in_a_sum = root * math.sqrt(owners / (2 * share * rho_of(cost)))
    a_class = in_a_sum * max(1 / _WORST_IN_ONE, root / _WORST_IN_ALL)
    return round(float(f"{len(TallyLayout(schema).classes) * a_class:.2g}"))


def drowning(
    schema: Schema, cost: Guarantee, people: int | None = None, owners: int = 1
) -> list[Note]:
    """Warn if so many `people` are too few for a request of tallies, or if a usual table's are."""
    needed = people_needed(schema, cost, owners)
    if (_WORTH_SAYING if people is None else people) >= needed:
        return []
    outcome = "this outcome" if schema.axis else f"{len(schema.classes)} classes"
    need = (
        f"{plural(len(schema.columns), 'column')} and {outcome} need about "
        f"{needed:,} people at ε = {cost.epsilon:.3g}"
    )
    if people is None:
        said = f"The noise may drown this study: {need} at one owner, and twice as many among four."
    else:
        holders = "this table has" if owners == 1 else f"these {owners} owners have"
        said = f"The noise will drown what is sent: {need}, and {holders} {people:,}."
    helps = (
        "A schema with fewer columns would help, as would more people, or a private run with "
        "--mode federated, in which the owners share the noise."
    )
    return [Note(f"{said} {helps}", "drowned-by-noise")]
