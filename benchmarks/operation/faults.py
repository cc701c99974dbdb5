"""Kill processes, cut connections, flip bits and delete files. It fails if a promise is broken."""

import argparse
import resource
import shutil
import sys
import tempfile
import time
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.harness import print_table
from tests.support.faults.run import FaultRun
from tests.support.forking import interpreter

# Training on label sets costs the most, so fewer studies have them.
KINDS = ("boxes", "tallies", "sets", "boxes", "tallies")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=1_000)
    parser.add_argument("--each", type=int, default=33, help="rounds in one study")
    parser.add_argument("--jobs", type=int, default=4, help="studies at a time")
    parser.add_argument("--minutes", type=float, default=120, help="after which no study starts")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    deadline = time.monotonic() + 60 * options.minutes

    def one_study(number: int) -> Counter[str]:
        if time.monotonic() > deadline:
            return Counter()
        folder, kind = Path(tempfile.mkdtemp(prefix="faults-")), KINDS[number % len(KINDS)]
        rounds = min(options.each, options.rounds - number * options.each)
        try:
            with FaultRun(folder, kind, python, 1_000 * options.seed + number) as run:
                tally = run.run(rounds)
        except Exception:
            print(f"Study {number} is kept in {folder}.", traceback.format_exc(), file=sys.stderr)
            return Counter({"studies that failed": 1})
        print(f"Study {number}, of {kind}: {dict(tally)}", file=sys.stderr)
        shutil.rmtree(folder, ignore_errors=True)
        return tally

    with interpreter() as python, ThreadPoolExecutor(options.jobs) as studies:
        numbers = range(-(-options.rounds // options.each))
        tally = sum(studies.map(one_study, numbers), Counter())
    print_table(("What", "Count"), ((name, f"{tally[name]:,}") for name in sorted(tally)))
    used = (resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    print(f"{sum(each.ru_utime + each.ru_stime for each in used) / 60:.1f} CPU minutes.")
    sys.exit(bool(tally["studies that failed"]))


if __name__ == "__main__":
    main()
