"""The options of the commands that are no call of `inpp.study`."""

from pathlib import Path
from typing import Annotated, get_args

import click
import typer

from inpp.cli.flags import with_flags
from inpp.models.bundle import choices
from inpp.study.arguments import parse
from inpp.study.options import groups
from inpp.tables.options import Options

DEFAULT_HOME = Path.home() / ".inpp"


def _help(options: type[Options], name: str) -> str | None:
    return options.model_fields[name].description


Home = Annotated[
    Path,
    typer.Option(
        envvar="INPP_HOME", show_default=False, help="This party's own folder. [default: ~/.inpp]"
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
LogFormat = Annotated[
    str,
    typer.Option(
        envvar="INPP_LOG_FORMAT",
        click_type=click.Choice(("text", "json")),
        help="With json, each line of the log is an object.",
    ),
]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask for confirmation.")]
# For the daemons that `simulate` starts: they end when their standard input closes.
WithParent = Annotated[bool, typer.Option("--with-parent", hidden=True)]

Seed = Annotated[
    int | None, typer.Option(min=0, max=2**31 - 1, help=_help(choices.Learning, "seed"))
]
Device = Annotated[
    str,
    typer.Option(help="Where networks train.", click_type=click.Choice(get_args(choices.Device))),
]
ModelId = Annotated[
    str,
    typer.Option(
        "--model", show_default=False, help="A model's id or name. [default: the study's]"
    ),
]
Overwrite = Annotated[bool, typer.Option("--overwrite", help=_help(groups.Writing, "overwrite"))]
PersonColumn = Annotated[
    str | None, typer.Option(metavar="COL", help=_help(groups.People, "person_column"))
]
OneRowPerPerson = Annotated[
    bool, typer.Option("--one-row-per-person", help=_help(groups.People, "one_row_per_person"))
]

with_reading = with_flags(
    groups.Reading, "reading", lambda given: parse(groups.Reading, given).reading()
)
