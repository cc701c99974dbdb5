"""Asking a steward for a yes, who may have said no before."""

from inpp.cli.output import confirm, warn
from inpp.parties.input.approval import declines
from inpp.parties.input.approval.requests import Request
from inpp.parties.input.home import OwnerHome
from inpp.reports.owner import command


def is_approved(
    owner: OwnerHome, request: Request, question: str, *, yes: bool, digest: str | None = None
) -> bool:
    """`--yes` is for whatever waits, and may come from a script, so it never undoes a no."""
    if entry := declines.standing(owner, request.topic, request.key):
        warn("", f"You declined this at {entry.time}: “{entry.reason}”")
        if yes and not digest:
            undo = command(f"input decline {entry.topic} --undo", owner.folder)
            warn(f"--yes passes over it until you run `{undo}`.")
            return False
    return yes or bool(digest or confirm(question))
