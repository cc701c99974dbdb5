"""Kill every kind of process and cut connections, 200 times. It fails if a promise is broken."""

import argparse
import tempfile
from pathlib import Path

from benchmarks.harness import print_table
from tests.support.faults import FaultRun


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, FaultRun(Path(folder), options.seed) as run:
        tally = run.run(options.rounds)
    print_table(("What", "Count"), ((name, f"{tally[name]:,}") for name in sorted(tally)))


if __name__ == "__main__":
    main()
