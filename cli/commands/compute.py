"""`inpp compute`."""

import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from inpp import study
from inpp.cli.federation import FederationFlags
from inpp.cli.logs import start_log
from inpp.cli.options import (
    DEFAULT_HOME,
    Delta,
    Device,
    EncodingFlags,
    Home,
    Json,
    K,
    LogFormat,
    OptionalDevice,
    OptionalPreset,
    Overwrite,
    Q,
    RecordEpsilon,
    RoleName,
    TrainingFlags,
    WithParent,
    option_group,
)
from inpp.cli.output import progress_bar, report, show, warn

if TYPE_CHECKING:
    from inpp.study.options import EncodingKeywords, TrainingKeywords

app = typer.Typer(help="Run a study, as its operator.")


@app.command()
@option_group("options", EncodingFlags)
def init(
    schema_file: Annotated[Path, typer.Option("--schema", help="The study's schema.")],
    options: "EncodingKeywords",
    home: Home = DEFAULT_HOME,
    title: Annotated[str, typer.Option("--study", help="The study's name.")] = "study",
    listen: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="The address to bind. Port 0 picks one.")
    ] = "127.0.0.1:7443",
    names: Annotated[
        list[str] | None,
        typer.Option("--name", help="A DNS name or IP address for the server's certificate."),
    ] = None,
    address: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="What parties dial. [default: the first name]"),
    ] = None,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Create a study: its certificate authority, keys and state."""
    result = study.Operator(home).init(
        schema=schema_file,
        study=title,
        listen=listen,
        name=names,
        address=address,
        device=device,
        **options,
    )
    show(as_json, result)


@app.command()
def serve(
    home: Home = DEFAULT_HOME,
    device: OptionalDevice = None,
    metrics_port: Annotated[
        int | None, typer.Option(min=0, max=65_535, help="Serve Prometheus metrics on 127.0.0.1.")
    ] = None,
    log_format: LogFormat = "text",
    with_parent: WithParent = False,
) -> None:
    """Answer the parties and run jobs, until stopped."""
    from inpp.parties.computation.server.listener import serving
    from inpp.parties.computation.store.home import ComputeHome
    from inpp.parties.lifetime import until_stopped
    from inpp.study.ownership import check_files

    check_files(home)
    compute = ComputeHome(home)
    if device:
        compute.settings = compute.settings.model_copy(update={"device": device})
    start_log(log_format)
    with until_stopped(with_parent=with_parent), serving(compute, metrics_port=metrics_port):
        while not threading.Event().wait(1):  # a signal may land on another thread
            pass


@app.command()
def invite(
    name: str,
    role: RoleName = "input",
    out: Annotated[Path | None, typer.Option(help="[default: NAME.invite]")] = None,
    hours: Annotated[float, typer.Option(min=0, max=720, help="How long it is valid.")] = 48,
    overwrite: Overwrite = False,
    home: Home = DEFAULT_HOME,
    as_json: Json = False,
) -> None:
    """Write a single-use invite for a party. The file is a secret."""
    result = study.Operator(home).invite(name, role=role, out=out, hours=hours, overwrite=overwrite)
    show(as_json, result)


@app.command()
def revoke(name: str, home: Home = DEFAULT_HOME, as_json: Json = False) -> None:
    """Shut a party out, and delete what it handed in.

    It takes effect on the party's next call. An invite that is still open becomes void.
    """
    show(as_json, study.Operator(home).revoke(name))


@app.command()
def request(
    preset: OptionalPreset = None,
    k: K = None,
    q: Q = None,
    record_epsilon: RecordEpsilon = None,
    delta: Delta = None,
    home: Home = DEFAULT_HOME,
    as_json: Json = False,
) -> None:
    """Change what owners are asked for, such as a higher q."""
    show(
        as_json,
        study.Operator(home).request(
            preset=preset, k=k, q=q, record_epsilon=record_epsilon, delta=delta
        ),
    )


@app.command()
@option_group("options", TrainingFlags, FederationFlags)
def train(
    options: "TrainingKeywords",
    wait: Annotated[bool, typer.Option(help="Follow the job until it ends.")] = True,
    home: Home = DEFAULT_HOME,
    as_json: Json = False,
) -> None:
    """Train a model on the releases, or federated.

    Model 1 is trained on D_EN, and fine-tuned on D_IN into Model 2.
    """
    with progress_bar() as progress:
        result = study.Operator(home).train(wait=wait, progress=progress, on_note=warn, **options)
    report(as_json, result.summary, *result.parts)


@app.command()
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


@app.command()
def cancel(
    job: Annotated[int, typer.Argument(min=0, max=2**31)],
    home: Home = DEFAULT_HOME,
    as_json: Json = False,
) -> None:
    """End a job that is queued or running.

    JOB is its number, as `status` shows it.
    """
    show(as_json, study.Operator(home).cancel(job))
