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
    from inpp.parties.input.steward.steward import Steward, describe_withdrawal
    from inpp.protocol.messages import as_dict

    steward = Steward.of(home, study)
    if not (answer := yes or confirm(f"Withdraw from {steward.home.membership.study!r}?")):
        warn("Nothing was withdrawn.")
        raise typer.Exit(2 if answer is None else 1)
    reply = steward.withdraw(by)
    report(as_json, as_dict(reply), *describe_withdrawal(reply))
