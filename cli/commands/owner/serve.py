"""`inpp input serve`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from inpp.cli.logs import start_log
from inpp.cli.options import (
    DEFAULT_HOME,
    Home,
    LogFormat,
    PersonColumn,
    WithParent,
    with_reading,
)
from inpp.cli.output import warn

if TYPE_CHECKING:
    from inpp.tables.reading import ReadOptions


@with_reading
def serve(
    reading: "ReadOptions",
    file: Annotated[Path | None, typer.Argument()] = None,
    id_column: Annotated[
        str | None,
        typer.Option(metavar="COL", help="Identifies records across edits. It never leaves."),
    ] = None,
    person_column: PersonColumn = None,
    forget: Annotated[
        list[str] | None,
        typer.Option(metavar="OPTION[:NAME]", help="Take back a remembered reading option."),
    ] = None,
    home: Home = DEFAULT_HOME,
    seed: Annotated[int | None, typer.Option(hidden=True)] = None,
    log_format: LogFormat = "text",
    with_parent: WithParent = False,
) -> None:
    """Stay connected, and release what your policy allows.

    FILE is your table. It is remembered, with how to read it, so you need name it only once.
    """
    from inpp.parties.input import daemon
    from inpp.parties.input.home import OwnerHome
    from inpp.parties.lifetime import sole_daemon, until_stopped
    from inpp.study.ownership import check_files

    check_files(home)
    owner = OwnerHome(home)
    start_log(log_format)
    if seed is not None:
        warn("Warning: whoever guesses --seed can redo the random choices. Use it only in trials.")
    with until_stopped(with_parent=with_parent), sole_daemon(home):
        columns = {"id_column": id_column, "person_column": person_column}
        owner.use_table(file, reading.model_copy(update=columns), forget or ())
        daemon.serve(owner, seed)
