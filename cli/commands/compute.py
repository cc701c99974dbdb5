"""`inpp compute`."""

import threading
from typing import Annotated, Any

import typer

from inpp import study
from inpp.cli.calls import command_for, run
from inpp.cli.flags import with_flags
from inpp.cli.logs import start_log
from inpp.cli.options import DEFAULT_HOME, Home, Json, LogFormat, WithParent
from inpp.cli.output import confirm, show
from inpp.study.options import operator


@with_flags(operator.Serve)
def serve(
    given: dict[str, Any],
    home: Home = DEFAULT_HOME,
    metrics_port: Annotated[
        int | None, typer.Option(min=0, max=65_535, help="Serve Prometheus metrics on 127.0.0.1.")
    ] = None,
    log_format: LogFormat = "text",
    with_parent: WithParent = False,
) -> None:
    from inpp.parties.computation.server.listener import serving
    from inpp.parties.computation.store.home import ComputeHome
    from inpp.parties.lifetime import until_stopped
    from inpp.study.ownership import check_files

    check_files(home)
    compute = ComputeHome(home)
    compute.settings = compute.settings.model_copy(update=given)
    start_log(log_format)
    with until_stopped(with_parent=with_parent), serving(compute, metrics_port=metrics_port):
        while not threading.Event().wait(1):  # a signal may land on another thread
            pass


def status(
    watch: Annotated[
        bool, typer.Option("--watch", help="Keep it up to date; with --json, a line a change.")
    ] = False,
    home: Home = DEFAULT_HOME,
    as_json: Json = False,
) -> None:
    """Show the parties, pending approvals, jobs and models."""
    from inpp.cli.live_status import watch_status
    from inpp.parties.lifetime import until_stopped

    if watch:
        with until_stopped():
            watch_status(study.Operator(home).status, as_json)
    else:
        show(as_json, study.Operator(home).status())


@with_flags(operator.Restore)
def restore(given: dict[str, Any], home: Home = DEFAULT_HOME, as_json: Json = False) -> None:
    run(study.Operator(home).restore, operator.Restore, given | {"ask": confirm}, as_json)


app = typer.Typer(help="Run a study, as its operator.")
app.command("init")(command_for("Operator.init", operator.Init))
app.command()(serve)
app.command("invite")(command_for("Operator.invite", operator.Invite))
app.command("revoke")(command_for("Operator.revoke", operator.Revoke))
app.command("run")(command_for("Operator.run", operator.Run, out="."))
app.command("choose")(command_for("Operator.choose", operator.Choose))
app.command("request")(command_for("Operator.request", operator.Request))
app.command("train")(command_for("Operator.train", operator.Train))
app.command()(status)
app.command("cancel")(command_for("Operator.cancel", operator.Cancel))
app.command("describe")(command_for("Operator.describe", operator.Describe, out="."))
app.command("validate")(command_for("Operator.validate", operator.Validate, out="."))
app.command("report")(command_for("Operator.report", operator.Report, out="report.html"))
app.command("audit")(command_for("Operator.audit", operator.Audit))
app.command("backup")(command_for("Operator.backup", operator.Backup))
app.command()(restore)
app.command("confirm")(command_for("Operator.confirm", operator.Confirm))
