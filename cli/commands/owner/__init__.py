"""`inpp input`."""

import typer

from inpp.cli.commands.owner import afresh, approve, erase, ledger, personalise, serve, withdraw

app = typer.Typer(help="Take part as a data owner.")
for command in (
    serve.serve,
    approve.approve,
    ledger.share_key,
    ledger.ledger,
    erase.erase,
    withdraw.withdraw,
    personalise.personalise,
    afresh.start_afresh,
):
    app.command()(command)
