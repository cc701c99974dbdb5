"""The command tree, and how failures become messages and exit codes."""

import atexit
import gc
import os
import sys
from functools import cache
from typing import Annotated

import click
import typer
import typer.core

from inpp.cli.calls import command_for
from inpp.cli.commands import card, compute, doctor, join, labels, owner, results, schema, simulate
from inpp.cli.flags import REQUIRED
from inpp.cli.output import report, warn
from inpp.storage.errors import InppError, InputError, describe
from inpp.storage.platform import refuse_windows
from inpp.study.options.local import Evaluate, Predict, Preview

# Help is plain text, but Typer 0.20 escapes it for Rich all the same, as in "\[required]".
typer.core.HAS_RICH = False

app = typer.Typer(
    help="Train one classifier across organisations, without handing over their records.",
    epilog="New here? Run `inpp demo`.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command()(simulate.demo)
app.command(cls=simulate.SimulateCommand)(simulate.simulate)
app.command("preview")(command_for("preview", Preview, out=REQUIRED))
app.command("predict")(command_for("predict", Predict))
app.command("evaluate")(command_for("evaluate", Evaluate))
app.command()(card.card)
app.command()(join.join)
app.command()(doctor.doctor)
for name, group in (
    ("schema", schema.app),
    ("compute", compute.app),
    ("input", owner.app),
    ("labels", labels.app),
    ("results", results.app),
):
    app.add_typer(group, name=name, no_args_is_help=True)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"inpp {version('inpp')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    pass


@cache
def command_tree() -> click.Command:
    """Build the commands once, also for the processes that a simulation forks."""
    return typer.main.get_command(app)


def main() -> None:
    """Run a command. Exits with 0 when done, 2 on bad input or usage, and 1 on other failures."""
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")  # children always exec
    gc.set_threshold(50_000)  # commands import much, and imports leave no garbage to look for
    atexit.register(gc.freeze)  # nor is it worth looking for on the way out
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        refuse_windows()
        command_tree()(prog_name="inpp")
    except Exception as error:
        if os.environ.get("INPP_DEBUG"):
            raise
        warn(f"Error: {describe(error)}")
        if "--json" in sys.argv:
            code = error.code if isinstance(error, InppError) else InppError.code
            report(True, {"error": describe(error), "code": code})
        sys.exit(2 if isinstance(error, InputError) else 1)
