"""`inpp input decline`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import click
import typer

from inpp.cli.options import DEFAULT_HOME, Home, Json
from inpp.cli.output import report

if TYPE_CHECKING:
    from inpp.privacy.ledger.entries import Topic

_TOPICS = click.Choice(["release", "describe", "validate", "federated"])


def decline(
    request: Annotated[
        str | None, typer.Argument(metavar="[REQUEST]", click_type=_TOPICS, show_default=False)
    ] = None,
    reason: Annotated[
        str | None, typer.Option(metavar="TEXT", help="The operator reads it, so name no patient.")
    ] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Take an earlier no back.")] = False,
    home: Home = DEFAULT_HOME,
    as_json: Json = False,
) -> None:
    """Answer a request with a no, and tell the operator why.

    REQUEST is release, describe, validate or federated. Leave it out if only one waits.
    A no to federated runs covers all of them, and ends your part in one that is going on.
    """
    from inpp.home import declines
    from inpp.home.owner import OwnerHome
    from inpp.parties.input.approval import choosing
    from inpp.reports.owner import command
    from inpp.storage.errors import InputError

    if undo == (reason is not None):
        raise InputError("Give either --reason TEXT, which the operator will read, or --undo.")
    owner, topic = OwnerHome(home), cast("Topic | None", request)
    if reason is None:
        declines.take_back(owner, topic := choosing.to_take_back(owner, topic))
        said = f"Took back your no ({topic}). The request is treated as if you had not answered."
        report(as_json, {"declined": False, "request": topic}, said, _who_tells(home))
        return
    chosen = choosing.to_decline(owner, topic)
    entry = declines.decline(owner, chosen.topic, chosen.key, reason)
    stands = chosen.topic == "release" and owner.decision and not owner.has_withdrawn
    report(
        as_json,
        {"declined": True, "request": entry.topic, "reason": entry.reason, "entry": entry.number},
        f"Declined {chosen.what}: “{entry.reason}”",
        _who_tells(home),
        *["What you approved earlier stands. `inpp input withdraw` takes it back."] * bool(stands),
        f"If you change your mind, run `{command(f'input decline {entry.topic} --undo', home)}`.",
    )


def _who_tells(home: Path) -> str:
    from inpp.parties.lifetime import has_daemon

    if has_daemon(home):
        return "It is in the ledger, and the daemon tells the operator."
    return "It is in the ledger. The operator hears of it once you run `inpp input serve`."
