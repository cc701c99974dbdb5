"""Uploading a 600 MB release, against a bare gRPC stream of the same bytes over the same TLS.

Ours is timed from the ledger to the receipt: the owner's check of its file, the transfer, the
server's checks and its write to disk. The bare server only counts bytes.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from multiprocessing.connection import Connection
from pathlib import Path

import grpc
import numpy as np

from inpp.home.owner import OwnerHome
from inpp.parties.computation.store import releases
from inpp.parties.computation.store.home import ComputeHome
from inpp.parties.input.gate.dispatch import Gate
from inpp.privacy.ledger.entries import ReleaseEntry
from inpp.protocol.arrays import CHUNK_BYTES
from inpp.protocol.channel import connect
from inpp.tables import Groups, Release

BYTES = 600_000_000


def peak_megabytes(process: int | str) -> float:
    lines = Path(f"/proc/{process}/status").read_text().splitlines()
    return int(next(line for line in lines if "VmHWM" in line).split()[1]) * 1_024 / 1e6


def serve_bare(folder: Path, parent: Connection) -> None:
    def count(parts: Iterator[bytes], context: grpc.ServicerContext) -> bytes:
        return str(sum(map(len, parts))).encode()

    home, handlers = ComputeHome(folder), {"Count": grpc.stream_unary_rpc_method_handler(count)}
    server = grpc.server(
        ThreadPoolExecutor(2), [grpc.method_handlers_generic_handler("Bare", handlers)]
    )
    key, certificate, authority = (
        home.read(n).encode() for n in ("server.key", "server.crt", "ca.crt")
    )
    tls = grpc.ssl_server_credentials([(key, certificate)], authority, require_client_auth=True)
    port = server.add_secure_port("127.0.0.1:0", tls)
    server.start()
    parent.send(port)
    server.wait_for_termination()


def send_both(
    folder: Path, bare_port: int, runs: int
) -> tuple[list[float], list[float], float, float]:
    """Seconds of the bare stream and of ours, in turns; and our memory before and after."""
    home, compute, idle = (
        OwnerHome(folder / "north"),
        ComputeHome(folder / "compute"),
        peak_megabytes("self"),
    )
    (entry,) = home.sent(ReleaseEntry)

    def bare() -> None:
        elsewhere = home.membership.model_copy(update={"address": f"127.0.0.1:{bare_port}"})
        with (
            connect(elsewhere) as channel,
            (home.ledger.folder / "files" / entry.file).open("rb") as file,
        ):
            assert (
                int(channel.stream_unary("/Bare/Count")(iter(lambda: file.read(CHUNK_BYTES), b"")))
                >= BYTES
            )

    def ours() -> None:
        with connect(home.membership) as channel:
            Gate(home, channel).upload(entry)

    def timed(work: Callable[[], None]) -> float:
        releases.withdraw(compute, "north")
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    pairs = [(timed(bare), timed(ours)) for _ in range(runs)]
    return [pair[0] for pair in pairs], [pair[1] for pair in pairs], idle, peak_megabytes("self")


def repeated(release: Release, times: int) -> Release:
    parents = np.add.outer(np.arange(times) * len(release.coarse), release.parents).ravel()
    coarse, fine = (Groups.concatenate([part] * times) for part in (release.coarse, release.fine))
    return replace(release, coarse=coarse, fine=fine, parents=parents)


def main() -> None:
    import pandas as pd

    from benchmarks.harness import print_table
    from tests.support.processes import Daemons, eventually
    from tests.support.study import LocalStudy
    from tests.support.tables import as_records, infer, release_of, save

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    options, rng, spawn = parser.parse_args(), np.random.default_rng(0), get_context("spawn")
    frame = (
        pd.DataFrame(rng.normal(size=(10_000, 20)))
        .add_prefix("x")
        .assign(y=rng.integers(5, size=10_000))
    )
    with tempfile.TemporaryDirectory() as name, Daemons(folder := Path(name)) as daemons:
        schema, _ = infer(save(frame, folder / "sample.csv"), "y")
        small = release_of(as_records(frame, schema), schema)
        large = repeated(small, BYTES // len(small.to_bytes()) + 2)
        content = large.to_bytes()
        with LocalStudy(folder, schema) as study:
            home = study.owner("north", frame[:1])
        digest = home.ledger.attach(content)
        home.record(ReleaseEntry.of(large, digest, schema, "auto"))

        server = daemons.start("server", "compute", "serve", "--home=compute")
        eventually(lambda: "Serving" in daemons.log("server"))
        server_idle, (here, there) = peak_megabytes(server.pid), spawn.Pipe()
        spawn.Process(target=serve_bare, args=(study.home.folder, there), daemon=True).start()
        with ProcessPoolExecutor(1, spawn) as owner:
            bare, ours, idle, peak = owner.submit(
                send_both, folder, here.recv(), options.runs
            ).result()
        memory = (
            f"{idle:.0f} to {peak:.0f}",
            f"{server_idle:.0f} to {peak_megabytes(server.pid):.0f}",
        )
    slow, fast = (len(content) / 1e6 / statistics.median(seconds) for seconds in (ours, bare))
    print_table(
        ("Stream", "MB/s, median", "Share", "Owner's peak MB", "Server's peak MB"),
        [
            ("bare gRPC", f"{fast:.0f}", "1", "", ""),
            ("inpp", f"{slow:.0f}", f"{slow / fast:.2f}", *memory),
        ],
    )


if __name__ == "__main__":
    main()
