"""The options of a federated run."""

from typing import TYPE_CHECKING, Annotated, Any

import click
import typer

from inpp.cli.options import option_group

if TYPE_CHECKING:
    from inpp.models.bundle.federation import Federation


def _option(help: str, *names: str, **details: Any) -> Any:
    return typer.Option(*names, help=f"Federated: {help[0].lower()}{help[1:]}", **details)


def _federation(
    mode: Annotated[
        str,
        typer.Option(
            help="Train on released intervals, or on rows that stay with their owners.",
            click_type=click.Choice(("inpp", "federated")),
        ),
    ] = "inpp",
    rounds: Annotated[int | None, _option("Rounds of training. [default: 20]")] = None,
    local_epochs: Annotated[
        int | None, _option("A client's passes over its rows in a round. [default: 5]")
    ] = None,
    aggregation: Annotated[
        str | None,
        _option(
            "Plain shows each update to the server, and needs each owner's consent. "
            "[default: secure]",
            click_type=click.Choice(("secure", "plain")),
        ),
    ] = None,
    momentum: Annotated[float | None, _option("The server's momentum. [default: 0.4]")] = None,
    weight_decay: Annotated[
        float | None, _option("A fixed weight decay. [default: found during the run]")
    ] = None,
    start_from: Annotated[
        str | None, _option("Go on from a network of this study.", metavar="MODEL")
    ] = None,
    clients: Annotated[
        list[str] | None,
        _option("An owner to ask. [default: all]", "--client", metavar="NAME"),
    ] = None,
    min_clients: Annotated[
        int | None, _option("The fewest clients in a round. [default: 3, or 1 if plain]")
    ] = None,
    wait_seconds: Annotated[
        float | None, _option("How long clients may take to join or return. [default: 120]")
    ] = None,
    round_seconds: Annotated[
        float | None, _option("How long a client may take to answer. [default: 300]")
    ] = None,
) -> "Federation | None":
    from inpp.models.bundle.federation import Federation
    from inpp.tables import InputError

    fields = {
        "rounds": rounds,
        "local_epochs": local_epochs,
        "secure": aggregation and aggregation == "secure",
        "momentum": momentum,
        "weight_decay": weight_decay,
        "start_from": start_from,
        "clients": clients or None,
        "min_clients": min_clients,
        "wait_seconds": wait_seconds,
        "round_seconds": round_seconds,
    }
    given = {name: value for name, value in fields.items() if value is not None}
    if mode == "federated":
        return Federation.parse(given, "The choice of options")
    if given:
        name = next(iter(given))
        flag = {"secure": "aggregation", "clients": "client"}.get(name, name.replace("_", "-"))
        raise InputError(f"--{flag} is for a federated run. Add --mode federated, or leave it out.")
    return None


with_federation = option_group("federation", _federation)
