"""The search, a federated round and `inpp --help`, in CPU time, the two versions taking turns."""

import os
import resource
import statistics
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

from benchmarks.harness import ROOT, arguments, print_table, split_files
from tests.support import first_release

WORK = {
    "help": "`inpp --help`",
    "round": "A secure federated round",
    "network": "The search, with networks",
    "svm": "The search, with SVMs",
}
_MORE_HELP = 5  # it is brief, so it takes this many times the turns


class Version:
    """`checkout` holds its tests. Its worker stays, so that imports are never timed."""

    def __init__(self, installed: first_release.Installation, checkout: Path, table: Path) -> None:
        self._help = [installed.python, "-P", "-m", "inpp.cli", "--help"]
        self.worker = subprocess.Popen(
            [installed.python, "-P", Path(__file__).with_name("work.py"), table],
            env=os.environ | {"PYTHONPATH": str(checkout), "OMP_NUM_THREADS": "1"},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def seconds(self, work: str) -> float:
        if work == "help":
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            subprocess.run(self._help, check=True, capture_output=True)
            return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        print(work, file=self.worker.stdin, flush=True)
        return float(self.worker.stdout.readline())


def compare(versions: list[Version], work: str, turns: int) -> tuple[str, ...]:
    """The first turn is dropped, since it pays for what is loaded on first use."""
    turns *= _MORE_HELP if work == "help" else 1
    times = [[version.seconds(work) for version in versions] for _ in range(turns + 1)][1:]
    old, new = map(statistics.median, zip(*times, strict=True))
    return WORK[work], f"{old:.2f}", f"{new:.2f}", f"{new / old:.2f}"


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--work", nargs="+", choices=WORK, default=list(WORK))
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        table, _ = split_files(options.data, "letter", folder)
        old = first_release.install(folder / "installed")
        first_release.extract(["tests"], folder)
        versions = [Version(old, folder, table), Version(first_release.TODAY, ROOT, table)]
        for version in versions:
            stack.enter_context(version.worker)
        rows = [compare(versions, work, options.turns) for work in options.work]
    print_table(("Work", "First release", "Today", "Ratio"), rows)


if __name__ == "__main__":
    main()
