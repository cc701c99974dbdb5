"""`inpp input withdraw`."""

import typer

from inpp.cli.options import (
    DEFAULT_HOME,
    Home,
    Json,
    Yes,
)
from inpp.cli.output import confirm, report, warn


def withdraw(yes: Yes = False, home: Home = DEFAULT_HOME, as_json: Json = False) -> None:
    """Delete your release at the computation party.

    Any model that holds its boxes is deleted too.
    """
    from inpp.home.owner import OwnerHome
    from inpp.parties.input import withdrawal
    from inpp.protocol.messages import as_dict

    owner = OwnerHome(home)
    if not (answer := yes or confirm(f"Withdraw from {owner.membership.study!r}?")):
        warn("Nothing was withdrawn.")
        raise typer.Exit(2 if answer is None else 1)
    reply = withdrawal.withdraw(owner)
    report(
        as_json,
        as_dict(reply),
        "The release is deleted." if reply.release_deleted else "The study held no release.",
        f"Deleted, since they held its boxes: {', '.join(reply.deleted_models) or 'no model'}.",
        f"Marked, since they learned from it: {', '.join(reply.marked_models) or 'no model'}.",
        *["Labellers' sets for your records are deleted too."] * bool(reply.submissions_deleted),
        "Copies of models that were already fetched remain. The ledger still remembers the groups.",
    )
