"""`inpp input start-afresh`."""

import textwrap

import typer

from inpp.cli.commands.owner.options import Decider
from inpp.cli.options import DEFAULT_HOME, Home, Json, Yes
from inpp.cli.output import confirm, report, warn


def start_afresh(
    yes: Yes = False, by: Decider = None, home: Home = DEFAULT_HOME, as_json: Json = False
) -> None:
    """Go on without a ledger that cannot be restored.

    Records may then leave a second time, in other boxes. Stop the daemon first.
    """
    from inpp.parties.input import continuity
    from inpp.parties.input.steward.steward import Steward, this_user
    from inpp.parties.lifetime import sole_daemon
    from inpp.storage.errors import InputError

    owner = Steward.of_each(home)[0].home
    with sole_daemon(home):
        if (loss := continuity.find_loss(owner)) is None:
            raise InputError("The ledger is whole, and knows all that was sent. Nothing to do.")
        warn(*textwrap.wrap(continuity.describe_loss(loss, owner.policy), 96))
        if not (yes or confirm("Start afresh, and accept that risk?")):
            raise typer.Abort
        aside = continuity.start_afresh(home, loss, by or this_user())
    lines = ["Started afresh, and wrote that in the ledger."]
    if aside:
        lines.append(f"The broken ledger is now {aside}.")
    if not loss.is_kept:
        lines.append("Labellers need a new key, from `inpp input share-key`.")
    fields = {
        "forgone": loss.forgone,
        "ledger_kept": loss.is_kept,
        "set_aside": aside and str(aside),
    }
    report(as_json, fields | {"spent": loss.epsilon(owner.policy)}, *lines)
