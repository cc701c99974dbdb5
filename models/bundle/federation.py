"""A federated run as plain values: what the operator chooses, and what the card says of it."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from inpp.storage.values import Value

# With two, each could subtract its own update from the sum, and so could a server that has one.
FEWEST_SECURE = 3


class Federation(Value):
    """The operator's settings.

    The run is offered to `clients`, or else to every owner. It starts when all of them have
    answered, or after `wait_seconds` if `min_clients` have. A client that is silent for
    `round_seconds` is left out of that round. Without a `weight_decay`, the run finds one.
    """

    rounds: Annotated[int, Field(ge=1, le=1_000)] = 20
    local_epochs: Annotated[int, Field(ge=1, le=100)] = 5
    secure: bool = True
    momentum: Annotated[float, Field(ge=0, lt=1)] = 0.4
    weight_decay: Annotated[float, Field(ge=0, le=10)] | None = None
    start_from: str | None = None
    clients: tuple[str, ...] = ()
    min_clients: Annotated[int, Field(ge=1, le=1_000)] | None = None
    wait_seconds: Annotated[float, Field(gt=0, le=7 * 86_400)] = 120
    round_seconds: Annotated[float, Field(gt=0, le=10 * 3_600)] = 300

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(set(self.clients)) < len(self.clients):
            raise ValueError("a client is named twice; name each once")
        if self.secure and (self.min_clients or FEWEST_SECURE) < FEWEST_SECURE:
            raise ValueError(
                f"secure aggregation needs {FEWEST_SECURE} clients; raise --min-clients, or use "
                "--aggregation plain with owners who consent to it"
            )
        if 0 < len(self.clients) < self.quorum:
            raise ValueError(
                f"the run needs {self.quorum} clients, and names {len(self.clients)}; name more, "
                "or use --aggregation plain with owners who consent to it"
            )
        return self

    @property
    def quorum(self) -> int:
        """The fewest clients with which a round counts."""
        return self.min_clients or (FEWEST_SECURE if self.secure else 1)


class RoundReport(Value):
    """`loss` is the clients' weighted training loss, and `attempts` is 1 unless it was retried.

    `loss_aside` is the loss on rows kept aside, of the model as it was sent, at
    `inverse_temperature`. While the weight decay is sought, `unexplained` is that loss as a share
    of the loss of guessing by class shares.
    """

    clients: tuple[str, ...]
    loss: float
    seconds: float
    attempts: int
    unexplained: float | None = None
    loss_aside: float | None = None
    inverse_temperature: float = 1.0


class FederationReport(Value):
    """`clients` are those whose rows the model has learned from.

    `counts[c]` is the number of their rows that rule out c classes. `inverse_temperature` scales
    the logits of Model 2, and is None if the run did not calibrate it.
    """

    clients: tuple[str, ...]
    secure: bool = True
    started_from: str | None = None
    counts: tuple[int, ...] = ()
    rounds: tuple[RoundReport, ...] = ()
    inverse_temperature: float | None = None
