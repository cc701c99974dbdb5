"""`inpp compute`."""

import threading
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from inpp.cli.federation import FederationFlags
from inpp.cli.logs import start_log
from inpp.cli.options import (
    DEFAULT_HOME,
    Device,
    Home,
    Json,
    K,
    LogFormat,
    OptionalDevice,
    OptionalPreset,
    Overwrite,
    Q,
    RoleName,
    TrainingFlags,
    WithParent,
    option_group,
    with_encoding,
)
from inpp.cli.output import progress_bar, report, warn

if TYPE_CHECKING:
    from inpp.parties.computation.operator_client import OperatorClient
    from inpp.study.options import TrainingKeywords
    from inpp.tables import Encoding

app = typer.Typer(help="Run a study, as its operator.")


@app.command()
@with_encoding
def init(
    schema_file: Annotated[Path, typer.Option("--schema", help="The study's schema.")],
    encoding: "Encoding",
    home: Home = DEFAULT_HOME,
    study: Annotated[str, typer.Option(help="The study's name.")] = "study",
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
    from inpp.parties.computation.jobs.queue import check_device
    from inpp.parties.computation.store.home import ComputeHome
    from inpp.protocol.messages import Study
    from inpp.tables import Schema

    check_device(device)
    planned = Study(study, Schema.load(schema_file), encoding)
    created = ComputeHome.create(
        home, planned, listen=listen, names=names or (), address=address, device=device
    )
    report(
        as_json,
        created.settings.model_dump() | {"study": study, "signer": created.signer},
        f"Created the study {study!r} in {home}. It asks owners for {encoding}.",
        f"It will listen on {created.settings.listen}; parties dial {created.settings.address}.",
        f"Next: `inpp compute serve --home {home}`.",
    )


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
    from inpp.parties.computation.server.serving import serving
    from inpp.parties.computation.store.home import ComputeHome
    from inpp.parties.lifetime import until_stopped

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
    from inpp.parties.computation.store import members
    from inpp.parties.computation.store.home import ComputeHome
    from inpp.protocol.identity import Role
    from inpp.study.destinations import check_outputs, kinds

    out = out or Path(f"{name}.invite")
    check_outputs({out: kinds.INVITE}, overwrite=overwrite)
    members.invite(ComputeHome(home), name, Role(role), timedelta(hours=hours)).save(
        out, private=True
    )
    report(
        as_json,
        {"invite": str(out), "name": name, "role": role, "hours": hours},
        f"Wrote {out}. Whoever holds it can join as {name!r} once, within {hours:g} hours, "
        "so send it privately.",
    )


@app.command()
def revoke(name: str, home: Home = DEFAULT_HOME, as_json: Json = False) -> None:
    """Shut a party out, and delete what it handed in.

    It takes effect on the party's next call. An invite that is still open becomes void.
    """
    from inpp.parties.computation.store import members
    from inpp.parties.computation.store.home import ComputeHome

    members.revoke(ComputeHome(home), name)
    report(as_json, {"revoked": name}, f"Revoked {name!r}.")


@app.command()
def request(
    preset: OptionalPreset = None,
    k: K = None,
    q: Q = None,
    home: Home = DEFAULT_HOME,
    as_json: Json = False,
) -> None:
    """Change what owners are asked for, such as a higher q."""
    from inpp.tables import Encoding

    operator = _operator(home)
    if preset is None:
        now = operator.status().encoding
        preset, k, q = now.preset, now.k if k is None else k, now.q if q is None else q
    operator.request(encoding := Encoding.of(preset, k, q))
    report(
        as_json,
        encoding.model_dump(mode="json"),
        f"Asked owners for {encoding}. `inpp compute status` shows their answers.",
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
    from inpp.study import Operator

    with progress_bar() as progress:
        result = Operator(home).train(wait=wait, progress=progress, on_note=warn, **options)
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
    from inpp.cli.watching import watch_status
    from inpp.parties.lifetime import until_stopped
    from inpp.protocol.messages import as_dict
    from inpp.reports.status import describe_status

    if watch:
        with until_stopped():
            watch_status(_operator(home).status, as_json)
        return
    found = _operator(home).status()
    report(as_json, as_dict(found), *describe_status(found))


@app.command()
def cancel(
    job: Annotated[int, typer.Argument(min=0, max=2**31)],
    home: Home = DEFAULT_HOME,
    as_json: Json = False,
) -> None:
    """End a job that is queued or running.

    JOB is its number, as `status` shows it.
    """
    from inpp.protocol.messages import as_dict

    report(as_json, as_dict(_operator(home).cancel(job)), f"Cancelled job {job}.")


def _operator(home: Path) -> "OperatorClient":
    from inpp.parties.computation.operator_client import OperatorClient
    from inpp.protocol.identity import Role
    from inpp.study.homes import membership_in

    return OperatorClient(membership_in(home, Role.OPERATOR))
