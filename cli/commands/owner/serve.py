"""`inpp input serve`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from inpp.cli.logs import start_log
from inpp.cli.options import (
    DEFAULT_HOME,
    Home,
    LogFormat,
    OneRowPerPerson,
    PersonColumn,
    WithParent,
    with_reading,
)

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
    one_row_per_person: OneRowPerPerson = False,
    forget: Annotated[
        list[str] | None,
        typer.Option(metavar="OPTION[:NAME]", help="Take back a remembered reading option."),
    ] = None,
    study: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Keep the reading options for this study alone."),
    ] = None,
    home: Home = DEFAULT_HOME,
    seed: Annotated[int | None, typer.Option(hidden=True)] = None,
    log_format: LogFormat = "text",
    with_parent: WithParent = False,
) -> None:
    """Stay connected, and send what your policy allows.

    FILE is your table. It is remembered, with how to read it, so you need name it only once.
    The first time, give --person-column or --one-row-per-person.
    """
    from inpp.parties.input.daemon import service
    from inpp.parties.input.notifications.watcher import telling_steward
    from inpp.parties.input.steward import upkeep
    from inpp.parties.input.steward.steward import Steward
    from inpp.parties.lifetime import sole_daemon, until_stopped
    from inpp.storage.errors import InputError
    from inpp.study.ownership import check_files
    from inpp.study.trial.marker import is_simulated

    check_files(home)
    owner = Steward.of_each(home, study)[0].home
    start_log(log_format)
    if seed is not None and not is_simulated(home):
        raise InputError(
            "Whoever knows a seed can take the noise off, so only a simulation's home takes one. "
            "Leave out --seed."
        )
    with until_stopped(with_parent=with_parent), sole_daemon(home):
        columns = {"id_column": id_column, "person_column": person_column}
        reading = reading.model_copy(update=columns)
        upkeep.use_table(
            owner,
            file,
            reading,
            forget or (),
            one_row_per_person=one_row_per_person,
            for_one_study=study is not None,
            is_simulated=is_simulated(home),
        )
        with telling_steward(home):
            service.serve(owner, seed)
