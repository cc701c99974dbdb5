"""`inpp join`."""

from pathlib import Path
from typing import Annotated

import typer

from inpp import study
from inpp.cli.options import DEFAULT_HOME, Home, Json
from inpp.cli.output import show


def join(
    invite: Path,
    home: Home = DEFAULT_HOME,
    replace: Annotated[
        bool, typer.Option("--replace", help="Leave this home's study. Its ledger is kept.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Join a study with the invite that its operator sent.

    An owner's home can be in several studies, which then share one budget.
    """
    show(as_json, study.join(invite, home=home, replace=replace))
