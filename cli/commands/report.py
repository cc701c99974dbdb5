"""`inpp compute report`."""

from pathlib import Path
from typing import Annotated

import typer

from inpp import study
from inpp.cli.options import DEFAULT_HOME, Home, Json, Overwrite
from inpp.cli.output import show


def report(
    model: Annotated[str | None, typer.Argument(help="[default: the newest Model 2]")] = None,
    out: Annotated[Path, typer.Option(help="Where to write the page.")] = Path("report.html"),
    overwrite: Overwrite = False,
    home: Home = DEFAULT_HOME,
    as_json: Json = False,
) -> None:
    """Write the study's report, for a paper or an ethics board.

    It is one page in the order of the TRIPOD+AI checklist, with methods that are true of this
    run. It asks nothing of any site, so run `describe` and `validate` first.
    """
    show(as_json, study.Operator(home).report(model, out=out, overwrite=overwrite))
