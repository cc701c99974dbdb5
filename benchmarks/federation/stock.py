"""inpp's run and ClientApp on Flower as it comes. Its processes import this module.

Stock Flower gets every advantage that is not a change to it: no TLS, and its state in memory.
"""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from itertools import pairwise
from pathlib import Path

import numpy as np

from inpp.federated.mcul.run import MCULRun
from inpp.federated.messages import read_vector, to_all
from inpp.federated.network import flatten, new_model
from inpp.federated.plan import RunPlan
from inpp.federated.server.checkpoint import Checkpoint
from inpp.federated.server.run import Added
from inpp.federated.vectors import STEP
from inpp.models.bundle.federation import Federation, RoundReport
from inpp.tables import Boxes, LabelSets, Records, Schema

# Flower comes after inpp, which switches its telemetry off.
# isort: split
from flwr.app import Context, Message
from flwr.clientapp import ClientApp
from flwr.serverapp import Grid, ServerApp

_MANIFEST = """\
[project]
name = "stock"
version = "1.0.0"

[tool.flwr.app]
publisher = "inpp"

[tool.flwr.app.components]
serverapp = "benchmarks.federation.stock:server"
clientapp = "benchmarks.federation.stock:client"

[tool.flwr.app.config]
folder = "{folder}"
"""
_PATIENCE_SECONDS = 1_800

client = ClientApp()
server = ServerApp()


def _shared(context: Context) -> tuple[Path, RunPlan, Schema]:
    folder = Path(str(context.run_config["folder"]))
    plan = RunPlan.from_json((folder / "plan.json").read_text())
    return folder, plan, Schema.load(folder / "schema.toml")


@client.train()
def train(message: Message, context: Context) -> Message:
    from inpp.federated.client.batches import LocalRows
    from inpp.federated.client_app import client_app

    folder, plan, schema = _shared(context)
    arrays = np.load(folder / f"rows-{context.node_config['number']}.npz")
    rows = Records(Boxes.exact(arrays["values"]), LabelSets(arrays["ruled_out"]))
    return client_app(plan, schema, LocalRows(rows), folder)(message, context)


@server.main()
def run(grid: Grid, context: Context) -> None:
    (folder, plan, schema), times = _shared(context), []
    while len(list(grid.get_node_ids())) < len(list(folder.glob("rows-*"))):
        time.sleep(1)
    model = new_model(schema, np.random.default_rng(0))
    saved = Checkpoint.open(folder / "checkpoint", flatten(model))
    clients = tuple(map(str, grid.get_node_ids()))
    saved.update(run=plan.run, cohort=clients)
    training = MCULRun(0, Federation(secure=False, rounds=plan.rounds), model, saved)
    while wanted := training.next_sum():
        replies = grid.send_and_receive(to_all(grid, wanted.task, wanted.arrays))
        saved.update(spent=wanted.task.number)
        report = RoundReport(clients=clients, seconds=0, attempts=1)
        wanted.take(Added(sum(map(read_vector, replies)) / STEP, report))
        times.append(time.monotonic())
    (folder / "partial").write_text(json.dumps([b - a for a, b in pairwise(times)]))
    (folder / "partial").rename(folder / "seconds.json")


def seconds_a_round(folder: Path, schema: Schema, rows: list[Records], rounds: int) -> list[float]:
    (app := folder / "app").mkdir(parents=True)
    (app / "pyproject.toml").write_text(_MANIFEST.format(folder=folder))
    schema.save(folder / "schema.toml")
    plan = RunPlan(
        run="0" * 32,
        job=0,
        schema_hash=schema.hash,
        loss="log",
        secure=False,
        rounds=rounds,
        local_epochs=Federation().local_epochs,
        parameters=len(flatten(new_model(schema, np.random.default_rng(0)))),
    )
    (folder / "plan.json").write_text(plan.to_json())
    port = _free_port()
    (folder / "flwr").mkdir()
    (folder / "flwr" / "config.toml").write_text(
        f'[superlink.stock]\naddress = "127.0.0.1:{port}"\ninsecure = true\n'
    )

    with ExitStack() as stack:
        local = "--insecure", "--host=127.0.0.1"
        no_installs = "--disable-runtime-dependency-installation"
        _start(stack, folder, "flower-superlink", *local, f"--port={port}", no_installs)
        while not _is_listening(port):
            time.sleep(0.5)
        for number, own in enumerate(rows):
            np.savez(folder / f"rows-{number}", values=own.boxes.lo, ruled_out=own.labels.ruled_out)
            places = f"--superlink=127.0.0.1:{port}", f"--port={_free_port()}"
            _start(stack, folder, "flower-supernode", *local, *places, f"--node-config={number=}")
        _start(stack, folder, "flwr", "run", str(app), "stock")
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not (folder / "seconds.json").exists():
            if time.monotonic() > deadline:
                raise RuntimeError((folder / "log").read_text()[-3_000:])
            time.sleep(1)
    return json.loads((folder / "seconds.json").read_text())


def _start(stack: ExitStack, folder: Path, *command: str) -> None:
    paths = {"PATH": Path(sys.executable).parent, "PYTHONPATH": Path(__file__).parents[2]}
    environment = os.environ | {"FLWR_HOME": str(folder / "flwr"), "OMP_NUM_THREADS": "1"}
    for name, path in paths.items():
        environment[name] = os.pathsep.join(filter(None, (str(path), os.environ.get(name))))
    log = stack.enter_context((folder / "log").open("ab"))
    process = subprocess.Popen(
        command, cwd=folder, env=environment, stdout=log, stderr=log, start_new_session=True
    )
    stack.callback(_stop, process)


def _stop(process: subprocess.Popen[bytes]) -> None:
    """Flower's children have sessions of their own, and outlive it."""
    import psutil

    for each in (*psutil.Process(process.pid).children(recursive=True), process):
        with suppress(psutil.NoSuchProcess):
            each.send_signal(signal.SIGKILL)
    process.wait()


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
