"""A federated run as plain values: what the operator chooses, and what the card says of it."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from inpp.models.bundle.choices import RunChoices
from inpp.models.bundle.regression import RegressionReport
from inpp.storage.values import Value
from inpp.tables.guarantee import NO_NOISE, Delta, Guarantee, RecordEpsilon

# With two, each could subtract its own update from the sum, and so could a server that has one.
FEWEST_SECURE = 3

_PRIVATE_ROUNDS = 40


class Federation(RunChoices, Value):
    """The operator's settings.

    The run is offered to `clients`, or else to every owner. It starts when all of them have
    answered, or after `wait_seconds` if `min_clients` have. A client that is silent for
    `round_seconds` is left out of that round. Without a `weight_decay`, the run finds one.
    With a `record_epsilon` it is private. A pooled regression does without the columns `leave_out`,
    and with `site_terms` has an intercept for each site. A stored job that is silent has none.
    """

    secure: bool = True
    clients: tuple[str, ...] = ()
    wait_seconds: Annotated[float, Field(gt=0, le=7 * 86_400)] = 120
    record_epsilon: RecordEpsilon | None = None
    delta: Delta | None = None
    site_terms: bool = False
    leave_out: tuple[str, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _default_rounds(cls, fields: Any) -> Any:
        is_private = isinstance(fields, dict) and fields.get("record_epsilon") is not None
        return {"rounds": _PRIVATE_ROUNDS} | fields if is_private else fields

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.delta and not self.record_epsilon:
            raise ValueError("--delta is for a private run; leave it out")
        if self.record_epsilon and not self.secure:
            raise ValueError(
                "a private run needs secure aggregation, since each client adds only a share of "
                f"the noise; leave --aggregation out. {NO_NOISE.rstrip('.')}"
            )
        if len(set(self.clients)) < len(self.clients):
            raise ValueError("a client is named twice; name each once")
        if self.secure and (self.min_clients or FEWEST_SECURE) < FEWEST_SECURE:
            raise ValueError(
                f"secure aggregation needs {FEWEST_SECURE} clients; raise --min-clients"
                f"{self.other_way}"
            )
        if 0 < len(self.clients) < self.quorum:
            raise ValueError(
                f"the run needs {self.quorum} clients, and names {len(self.clients)}; name more"
                f"{self.other_way}"
            )
        return self

    @property
    def guarantee(self) -> Guarantee | None:
        return Guarantee.of(self.record_epsilon, self.delta) if self.record_epsilon else None

    @property
    def other_way(self) -> str:
        """The end of a sentence that tells a run with too few clients what else it could do."""
        if self.secure and not self.record_epsilon:
            return ", or use --aggregation plain with owners who consent to it"
        return ""

    @property
    def quorum(self) -> int:
        """The fewest clients with which a round counts."""
        return self.min_clients or (FEWEST_SECURE if self.secure else 1)


class RoundReport(Value):
    """What the card says of one round.

    `loss` is the clients' training loss, if they send it. `attempts` is 1 unless it was retried.

    `loss_aside` is the loss on rows kept aside, of the model as it was sent, at
    `inverse_temperature`. While the weight decay is sought, `unexplained` is that loss as a share
    of the loss of guessing by class shares.
    """

    clients: tuple[str, ...]
    loss: float | None = None
    seconds: float
    attempts: int
    unexplained: float | None = None
    loss_aside: float | None = None
    inverse_temperature: float = 1.0


class PrivateReport(Guarantee):
    """What the card says of a private run.

    The guarantee holds for each sum that had the noise of `least_clients`, and none had fewer.

    `people` is a noisy count. `lost_sums` were charged, and never opened. `signal` is the
    length of the largest gradient that so many people could give, over that of a round's noise.
    """

    least_clients: int
    people: int
    lost_sums: int
    signal: float


class FederationReport(Value):
    """What the card says of a run.

    `clients` are those whose rows the model has learned from.

    `counts[c]` is the number of their rows that rule out c classes. `inverse_temperature` scales
    the logits of Model 2, and is None if the run did not calibrate it.
    """

    clients: tuple[str, ...]
    secure: bool = True
    started_from: str | None = None
    counts: tuple[int, ...] = ()
    rounds: tuple[RoundReport, ...] = ()
    inverse_temperature: float | None = None
    private: PrivateReport | None = None
    regression: RegressionReport | None = None
