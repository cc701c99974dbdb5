"""The options that a steward's commands share."""

from typing import Annotated

import typer

StudyName = Annotated[
    str | None,
    typer.Option("--study", metavar="NAME", help="Which study, if the home has several."),
]
Decider = Annotated[
    str | None,
    typer.Option("--as", metavar="NAME", help="Who decides, for the ledger. [default: your login]"),
]
RequestName = Annotated[str, typer.Argument(metavar="[REQUEST]", show_default=False)]
