"""A regression's splines, interactions and reference levels."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from inpp.storage.values import Value

MOST_KNOTS = 7


class Formula(Value):
    """What a regression has beyond a linear term for each number and one for each category."""

    knots: dict[str, Annotated[tuple[float, ...], Field(max_length=MOST_KNOTS)]] = Field(
        default_factory=dict
    )
    interactions: Annotated[tuple[tuple[str, str], ...], Field(max_length=1_000)] = ()
    references: dict[str, str] = Field(default_factory=dict)

    def describe(self) -> Iterator[str]:
        """Say in sentences which terms it adds."""
        for name, knots in self.knots.items():
            places = ", ".join(f"{knot:.12g}" for knot in knots)
            yield f"{name!r} enters as a restricted cubic spline, with knots at {places}."
        for one, other in self.interactions:
            yield f"{one!r} interacts with {other!r}."
