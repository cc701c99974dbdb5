"""`inpp compute describe` and `inpp compute validate`."""

from pathlib import Path
from typing import Annotated

import typer

from inpp.cli.options import DEFAULT_HOME, Delta, Home, Json, Overwrite
from inpp.cli.output import progress_bar, show, warn

Out = Annotated[Path, typer.Option(metavar="DIR", help="For the page, the CSV and the JSON.")]
Cost = Annotated[
    float | None,
    typer.Option(metavar="E", help="What the answer costs a site that adds noise. [default: 1]"),
]
WaitSeconds = Annotated[
    float, typer.Option(min=0, help="How long to wait for the answers of sites that are online.")
]


def describe(
    out: Out = Path(),
    by_outcome: Annotated[
        bool, typer.Option("--by-outcome", help="Also split every column by the outcome.")
    ] = False,
    record_epsilon: Cost = None,
    delta: Delta = None,
    wait_seconds: WaitSeconds = 300.0,
    overwrite: Overwrite = False,
    home: Home = DEFAULT_HOME,
    as_json: Json = False,
) -> None:
    """Tabulate who is in the study, by site and overall.

    It points out sites that differ sharply, which is often a wrong unit or code. A site that is
    offline, or waits for its steward, can answer later: run it again, at no cost to the others.
    """
    from inpp.study import Operator

    with progress_bar() as progress:
        result = Operator(home).describe(
            out=out,
            by_outcome=by_outcome,
            record_epsilon=record_epsilon,
            delta=delta,
            wait_seconds=wait_seconds,
            overwrite=overwrite,
            progress=progress,
        )
    show(as_json, result)


def validate(
    model: Annotated[str | None, typer.Argument(help="[default: the newest Model 2]")] = None,
    out: Out = Path(),
    positive: Annotated[
        str | None,
        typer.Option(
            metavar="CLASS", help="Score it against the rest. [default: the event, or all]"
        ),
    ] = None,
    groups: Annotated[
        int | None,
        typer.Option(min=2, help="Leave the sites out in this many groups. [default: up to 20]"),
    ] = None,
    record_epsilon: Cost = None,
    delta: Delta = None,
    wait_seconds: WaitSeconds = 300.0,
    overwrite: Overwrite = False,
    home: Home = DEFAULT_HOME,
    as_json: Json = False,
) -> None:
    """Validate a model, leaving each site out in turn.

    The server retrains from what it holds, and each site scores the model that lacks it on all
    its rows. A site that did not train scores the model itself. The figures are then pooled.
    """
    from inpp.study import Operator

    with progress_bar() as progress:
        result = Operator(home).validate(
            model,
            out=out,
            positive=positive,
            groups=groups,
            record_epsilon=record_epsilon,
            delta=delta,
            wait_seconds=wait_seconds,
            overwrite=overwrite,
            progress=progress,
            on_note=warn,
        )
    show(as_json, result)
