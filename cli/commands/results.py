"""`inpp results`."""

import typer

from inpp.cli.calls import command_for
from inpp.study.options import analyst

app = typer.Typer(help="Use a study's models.")
app.command("list")(command_for("Analyst.models", analyst.Models))
app.command("fetch")(command_for("Analyst.download", analyst.Download))
app.command("predict")(command_for("Analyst.predict", analyst.Predict))
app.command("export")(command_for("Analyst.export", analyst.Export))
app.command("synthesise")(command_for("Analyst.synthesise", analyst.Synthesise))
