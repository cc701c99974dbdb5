"""The options of a federated run."""

from dataclasses import dataclass
from typing import Annotated, Any

import click
import typer

from inpp.cli.options import Delta, RecordEpsilon


def _option(help: str, **details: Any) -> Any:
    return typer.Option(help=f"Federated: {help[0].lower()}{help[1:]}", **details)


@dataclass
class FederationFlags:
    mode: Annotated[
        str,
        typer.Option(
            help="Train on what owners release, or on rows that stay with them; or fit an exact "
            "logistic regression on those, which has no noise.",
            click_type=click.Choice(("inpp", "federated", "regression")),
        ),
    ] = "inpp"
    no_noise: Annotated[
        bool, typer.Option("--no-noise", help="Federated: give up differential privacy.")
    ] = False
    rounds: Annotated[
        int | None, _option("Rounds of training. [default: 40, or 20 with --no-noise]")
    ] = None
    local_epochs: Annotated[
        int | None, _option("A client's passes over its rows in a round. [default: 5]")
    ] = None
    aggregation: Annotated[
        str | None,
        _option(
            "Plain shows each update to the server, and needs each owner's consent. "
            "[default: secure]",
            click_type=click.Choice(("secure", "plain")),
        ),
    ] = None
    momentum: Annotated[float | None, _option("The server's momentum. [default: 0.4]")] = None
    weight_decay: Annotated[
        float | None, _option("A fixed weight decay. [default: found during the run]")
    ] = None
    start_from: Annotated[
        str | None, _option("Go on from a network of this study.", metavar="MODEL")
    ] = None
    client: Annotated[
        list[str] | None,
        _option("An owner to ask. [default: all]", metavar="NAME"),
    ] = None
    min_clients: Annotated[
        int | None,
        _option(
            "The fewest clients in a round. [default: 3, or 1 if plain; "
            "if private, three quarters of those that start]"
        ),
    ] = None
    wait_seconds: Annotated[
        float | None,
        typer.Option(
            help="How long to wait for federated clients, or for tallies of scores. [default: 120]"
        ),
    ] = None
    round_seconds: Annotated[
        float | None, _option("How long a client may take to answer. [default: 300]")
    ] = None
    leave_out: Annotated[
        list[str] | None, _option("A column for a pooled regression to do without.", metavar="COL")
    ] = None
    no_site_terms: Annotated[
        bool,
        typer.Option(
            "--no-site-terms",
            help="Regression: fit one intercept for all sites, and not one for each. Differences "
            "between the sites can then distort an odds ratio, or reverse it.",
        ),
    ] = False
    record_epsilon: RecordEpsilon = None
    delta: Delta = None
