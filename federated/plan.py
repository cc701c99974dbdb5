"""What a server asks of its nodes: a plan for the run, and a task for each sum."""

import json
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from inpp.models.bundle.federation import FEWEST_SECURE
from inpp.models.bundle.formula import Formula
from inpp.storage.arrays import Arrays, pack_arrays, unpack_arrays
from inpp.storage.errors import InputError
from inpp.storage.formats import Fields, Format, unchanged
from inpp.storage.values import Value
from inpp.tables import Schema
from inpp.tables.guarantee import Guarantee
from inpp.tables.scope import Scope

FORMAT = Format(unchanged)  # 2 has private runs and regressions
MOST_PARAMETERS = 6_000_000  # at 8 bytes each, a masked update still fits one message

ALLOWING_REGRESSION = "Its steward can allow them with `inpp input approve --allow-regression`."
NO_SCOPE = (
    "A run without noise takes no `outcome` or `where` of its own. Use --mode federated with "
    "noise, --mode regression, or the owners' tallies."
)

FIGURES = 3  # that follow the parameters in an update: the training loss, and `losses_aside`

Loss = Literal["log", "unbiased"]
Learner = Literal["linear", "network"]
PrivateSum = Literal["means", "spreads", "products", "gradient", "scores"]
SumKind = PrivateSum | Literal["moments", "newton"]

# How a private run's cost is shared: among its rounds together, and for each other sum.
_PARTS = {
    "linear": {"gradient": 165, "means": 12, "spreads": 3, "products": 6, "scores": 10},
    "network": {"gradient": 163, "means": 8, "spreads": 3, "products": 6, "scores": 10},
}
_ALL_PARTS = 200  # with two tallies of scores. A linear model asks for no spreads or products.


class Ranges(NamedTuple):
    """The most steps that a client may add to a number, and the modulus of a secure sum."""

    most_steps: int
    modulus: int


# Either holds a thousand clients' sum, and does so exactly in double precision.
NARROW, WIDE = Ranges(2**29, 2**48), Ranges(2**42, 2**54)


class Refused(InputError):
    """A request that a node will not meet. The server is told, so it quotes no data."""


class PrivateTerms(Guarantee):
    """What a private run adds to a plan.

    The noise of any `least_clients` gives the guarantee, so no sum of fewer is opened.
    """

    learner: Learner
    least_clients: Annotated[int, Field(ge=FEWEST_SECURE, le=1_000)]

    @property
    def guarantee(self) -> Guarantee:
        return Guarantee(epsilon=self.epsilon, delta=self.delta)


class RegressionTerms(Value):
    """What a regression adds to a plan.

    Every sum is over all the `clients`, since two that differ by one would give it away.

    With `site_terms`, each client fits an intercept of its own, which it keeps to itself.
    """

    clients: Annotated[tuple[str, ...], Field(min_length=1, max_length=1_000)]
    leave_out: tuple[str, ...] = ()
    site_terms: bool = False
    formula: Formula = Formula()


class RunPlan(Value):
    """All that an owner agrees to. `run` stays the same when a server resumes the run."""

    run: Annotated[str, Field(pattern="^[0-9a-f]{32}$")]
    job: Annotated[int, Field(ge=0, lt=2**32)]
    schema_hash: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
    loss: Loss
    secure: bool
    rounds: Annotated[int, Field(ge=1, le=1_000)]
    local_epochs: Annotated[int, Field(ge=1, le=100)]
    parameters: Annotated[int, Field(ge=1, le=MOST_PARAMETERS)]
    private: PrivateTerms | None = None
    regression: RegressionTerms | None = None
    scope: Scope = Scope()
    leave_out: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.private and (self.regression or not self.secure):
            raise ValueError("a private run needs secure aggregation, and is no pooled regression")
        return self

    @classmethod
    def from_json(cls, text: str) -> Self:
        try:
            fields = dict(json.loads(text))
        except (ValueError, TypeError):
            raise InputError("The run's plan is not a JSON object. Tell the operator.") from None
        return cls.from_fields(fields)

    @classmethod
    def from_fields(cls, fields: Fields) -> Self:
        return cls.parse(FORMAT.upgrade(fields, "The run's plan"), "The run's plan")

    def schema_in(self, study: Schema) -> Schema:
        """Give the schema of the run's rows and models. `schema_hash` is that of the study's."""
        return self.scope.schema_in(study).without(self.leave_out)

    def to_fields(self) -> Fields:
        """Give the plan as it is sent, and as a ledger keeps it."""
        return {"format": FORMAT.version, **self.model_dump(mode="json")}

    def to_json(self) -> str:
        return json.dumps(self.to_fields())

    @property
    def last_sum(self) -> int:
        """The counts are sum 0. A few sums are spare, to replace those lost while unmasking."""
        if self.private:  # which is held to its `parts` instead
            return self.parts
        return self.rounds + max(self.rounds // 4, 3)

    @property
    def least_clients(self) -> int:
        """The fewest over which a sum may be opened."""
        if self.private:
            return self.private.least_clients
        named = len(self.regression.clients) if self.regression else 1
        return max(named, FEWEST_SECURE) if self.secure else named

    @property
    def ranges(self) -> Ranges:
        return WIDE if self.private or self.regression else NARROW

    @property
    def parts(self) -> int:
        """The equal parts into which a private run's cost is cut."""
        return _ALL_PARTS * self.rounds

    def parts_for(self, kind: PrivateSum) -> int:
        assert self.private
        return _PARTS[self.private.learner][kind] * (1 if kind == "gradient" else self.rounds)


class RoundRecipe(Value):
    """One round's local training. An epoch is `batches` steps, however many rows a node has.

    With `checking`, some rows are kept aside to measure overfitting.
    With `exact`, a step is plain gradient descent on the uncorrected risk of all the rows.
    """

    rate: Annotated[float, Field(gt=0, le=1)]
    batches: Annotated[int, Field(ge=1, le=1_000)] = 1
    decay: Annotated[float, Field(ge=0, le=10)] = 0.0
    checking: bool = False
    exact: bool = False

    def total_rate(self, plan: RunPlan) -> float:
        """Return the sum of the rates of a round's steps."""
        return self.rate * self.batches * plan.local_epochs


class SumTask(Value):
    """Sum `number` of a run: the counts if there is no `recipe`, and else a round of training.

    A round comes with the arrays of the model that `model` describes, the global
    `record_weights`, and as `pace` the federation's control variate from the round before.
    The sums of a private run and of a regression have a `kind` instead.
    """

    run: str
    number: Annotated[int, Field(ge=0)]
    round: int = 0
    recipe: RoundRecipe | None = None
    model: dict[str, object] = Field(default_factory=dict)
    kind: SumKind | None = None

    def pack(self, arrays: Arrays) -> bytes:
        return pack_arrays(arrays, self.model_dump(mode="json"))

    @classmethod
    def unpack(cls, content: bytes) -> tuple[Self, Arrays]:
        try:
            arrays, header = unpack_arrays(content, "The task")
            return cls.parse(header, "The task"), arrays
        except InputError:
            raise Refused("The task is not one that this inpp knows.") from None
