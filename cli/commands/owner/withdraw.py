"""`inpp input withdraw`."""

import typer

from inpp.cli.commands.owner.options import Decider, StudyName
from inpp.cli.options import (
    DEFAULT_HOME,
    Home,
    Json,
    Yes,
)
from inpp.cli.output import confirm, report, warn


def withdraw(
    yes: Yes = False,
    by: Decider = None,
    study: StudyName = None,
    home: Home = DEFAULT_HOME,
    as_json: Json = False,
) -> None:
    """Delete your release at the computation party.

    Any model that holds its boxes is deleted too.
    """
    from inpp.parties.input.steward.steward import Steward
    from inpp.protocol.messages import as_dict

    steward = Steward.of(home, study)
    if not (answer := yes or confirm(f"Withdraw from {steward.home.membership.study!r}?")):
        warn("Nothing was withdrawn.")
        raise typer.Exit(2 if answer is None else 1)
    reply = steward.withdraw(by)
    lines = [
        "The release is deleted." if reply.release_deleted else "The study held no release.",
        f"Deleted, since they held its boxes: {', '.join(reply.deleted_models) or 'no model'}.",
        f"Marked, since they learned from it: {', '.join(reply.marked_models) or 'no model'}.",
    ]
    if reply.submissions_deleted:
        lines.append("Labellers' sets for your records are deleted too.")
    remains = "Copies of models that were already fetched remain. The ledger keeps what was sent."
    report(as_json, as_dict(reply), *lines, remains)
