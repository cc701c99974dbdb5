"""`inpp input decline`."""

from pathlib import Path
from typing import Annotated

import typer

from inpp.cli.commands.owner.options import Decider, RequestName, StudyName
from inpp.cli.options import DEFAULT_HOME, Home, Json
from inpp.cli.output import report


def decline(
    request: RequestName = "",
    reason: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The operator reads it, so name no patient.")
    ] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Take an earlier no back.")] = False,
    by: Decider = None,
    study: StudyName = None,
    home: Home = DEFAULT_HOME,
    as_json: Json = False,
) -> None:
    """Answer a request with a no, and tell the operator why.

    REQUEST is named as in `approve`. Leave it out if only one waits.
    A no to federated runs covers all of them, and ends your part in one that is going on.
    """
    from inpp.parties.input.steward.steward import Steward
    from inpp.storage.errors import InputError

    if undo == (reason is not None):
        raise InputError("Give either --reason TEXT, which the operator will read, or --undo.")
    steward = Steward.of(home, study, where_waiting=not (undo or request))
    if reason is None:
        topic = steward.take_back(request, by)
        said = f"Took back your no ({topic}). The request is treated as if you had not answered."
        report(as_json, {"declined": False, "request": topic}, said, _who_tells(home))
        return
    chosen, entry = steward.decline(request, reason, by)
    lines = [f"Declined {chosen.what}: “{entry.reason}”", _who_tells(home)]
    if chosen.topic == "release" and steward.has_released:
        lines.append("What you approved earlier stands. `inpp input withdraw` takes it back.")
    take_back = steward.home.command(f"input decline {entry.topic} --undo")
    report(
        as_json,
        {"declined": True, "request": entry.topic, "reason": entry.reason, "entry": entry.number},
        *lines,
        f"If you change your mind, run `{take_back}`.",
    )


def _who_tells(home: Path) -> str:
    from inpp.parties.lifetime import has_daemon

    if has_daemon(home):
        return "It is in the ledger, and the daemon tells the operator."
    return "It is in the ledger. The operator hears of it once you run `inpp input serve`."
