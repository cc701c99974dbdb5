"""`inpp input`."""

import typer

from inpp.cli.commands.owner import (
    afresh,
    approve,
    console,
    decline,
    erase,
    ledger,
    notifications,
    personalise,
    serve,
    status,
    withdraw,
)

app = typer.Typer(help="Take part as a data owner.")
for command in (
    console.console,
    serve.serve,
    status.status,
    approve.approve,
    decline.decline,
    ledger.share_key,
    ledger.ledger,
    erase.erase,
    withdraw.withdraw,
    personalise.personalise,
    afresh.start_afresh,
    notifications.notify_test,
):
    app.command()(command)
