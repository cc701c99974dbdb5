"""Two hundred owners' daemons upload at once while a job trains. How quickly does `status` answer?

The daemons are threads of a few processes, and share the machine with the server.
"""

import argparse
import logging
import os
import tempfile
import threading
import time
from collections.abc import Callable
from multiprocessing import active_children, get_context, parent_process
from pathlib import Path

import numpy as np
import psutil

from benchmarks.harness import print_table
from inpp.home.owner import OwnerHome
from inpp.models.bundle.card import Training
from inpp.parties.computation.operator_client import OperatorClient
from inpp.parties.input.daemon import service
from inpp.parties.input.daemon.releaser import Releaser
from inpp.privacy.ledger.entries import ReleaseEntry
from inpp.protocol.v1.study_pb2 import Status
from inpp.tables import Encoding
from tests.support.processes import Daemons, eventually
from tests.support.study import LocalStudy
from tests.support.tables import clinic

IDLE_CALLS = 150


def serve_owners(homes: list[Path], log: Path) -> None:
    logging.basicConfig(filename=log, format="%(asctime)s %(levelname)s %(message)s")
    turn, settle = threading.Lock(), Releaser.settle

    def in_turn(*arguments: object) -> None:
        with turn:  # a process runs one thread at a time, and fifty would only fight over it
            settle(*arguments)

    Releaser.settle = in_turn
    for home in homes:
        threading.Thread(target=service.serve, args=(OwnerHome(home),), daemon=True).start()
    parent_process().join()


class Timing:
    """Milliseconds for each call, with a new connection each time, as the command makes."""

    def __init__(self, operator: OperatorClient) -> None:
        self._operator, self.times, self.loads = operator, list[float](), list[float]()

    def until(self, is_over: Callable[[Status, int], bool]) -> None:
        for calls in range(1, 20_000):
            start = time.perf_counter()
            status = self._operator.status()
            self.times.append(1e3 * (time.perf_counter() - start))
            self.loads.append(os.getloadavg()[0])
            if is_over(status, calls):
                return
            time.sleep(0.2)
        raise TimeoutError("The uploads did not all arrive.")

    def row(self, title: str) -> tuple[object, ...]:
        figures = (f"{value:.0f}" for value in np.percentile(self.times, [50, 99]))
        return title, len(self.times), *figures, f"{np.mean(self.loads):.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--owners", type=int, default=200)
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--rows", type=int, default=500)
    parser.add_argument("--q", type=float, nargs="+", default=[1.0], help="asked in turn")
    options = parser.parse_args()
    names = [f"owner-{number}" for number in range(options.owners)]

    def all_hold(status: Status, q: float) -> bool:
        held = [party.release for party in status.parties if party.state == "released"]
        return sum(each.encoding.q == q for each in held) == len(names)

    with tempfile.TemporaryDirectory() as name, Daemons(folder := Path(name)) as daemons:
        with LocalStudy(folder) as study:
            homes = [
                study.owner(
                    owner, clinic(options.rows, seed), approval="auto", holdout_scoring=False
                )
                for seed, owner in enumerate(names)
            ]
        operator = study.operator
        server = daemons.start("server", "compute", "serve", "--home=compute")
        eventually(lambda: "Serving" in daemons.log("server"), 600)
        for number in range(options.processes):
            share = [home.folder for home in homes[number :: options.processes]]
            work = share, folder / "owners.log"
            get_context("spawn").Process(target=serve_owners, args=work, daemon=True).start()
        eventually(lambda: time.sleep(2) or all_hold(operator.status(), 0.5), 1_800)
        idle, busy = Timing(operator), Timing(operator)
        idle.until(lambda status, calls: calls == IDLE_CALLS)

        def keep_training(status: Status) -> None:
            if not any(job.state in ("queued", "running") for job in status.jobs):
                operator.submit(Training())

        keep_training(operator.status())
        eventually(lambda: "Model 1" in operator.status().jobs[0].stage, 600)
        for q in options.q:  # each is a new upload from every owner
            operator.request(Encoding.of("balanced", q=q))
            busy.until(lambda status, calls, q=q: keep_training(status) or all_hold(status, q))
        held = {party.name: party.release.digest for party in operator.status().parties}
        assert all(held[h.membership.name] == h.sent(ReleaseEntry)[-1].digest for h in homes)
        logs = daemons.log("server") + daemons.log("owners")
        failures = sum(map(logs.count, (" ERROR ", "Refused ", " broke ", "Trying again")))
        uploads = daemons.log("server").count(": released ")
        serving = psutil.Process(server.pid)
        seconds, megabytes = sum(serving.cpu_times()[:2]), serving.memory_info().rss / 1e6
        for owners in active_children():
            owners.kill()
            owners.join()
        daemons.stop("server")

    rows = idle.row("idle"), busy.row("during uploads and a job")
    print_table(("`status`, milliseconds", "Calls", "Median", "p99", "Machine's load"), rows)
    ratio = np.percentile(busy.times, 99) / np.percentile(idle.times, 99)
    print(f"p99 is {ratio:.1f} times idle. {uploads} uploads, {failures} failures.")
    print(f"The server took {seconds:.0f} CPU seconds, and {megabytes:.0f} MB.")


if __name__ == "__main__":
    main()
