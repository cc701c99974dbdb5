"""Time each of the console's pages beside `inpp input status`, on a large table and ledger."""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.harness import print_table
from inpp.privacy.ledger.entries import Entry, NoticeEntry
from inpp.tables import Encoding
from tests.support import console
from tests.support.processes import Daemons, inpp
from tests.support.study import LocalStudy
from tests.support.tables import PEOPLE, save, visits


def seconds(work: Callable[[], object], runs: int) -> float:
    """Give the median of some runs."""
    times = []
    for _ in range(runs):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--entries", type=int, default=1_000)
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, os.environ["XDG_STATE_HOME"] = Path(name), name
        with LocalStudy(folder, encoding=Encoding.of("private")) as study:
            table = visits(options.rows, each=1)
            home = study.new_owner("north", table, PEOPLE)
        with Daemons(folder) as daemons:
            client = console.Client(console.start(daemons, "north", "--no-daemon"))
            release = f"requests/{home.recipient}/release"
            client.submit(release, "approve")
            save(table[10:], home.table_path)  # so that there are people to erase
            lacking = options.entries - len(home.ledger.entries(Entry))
            home.record(*[NoticeEntry(state="released", reason="")] * lacking)

            def fetch(path: str) -> None:
                client.get(path).raise_for_status()

            pages = {name.capitalize(): name for name in console.PAGES}
            pages |= {"Ledger": "ledger?show=all", "One request": f"{release}?count=all"}
            status = seconds(partial(inpp, "input", "status", "--home", home.folder), options.runs)
            times = {"`inpp input status`": status}
            times |= {name: seconds(partial(fetch, at), options.runs) for name, at in pages.items()}
    rows = [(name, f"{each:.2f}", f"{each / status:.2f}") for name, each in times.items()]
    print_table(("Page", "Seconds", "Ratio"), rows)


if __name__ == "__main__":
    main()
