"""A guarantee of differential privacy, and what an owner says it has spent of its own."""

from typing import Annotated, Self

from pydantic import Field

from inpp.storage.errors import InputError
from inpp.storage.values import Value

USUAL_EPSILON = 3.0
USUAL_DELTA = 1e-6
MEANINGFUL_EPSILON = 10.0  # at which the best attacker's AUC is 0.89

# How to do without the guarantee, and what that gives up.
GROUPS = (
    "--preset balanced sends groups, which gives up differential privacy: someone who knows a "
    "patient can often tell that they took part, and learn their outcome."
)
NO_NOISE = "--no-noise trains without noise, which gives up differential privacy."

_LEAST_EPSILON, _MOST_EPSILON = 1e-3, 1e9  # beyond them the noise does not fit whole numbers
_LEAST_DELTA, _DELTA_LIMIT = 1e-30, 1e-3

RecordEpsilon = Annotated[float, Field(ge=_LEAST_EPSILON, le=_MOST_EPSILON)]
Delta = Annotated[float, Field(ge=_LEAST_DELTA, lt=_DELTA_LIMIT)]


class Guarantee(Value):
    """(ε, δ)-differential privacy for adding or removing one person."""

    epsilon: RecordEpsilon
    delta: Delta = USUAL_DELTA

    @classmethod
    def of(cls, epsilon: float, delta: float | None = None) -> Self:
        """Read the flags `--record-epsilon` and `--delta`."""
        delta = USUAL_DELTA if delta is None else delta
        if not _LEAST_EPSILON <= epsilon <= _MOST_EPSILON:
            raise InputError(
                f"--record-epsilon must be a finite number of at least {_LEAST_EPSILON:g}, and at "
                f"most {_MOST_EPSILON:,.0f}. Use 1 for a strong guarantee, or 3 for a usual one."
            )
        if not _LEAST_DELTA <= delta < _DELTA_LIMIT:
            raise InputError(
                f"--delta must be above 0 and below {_DELTA_LIMIT:g}, since it is the chance that "
                f"the guarantee fails for a person. Use {USUAL_DELTA:g}."
            )
        return cls(epsilon=epsilon, delta=delta)

    def __str__(self) -> str:
        return f"ε = {self.epsilon:g}, δ = {self.delta:g}"


def cautions(epsilon: float | None) -> list[str]:
    """Warn of an ε so high that the word "private" would mislead."""
    if not epsilon or epsilon <= MEANINGFUL_EPSILON:
        return []
    return [
        f"At ε = {epsilon:g} the noise hides little or nothing, so the figures should not be "
        f"called private. Above {MEANINGFUL_EPSILON:g}, an owner takes part only if its "
        "`record_epsilon` allows that much."
    ]


class Spending(Value):
    """All at `delta`. `epsilon` is the most that any one of the owner's people has been charged.

    `left` is the dearest request that the `cap` still allows. Costs add up more slowly than their
    ε do, so it is more than the difference. `outside` names what has left without noise, and
    `per_row` says that a person was not known from their rows.
    """

    epsilon: Annotated[float, Field(ge=0)]
    delta: Delta
    cap: RecordEpsilon | None = None
    left: Annotated[float, Field(ge=0)] | None = None
    per_row: bool = False
    seeded: bool = False
    outside: Annotated[
        tuple[Annotated[str, Field(pattern="^[a-z ,'-]{1,80}$")], ...], Field(max_length=20)
    ] = ()
