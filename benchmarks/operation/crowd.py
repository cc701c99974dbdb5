"""Fifty owners' daemons upload at once while a job trains. How quickly does `status` answer?"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.harness import print_table
from inpp.models.bundle.card import Training
from inpp.parties.computation.operator_client import OperatorClient
from inpp.protocol.messages import read_encoding
from inpp.protocol.v1.study_pb2 import Status
from inpp.tables import Encoding
from tests.support.processes import Daemons, eventually
from tests.support.study import LocalStudy
from tests.support.tables import clinic

IDLE_CALLS = 300


def latencies(operator: OperatorClient, is_over: Callable[[Status, int], bool]) -> list[float]:
    """Milliseconds for each call, with a new connection each time, as the command makes."""
    found: list[float] = []
    while True:
        start = time.perf_counter()
        status = operator.status()
        found.append(1e3 * (time.perf_counter() - start))
        if is_over(status, len(found)):
            return found
        time.sleep(0.04)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--owners", type=int, default=50)
    parser.add_argument("--rows", type=int, default=5_000)
    options = parser.parse_args()
    names = [f"owner-{number}" for number in range(options.owners)]

    def all_hold(status: Status, q: float) -> bool:
        held = [party.release for party in status.parties if party.state == "released"]
        return sum(read_encoding(each.encoding).q == q for each in held) == len(names)

    with tempfile.TemporaryDirectory() as name, Daemons(folder := Path(name)) as daemons:
        with LocalStudy(folder) as study:
            for seed, owner in enumerate(names):
                study.owner(owner, clinic(options.rows, seed), approval="auto")
        operator = study.operator
        daemons.start("server", "compute", "serve", "--home=compute")
        for owner in names:
            daemons.start(owner, "input", "serve", f"--home={owner}")
        eventually(lambda: "Serving" in daemons.log("server"), 600)
        eventually(lambda: time.sleep(1) or all_hold(operator.status(), 0.5), 1_800)
        idle = latencies(operator, lambda status, calls: calls == IDLE_CALLS)

        job = operator.submit(Training())
        eventually(lambda: "Model 1" in operator.status().jobs[0].stage, 600)
        busy = []
        for q in (0.7, 0.85, 1.0):  # each is a new upload from every owner
            operator.request(Encoding.of(q=q))
            busy += latencies(operator, lambda status, calls, q=q: all_hold(status, q))
        assert operator.status().jobs[0].state == "running", "the job ended before the uploads did"
        operator.follow(job, lambda stage, share: None)
        logs = "".join(daemons.log(each) for each in ("server", *names))
        failures = logs.count(" ERROR ") + logs.count("Refused ") + logs.count(" broke ")
        failures += sum(process.poll() is not None for process in daemons.running.values())
        uploads = daemons.log("server").count(": released ")

    print_table(
        ("`status`, milliseconds", "Calls", "Median", "p99"),
        (
            (title, len(times), *(f"{value:.0f}" for value in np.percentile(times, [50, 99])))
            for title, times in (("idle", idle), ("during uploads and a job", busy))
        ),
    )
    print(f"{uploads} uploads, {failures} failures.")


if __name__ == "__main__":
    main()
