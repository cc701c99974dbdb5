"""Asking a steward for a yes, who may have said no before."""

from collections.abc import Sequence

from inpp.cli.output import confirm, warn
from inpp.home import declines
from inpp.home.owner import OwnerHome
from inpp.parties.input.approval.requests import Request
from inpp.reports.owner import command
from inpp.tables.records import DoesNotFit, Misfit


def is_approved(
    owner: OwnerHome,
    request: Request,
    question: str,
    misfits: Sequence[Misfit] = (),
    *,
    yes: bool,
    digest: str | None = None,
) -> bool:
    """`--yes` is for whatever waits, and may come from a script, so it never undoes a no."""
    if misfits:
        stop = DoesNotFit({str(owner.table_path): misfits})
        if yes or digest:
            raise stop
        warn(*str(stop).splitlines())
        return False
    if entry := declines.standing(owner, request.topic, request.key):
        warn("", f"You declined this at {entry.time}: “{entry.reason}”")
        if yes and not digest:
            undo = command(f"input decline {entry.topic} --undo", owner.folder)
            warn(f"--yes passes over it until you run `{undo}`.")
            return False
    return yes or bool(digest or confirm(question))


def how_to_approve(digest: str, misfits: Sequence[Misfit]) -> str:
    if misfits:
        return "Mend the table first, or give its options to `inpp input serve`."
    return f"To approve it, run this again with --digest {digest[:12]}."
