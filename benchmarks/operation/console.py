"""Time each of the console's pages beside `inpp input status`, on a large table and ledger."""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

from benchmarks.harness import print_table
from inpp.privacy.ledger.entries import NoticeEntry
from inpp.tables import Encoding
from tests.support import console
from tests.support.processes import Daemons, inpp
from tests.support.study import LocalStudy
from tests.support.tables import PEOPLE, save, visits

STATUS = "`inpp input status`"


def seconds(work: Callable[[], object], runs: int) -> list[float]:
    times = []
    for _ in range(runs):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return times


def measure(folder: Path, options: argparse.Namespace) -> dict[str, list[float]]:
    """Time a plan that waits, and then the pages of a home that has ten people to erase."""
    table = visits(options.rows, each=1)
    with LocalStudy(folder, encoding=Encoding.of(options.preset)) as study, Daemons(folder) as own:
        make = study.new_owner if options.preset == "private" else study.owner
        home = make("north", table, PEOPLE)
        own.start("north", "input", "serve", "--home=north")
        study.await_state("north", "awaiting-approval")
        console.send_plan(study, home.folder, "A plan")
        own.stop("north")
    home.record(*[NoticeEntry(state="released", reason="")] * options.entries)
    with Daemons(folder) as daemons:
        client = console.Client(console.start(daemons, "north", "--no-daemon"))
        client.timeout = None

        def page(path: str) -> list[float]:
            return seconds(lambda: client.get(path).raise_for_status(), options.runs)

        plan = f"requests/{home.recipient}/plan"
        earlier = {"Table": page(f"setup/table?path={home.table_path}"), "A plan": page(plan)}
        client.submit(plan, "approve")
        save(table[10:], home.table_path)
        status = seconds(lambda: inpp("input", "status", "--home", home.folder), options.runs)
        pages = {name.capitalize(): page(f"{name}?show=all") for name in console.PAGES}
    return {STATUS: status, **earlier, **pages}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--entries", type=int, default=1_000)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--preset", default="private")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["XDG_STATE_HOME"] = folder
        times = measure(Path(folder), parser.parse_args())
    status = median(times[STATUS])
    rows = [
        (name, f"{median(each):.2f}", f"{max(each):.2f}", f"{median(each) / status:.2f}")
        for name, each in times.items()
    ]
    print_table(("Page", "Seconds, median", "Slowest", "Ratio of medians"), rows)


if __name__ == "__main__":
    main()
